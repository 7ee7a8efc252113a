"""ARM64 function tables, against the instructions that llvm-readobj reads from them and against the code."""

import re
from collections import Counter
from itertools import product

import pytest

import callframe
from benchmarks.unwind_mutants import mutants
from callframe.errors import CallframeError
from callframe.toolchain.tools import embedded
from callframe.unwind.model import RETURN_ADDRESS, Location
from tests.load.building import SWITCH, assembled, launcher, llvm, opened, run, with_clang
from tests.unwind.tables import row_at

TRIPLE = "aarch64-windows-msvc"
EVERY_CODE = """
pacibsp                        | pac_sign_lr
stp x19, x20, [sp, #-64]!      | save_r19r20_x 64
stp x21, x22, [sp, #16]        | save_next
str x23, [sp, #32]             | save_reg x23, 32
stp d8, d9, [sp, #40]          | save_fregp d8, 40
str d10, [sp, #56]             | save_freg d10, 56
str x24, [sp, #-16]!           | save_reg_x x24, 16
stp x25, x26, [sp, #-48]!      | save_regp_x x25, 48
stp x27, x28, [sp, #16]        | save_regp x27, 16
str d11, [sp, #-16]!           | save_freg_x d11, 16
stp d12, d13, [sp, #-32]!      | save_fregp_x d12, 32
stp q14, q15, [sp, #-32]!      | save_any_reg_px q14, 32
sub sp, sp, #1024              | stackalloc 1024
stp x29, x30, [sp, #16]        | save_fplr 16
add x29, sp, #16               | add_fp 16
sub sp, sp, #32                | stackalloc 32
"""


def _undone(instruction):
    if stored := re.fullmatch(r"st(. .*)\[sp, #-(\d+)\]!", instruction):
        return f"ld{stored[1]}[sp], #{stored[2]}"
    others = {"pacibsp": "autibsp", "add x29, sp, #16": "sub sp, x29, #16"}
    return others.get(instruction) or re.sub("^st", "ld", instruction.replace("sub", "add"))


def _with_every_code():
    steps = [[part.strip() for part in line.split("|")] for line in EVERY_CODE.strip().splitlines()]
    prolog = "".join(f"{code}\n.seh_{directive}\n" for code, directive in steps)
    epilog = "".join(f"{_undone(code)}\n.seh_{directive}\n" for code, directive in reversed(steps))
    ending = f".seh_startepilogue\n{epilog}.seh_endepilogue\nret\n"
    body = f"mov x22, #1\nmovi v14.16b, #1\nbl g\ncbz x0, 1f\n{ending}1: bl g\n{ending}"
    return f".globl f\n.seh_proc f\nf:\n{prolog}.seh_endprologue\n{body}.seh_endproc\n"


def _after(instructions):
    """The CFA and the saves once a prolog has run, which llvm-readobj lists backwards."""
    sp, cfa, saved, last = 0, None, {RETURN_ADDRESS: Location("value", "x30")}, None
    for text in reversed(instructions):
        if text == "save next":
            bank, number, offset = last
            text = f"stp {bank}{number + 2}, {bank}{number + 3}, [sp, #{offset + 16 - sp}]"
        text = text.replace("lr", "x30").replace("fp", "x29")
        if lowered := re.fullmatch(r"sub sp, (?:sp, )?#(\d+)", text):
            sp -= int(lowered[1])
        elif frame := re.fullmatch(r"(?:mov|add) x29, sp(?:, #(\d+))?", text):
            cfa = Location("value", "x29", -sp - int(frame[1] or 0))
        elif store := re.fullmatch(r"st[rp] (.*), \[sp(?:, #(-?\d+))?\](!?)", text):
            address = sp + int(store[2] or 0)
            sp = address if store[3] else sp
            registers = [(name[0], int(name[1:])) for name in store[1].split(", ")]
            last = (*registers[0], address)
            for index, (bank, number) in enumerate(registers):
                name = f"v{number}" if bank != "x" else RETURN_ADDRESS if number == 30 else f"x{number}"
                if number > 7:  # the homed arguments are not restored
                    saved[name] = Location("at", None, address + index * (16 if bank == "q" else 8))
    return cfa or Location("value", "sp", -sp), saved


def _compare_with_llvm(path):
    entries = {each.start: each for each in opened(path).unwind}
    listed = llvm("readobj", "--unwind", path).split("RuntimeFunction {")[1:]
    first = min(entries) if opened(path).kind == "object" else 0
    for text in listed:
        start = first + int(re.search(r"Function: .*?0x(\w+)\)?\n", text)[1], 16)
        lines = re.search(r"Prologue \[\n(.*?)\n +\]\n", text, re.S)[1].splitlines()
        entry, instructions = entries[start], [line.rpartition(";")[2].strip() for line in lines]
        assert entry.end - start == int(re.search(r"FunctionLength: (\d+)", text)[1])
        assert (entry.parent is not None) == ("end_c" in instructions or "Fragment: Yes" in text)
        if entry.prologue_end < entry.end:
            assert row_at(entry.rows(), entry.prologue_end)[1:3] == _after(instructions), text
    return len(listed)


