"""Feeds cut, shuffled and corrupted texts to the parsers of assembly dialects and of compile commands.

Run it from the repository's root: python -m benchmarks.fuzz_text [--count N] [--seed N]
One text in 25 also goes through the assembler and the loader. A failure is any error but CallframeError,
or a text that takes over five seconds of CPU.
"""

import argparse
import json
import random
import re
import signal
import sys
import tempfile
import time
import traceback
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from callframe.arch.x86.dialect.nasm import choose_target
from callframe.errors import CallframeError
from callframe.inputs import program_from_text
from callframe.toolchain.assembly import read_assembly, read_disassembly
from callframe.toolchain.compile_commands import with_recorded_flags
from callframe.toolchain.diagnostics import errors_of
from callframe.toolchain.language import language_of
from callframe.toolchain.options import BuildOptions
from callframe.toolchain.text import clean
from callframe.toolchain.tools import Outcome
from callframe.toolchain.translation import translate

_SECONDS = 5
_BUILT_EVERY = 25
_SAMPLES = {
    "att": """\
# abi: sysv64
 .file 1 "f.c"
 .section .text.hot,"ax",@progbits
 .globl f
 .type f, @function
 .macro keep reg
 pushq %\\reg
 .endm
f: .cfi_startproc
 keep rbx; movq %rdi, %rbx /* a; b */
 movb $';', %al ; the separator
 jmp *.L4(,%rdi,8)
.L4: .quad .L5
.L5: call g@PLT
 .byte 0x0f, 0x1f, 0x00
 rep; ret
 .cfi_endproc
 SIZE = 16
 .pushsection .rodata
 .asciz "a # b"
 .popsection
""",
    "intel": """\
```asm
square(int) [clone .cold]:
 push rbp ; save it
 mov edi, OFFSET FLAT:vtable for A+16
 movsx rdi, DWORD PTR f()::x[rip]
 call std::map<int, char>::at(int const&) const@PLT
 call [QWORD PTR 8[rax]]
 and eax, 0FFh ; add 1
 jne short .L3
 ret
.LC0:
 .string "%d"
```
""",
    "windows": """\
 .def _f@8; .scl 2; .type 32; .endef
 .globl _f@8
 .section .rdata,"dr"
 .text
_f@8: pushl %ebp
 calll *__imp__Sleep@4
 retl $8
""",
    "riscv": """\
 .attribute arch, "rv32i2p1_m2p0_c2p0"
début: cm.push {ra, s0}, -16
 lui a0, %hi(A::n)
 th.addsl a0, a0, a1, 1 // note
 FSD FS0, 8(SP)
 .word 0x13
 tail g(int)
""",
    "course": """\
.import part.s
.eqv N 5
.equ EXIT 10
.macro print(%r)
again: mv a0 %r
 b again
.end_macro
.data 0x10010000
x: .word 0:N 1 -2
 3, 4
s: .asciiz "hi"
.extern y 4
.text
loop: print(t0)
 lw t0, x(t1)
 sw t0 x+4(t1)
 andi a0, a0, 0xFFFFFFF0
 li a7, EXIT
 ecall
""",
    "objdump": """\
a.o:     file format elf64-x86-64
Disassembly of section .text:
0000000000000000 <f>:
   0:\t48 8b 05 00 00 00 00 \tmov    0x0(%rip),%rax        # 7 <f+0x7>
\t\t\t3: R_X86_64_PC32\tn-0x4
   7:\t74 05                \tje     e <f+0xe>
   9:\te8 00 00 00 00       \tcall   e <f+0xe>
\t\t\ta: R_X86_64_PLT32\tg-0x4
   e:\tff e0                \tjmp    *%rax
""",
    "riscv objdump": """\
0000000000010400 <f>:
   10400:\t00000097          \tauipc\tra,0x0
   10404:\t0f0080e7          \tjalr\t240(ra) # 104f0 <g@plt>
   10408:\tfd65                \tbnez\ta0,10400 <f>
   1040a:\t8082                \tret
""",
    "nasm": "[bits 64]\nglobal f:function\nextern g\n%if 1\nf: call g wrt ..plt ; x\n%endif\ns: db 'a', 0\n",
    "commands": json.dumps(
        [
            {"directory": ".", "file": "f.s", "command": "riscv64-linux-gnu-gcc -I inc '-DA=1 2' -O2 -c f.s"},
            {"directory": ".", "file": "f.s", "arguments": ["cl.exe", "/Iinc", "/Od", "-target", "x"]},
        ]
    ),
}
_PART = ".globl part\npart:\nloop: ret\n"
_TOKEN = re.compile(r"[\w.]+|\s|.")
_VOCABULARY = sorted({token for text in _SAMPLES.values() for token in _TOKEN.findall(text)})
_ODD = ["\0", "\r", "\f", "\xa0", "\ufeff", "\u0663", "\xb2", "\u0130", "\x1b", "\\", "9" * 5000, "/*", "~~~"]


