"""Makes each form of one assembly text: source, object, executable, shared library, and stripped.

GCC's output goes through binutils, and Clang's through lld. What the text calls stays out of sight, behind
the imports of a generated library, so that every form shows the same code under the same names.
"""

import re
import subprocess
from pathlib import Path
from typing import NamedTuple

from benchmarks.builds import Build
from benchmarks.mutations_listing import Listing
from callframe.toolchain import tools
from tests.judges import GCC

FORMS = ("source", "object", "executable", "library", "stripped executable", "stripped library")
_LLVM = "/usr/lib/llvm-19/bin/"
_PROBES = ("___chkstk_ms", "__chkstk")
"""They have conventions of their own, so libgcc supplies real ones."""
_STUB = ".globl {0}; .type {0}, @function; {0}: ret\n"
_ARM_STUB = ".globl {0}; .type {0}, %function; {0}: bx lr\n"
_ARM_JUMP = """.syntax unified; .thumb; .data; .p2align 2; 1: .word 0; .text; .globl {0}; .type {0}, %function
{0}: push {{r0}}; ldr r0, =1b; ldr r0, [r0]; mov r12, r0; pop {{r0}}; bx r12; .ltorg; .size {0}, . - {0}
"""
_JUMP = (
    ".data; 1: .word 0; .text; .globl {0}; .type {0}, @function; {0}: lw t1, 1b; jr t1; .size {0}, . - {0}\n"
)


class Made(NamedTuple):
    path: Path
    addresses: dict[str, int] | None = None
    """Of the functions of a linked file, from the symbols that it has before it is stripped."""


def _run(*command: str | Path, text: str | None = None) -> str:
    done = subprocess.run(command, input=text, text=True, capture_output=True)
    if done.returncode:
        raise RuntimeError(f"{' '.join(map(str, command))}\n{done.stderr}")
    return done.stdout


