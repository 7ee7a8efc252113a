"""32-bit Arm's relocations, instruction sets and exception index, against GNU's tools."""

import re
import subprocess
from bisect import bisect_right

import pytest

import callframe
from callframe.load import load
from callframe.unwind.model import RETURN_ADDRESS
from tests.judges import need


def _tool(name, *arguments, text=None):
    command = [need(f"arm-none-eabi-{name}"), *arguments]
    return subprocess.run(command, input=text, text=True, check=True, stdout=subprocess.PIPE).stdout


def _loaded(path):
    return load(path.read_bytes(), str(path), None)


RELOCATED = """
    .syntax unified; .arch armv7-a; .fpu vfpv3
    .globl in_a32, in_thumb, plain, datum
    .arm
    bl in_thumb; blx in_a32; bleq in_a32; b in_a32 + 4
    movw r0, #:lower16:in_thumb; movt r0, #:upper16:datum - 8
    movw r0, #:lower16:(datum - .); movt r0, #:upper16:(in_a32 - (. + 8))
    .thumb
    nop; bl in_a32; blx in_thumb; nop; blx in_a32; b.w in_thumb; beq.w in_thumb; bl plain
    movw r0, #:lower16:datum + 0x1234; movt r0, #:upper16:in_thumb
    .p2align 2
    .word in_thumb, datum + 4, in_thumb - ., plain
    .section .other, "ax"
    .arm; .type in_a32, %function
    in_a32: nop; bx lr
    .thumb; nop
    plain: nop; nop
    .thumb_func
    in_thumb: bx lr
    .data
    datum: .word 0
"""


def test_an_object_is_relocated_as_the_linker_does_it(tmp_path):
    _tool("as", "-o", tmp_path / "a.o", text=RELOCATED)
    ours = _loaded(tmp_path / "a.o")
    places = [f"--section-start={each.name}={each.address:#x}" for each in ours.sections]
    _tool("ld", "-e0", *places, tmp_path / "a.o", "-o", tmp_path / "a")
    assert ours.sections[0].data == _loaded(tmp_path / "a").sections[0].data
    assert {each.name: each.mode_bits for each in ours.symbols if each.mode_bits} == {"in_thumb": 1}


def _kinds(program, addresses):
    starts = [start for start, _ in program.modes]
    data = {place for start, end in program.data_in_code for place in range(start, end)}
    return [
        "data" if each in data else program.modes[bisect_right(starts, each) - 1][1] for each in addresses
    ]


@pytest.mark.parametrize(
    "flags", ["-mthumb -mcpu=cortex-m0", "-mthumb -march=armv7-a+simd -mfloat-abi=hard", "-marm"]
)
def test_a_stripped_image_is_read_as_its_mapping_symbols_say(flags, tmp_path):
    text = '#include <stdio.h>\nint main(int n) { return printf("%f", 1.5 * n); }'
    _tool("gcc", *flags.split(), "--specs=nosys.specs", "-w", "-xc", "-", "-o", tmp_path / "a", text=text)
    _tool("strip", tmp_path / "a", "-o", tmp_path / "b")
    whole, stripped = _loaded(tmp_path / "a"), _loaded(tmp_path / "b")
    code = next(each for each in whole.sections if each.name == ".text")
    used = [code.address + n for n in range(0, code.size, 2) if any(code.data[n : n + 2])]
    pairs = list(zip(_kinds(whole, used), _kinds(stripped, used), strict=True))
    assert [pair for pair in pairs if pair[0] not in ("data", pair[1])] == []
    data = [inferred for stated, inferred in pairs if stated == "data"]
    assert data.count("data") > 0.9 * len(data) > 100


# The directives of a prologue, and what they say: the CFA, and the slots from there.
FRAMES = [
    (".save {r4, lr}", ("sp", 8), {"r4": -8, RETURN_ADDRESS: -4}),
    (".save {r0-r3}; .save {r5, r9, lr}; .pad #4", ("sp", 32), {"r5": -28, "r9": -24, RETURN_ADDRESS: -20}),
    (".save {r4, lr}; .vsave {d9-d10}; .pad #70000", ("sp", 70024), {"d9": -24, "d10": -16}),
    (".save {r7, lr}; .pad #16; .setfp r7, sp, #4; .pad #64", ("r7", 20), {"r7": -8}),
    (".save {lr}; .save {d8}; .personality __gxx_personality_v0", ("sp", 16), {"d8": -16}),
]


def test_unwind_opcodes_say_what_their_directives_did(tmp_path):
    text = "".join(f".fnstart; nop; {each}; .fnend\n" for each, _, _ in FRAMES)
    _tool("as", "-mfpu=vfpv3", "-o", tmp_path / "a.o", text=text)
    for entry, (_, cfa, slots) in zip(_loaded(tmp_path / "a.o").exception_index, FRAMES, strict=True):
        (row,) = entry.rows()
        assert (row.cfa.register, row.cfa.offset) == cfa
        assert {name: row.saved[name].offset for name in slots} == slots


def test_landing_pads_are_those_that_clean_up(tmp_path):
    text = "void work(int *), undo(int *); void f(void) { int x __attribute__((cleanup(undo))); work(&x); }"
    _tool("gcc", "-O1", "-mthumb", "-fexceptions", "-xc", "-c", "-", "-o", tmp_path / "a.o", text=text)
    program = _loaded(tmp_path / "a.o")
    listing = _tool("objdump", "-d", tmp_path / "a.o")
    work, _, last_undo = (int(each, 16) for each in re.findall(r"(\w+):.*\tbl\t.*<(?:work|undo)>", listing))
    (pad,) = program.exception_index[0].landing_pads()
    start, end, target = map(program.printed_address, pad[:3])
    assert start <= work < end < target <= last_undo < target + 8


def test_a_handler_without_its_thumb_bit_is_found_in_an_image(tmp_path):
    text = """
        .syntax unified; .cpu cortex-m3; .thumb
        .word 0x20001000, reset, tick
        .thumb_func
        reset: b reset
        tick: bx lr
    """
    _tool("as", "-o", tmp_path / "a.o", text=text)
    _tool("ld", "-e0x800000d", "-Ttext=0x8000000", tmp_path / "a.o", "-o", tmp_path / "a")
    report = callframe.check(tmp_path / "a")
    assert [(each.name, found.rule) for each in report.functions for found in each.findings] == [
        ("tick", "entry-mode")
    ]


@pytest.mark.parametrize(("vector", "rules"), [("tick", []), ("fallback", ["entry-mode"])])
def test_a_default_handler_needs_the_bit_only_where_it_is_stored(vector, rules):
    text = f""".syntax unified; .thumb; .globl fallback
        fallback: b fallback
        .weak tick; .thumb_set tick, fallback
        .section .vectors, "a"; .word {vector}"""
    (function,) = callframe.check(text=text, abi="aapcs32").functions
    assert [each.rule for each in function.findings] == rules
