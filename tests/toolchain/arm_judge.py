"""Generated lines of 32-bit Arm source, held against GNU as.

A line counts as the same if it gives the same bytes, or other bytes with the same effects or the same text.
"""

import itertools
import operator
import re
import subprocess
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from callframe.analysis.code.view import Code
from callframe.arch.effects import Op
from callframe.errors import CallframeError
from callframe.load import load
from callframe.toolchain.build import build
from callframe.toolchain.options import BuildOptions
from tests.judges import need

SETTINGS = {
    "A32, divided": ".arch armv7ve\n.fpu neon-vfpv4\n.arm",
    "A32, unified": ".arch armv7ve\n.fpu neon-vfpv4\n.syntax unified\n.arm",
    "Thumb-1, divided": ".cpu cortex-m0\n.thumb",
    "Thumb-1, unified": ".cpu cortex-m0\n.syntax unified\n.thumb",
    "Thumb-2, divided": ".cpu cortex-m7\n.fpu fpv5-d16\n.thumb",
    "Thumb-2, unified": ".arch armv7ve\n.fpu neon-vfpv4\n.syntax unified\n.thumb",
    "Cortex-M7, unified": ".cpu cortex-m7\n.fpu fpv5-d16\n.syntax unified\n.thumb",
}
# Mnemonics, their suffixes, and their forms. A capital in a form stands for a choice from FILLERS.
FORMS = [
    (
        "adc add and bic eor orr orn rsb rsc sbc sub addw subw add sub",
        "s",
        "R, R|R, N|R, R, R|R, R, N|R, R, R, H|sp, N|sp, sp, N|R, sp, N|R, sp|sp, R|R, pc, N",
    ),
    ("mov mov mvn neg cpy movw rrx", "s", "R, R|R, N|R, R, H|sp, R|R, sp|pc, R|R, pc"),
    ("cmp cmn tst teq", "s", "R, R|R, N|R, R, H"),
    ("lsl lsr asr ror", "s", "R, R|R, N|R, R, N|R, R, R"),
    ("mul mla mls umull smlal udiv", "s", "R, R|R, R, R|R, R, R, R"),
    ("ldr str", "b h sb sh d t bt", "R, A|R, A|R, A|r2, r3, A|r4, A"),
    ("ldsb ldsh ldrex ldrexd pld", "", "R, A|r2, [R]|[R, N]"),
    ("strex strexd swp", "b", "r0, r2, [R]|r0, r2, r3, [R]"),
    ("ldm stm", "ia ib da db fd fa ed ea", "R, L|R!, L|sp!, L|sp, L|R, L^"),
    ("push pop", "", "L|L|{R}"),
    ("bx blx uxtb sxth rev clz", "", "R|R, R"),
    ("swi svc bkpt udf nop wfi dmb dsb isb cpsid cpsie", "", "N||sy|5|i|IF"),
    ("mrs msr", "", "R, P|P, R|P, N"),
    ("ubfx bfi bfc ssat", "", "R, R, #1, #4|R, #0, #3|R, #8, R|R, R, 1, 4"),
    ("fadds fsubs fmuls fdivs fmacs fnmacs fmscs fnmscs fnmuls", "", "S, S, S"),
    (
        "fcpys fabss fnegs fsqrts fcmps fcmpes fcmpzs fcmpezs fsitos fuitos ftosis ftouis ftosizs",
        "",
        "S, S|S",
    ),
    (
        "faddd fmacd fnmacd fmscd fnmscd fcpyd fcmpezd fsitod ftouizd fcvtds fcvtsd",
        "",
        "D, D, D|D, D|D|D, S|S, D",
    ),
    ("flds fldd fsts fstd vldr vstr vldr.64 vldr.32", "", "S, [R]|D, [R, N]|S, [sp, N]"),
    ("fldm fstm", "ias iad iax dbs dbd dbx fdd fdx ead eas", "R!, V|R, V|sp!, V"),
    ("vldm vstm vldmia vstmdb vpush vpop vpush.64", "", "R!, V|R, V|V"),
    (
        "fmrs fmsr fmdrr fmrrd fmdlr fmdhr fmrdl fmrdh fmsrr fmrrs vmov vmov.32 vmov.f32 vmov.f64",
        "",
        "R, S|S, R|D, R, R|R, R, D|D, R|R, D|S, S|D, D|{s2, s3}, R, R|R, R, {s2, s3}|R, D[1]|S, #1.0",
    ),
    ("fmrx fmxr vmrs vmsr fmstat", "", "R, fpscr|fpscr, R|APSR_nzcv, FPSCR|"),
    (
        "vadd.i32 vadd.f32 vsub.s16 vmul.u8 veor vorr vand.32 vmax.s8 vshl.i16 vmov.i32 vcmp.f32 vneg.f64",
        "",
        "Q, Q, Q|D, D, D|Q, Q|D, D|Q, #3|Q, Q, #3|S, S|S, #0|S, #0.0",
    ),
    (
        "vld1.8 vst1.32 vld1.u16 vld2.16 vst1.f32",
        "",
        "{D}, [R]|{d0-d3}, [R,:128]!|{Q}, [R :64], R|D, [R]|{D[1]}, [R]|{d2, d3}, [R]!",
    ),
]
FILLERS = {
    "R": "r0|r1|r2|r3|r4|r7|r0|r1|r2|r3|R5|r8|r12|lr|ip|fp|sl|sb|a2|v1|v6|wr",
    "N": "#0|#1|#4|#7|#8|#31|#32|#255|#256|#1020|#-1|#-4|#-8|4|$4|#(2*4)|#~3|#0xff00|#'a'",
    "H": "lsl #2|LSR #1|asl #3|ror R|rrx|lsl 2|lsl#0|asr #32",
    "A": "[R]|[R, N]|[R, N]!|[R], N|[R, R]|[R, -R]|[R, R, H]|[sp, N]|[R], R|[R, +R]",
    "L": "{r4, lr}|{r0-r3}|{r4-r7, pc}|{R, R}|{r4-lr}|{r1, r2}|{v1-v5}|{r0}+{r2}",
    "P": "cpsr|spsr|apsr|CPSR_c|cpsr_all|cpsr_flg|spsr_ctl|cpsr_fsxc|APSR_nzcvq|msp|PSP|primask|control",
    "S": "s0|s3|S16",
    "D": "d0|d8|D2",
    "Q": "q0|q4",
    "V": "{d8-d15}|{s16-s19}|{d0}|{d8, d9}|{q4-q5}",
}
CONDITIONS = ["", "", "", "", "eq", "hs", "ls", "lo", "lt", "al"]