class Forms:
    def __init__(self, build: Build, listing: Listing, folder: Path) -> None:
        self._build, self._abi, self._folder = build, build.abi, folder
        gcc = GCC.get(build.target, ["arm-none-eabi-gcc"])[0]
        self._prefix = (
            f"{_LLVM}llvm-" if build.target in ("apple-arm64", "win-arm64") else gcc.removesuffix("gcc")
        )
        self._underscore = "_" if build.target == "win32" else ""
        self._exported = [each.name for each in listing.functions if each.exported]
        self._called = {each.callee for function in listing.functions for each in function.code}

    def make(self, form: str, text: str, name: str) -> Made:
        """Forms of one name share their steps, so a name stands for one text."""
        path = self._folder / f"{name}.{'s' if form == 'source' else form.replace(' ', '-')}"
        if form == "source":
            path.write_text(text + "\n")
            return Made(path)
        if form == "object":
            return Made(path if path.exists() else self._compiled(path, "assembler", text + "\n"))
        if form.startswith("stripped"):
            twin = self.make(form.removeprefix("stripped "), text, name)
            locals_only = ["-x"] * (self._abi.system == "darwin" and form.endswith("library"))
            _run(f"{self._prefix}strip", *locals_only, "-o", path, twin.path)
            return twin._replace(path=path)
        if not path.exists():
            link = {"windows": self._link_pe, "darwin": self._link_macho}.get(
                self._abi.system, self._link_elf
            )
            link(self.make("object", text, name).path, path, form == "library")
        symbols = re.findall(r"^(\w+) [tTW] (\S+)$", _run(f"{self._prefix}nm", path), re.M)
        mask = ~(self._abi.cpu == "arm")
        return Made(path, {symbol: int(address, 16) & mask for address, symbol in symbols})

    def unfit_lines(self, text: str, name: str) -> set[int]:
        """Those that the assembler refuses, as when an edit puts a Thumb branch or literal out of range."""
        try:
            self.make("object", text, name)
        except RuntimeError as error:
            (self._folder / f"{name}.object").unlink(missing_ok=True)
            if lines := re.findall(r"(?im)^[^:\n]+:(\d+):(?:\d+:)? error", str(error)):
                return {int(each) - 1 for each in lines}
            raise
        return set()

    def _compiled(self, path: Path, language: str, text: str, *flags: str) -> Path:
        _run(*self._build.driver, *flags, "-c", "-x", language, "-", "-o", path, text=text)
        return path

    def _undefined(self, made: Path) -> list[str]:
        names = _run(f"{self._prefix}nm", "--undefined-only", "-j", made).split()
        return [
            name for name in names if name != "_GLOBAL_OFFSET_TABLE_" and not name.startswith("__gnu_thumb1")
        ]

    def _is_import(self, name: str) -> bool:
        return name in self._called or name.startswith(("__imp_", "__aeabi_"))

    def _companions(self, made: Path, library: bool) -> list[Path]:
        """The data that the text expects. An executable also gets an entry that can call each export."""
        path = self._folder / f"{'data' if library else 'start'}.o"
        if not path.exists():
            hidden = "" if self._abi.system == "windows" else '__attribute__((visibility("hidden")))'
            data = [name for name in self._undefined(made) if not self._is_import(name)]
            lines = [f'{hidden} char data{n}[512] __asm__("{name}") = {{1}};' for n, name in enumerate(data)]
            if not library:
                lines += [f'void f{n}(void) __asm__("{name}");' for n, name in enumerate(self._exported)]
                pointers = ", ".join(f"f{n}" for n in range(len(self._exported)))
                lines += [f"void (*table[])(void) = {{{pointers}}}; volatile int which;"]
                lines += ["void begin(void) { for (;;) table[which](); }"]
            self._compiled(path, "c", "\n".join(lines), *self._build.flags)
        return [made, path]

    def _link_elf(self, made: Path, output: Path, library: bool) -> None:
        linker = tools.embedded("ld.lld")
        if self._build.compiler == "GCC":
            linker = [f"{self._prefix}ld", *["-melf32lriscv"] * (self._abi.cpu == "riscv32")]
        # A PLT needs t3, which RV32E lacks, or A32. Without one, each import is a jump through a variable.
        has_plt = self._build.target != "ilp32e" and self._abi.system != "none"
        imports = self._folder / ("libimports.so" if has_plt else "imports.o")
        if not imports.exists():
            stubs = (_ARM_JUMP, _ARM_STUB) if self._abi.cpu == "arm" else (_JUMP, _STUB)
            stub = stubs[has_plt]
            text = "".join(map(stub.format, filter(self._is_import, self._undefined(made))))
            stubs = self._compiled(self._folder / "imports.o", "assembler", text)
            if has_plt:
                _run(*linker, "-shared", "-soname", imports.name, stubs, "-o", imports)
        pic = "-fPIC" in self._build.flags
        binding = [] if pic and has_plt else ["-Bsymbolic"]
        kind = ["-shared", *binding] if library else ["-e", "begin", *["-pie"] * pic]
        inputs = [*self._companions(made, library), imports]
        if self._abi.cpu == "arm" and self._build.compiler == "GCC":
            inputs.append(_run(*self._build.driver, "-print-libgcc-file-name").strip())  # The case helpers.
        _run(*linker, *kind, "--eh-frame-hdr", *inputs, "-o", output)

    def _link_macho(self, made: Path, output: Path, library: bool) -> None:
        kind = ["-dylib"] if library else ["-e", "_begin", "-no_exported_symbols"]
        target = ["-arch", "arm64", "-platform_version", "macos", "11", "11", "-undefined", "dynamic_lookup"]
        _run(f"{_LLVM}ld64.lld", *target, *kind, *self._companions(made, library), "-o", output)

    def _definitions(self, module: str, symbols: list[str]) -> Path:
        names = (each.removeprefix("__imp_") for each in symbols)
        plain = dict.fromkeys(each.removeprefix(self._underscore) for each in names)
        path = self._folder / f"{module}.def"
        path.write_text("\n".join([f"LIBRARY {module}.dll", "EXPORTS", *plain, ""]))
        return path

    def _link_pe(self, made: Path, output: Path, library: bool) -> None:
        imports, arm = self._folder / "imports.a", self._abi.cpu == "aarch64"
        if not imports.exists():
            names = [
                name
                for name in self._undefined(made)
                if self._is_import(name) and (arm or name not in _PROBES)
            ]
            options = ["-m", "arm64"] if arm else ["--temp-prefix", self._folder / "dlltool"]
            _run(f"{self._prefix}dlltool", *options, "-d", self._definitions("imports", names), "-l", imports)
        libgcc = [] if arm else [_run(f"{self._prefix}gcc", "-print-libgcc-file-name").strip()]
        inputs = [*self._companions(made, library), imports, *libgcc]
        exports = self._definitions("mutants", self._exported)
        if self._build.compiler == "GCC":
            kind = ["--shared", "-e", "0", exports] if library else ["-e", f"{self._underscore}begin"]
            _run(f"{self._prefix}ld", *kind, *inputs, "-o", output)
        else:
            kind = (
                ["-dll", "-noentry", f"-def:{exports}"] if library else ["-entry:begin", "-subsystem:console"]
            )
            options = ["-lldmingw", "-debug:symtab", "-opt:noref,noicf", "-safeseh:no", "-nodefaultlib"]
            probe = "__alloca" if self._abi.word == 4 else "___chkstk_ms"
            options += [] if arm else [f"-include:{probe}", f"-alternatename:__chkstk={probe}"]
            _run(*tools.embedded("lld-link"), *kind, *options, *inputs, f"-out:{output}")