def test_an_msvc_executable_matches_llvm():
    assert _compare_with_llvm(launcher("t64-arm.exe")) > 300


def test_every_packed_form_matches_llvm(tmp_path):
    forms = product((1, 2), (0, 1, 2, 7), (0, 1, 2, 5, 10), (0, 1), range(4), (15, 45, 60, 400))
    words = [
        flag | 50 << 2 | reals << 13 | integers << 16 | homes << 20 | chain << 21 | size << 23
        for flag, reals, integers, homes, chain, size in forms
        if (integers, chain) != (1, 1)  # LLVM knows no prolog for it, though MSVC writes one
    ]
    table = "".join(f".rva f + {200 * index}\n.long {word}\n" for index, word in enumerate(words))
    text = f'f: .fill {50 * len(words)}, 4, 0xd503201f\n.section .pdata,"dr"\n{table}'
    assert _compare_with_llvm(with_clang(tmp_path, TRIPLE, text, name="a.s")) == len(words)


def test_every_long_code_matches_llvm_and_the_code(tmp_path):
    path = with_clang(tmp_path, TRIPLE, _with_every_code(), name="a.s")
    assert _compare_with_llvm(path) == 1
    (function,) = callframe.check(path).functions
    assert (function.verdict, function.findings) == ("ok", ())


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("add sp, sp, #1024\n.seh_stackalloc 1024", "add sp, sp, #1024\n.seh_stackalloc 1008", "the CFA"),
        (".seh_save_freg d10, 56", ".seh_save_freg d10, 48", "v10"),
        (".seh_add_fp 16", ".seh_add_fp 24", "the CFA"),
        (".seh_pac_sign_lr", ".seh_nop", "signed"),
    ],
)
def test_a_wrong_code_is_caught(tmp_path, right, wrong, message):
    path = with_clang(tmp_path, TRIPLE, _with_every_code().replace(right, wrong, 1), name="a.s")
    (function,) = callframe.check(path).functions
    assert [(each.rule, message in each.message) for each in function.findings] == [("unwind-info", True)]


def test_no_mutant_of_a_linked_file_is_ok(tmp_path):
    sizes = "".join(
        f"int g{n}(int a, double b) {{ char c[{40 * n + 1}]; return use(c) + a + {n % 2} * (use(0) * b); }}\n"
        for n in range(30)
    )
    path = with_clang(tmp_path, TRIPLE, SWITCH + sizes, "-O2", output="a.obj")
    (tmp_path / "use.def").write_text("LIBRARY use.dll\nEXPORTS\nuse\nshared\n")
    run(*embedded("lld-link"), "-lib", "-machine:arm64", "-def:use.def", "-out:use.lib", cwd=tmp_path)
    run(*embedded("lld-link"), "-dll", "-noentry", "-opt:noref", path, "use.lib", "-out:a.dll", cwd=tmp_path)
    assert {each.verdict for each in callframe.check([path, tmp_path / "a.dll"], jobs=1).functions} == {"ok"}
    verdicts = Counter(verdict for _, _, verdict in mutants((tmp_path / "a.dll").read_bytes(), 4))
    assert verdicts.keys() == {"violation"} and verdicts.total() > 30


FRAGMENTS = """
.globl f
f:      cbz x0, .Ltail
.Lone:  stp x29, x30, [sp, #-32]!
        bl g
.Ltwo:  str x19, [sp, #16]
        mov x19, x0
        bl g
        {restore}
        ldp x29, x30, [sp], #32
.Ltail: mov x0, #0
        ret
.section .xdata,"dr"
.Lfirst:  .long 2 | 1 << 27
          .byte 0x83, 0xe5, 0xe4, 0xe4
.Lsecond: .long 5 | 1 << 22 | 2 << 27, 3 | 5 << 22
          .byte 0xd0, 0x02, 0xe5, 0x83, 0xe4, 0xd0, 0x02, 0x83
.section .pdata,"dr"
.rva .Lone, .Lfirst, .Ltwo, .Lsecond
"""


@pytest.mark.parametrize(("restore", "verdict"), [("ldr x19, [sp, #16]", "ok"), ("nop", "violation")])
def test_fragments_and_the_frameless_code_around_them_are_one_function(tmp_path, restore, verdict):
    path = with_clang(tmp_path, TRIPLE, FRAGMENTS.format(restore=restore), name="a.s")
    assert [(each.name, each.verdict) for each in callframe.check(path).functions] == [("f", verdict)]


@pytest.mark.parametrize(
    ("record", "message"),
    [
        (".long 1 | 1 << 27, 0xe4e4e4f0", "unknown code 0xf0"),
        (".long 1 | 1 << 27, 0xe4e4e4e6", "follows none"),
        (".long 1 | 1 << 27, 0xe4e4c0d3", "does not exist"),
        (".long 1 | 1 << 18", "version 1"),
        (".long 1 | 9 << 27", "cut short"),
    ],
)
def test_corrupt_information(tmp_path, record, message):
    text = f'f: ret\n.section .xdata,"dr"\nx: {record}\n.section .pdata,"dr"\n.rva f, x'
    with pytest.raises(CallframeError, match=message):
        assembled(tmp_path, TRIPLE, text).unwind[0].rows()
