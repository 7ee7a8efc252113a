"""Seeded random C types and prototypes, and the code that passes marked values through them."""

from random import Random
from typing import NamedTuple

from callframe.abi import Abi

MAGIC = "the table of cases starts here.."
INPUTS, OUTPUTS, SLOT = 0x2000_0000, 0x2002_0000, 0x1000
"""Slot 0 of each area holds the result, slot n the nth argument, and the last one a va_list."""
VA_LIST_SLOT = 31
CALLEE = 0x2004_0000
"""Compiled callers call this address."""


class Type(NamedTuple):
    name: str
    mask: str
    """An initialiser that sets the bits of a value and no padding. The compiler works out where they are."""
    definition: str = ""
    uses: tuple["Type", ...] = ()
    nests: bool = True
    promotes: bool = False


class Case(NamedTuple):
    name: str
    attribute: str
    result: Type | None
    named: tuple[Type, ...]
    unnamed: tuple[Type, ...] | None

    @property
    def arguments(self) -> tuple[Type, ...]:
        return self.named + (self.unnamed or ())

    def declaration(self, name: str | None = None) -> str:
        parameters = [f"{each.name} p{number}" for number, each in enumerate(self.named, 1)]
        listed = ", ".join(parameters + ["..."] * (self.unnamed is not None)) or "void"
        return f"{self.attribute}{self.result.name if self.result else 'void'} {name or self.name}({listed})"


_BIT_FIELD_TYPES = {"char": 8, "unsigned short": 16, "int": 32, "unsigned": 32, "long long": 64}
_LARGEST = {"float": "-__FLT_MAX__", "double": "-__DBL_MAX__", "long double": "-__LDBL_MAX__"}


def _vector(name: str, element: str, size: int, length: int) -> Type:
    mask = "{" + ", ".join([_LARGEST.get(element, "-1")] * length) + "}"
    return Type(name, mask, f"typedef {element} {name} __attribute__((vector_size({size})));")


