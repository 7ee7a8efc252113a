"""Compact unwind entries, against the DWARF that Clang writes beside them and against the code."""

import random
from collections import Counter

import pytest

import callframe
from benchmarks.unwind_mutants import mutants
from callframe.unwind.dwarf import read_frames
from callframe.unwind.memory import Cursor
from callframe.unwind.model import RETURN_ADDRESS, Location
from tests.load.building import linked_for_apple, llvm, opened, with_clang

SAVED = {
    "x86_64": ["rbx", "r12", "r13", "r14", "r15"],
    "arm64": [*(f"x{n}" for n in range(19, 29)), *(f"d{n}" for n in range(8, 16))],
}
CLEARS = {"r": "movq $0, %%{}", "x": "mov {}, #0", "d": "fmov {}, xzr"}


def _function(number, cpu):
    """Twins follow each other, so that the linker has rows to merge."""
    generator = random.Random(number // 2)
    registers = generator.sample(SAVED[cpu], generator.randrange(6))
    clobbers = ", ".join(f'"{each}"' for each in registers)
    code = "".join(CLEARS[each[0]].format(each) + "\\n" for each in registers)
    size, calls = generator.choice((1, 24, 200, 3000)), generator.random() < 0.7
    body = f'char a[{size}]; __asm__ volatile("{code}" :: "r"(a) : {clobbers}); {"use(a);" * calls}'
    return f"int f{number}(void) {{ {body} return {number}; }}\n"


@pytest.fixture(scope="module", params=["x86_64", "x86_64 -fomit-frame-pointer", "arm64"])
def built(request, tmp_path_factory):
    cpu, *flags = request.param.split()
    text = "void use(char *);\n" + "".join(_function(number, cpu) for number in range(60))
    flags += ["-O2", "-fno-stack-protector", "-fforce-dwarf-frame", "-funwind-tables"]
    path = with_clang(tmp_path_factory.mktemp("compact"), f"{cpu}-apple-macos12", text, *flags, output="a.o")
    return path, linked_for_apple(path, cpu, "-dylib")


def _bodies(program):
    entries = {each.name: program.unwind_at(each.address) for each in program.symbols}
    return {name: (each.format, each.rows()[-1][1:3]) for name, each in entries.items() if each}


def test_an_entry_says_what_dwarf_says_of_the_body(built):
    program = opened(built[0])
    table = Cursor(program.debug.section(".debug_frame"), "")
    frames = read_frames(table, program.debug.memory, program.abi, debug_frame=True)
    compared = 0
    for frame in frames:
        entry = program.unwind_at(frame.start)
        assert (entry.start, entry.end) == (frame.start, frame.end)
        if entry.format == "compact":
            fullest = max(frame.rows(), key=lambda row: (len(row.saved), row.cfa.offset, row.address))
            assert entry.rows()[-1].saved == fullest.saved
            assert entry.rows()[-1].cfa in [row.cfa for row in frame.rows() if row.saved == fullest.saved]
            compared += 1
    assert compared > 30


def test_merged_rows_are_parted_again(built):
    path, library = built
    listed = llvm("objdump", "--macho", "--unwind-info", library).count(", encoding[")
    program = opened(library)
    assert listed < len(program.unwind) == 60
    assert _bodies(program) == _bodies(opened(path))


def test_right_entries_pass_and_no_wrong_one_does(built):
    assert {each.verdict for each in callframe.check(built, jobs=1).functions} == {"ok"}
    verdicts = Counter(verdict for _, _, verdict in mutants(built[1].read_bytes(), 3))
    assert verdicts.keys() <= {"violation", "warning"} and verdicts["violation"] > 60


def _with_encoding(tmp_path, cpu, code, encoding):
    text = f".globl _f\n_f:\n{code}\nLend:\n.section __LD,__compact_unwind,regular,debug\n"
    text += f".quad _f\n.long Lend - _f, {encoding}\n.quad 0, 0\n"
    return with_clang(tmp_path, f"{cpu}-apple-macos12", text, name="a.s")


@pytest.mark.parametrize(
    ("cpu", "code", "encoding", "message"),
    [
        ("arm64", "sub sp, sp, #32\nadd sp, sp, #32\nret", 0x02002000, None),
        ("arm64", "sub sp, sp, #32\nadd sp, sp, #32\nret", 0x02000000, "the CFA is sp, but it is sp+32"),
        ("x86_64", "push %rbx\nxor %ebx, %ebx\npop %rbx\nret", 0x02020400, None),
        ("x86_64", "push %rbx\nxor %ebx, %ebx\npop %rbx\nret", 0x02020000, "rbx is still in its register"),
        ("x86_64", "ret", 0x04000000, "an FDE that is missing"),
        ("arm64", "ret", 0x07000000, "0x07000000 has no meaning"),
    ],
)
def test_a_leaf_is_held_to_its_entry(tmp_path, cpu, code, encoding, message):
    (function,) = callframe.check(_with_encoding(tmp_path, cpu, code, encoding)).functions
    assert [message in each.message for each in function.findings] == [True] * bool(message)


@pytest.mark.parametrize("signs", [True, False])
@pytest.mark.parametrize("says_so", [True, False])
def test_dwarf_must_say_whether_the_return_address_is_signed(tmp_path, signs, says_so):
    sign, check = ("paciasp", "autiasp") if signs else ("nop", "nop")
    flip = ".cfi_negate_ra_state" * says_so
    text = f"""
        .globl f; f: .cfi_startproc
        {sign}; {flip}
        str x30, [sp, #-16]!; .cfi_def_cfa_offset 16; .cfi_offset x30, -16
        bl g
        ldr x30, [sp], #16; .cfi_def_cfa_offset 0; .cfi_restore x30
        {check}; {flip}
        ret; .cfi_endproc
    """
    (function,) = callframe.check(with_clang(tmp_path, "aarch64-linux-gnu", text, name="a.s")).functions
    assert [each.rule for each in function.findings] == ["unwind-info"] * (signs != says_so)


def test_a_call_needs_the_saved_return_address_in_the_table(tmp_path):
    code = "str x30, [sp, #-16]!\nbl _g\nldr x30, [sp], #16\nret"
    (function,) = callframe.check(_with_encoding(tmp_path, "arm64", code, 0x02001000)).functions
    assert "the return address is in x30, but it is at CFA-16" in function.findings[0].message


def test_rows_follow_the_signing_of_the_return_address(tmp_path):
    text = "void use(void); int f(void) { use(); return 1; }"
    flags = ("-O2", "-mbranch-protection=pac-ret", "-fasynchronous-unwind-tables")
    (entry,) = opened(with_clang(tmp_path, "aarch64-linux-gnu", text, *flags)).unwind
    first, *_, last = rows = entry.rows()
    assert not first.signed and not last.signed
    assert {row.signed for row in rows if row.saved[RETURN_ADDRESS] == Location("at", None, -8)} == {True}
