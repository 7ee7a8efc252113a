"""What `requests.Body` writes for the other CPUs, for Arm's two."""

from callframe.abi import find_abi


class Aarch64Body:
    scratch = "x9"

    def __init__(self, function):
        self.function = function
        self.abi = find_abi(function.frame.abi)
        self.lines = []

    def __str__(self):
        return "\n".join(self.lines)

    def constant(self, register, value):
        self.lines.append(f"movi {register}.2d, #0" if register[0] == "v" else f"mov {register}, #{value}")

    def address(self, place, target):
        if place.operand:
            self.lines.append(f"add {target}, {place.register}, #{place.symbol}")
        else:
            high, low = divmod(abs(place.offset), 4096)
            step = "add" if place.offset > 0 else "sub"
            self.lines += [
                f"{step} {target}, {place.register}, #{high}, lsl #12",
                f"{step} {target}, {target}, #{low}",
            ]

    def store(self, source, base, offset):
        self.lines.append(f"str {source}, [{base}, #{offset}]")

    def store_byte(self, base):
        self.lines.append(f"strb wzr, [{base}]")

    def allocate(self):
        self.lines += ["mrs x9, cntvct_el0", "and x9, x9, #0x70", "sub sp, sp, x9"]

    def call(self, symbol, pops=0):
        self.lines.append(f"bl {symbol}")

    def change(self, saves):
        for register in saves:
            if register != self.function.frame.frame_pointer:
                self.constant(register, 7)


class ArmBody(Aarch64Body):
    """In what A32 and both Thumbs have in common, floats aside."""

    scratch = "r3"

    def constant(self, register, value):
        if register[0] != "r":
            self.lines += [".fpu neon", "movs r2, #0", f"vmov {register}, r2{', r2' * (register[0] == 'd')}"]
        elif int(register[1:]) < 8:
            self.lines.append(f"movs {register}, #{value}")
        else:
            self.lines += [f"movs r2, #{value}", f"mov {register}, r2"]

    def address(self, place, target):
        self.lines.append(f"movs {target}, #0")
        for byte in abs(place.offset).to_bytes(3, "big"):
            self.lines += [f"lsls {target}, {target}, #8", f"adds {target}, #{byte}"]
        self.lines += [f"rsbs {target}, {target}, #0"] * (place.offset < 0)
        self.lines.append(f"add{'s' * (place.register == 'r7')} {target}, {place.register}")

    def store_byte(self, base):
        self.lines += ["movs r2, #0", f"strb r2, [{base}]"]

    def allocate(self):
        self.lines += [
            "movs r3, #0x70",
            "ldr r2, [r3]",
            "ands r2, r3",
            "mov r3, sp",
            "subs r3, r3, r2",
            "mov sp, r3",
        ]