class Generator:
    def __init__(self, abi: Abi, seed: int) -> None:
        self._abi = abi
        self._random = Random(f"{abi.title} {seed}")
        narrow = ("char", "signed char", "unsigned char", "short", "unsigned short", "_Bool")
        self._integers = [
            *(Type(name, "-1", promotes=True) for name in narrow),
            *(Type(name, "-1") for name in ("int", "int", "unsigned", "long", "unsigned long", "long long")),
            Type("void *", "(void *)-1"),
            Type("enum colour", "-1", "enum colour { RED, GREEN };"),
        ]
        self._reals = [Type("float", _LARGEST["float"], promotes=True), Type("double", _LARGEST["double"])]
        self._rare = [
            Type("long double", _LARGEST["long double"]),
            *(Type(f"_Complex {real}", f"__builtin_complex({top}, {top})") for real, top in _LARGEST.items()),
            *([Type("__int128", "-1")] * (abi.word == 8)),
        ] * 3
        self._rare += [_vector("v4sf", "float", 16, 4), _vector("v2di", "long long", 16, 2)] * 2
        self._rare += [_vector("v2si", "int", 8, 2), _vector("v2sf", "float", 8, 2)]
        if abi.link_register is None and (abi.mingw or abi.system != "windows"):
            self._rare.append(Type("__float128", "-0x1.ffffffffffffffffffffffffffffp16383Q"))
        if not abi.cpu.startswith("riscv"):  # GCC 12 has none for RISC-V.
            self._rare.append(Type("_Float16", "-__FLT16_MAX__", promotes=abi.system == "darwin"))
        self._is_arm = abi.cpu in ("aarch64", "arm")
        if self._is_arm:
            self._rare += [_vector("v4qi", "char", 4, 4), _vector("v8sf", "float", 32, 8)]
            self._rare += [_vector("v1df", "double", 8, 1)]
        self._records: list[Type] = []
        self._only: list[Type] = []
        """If any, the only scalars to choose from."""
        for number in range(150):
            # Arm has rules for aggregates of one type, which chance alone would seldom meet.
            self._only = self._alike() if self._is_arm and number % 3 == 0 else []
            self._records.append(self._record(f"t{number}"))
        self._only = []

    def _alike(self) -> list[Type]:
        """Those whose values consist of one kind of real, or the vectors of one size."""
        groups = (
            "float",
            "float",
            "double",
            "double",
            "_Float16",
            "long double",
            "v4sf v2di",
            "v2si v2sf v1df",
        )
        group = self._random.choice(groups)
        names = group.split() if group[0] == "v" else [group, f"_Complex {group}"]
        return [each for each in self._reals * 9 + self._rare if each.name in names]

    def _scalar(self, reals: float = 0.45) -> Type:
        if self._only:
            return self._random.choice(self._only)
        if self._random.random() < 0.08:
            return self._random.choice(self._rare)
        return self._random.choice(self._reals if self._random.random() < reals else self._integers)

    def _member(self, name: str, reals: float) -> tuple[str, str | None, Type | None]:
        """Its declaration, its mask if it takes one, and the type that it needs."""
        random = self._random
        roll = random.random()
        if roll < 0.12:
            base, bits = random.choice(list(_BIT_FIELD_TYPES.items()))
            if roll < 0.02:
                return f"{base} : {random.choice((0, random.randint(1, bits)))};", None, None
            return f"{base} {name} : {random.randint(1, bits)};", "-1", None
        shallow = [each for each in self._records if each.nests]
        if self._only:
            shallow = [each for each in shallow if set(each.uses) <= set(self._only)]
        member = random.choice(shallow) if roll < 0.27 and shallow else self._scalar(reals)
        aligned = f" __attribute__((aligned({random.choice((8, 16))})))" * (random.random() < 0.015)
        if random.random() < 0.15:
            length = random.choice((0, *(1, 1, 2, 2, 2, 3, 3, 4) * 3))
            mask = "{" + ", ".join([member.mask] * length) + "}"
            return f"{member.name} {name}[{length}]{aligned};", mask if length else None, member
        return f"{member.name} {name}{aligned};", member.mask, member

    def _record(self, tag: str) -> Type:
        random = self._random
        keyword = "union" if random.random() < 0.12 else "struct"
        count = random.choices(range(7), (2, 25, 38, 18, 10, 4, 3))[0]
        reals = random.choice((0.1, 0.5, 0.5, 0.9))
        members = [self._member(f"m{number}", reals) for number in range(count)]
        masks = [f".m{number} = {mask}" for number, (_, mask, _) in enumerate(members) if mask]
        if keyword == "union" and masks:
            masks = [random.choice(masks)]
        flexible = keyword == "struct" and bool(masks) and random.random() < 0.015
        body = " ".join([declaration for declaration, _, _ in members] + ["int rest[];"] * flexible)
        attribute = random.choices(
            ("", "packed", "aligned(8)", "aligned(16)", "aligned(32)"), (87, 9, 1, 2, 1)
        )[0]
        head = f"{keyword} __attribute__(({attribute}))" if attribute else keyword
        mask = "{" + ", ".join(masks) + "}"
        uses = tuple(member for _, _, member in members if member)
        # MSVC gives an empty struct 4 bytes whatever its alignment, which may rule out an array of them.
        msvc = self._abi.system == "windows" and not self._abi.mingw
        nests = not flexible and bool(masks or not msvc) and mask.count("-") < 5 and mask.count("{") < 4
        return Type(f"{keyword} {tag}", mask, f"{head} {tag} {{ {body} }};", uses, nests)

    def _attribute(self, variadic: bool) -> str:
        if self._abi.cpu == "x86":
            choices = ["", "", "", "stdcall"] + ["fastcall", "fastcall", "thiscall"] * (not variadic)
            if self._abi.mingw or self._abi.system != "windows":
                choices += ["", f"regparm({self._random.randint(1, 3)})"]
            chosen = self._random.choice(choices)
        elif self._abi.name == "sysv64" and not variadic and self._random.random() < 0.05:
            chosen = "ms_abi"
        elif self._abi.name == "aapcs32-vfp" and self._random.random() < 0.05:
            chosen = 'pcs("aapcs")'
        else:
            chosen = ""
        return f"__attribute__(({chosen})) " if chosen else ""

    def case(self, name: str) -> Case:
        random = self._random
        reals, records = random.choice((0.05, 0.4, 0.4, 0.95)), random.choice((0.1, 0.35, 0.7))

        def pick(share: float = records) -> Type:
            return random.choice(self._records) if random.random() < share else self._scalar(reals)

        variadic = random.random() < 0.2
        attribute = self._attribute(variadic)
        named = [pick() for _ in range(random.choice((0, 1, 2, 3, 3, 4, 5, 6, 7, 8, 9, 10, 12)))]
        unnamed = None
        if "thiscall" in attribute:
            named.insert(0, Type("void *", "(void *)-1"))
        if variadic:
            # va_start is undefined after a type that is promoted, and soft floats need a library to promote.
            named = [*named[:6], next(each for each in iter(pick, None) if not each.promotes)]
            unnamed = tuple(
                each for each in (pick() for _ in range(random.randint(0, 10))) if not each.promotes
            )
        case = Case(name, attribute, None if random.random() < 0.1 else pick(0.6), tuple(named), unnamed)
        return self.case(name) if self._abi.cpu == "x86" and _mixes_mmx_and_x87(case) else case