class Trial(NamedTuple):
    sample: str
    text: str
    built: bool


def trials(count: int, seed: int) -> Iterator[Trial]:
    chance = random.Random(seed)
    for number in range(count):
        sample = chance.choice(list(_SAMPLES))
        tokens = _TOKEN.findall(_SAMPLES[sample])
        for _ in range(chance.choice((1, 1, 2, 3, 8))):
            _mutate(tokens, chance)
        # A long run shows a parser whose time grows faster than its input.
        if number % 40 == 7:
            at = chance.randrange(len(tokens) + 1)
            piece = "".join(tokens[at : at + chance.choice((1, 1, 2, 3, 5, 12))]) or "\n"
            tokens.insert(at, piece * (60_000 // len(piece)))
        yield Trial(sample, "".join(tokens), number % _BUILT_EVERY == 0)


def _mutate(tokens: list[str], chance: random.Random) -> None:
    at = chance.randrange(len(tokens) + 1)
    span = slice(at, at + chance.choice((1, 1, 2, 6)))
    match chance.randrange(8):
        case 0:
            del tokens[at:]
        case 1 | 2:
            del tokens[span]
        case 3:
            tokens[span] = [chance.choice(_VOCABULARY)]
        case 4:
            tokens.insert(at, chance.choice(_VOCABULARY))
        case 5:
            tokens.insert(at, chance.choice(_ODD))
        case 6:
            tokens[span] = [token.upper() for token in tokens[span]]
        case _:
            tokens.insert(at, chance.choice(chance.choice(list(_SAMPLES.values())).split("\n")) + "\n")


def read(trial: Trial, folder: Path) -> str:
    """`read` or `refused`. `folder` is an empty one to work in."""
    name = str(folder / "f.s")
    try:
        if trial.sample == "commands":
            database = folder / "compile_commands.json"
            database.write_text(trial.text, encoding="utf-8")
            with_recorded_flags(BuildOptions(compile_commands=str(database)), name, nasm=False)
            return "read"
        if not (folder / "part.s").exists():
            (folder / "part.s").write_text(_PART)
        if trial.built:
            program_from_text(trial.text, BuildOptions(), name)
        else:
            _parse(clean(trial.text, name), name)
    except CallframeError:
        return "refused"
    return "read"


def _parse(text: str, name: str) -> None:
    errors_of(Outcome(1, b"", text))
    language = language_of(text, name, None)
    language_of(text, "<stdin>", None)
    if language == "nasm":
        choose_target(text, name, BuildOptions())
        return
    if language == "objdump":
        translate(read_disassembly(text, name, BuildOptions())[0])
    else:
        translate(read_assembly(text, name, BuildOptions()))


def _too_slow(*_: object) -> None:
    raise TimeoutError(f"over {_SECONDS} s")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=50_000)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    outcomes: Counter[str] = Counter()
    failures: Counter[str] = Counter()
    slowest = 0.0
    signal.signal(signal.SIGVTALRM, _too_slow)
    with tempfile.TemporaryDirectory() as folder:
        for trial in trials(arguments.count, arguments.seed):
            start = time.process_time()
            signal.setitimer(signal.ITIMER_VIRTUAL, _SECONDS)
            try:
                outcomes[read(trial, Path(folder))] += 1
            except Exception as error:
                frames = [
                    each for each in traceback.extract_tb(error.__traceback__) if "callframe" in each.filename
                ]
                place = f"{Path(frames[-1].filename).name}:{frames[-1].lineno}: {error!r:.80}"
                if not failures[place]:
                    print(f"{place}\n    {trial.text[:600]!r}", flush=True)
                failures[place] += 1
            finally:
                signal.setitimer(signal.ITIMER_VIRTUAL, 0)
            slowest = max(slowest, time.process_time() - start)
    print(
        f"{arguments.count:,} texts: {outcomes['read']:,} read, {outcomes['refused']:,} refused, "
        f"{failures.total():,} failures; the slowest took {slowest:.2f} s"
    )
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
