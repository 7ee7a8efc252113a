"""The ABIs, and the few instructions that all of them have. Statements are joined by `;`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Target:
    name: str
    word: int
    gcc: str
    """Builds the files that are checked."""
    runner: str
    """Builds the driver, which is always ELF. Empty if there is no C library for it."""
    qemu: str
    sp: str
    fp: str
    result: str
    arguments: tuple[str, ...]
    saved: tuple[str, ...]
    temps: tuple[str, ...]
    """The volatile registers, without the first two arguments."""

    @property
    def riscv(self) -> bool:
        return self.sp == "sp"

    @property
    def windows(self) -> bool:
        return self.name.startswith("win")

    @property
    def return_size(self) -> int:
        return 0 if self.riscv else self.word

    @property
    def shadow(self) -> int:
        return 32 if self.name == "win64" else 0

    @property
    def saved_floats(self) -> tuple[str, ...]:
        if self.riscv:
            return tuple(f"fs{each}" for each in range(12))
        return tuple(f"xmm{each}" for each in range(6, 16)) if self.shadow else ()

    def at(self, base: str, offset: int = 0) -> str:
        return f"{offset}({base})" if self.riscv else f"[{base}{offset:+}]"

    def load(self, register: str, place: str) -> str:
        return f"{self._access('l', register)} {register}, {place}"

    def store(self, register: str, place: str) -> str:
        operands = f"{register}, {place}" if self.riscv else f"{place}, {register}"
        return f"{self._access('s', register)} {operands}"

    def _access(self, direction: str, register: str) -> str:
        if not self.riscv:
            return "movups" if register.startswith("xmm") else "mov"
        return f"f{direction}d" if register.startswith("f") else direction + "wd"[self.word == 8]

    def move(self, register: str, value: str | int) -> str:
        name = ("li" if isinstance(value, int) else "mv") if self.riscv else "mov"
        return f"{name} {register}, {value}"

    def add(self, register: str, value: str | int) -> str:
        if self.riscv:
            return f"add{'i' * isinstance(value, int)} {register}, {register}, {value}"
        if isinstance(value, int) and value < 0:
            return f"sub {register}, {-value}"
        return f"add {register}, {value}"

    def offset(self, register: str, base: str, offset: int) -> str:
        return f"addi {register}, {base}, {offset}" if self.riscv else f"lea {register}, [{base}{offset:+}]"

    def address(self, register: str, symbol: str) -> str:
        if self.riscv:
            return f"lla {register}, {symbol}"
        return f"lea {register}, [{'rip+' * (self.word == 8)}{symbol}]"

    def if_zero(self, register: str, label: str) -> str:
        return f"beqz {register}, {label}" if self.riscv else f"test {register}, {register}; jz {label}"

    def unless_zero(self, register: str, label: str) -> str:
        return f"bnez {register}, {label}" if self.riscv else f"test {register}, {register}; jnz {label}"

    def jump(self, label: str) -> str:
        return f"{'j' if self.riscv else 'jmp'} {label}"

    def tail(self, name: str) -> str:
        return f"{'tail' if self.riscv else 'jmp'} {name}"

    def call_through(self, register: str) -> str:
        return f"{'jalr' if self.riscv else 'call'} {register}"

    def argument(self, index: int, value: str | int) -> str:
        """Passes a value. The frame has room for those that go on the stack."""
        if index < len(self.arguments):
            return self.move(self.arguments[index], value)
        place = self.at(self.sp, self.shadow + (index - len(self.arguments)) * self.word)
        if isinstance(value, str):
            return self.store(value, place)
        if self.riscv:
            return f"li t6, {value}; {self.store('t6', place)}"
        return f"mov {'dq'[self.word == 8]}word ptr {place}, {value}"

    def seh(self, directive: str) -> str:
        return f".seh_{directive}" if self.shadow else ""


def part(register: str, size: int) -> str:
    """The low 1, 2 or 4 bytes of an x86 register."""
    if register[1].isdigit():
        return register + {1: "b", 2: "w", 4: "d"}[size]
    stem = register[1:]
    return {1: stem.removesuffix("x") + "l", 2: stem, 4: "e" + stem}[size]


def _names(text: str) -> tuple[str, ...]:
    return tuple(text.split())


def _x64(name: str, gcc: str, arguments: str, saved: str, temps: str) -> Target:
    registers = _names(arguments), _names(f"rbx rbp r12 r13 r14 r15 {saved}"), _names(temps)
    return Target(
        name, 8, gcc, "x86_64-linux-gnu-gcc", "qemu-x86_64 -cpu max", "rsp", "rbp", "rax", *registers
    )


def _x86(name: str, gcc: str) -> Target:
    registers = (), _names("ebx ebp esi edi"), _names("eax ecx edx")
    return Target(name, 4, gcc, "i686-linux-gnu-gcc", "qemu-i386 -cpu max", "esp", "ebp", "eax", *registers)


def _riscv(name: str, word: int) -> Target:
    gcc = f"riscv64-linux-gnu-gcc -march=rv{word * 8}gcv -mabi={name}"
    arguments, saved = tuple(f"a{each}" for each in range(8)), tuple(f"s{each}" for each in range(12))
    registers = arguments, saved, _names("t1 t3 t4 t5 a2 a3 a4 a5 a6 a7")
    qemu = "qemu-riscv64 -cpu rv64,v=true"
    return Target(name, word, gcc, gcc if word == 8 else "", qemu, "sp", "s0", "a0", *registers)


SYSV64 = _x64("sysv64", "x86_64-linux-gnu-gcc", "rdi rsi rdx rcx r8 r9", "", "rax rcx rdx r8 r9 r10 r11")
WIN64 = _x64("win64", "x86_64-w64-mingw32-gcc", "rcx rdx r8 r9", "rsi rdi", "rax r8 r9 r10 r11")
SYSV32 = _x86("sysv32", "i686-linux-gnu-gcc")
WIN32 = _x86("win32", "i686-w64-mingw32-gcc")
RV32 = _riscv("ilp32d", 4)
RV64 = _riscv("lp64d", 8)
X86 = (SYSV64, WIN64, SYSV32, WIN32)
ALL = (*X86, RV32, RV64)