def _mixes_mmx_and_x87(case: Case) -> bool:
    """The two share their registers, and GCC corrupts a real that it moves after an MMX argument."""
    types = [each for each in (*case.arguments, case.result) if each]
    in_mmx = [each for each in types if each.name in ("v2si", "v2sf")]
    return bool(in_mmx) and any("_MAX__" in each.mask for each in types if each not in in_mmx)


def types_of(cases: list[Case]) -> list[Type]:
    """Every type that the cases use, each after those that it needs."""
    ordered: dict[str, Type] = {}

    def visit(each: Type) -> None:
        if each.name not in ordered:
            for needed in each.uses:
                visit(needed)
            ordered[each.name] = each

    for case in cases:
        for each in (*case.arguments, case.result):
            if each:
                visit(each)
    return list(ordered.values())


def definitions(cases: list[Case]) -> str:
    return "".join(f"{each.definition}\n" for each in types_of(cases) if each.definition)


def _slot(area: int, number: int, ctype: Type) -> str:
    return f"*({ctype.name} *){area + number * SLOT:#x}"


def _callee(case: Case) -> str:
    lines = [f"{_slot(OUTPUTS, number, each)} = p{number};" for number, each in enumerate(case.named, 1)]
    if case.unnamed is not None:
        copy = f"*(__builtin_va_list *){OUTPUTS + VA_LIST_SLOT * SLOT:#x}"
        lines += [f"__builtin_va_list ap; __builtin_va_start(ap, p{len(case.named)});"]
        lines += [f"__builtin_va_copy({copy}, ap);"]
        for number, each in enumerate(case.unnamed, len(case.named) + 1):
            lines.append(f"{_slot(OUTPUTS, number, each)} = __builtin_va_arg(ap, {each.name});")
    if case.result:
        lines.append(f"return {_slot(INPUTS, 0, case.result)};")
    return f"{case.declaration()} {{ {' '.join(lines)} }}"


def _caller(case: Case) -> str:
    arguments = ", ".join(_slot(INPUTS, number, each) for number, each in enumerate(case.arguments, 1))
    store = f"{_slot(OUTPUTS, 0, case.result)} = " if case.result else ""
    pointer = f"__typeof__({case.name}) *volatile callee = (void *){CALLEE:#x};"
    return f"void call_{case.name}(void) {{ {pointer} {store}callee({arguments}); }}"


_RUNTIME = """
int _fltused = 1;
void start(void) {}
void *memcpy(void *to, const void *from, __SIZE_TYPE__ size) {
    for (__SIZE_TYPE__ at = 0; at < size; at++) ((volatile char *)to)[at] = ((const char *)from)[at];
    return to;
}
#ifdef __arm__
void __aeabi_memcpy(void *to, const void *from, __SIZE_TYPE__ size) __attribute__((alias("memcpy")));
void __aeabi_memcpy4(void *to, const void *from, __SIZE_TYPE__ size) __attribute__((alias("memcpy")));
void __aeabi_memcpy8(void *to, const void *from, __SIZE_TYPE__ size) __attribute__((alias("memcpy")));
void __aeabi_unwind_cpp_pr0(void) {}
#endif
"""


def program(cases: list[Case]) -> str:
    """A callee and a caller for each case. A table lists them, then the mask and the size of each type."""
    types = types_of(cases)
    entries = [f"{case.name}, call_{case.name}" for case in cases]
    entries += [f"&mask{number}, (void *)sizeof({each.name})" for number, each in enumerate(types)]
    return "\n".join([
        _RUNTIME,
        definitions(cases),
        *(f"{each.name} const mask{number} = {each.mask};" for number, each in enumerate(types)),
        *(f"{_callee(case)}\n{_caller(case)}" for case in cases),
        f"const struct {{ char magic[{len(MAGIC)}]; const void *entries[{2 * len(entries)}]; }}",
        f'table = {{ "{MAGIC}", {{ {", ".join(entries)} }} }};',
    ])  # fmt: skip
