"""The effects of A64 instructions against Unicorn. `benchmarks.aarch64_effects` is the long run."""

import callframe
from tests.analysis.aarch64_judge import Judge, random_word


def test_effects_agree_with_unicorn():
    judge = Judge(seed=1)
    outcomes = list(filter(None, (judge.try_word(random_word(judge.chance)) for _ in range(2500))))
    assert [each for each in outcomes if each.faults] == []
    assert len({each.text.split()[0] for each in outcomes}) > 250


# Unicorn runs none of these. What they write is from the Arm Architecture Reference Manual.
WRITES = {
    "cpyfp [x19]!, [x1]!, x2!": "x19",
    "cpym [x0]!, [x20]!, x2!": "x20",
    "sete [x0]!, x21!, x22": "x21",
    "ld64b x12, [x0]": "x19",
    "st64bv x23, x0, [x1]": "x23",
    "swpp x0, x24, [x1]": "x24",
    "ldiapp x0, x25, [x1]": "x25",
    "ldapr x0, [x26], #8": "x26",
    "stg x0, [x27], #16": "x27",
    "ldg x28, [x0]": "x28",
    "mrs x19, tpidr_el0": "x19",
    "pacia x20, x0": "x20",
    "rdsvl x21, #1": "x21",
    "mova z9.s, p0/m, za0h.s[w12, 0]": "v9",
    "ld1w {z4.s-z7.s}, pn8/z, [x0]": None,
    "ld1w {z0.s, z8.s}, pn8/z, [x0]": "v8",
    "zip {z14.s-z15.s}, z0.s, z1.s": "v14 and v15",
    "fmopa za0.s, p0/m, p1/m, z8.s, z9.s": None,
    "smstart za": None,
    "fmul v11.8h, v0.8h, v1.8h": "v11",
    "xar z12.s, z12.s, z1.s, #1": "v12",
}


def test_newer_instructions_write_what_the_manual_says():
    text = "".join(f".globl f{n}\nf{n}: {line}\nret\n" for n, line in enumerate(WRITES))
    functions = callframe.check(text=text, abi="aapcs64").functions
    found = [(each.verdict, [one.subject.split(",")[0] for one in each.findings]) for each in functions]
    assert found == [("violation", [name]) if name else ("ok", []) for name in WRITES.values()]


def test_an_unknown_instruction_leaves_its_function_undecided():
    (function,) = callframe.check(text="f: .inst 0xffffffff\nret", abi="aapcs64").functions
    assert function.verdict == "undecided"
