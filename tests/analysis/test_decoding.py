"""Each CPU's decoder against objdump, on what GCC makes of sample.c."""

import re
from pathlib import Path
from typing import NamedTuple

import pytest

from callframe.analysis import Analysis
from callframe.arch.cpu import Cpu
from callframe.arch.effects import NONE, Flow, Instruction
from callframe.inputs import open_program
from tests.analysis.tools import Line, build, listing

SOURCE = Path(__file__).parent / "sample.c"
BUILDS = [
    ("sysv64", "-O0"),
    ("sysv64", "-O3"),
    ("sysv64", "-O3 -march=haswell"),
    ("sysv64", "-O3 -march=skylake-avx512"),
    ("sysv32", "-Os"),
    ("sysv32", "-O3 -msse4.2"),
    ("lp64d", "-O2"),
    ("lp64d", "-O2 -march=rv64g_zba_zbb_zbs"),
    ("ilp32f", "-Os"),
]
TRANSFERS = (Flow.BRANCH, Flow.JUMP, Flow.CALL, Flow.RETURN)
X86_TRANSFER = re.compile(r"j\w+|call|ret")
RISCV_TRANSFER = re.compile(r"(c\.)?(j|jr|jalr?|b(eq|ne|lt|ge)[uz]?)")
X86_ONLY_READS_FIRST = re.compile(r"cmp|test|bt|push|i?div|mul|nop|j\w+|call")
RISCV_ONLY_READS_FIRST = re.compile(r"(c\.)?(f?s[bhwd](sp)?|jr|b(eq|ne|lt|ge)[uz]?)|c\.jalr")
X86_HAS_HIDDEN_OUTPUTS = re.compile(
    r"push|pop|call|ret|leave|i?div|i?mul|mulx|cbw|cwde|cdqe?|cqo|stos|movs|xchg|xadd|cmpxchg"
)


class Decoded(NamedTuple):
    cpu: Cpu
    is_x86: bool
    pairs: list[tuple[Line, Instruction]]


@pytest.fixture(scope="module", params=BUILDS, ids=" ".join)
def decoded(request, tmp_path_factory):
    abi, flags = request.param
    path = tmp_path_factory.mktemp("decoding") / "sample"
    linking = ["-nostdlib", "-static", "-fno-pic", "-Wl,--unresolved-symbols=ignore-all,-e0"]
    build(abi, path, SOURCE, *flags.split(), *linking)
    code = Analysis(open_program(path)).code
    pairs = [(line, code.at(line.address)) for line in listing(abi, path)]
    assert len(pairs) > 200
    assert [line for line, instruction in pairs if instruction is None] == []
    return Decoded(code.cpu, abi.startswith("sysv"), pairs)


def test_lengths(decoded):
    assert [line for line, instruction in decoded.pairs if instruction.size != line.size] == []


def test_which_instructions_transfer_control(decoded):
    pattern = X86_TRANSFER if decoded.is_x86 else RISCV_TRANSFER
    expected = [line for line, _ in decoded.pairs if pattern.fullmatch(line.mnemonic)]
    assert [line for line, instruction in decoded.pairs if instruction.flow in TRANSFERS] == expected


def test_branch_targets(decoded):
    direct = [
        (line, instruction)
        for line, instruction in decoded.pairs
        if instruction.flow in TRANSFERS and re.fullmatch(r"[0-9a-f]{5,}|0", line.operands[-1])
    ]
    assert len(direct) > 10
    for line, instruction in direct:
        target = (line.address + instruction.displacement) % (1 << 8 * decoded.cpu.word)
        assert (instruction.via, target) == (NONE, int(line.operands[-1], 16)), line


def _whole_x86_register(name, word):
    if numbered := re.fullmatch(r"(r\d+)[dwb]?", name):
        return numbered[1]
    if lettered := re.fullmatch(r"[re]?([abcd])[xlh]|[re]?([sd]i|[sb]p)l?", name):
        return ("r" if word == 8 else "e") + (lettered[2] or lettered[1] + "x")
    return re.sub(r"^[yz]mm", "xmm", name)


def _destination(decoded, line):
    """The register that the listing shows to be written, as a set of at most one name."""
    first = line.operands[0]
    if decoded.is_x86:
        first = _whole_x86_register(first.split("{")[0], decoded.cpu.word)
        widening = line.mnemonic == "imul" and len(line.operands) == 1
        only_read = X86_ONLY_READS_FIRST.fullmatch(line.mnemonic) or re.search("comis|test", line.mnemonic)
        if only_read or widening:
            return set()
    elif RISCV_ONLY_READS_FIRST.fullmatch(line.mnemonic):
        return set()
    return {first} & set(decoded.cpu.names) - {"zero"}


def _written(decoded, instruction):
    return {decoded.cpu.names[number] for number in instruction.written() if number >= 0} - {"zero"}


def _copies_onto_itself(line):
    return re.fullmatch(r"v?mov[a-z0-9]*", line.mnemonic) and len(set(line.operands)) == 1


def test_the_destination_is_written(decoded):
    missed = [
        line
        for line, instruction in decoded.pairs
        if not instruction.padding and not _copies_onto_itself(line)
        if not _destination(decoded, line) <= _written(decoded, instruction)
    ]
    assert missed == []


def test_no_other_integer_register_is_written(decoded):
    cpu = decoded.cpu
    integer = {cpu.names[number] for number in (*cpu.general, cpu.stack_pointer)}
    hidden = X86_HAS_HIDDEN_OUTPUTS if decoded.is_x86 else re.compile(r"c\.jalr?")
    extra = [
        line
        for line, instruction in decoded.pairs
        if not hidden.fullmatch(line.mnemonic)
        if _written(decoded, instruction) & integer - _destination(decoded, line)
    ]
    assert extra == []
