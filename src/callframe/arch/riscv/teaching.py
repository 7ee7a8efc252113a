"""The ecalls of RARS, Venus and Ripes, as `check` needs them."""

from callframe.arch.teaching import Gate, Kind, Service, Teaching

_TRANSFER: tuple[tuple[str, Kind], ...] = (("a0", "any"), ("a1", "address"), ("a2", "number"))
_COMMON = {
    1: Service("print an integer", (("a0", "number"),)),
    4: Service("print a string", (("a0", "string"),)),
    10: Service("exit", exits=True),
    11: Service("print a character", (("a0", "number"),)),
    34: Service("print in hexadecimal", (("a0", "any"),)),
    35: Service("print in binary", (("a0", "any"),)),
    36: Service("print an unsigned integer", (("a0", "any"),)),
    63: Service("read", _TRANSFER, "a0"),
    64: Service("write", _TRANSFER, "a0"),
    93: Service("exit", (("a0", "any"),), exits=True),
}
_RARS = _COMMON | {
    2: Service("print a float", (("fa0", "single"),)),
    3: Service("print a double", (("fa0", "double"),)),
    5: Service("read an integer", (), "a0", only_gives=True),
    6: Service("read a float", (), "fa0", only_gives=True),
    7: Service("read a double", (), "fa0", only_gives=True),
    8: Service("read a string", (("a0", "address"), ("a1", "number"))),
    9: Service("allocate memory", (("a0", "number"),), "a0"),
    12: Service("read a character", (), "a0"),
}
_VENUS = {
    1: Service("print an integer", (("a1", "number"),)),
    4: Service("print a string", (("a1", "string"),)),
    9: Service("allocate memory", (("a1", "number"),), "a0"),
    10: Service("exit", exits=True),
    11: Service("print a character", (("a1", "number"),)),
    17: Service("exit", (("a1", "any"),), exits=True),
    34: Service("print in hexadecimal", (("a1", "any"),)),
}
_MORE_OF_RARS = frozenset((17, *range(30, 34), *range(40, 45), *range(50, 63), 1024))
_MORE_OF_VENUS = frozenset((5, 13, 14, 15, 16, 18, 19, 20, 0x3CC))
_MORE_OF_RIPES = frozenset((2, 17, 30, 31, 57, 62, 80, 214, 1024))

TEACHING = Teaching(
    (
        Gate("RARS", "ecall", "a7", _RARS, "rars", _MORE_OF_RARS),
        Gate("Venus", "ecall", "a0", _VENUS, "venus", _MORE_OF_VENUS, calls_main=True),
        Gate("Ripes", "ecall", "a7", _COMMON, "ripes", _MORE_OF_RIPES),
    ),
    "la",
    discards=r"(?:addi?|sub|mul|div|rem|li|mv|l[bhw]u?) +(zero),",
    starts_at_zero=True,
    transfers={4: ("lw", "sw"), 8: ("ld", "sd")},
)