def generated(count, chance):
    def filled(form):
        pattern = r"(?<![\w'])[RNHALPSDQV](?![\w'])"
        return re.sub(pattern, lambda found: filled(chance.choice(FILLERS[found[0]].split("|"))), form)

    for _ in range(count):
        names, suffixes, forms = chance.choice(FORMS)
        name, dot, types = chance.choice(names.split()).partition(".")
        parts = [chance.choice(["", *suffixes.split()]), chance.choice(CONDITIONS)]
        chance.shuffle(parts)
        width = chance.choice([""] * 8 + [".w", ".n"]) * (not dot)
        yield f"{name}{''.join(parts)}{dot}{types}{width} {filled(chance.choice(forms.split('|')))}"


def text_of(setting, lines, in_macros):
    """Two lines for each: with `in_macros`, a macro takes the mnemonic or the first operand from its use."""
    body = []
    for number, line in enumerate(lines):
        word, _, operands = line.partition(" ")
        first, comma, rest = operands.partition(",")
        if in_macros and number % 2 and first.isalnum():
            definition, use = f"{word} \\a{comma}{rest}", f"m{number} {first}"
        else:
            definition, use = f"\\a {operands}", f"m{number} {word}"
        body += [
            f".macro m{number} a; {definition}; .endm" * in_macros,
            f"f{number}: {use if in_macros else line}",
        ]
    return "\n".join([setting.replace("\n", ";") + ";.globl f0", *body, "end:", ""])


def gnu(text, *flags):
    """The program, or the lines that are refused."""
    with TemporaryDirectory() as folder:
        output = Path(folder, "gnu.o")
        command = [need("arm-none-eabi-as"), "-W", "-mimplicit-it=always", *flags, "-o", output]
        done = subprocess.run(command, input=text, text=True, capture_output=True)
        if done.returncode:
            return {int(each) for each in re.findall(r":(\d+): (?:Error|Internal)", done.stderr)} or {0}
        return load(output.read_bytes(), "gnu.o", None)


def ours(text):
    try:
        return build(text, "ours.s", BuildOptions(abi="aapcs32-vfp"))
    except CallframeError as error:
        if error.line is None:
            raise
        return {each.line for each in error.errors}


def accepted(assemble, setting, lines, in_macros):
    while isinstance(outcome := assemble(text_of(setting, lines, in_macros)), set):
        kept = [line for number, line in enumerate(lines) if not outcome & {2 * number + 2, 2 * number + 3}]
        if kept == lines:
            raise SystemExit(f"an error on no line of its own: {outcome}")
        lines = kept
    return lines, outcome


def _shape(instruction):
    """Without its width, and with the factors of a product in one order."""
    effects = [
        replace(each, left=min(each.left, each.right), right=max(each.left, each.right))
        if each.op is Op.MULTIPLY
        else each
        for each in instruction.effects
    ]
    return replace(instruction, size=0, effects=tuple(effects), uses=tuple(sorted(instruction.uses)))


def meanings(program, count):
    """For each line, its bytes, the effects of its instructions, and their text."""
    code = Code(program)
    starts = {each.name: each.address for each in program.symbols}
    for start, end in itertools.pairwise([*(starts[f"f{n}"] for n in range(count)), starts["end"]]):
        section, found = program.section_at(start), list(code.sweep(start, end))
        texts = [code.text(address) for address, _ in found]
        # An IT that the assembler adds may serve several lines.
        steps = [
            (_shape(each), text) for (_, each), text in zip(found, texts, strict=True) if text[:2] != "it"
        ]
        shapes = [(each, re.split(r"[ .]", text)[0] if each.clobbers else "") for each, text in steps]
        yield (
            section.data[start - section.address : end - section.address],
            shapes,
            "; ".join(texts).replace(".w ", " "),
        )


def compare(setting, lines, in_macros=False):
    """How many lines GNU takes, those that we refuse, and those that we read otherwise."""
    lines, _ = accepted(gnu, setting, lines, in_macros)
    kept, program = accepted(ours, setting, lines, in_macros)
    kept, judge = accepted(gnu, setting, kept, in_macros)
    pairs = zip(kept, meanings(judge, len(kept)), meanings(program, len(kept)), strict=True)
    differing = [f"{line}: {a[2]} | {b[2]}" for line, a, b in pairs if all(map(operator.ne, a, b))]
    return len(lines), [each for each in lines if each not in kept], differing
