"""Holds the reading of 32-bit Arm source against GNU as: generated lines, and newlib's own assembly.

A line counts as the same if it gives the same bytes, or other bytes with the same effects.
"""

import argparse
import itertools
import random
import re
import subprocess
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import packages

from callframe.analysis.code.view import Code
from callframe.arch.effects import Op
from callframe.errors import CallframeError
from callframe.load import load
from callframe.toolchain.build import build
from callframe.toolchain.options import BuildOptions

SETTINGS = {
    "A32, divided": ".arch armv7ve\n.fpu neon-vfpv4\n.arm",
    "A32, unified": ".arch armv7ve\n.fpu neon-vfpv4\n.syntax unified\n.arm",
    "Thumb-1, divided": ".cpu cortex-m0\n.thumb",
    "Thumb-1, unified": ".cpu cortex-m0\n.syntax unified\n.thumb",
    "Thumb-2, divided": ".cpu cortex-m7\n.fpu fpv5-d16\n.thumb",
    "Thumb-2, unified": ".arch armv7ve\n.fpu neon-vfpv4\n.syntax unified\n.thumb",
    "Cortex-M7, unified": ".cpu cortex-m7\n.fpu fpv5-d16\n.syntax unified\n.thumb",
}
# Capitals in the operands stand for a choice from FILLERS.
FORMS = {
    "adc add and bic eor orr orn rsb rsc sbc sub addw subw|s": "R, R|R, N|R, R, R|R, R, N|R, R, R, H|sp, N|sp, sp, N|R, sp, N|R, sp|sp, R|R, pc, N",
    "mov mvn neg cpy movw rrx|s": "R, R|R, N|R, R, H|sp, R|R, sp|pc, R|R, pc",
    "cmp cmn tst teq|s": "R, R|R, N|R, R, H",
    "lsl lsr asr ror|s": "R, R|R, N|R, R, N|R, R, R",
    "mul mla mls umull smlal udiv|s": "R, R|R, R, R|R, R, R, R",
    "ldr str|b h sb sh d t bt": "R, A|R, A|R, A|r2, r3, A|r4, A",
    "ldsb ldsh ldrex ldrexd pld|": "R, A|r2, [R]|A",
    "strex strexd swp|b": "r0, r2, [R]|r0, r2, r3, [R]",
    "ldm stm|ia ib da db fd fa ed ea": "R, L|R!, L|sp!, L|sp, L|R, L^",
    "push pop|": "L|L|{R}",
    "bx blx uxtb sxth rev clz|": "R|R, R",
    "swi svc bkpt udf nop wfi dmb dsb isb|": "N||sy|5",
    "mrs msr|": "R, P|P, R|P, N",
    "cpsid cpsie|": "i|I|if",
    "ubfx bfi bfc ssat|": "R, R, #1, #4|R, #0, #3|R, #8, R|R, R, 1, 4",
    "fadds fsubs fmuls fdivs fmacs fnmacs fmscs fnmscs fnmuls fcpys fabss fnegs fsqrts fcmps fcmpes fcmpzs"
    " fcmpezs fsitos fuitos ftosis ftouis ftosizs ftouizs|": "S, S, S|S, S|S",
    "faddd fmacd fnmacd fmscd fnmscd fcpyd fnegd fcmpd fcmpezd fsitod ftouizd fcvtds fcvtsd|": "D, D, D|D, D|D|D, S|S, D",
    "flds fldd fsts fstd vldr vstr vldr.64 vldr.32|": "S, A|D, A",
    "fldm fstm|ias iad iax dbs dbd dbx fdd fdx ead eas": "R!, V|R, V|sp!, V",
    "vldm vstm vldmia vstmdb vpush vpop vpush.64|": "R!, V|R, V|V",
    "fmrs fmsr fmdrr fmrrd fmdlr fmdhr fmrdl fmrdh fmsrr fmrrs vmov vmov.32 vmov.f32 vmov.f64|": "R, S|S, R|D, R, R|R, R, D|D, R|R, D|S, S|D, D|{s2, s3}, R, R|R, R, {s2, s3}|R, D[1]|S, #1.0",
    "fmrx fmxr vmrs vmsr fmstat|": "R, fpscr|fpscr, R|APSR_nzcv, FPSCR|",
    "vadd.i32 vadd.f32 vsub.s16 vmul.u8 veor vorr vand.32 vmax.s8 vshl.i16 vmov.i32 vmov.u8 vcmp.f32 vneg.f64|": "Q, Q, Q|D, D, D|Q, Q|D, D|Q, #3|Q, Q, #3|S, S|S, #0|S, #0.0",
    "vld1.8 vst1.32 vld1.u16 vld2.16 vst1.f32|": "{D}, [R]|{d0-d3}, [R,:128]!|{Q}, [R :64], R|D, [R]|{D[1]}, [R]|{d2, d3}, [R]!",
}  # fmt: skip
FILLERS = {
    "R": ["r0", "r1", "r2", "r3", "r4", "r7", "r0", "r1", "r2", "r3", "R5", "r8", "r12", "lr", "ip", "fp", "sl", "sb", "a2", "v1", "v6", "wr"],
    "N": ["#0", "#1", "#4", "#7", "#8", "#31", "#32", "#255", "#256", "#1020", "#-1", "#-4", "#-8", "4", "$4", "#(2*4)", "#~3", "#0xff00", "#'a'"],
    "H": ["lsl #2", "LSR #1", "asl #3", "ror R", "rrx", "lsl 2", "lsl#0", "asr #32"],
    "A": ["[R]", "[R, N]", "[R, N]!", "[R], N", "[R, R]", "[R, -R]", "[R, R, H]", "[sp, N]", "[R], R", "[R, +R]"],
    "L": ["{r4, lr}", "{r0-r3}", "{r4-r7, pc}", "{R, R}", "{r4-lr}", "{r1, r2}", "{v1-v5}", "{r0}+{r2}"],
    "P": ["cpsr", "spsr", "apsr", "CPSR_c", "cpsr_all", "cpsr_flg", "spsr_ctl", "cpsr_fsxc", "APSR_nzcvq", "msp", "PSP", "primask", "control"],
    "S": ["s0", "s3", "S16"],
    "D": ["d0", "d8", "D2"],
    "Q": ["q0", "q4"],
    "V": ["{d8-d15}", "{s16-s19}", "{d0}", "{d8, d9}", "{q4-q5}"],
}  # fmt: skip
CONDITIONS = ["", "", "", "", "eq", "hs", "ls", "lo", "lt", "al"]


