"""The effects of A32 and Thumb instructions against Unicorn. `benchmarks.arm_effects` is the long run."""

import random

import callframe
from callframe.arch.arm.decoder import ArmDecoder
from callframe.arch.arm.registers import A32, THUMB
from callframe.arch.effects import EQUAL, opposite
from tests.analysis.arm_judge import judge


def test_effects_agree_with_unicorn():
    chance = random.Random(1)
    outcomes = list(filter(None, (judge(chance) for _ in range(4000))))
    assert [each for each in outcomes if each[1]] == []
    assert len({text.split()[0] for text, _ in outcomes}) > 350


def test_any_bytes_decode_in_every_profile():
    chance = random.Random(2)
    data = bytes(chance.choice([each, each | 0xEC]) for each in chance.randbytes(12_001))
    for profile, mode in (("m", THUMB), ("", THUMB), ("a", A32)):
        decoder = ArmDecoder(profile, data, 0, [(0, mode)])
        assert all(decoder.text(offset, offset, "att", str) for offset in range(0, len(data), 4))


def test_a_block_is_known_from_any_starting_point():
    # From GNU as: b.w, whose second half looks like `it`; movs; ite eq; moveq; movne.w; movs.
    data = bytes.fromhex("fff708bf 0120 0cbf 0120 4ff00200 0120")
    for order in ([4, 8, 10, 14], [10, 14, 8, 4]):
        decoder = ArmDecoder("m", data)
        found = {offset: decoder.straight(offset, offset + 1)[0] for offset in order}
        assert {offset: (each.guard, each.sets_flags) for offset, each in found.items()} == {
            4: (0, True),
            8: (EQUAL, False),
            10: (opposite(EQUAL), False),
            14: (0, True),
        }


# Unicorn runs none of these. What they write is from the Armv8-M Architecture Reference Manual.
WRITES = {
    "clrm {r4, apsr}": {"r4"},
    "csel r5, r0, r1, eq": {"r5"},
    "lsll r4, r5, #3": {"r4", "r5"},
    "vaddlv.u32 r6, r7, q0": {"r6", "r7"},
    "vmlaldava.s16 r4, r5, q0, q1": {"r4", "r5"},
    "vmlava.u8 r4, q4, q5": {"r4"},
    "vidup.u32 q0, r8, #4": {"r8"},
    "vshlc q0, r9, #1": {"r9"},
    "vmov r4, r5, q4[2], q4[0]": {"r4", "r5"},
    "vldrw.u32 q0, [r10], #16": {"r10"},
    "vld20.8 {q0, q1}, [r0]": set(),
    "vld21.8 {q0, q1}, [r11]!": {"r11"},
    "vldrw.u32 q0, [q4, #8]!": {"d8", "d9"},
    "vscclrm {s16, s17, vpr}": {"d8"},
    "vcmp.i32 eq, q4, q5": set(),
    "vmrs r6, p0": {"r6"},
    "mrs r7, psplim": {"r7"},
    "tt r8, r0": {"r8"},
    "pacg r9, r0, r1": {"r9"},
    "sub sp, #16; vstrw.32 q4, [sp]; vmov.i8 q4, #0; vldrw.u32 q4, [sp]; add sp, #16": set(),
    "sub sp, #16; vstrw.32 q4, [sp]; vpst; vldrwt.u32 q4, [sp]; add sp, #16": {"d8", "d9"},
    "push {r4, lr}; wls lr, r0, 2f; 1: adds r1, #1; le lr, 1b; 2: pop {r4, lr}": set(),
    "dls lr, r0": {"lr"},
}


def test_newer_instructions_write_what_the_manual_says():
    functions = (f".globl f{n}\n.thumb_func\nf{n}: {line}\nbx lr\n" for n, line in enumerate(WRITES))
    report = callframe.check(text=".syntax unified\n" + "".join(functions), abi="cortex-m55f")
    for function, (line, written) in zip(report.functions, WRITES.items(), strict=True):
        said = " ".join(each.message for each in function.findings).replace("return address", "lr")
        said = said.replace("q4", "d8 d9").replace(",", " ").split()
        assert (line, function.verdict) == (line, "violation" if written else "ok")
        assert written <= set(said), line
