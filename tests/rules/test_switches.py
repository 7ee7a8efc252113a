"""Context switches under each ABI, whole and with each register left out in turn."""

import pytest

import callframe
from callframe.abi import ABIS


def _x86(abi, saved, loaded, controls):
    """On the stack. The old sp goes where the first argument points, and the new one is the second."""
    sp, (first, second) = abi.stack_pointer, abi.integer_arguments[:2] or ("eax", "edx")
    size = 16 * len(abi.preserved) + 8

    def moves(places, template):
        return [
            template.format("movups" if "xmm" in name else "mov", name, f"[{sp}+{place}]")
            for name, place in places.items()
        ]

    return [
        ".intel_syntax noprefix",
        *([] if abi.integer_arguments else ["mov eax, [esp+4]", "mov edx, [esp+8]"]),
        f"sub {sp}, {size}",
        *moves(saved, "{0} {2}, {1}"),
        *[f"stmxcsr [{sp}+{size - 8}]", f"fnstcw [{sp}+{size - 4}]"] * controls,
        f"mov [{first}], {sp}",
        f"mov {sp}, {second}",
        *[f"ldmxcsr [{sp}+{size - 8}]", f"fldcw [{sp}+{size - 4}]"] * controls,
        *moves(loaded, "{0} {1}, {2}"),
        f"add {sp}, {size}",
    ]


def _riscv(abi, saved, loaded, _):
    """In two structs."""
    widths = dict(abi.preserved)

    def moves(places, verb, base):
        for name, place in (places | {"ra": 400, "sp": 408}).items():
            width = "d" if widths.get(name, abi.word) == 8 else "w"
            yield f"{'f' * (name[0] == 'f')}{verb}{width} {name}, {place}({base})"

    return [*moves(saved, "s", "a0"), *moves(loaded, "l", "a1")]


def _aarch64(abi, saved, loaded, _):
    """In two structs."""

    def moves(places, verb, base):
        for name, place in (places | {"x30": 400, "x9": 408}).items():
            yield f"{verb} {name.replace('v', 'd')}, [{base}, #{place}]"

    return ["mov x9, sp", *moves(saved, "str", "x0"), *moves(loaded, "ldr", "x1"), "mov sp, x9"]


def _arm(abi, saved, loaded, _):
    """In two structs."""

    def moves(places, verb, base):
        for name, place in (places | {"lr": 400, "r2": 408}).items():
            yield f"{'v' * (name[0] == 'd')}{verb} {name}, [{base}, #{place}]"

    return ["mov r2, sp", *moves(saved, "str", "r0"), *moves(loaded, "ldr", "r1"), "mov sp, r2"]


def check(abi, saved, loaded, controls=True):
    lines = {"aarch64": _aarch64, "arm": _arm}.get(abi.cpu, _riscv if abi.link_register else _x86)(
        abi, saved, loaded, controls
    )
    text = "\n".join([".globl swap", "swap:", *lines, "bx lr" if abi.cpu == "arm" else "ret"])
    (function,) = callframe.check(text=text, abi=abi.name, ignore=["unwind-missing"]).functions
    return function.verdict, [(each.rule, each.severity, each.subject) for each in function.findings]


def places(abi):
    return {name: 16 * index for index, (name, _) in enumerate(abi.preserved)}


each_abi = pytest.mark.parametrize("abi", ABIS.values(), ids=ABIS)


@each_abi
def test_a_complete_switch_is_ok(abi):
    assert check(abi, places(abi), places(abi)) == ("ok", [])


@each_abi
@pytest.mark.parametrize("fault", ["not saved", "not loaded", "neither", "wrong offset"])
def test_a_register_that_is_not_carried_is_named(abi, fault):
    every = places(abi)
    name = list(every)[-1]
    fewer = {each: place for each, place in every.items() if each != name}
    saved = fewer if fault in ("not saved", "neither") else every
    loaded = {"not saved": every, "wrong offset": every | {name: 0}}.get(fault, fewer)
    assert check(abi, saved, loaded) == ("violation", [("context-switch", "error", name)])


@pytest.mark.parametrize("name", ["sysv64", "win64", "sysv32", "win32"])
def test_control_words_that_are_left_behind_are_a_warning(name):
    abi = ABIS[name]
    found = check(abi, places(abi), places(abi), controls=False)
    assert found == ("ok", [("context-switch", "warning", "control words")])


def test_the_code_after_a_call_to_a_switch_is_checked():
    abi = ABIS["sysv64"]
    lines = [".globl user", "user: push %rax; call swap; pop %rcx; inc %rbx; ret", "swap:"]
    text = "\n".join([*lines, *_x86(abi, places(abi), places(abi), True), "ret"])
    found = {each.name: each.verdict for each in callframe.check(text=text, abi="sysv64").functions}
    assert found == {"user": "violation", "swap": "ok"}