def generated(count, chance):
    def filled(form):
        pattern = r"(?<![\w'])[RNHALPSDQV](?![\w'])"
        return re.sub(pattern, lambda found: filled(chance.choice(FILLERS[found[0]])), form)

    for _ in range(count):
        family, forms = chance.choice(list(FORMS.items()))
        names, suffixes = family.split("|")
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
        command = ["arm-none-eabi-as", "-W", "-mimplicit-it=always", *flags, "-o", output]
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
        yield section.data[start - section.address : end - section.address], shapes, "; ".join(texts)


def compare(setting, lines, in_macros=False):
    """How many lines GNU takes, those that we refuse, and those that we read otherwise."""
    lines, _ = accepted(gnu, setting, lines, in_macros)
    kept, program = accepted(ours, setting, lines, in_macros)
    kept, judge = accepted(gnu, setting, kept, in_macros)
    pairs = zip(kept, meanings(judge, len(kept)), meanings(program, len(kept)), strict=True)
    differing = [f"{line}: {a[2]} | {b[2]}" for line, a, b in pairs if a[0] != b[0] and a[1] != b[1]]
    return len(lines), [each for each in lines if each not in kept], differing


def library_sources(folders):
    cores = ("-mcpu=arm7tdmi", "-mcpu=cortex-a9 -mfloat-abi=hard", "-mthumb -mcpu=cortex-m0", "-mthumb -mcpu=cortex-m7 -mfloat-abi=hard")  # fmt: skip
    counts = Counter()
    for path, core in itertools.product(
        sorted(each for folder in folders for each in folder.glob("*.S")), cores
    ):
        command = ["arm-none-eabi-gcc", *core.split(), f"-I{path.parent}", "-E", "-P", path]
        text = subprocess.run(command, text=True, capture_output=True).stdout
        judge = gnu(text, *(each for each in core.split() if each != "-mthumb"), "-mfpu=neon-fp-armv8")
        if isinstance(judge, set) or not any(each.executable for each in judge.sections):
            continue
        try:
            program = build(text, path.name, BuildOptions(flags=tuple(core.split())))
        except CallframeError as error:
            outcome = f"refused: {error.message}"
        else:
            outcome = "same" if _listing(program) == _listing(judge) else "differs"
        counts[outcome.partition(":")[0]] += 1
        if outcome != "same":
            print(f"  {path.name} {core}: {outcome}")
    return counts


def _listing(program):
    """The instructions but for their widths, their distances and the filler between them."""
    code = Code(program)
    return [
        (each.flow, each.guard, each.condition, each.sets_flags, set(each.written()))
        for section in code.sections
        for address, each in code.sweep(section.address, section.address + section.size)
        if code.is_code(address) and not each.padding and not code.text(address).startswith("it")
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lines", type=int, default=20_000, help="generated for each setting")
    parser.add_argument("--sources", type=Path, nargs="*", help="folders of .S files, in place of newlib's")
    parser.add_argument("--shown", type=int, default=0, help="how many of the refused lines to list")
    options = parser.parse_args()
    wrong = 0
    for (name, setting), in_macros in (
        itertools.product(SETTINGS.items(), (False, True)) if options.lines else ()
    ):
        lines = list(dict.fromkeys(generated(options.lines // (1 + 3 * in_macros), random.Random(name))))
        count, refused, differing = compare(setting, lines, in_macros)
        print(
            f"{name}{', by macros' * in_macros}: {count} lines, {len(refused)} refused, {len(differing)} differ"
        )
        print("".join(f"  {each}\n" for each in (*differing, *refused[: options.shown])), end="")
        wrong += len(differing)
    if (folders := options.sources) is None:
        tree = packages.debian_source("newlib")
        folders = [tree / "newlib/libc/machine/arm", tree / "newlib/libc/sys/arm", tree / "libgloss/arm"]
    counts = library_sources(folders)
    print(f"sources: {dict(counts)}")
    return bool(wrong or counts["differs"])


if __name__ == "__main__":
    sys.exit(main())
