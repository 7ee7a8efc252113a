"""Every path ends for a reason, and code that cannot be checked does not pass."""

import pytest

import callframe
from callframe.analysis.flow.jumps import Jumps
from tests.analysis.tools import build, stripped


def _one(text, abi="sysv64", name="f", **options):
    report = callframe.check(text=f".globl f\n{text}\n", abi=abi, **options)
    return next(each for each in report.functions if each.name == name)


def _built(tmp_path, abi, text, *flags, suffix=".s"):
    source = tmp_path / f"subject{suffix}"
    source.write_text(f"{text}\n")
    return build(abi, tmp_path / "subject.bin", *flags, source)


@pytest.mark.parametrize("transfer", ["jmp 1f", "jz 1f", "call g"])
def test_a_path_that_the_analysis_drops_makes_a_gap(monkeypatch, transfer):
    text = f"f: push %rax; test %edi, %edi; {transfer}; nop; 1: pop %rcx; ret"
    assert _one(text).verdict == "ok"
    monkeypatch.setattr(Jumps, "go", lambda *_: None)
    assert _one(text).reason_kind == "lost-track"


CHAINED = """
    .globl work
work: sub $40, %rsp
    BODY
.Lpart: CHOICE
.Lout: add $40, %rsp; ret
.Lend: .section .rdata, "dr"
.Ltable: .long .Lout - .Ltable, .Lpart - .Ltable
    .section .xdata, "dr"
.Lmain: .byte 1, 4, 1, 0, 4, 0x42, 0, 0
.Lchained: .byte 0x21, 0, 0, 0
    .rva work, .Lpart, .Lmain
    .section .pdata, "dr"
    .rva work, .Lpart, .Lmain, .Lpart, .Lend, .Lchained
"""
SWITCH = """cmp $1, %ecx; ja .Lout
    lea .Ltable(%rip), %rdx; movslq (%rdx,%rcx,4), %rax; add %rdx, %rax; jmp *%rax"""


@pytest.mark.parametrize("body", ["mov %ecx, %eax", "call *%rdx", SWITCH])
@pytest.mark.parametrize(("choice", "verdict"), [("inc %eax", "ok"), ("inc %ebx", "violation")])
def test_a_chained_unwind_entry_is_part_of_its_function(tmp_path, body, choice, verdict):
    text = CHAINED.replace("BODY", body).replace("CHOICE", choice)
    path = stripped("win64", _built(tmp_path, "win64", text, "-shared", "-nostdlib", "-e0"))
    assert [each.verdict for each in callframe.check(path).functions] == [verdict]


FINAL_CALLS = """
void abort(void), work(void), gives_up(void) __attribute__((noreturn));
__attribute__((noipa)) static void complain(int fatal) { work(); if (fatal) abort(); }
void with_an_import(void) { gives_up(); }
void with_a_flag(void) { complain(1); __builtin_unreachable(); }
void with_the_wrong_flag(void) { complain(0); __builtin_unreachable(); }
"""


def test_a_final_call_needs_evidence_that_it_does_not_return(tmp_path):
    path = stripped("sysv64", _built(tmp_path, "sysv64", FINAL_CALLS, "-O2", "-shared", "-fPIC", suffix=".c"))
    found = {each.name: each for each in callframe.check(path).functions}
    assert found["with_an_import"].verdict == found["with_a_flag"].verdict == "ok"
    assert "gives_up does not return (its function ends there)" in found["with_an_import"].assumptions[0]
    assert found["with_a_flag"].assumptions == ()
    assert found["with_the_wrong_flag"].reason_kind == "may-not-return"


def test_marked_data_after_a_call_is_not_run(tmp_path):
    text = """.globl f
        f: addi sp, sp, -16; sd ra, 8(sp); beqz a0, 1f; call gives_up
        .word 0x00100413
        1: ld ra, 8(sp); addi sp, sp, 16; ret"""
    path = _built(tmp_path, "lp64d", f"{text}\n.type f, @function", "-c", "-march=rv64g")
    assert callframe.check(path).functions[0].reason_kind == "may-not-return"
    assert callframe.check(path, no_return=["gives_up"]).passed


@pytest.mark.parametrize(("case", "verdict"), [("li a0, 2", "ok"), ("li s0, 2", "violation")])
def test_a_table_of_halved_distances_leads_to_its_cases_alone(case, verdict):
    text = f"""f: li a1, 2; bgeu a0, a1, 9f
        lla a2, table; add a2, a2, a0; lbu a2, 0(a2); slli a2, a2, 1; lla a3, 1f; add a2, a2, a3; jr a2
        1: addi sp, sp, -16; addi sp, sp, 16; ret
        2: {case}
        9: ret
        .section .rodata
        table: .byte 0, (2b - 1b) / 2"""
    assert _one(text, "lp64d").verdict == verdict


@pytest.mark.parametrize(
    "declaration",
    [".type g, @function", ".text; h: push %rax; call g; pop %rcx; ret; .globl h; .section .rodata"],
)
def test_a_function_outside_executable_code_fails(declaration):
    text = f".globl f, g\nf: ret\n.section .rodata\n{declaration}\ng: ret\n"
    report = callframe.check(text=text, abi="sysv64")
    assert [(each.name, each.reason_kind) for _, each in report.undecided()] == [("g", "not-executable")]
    assert not report.passed


@pytest.mark.parametrize(
    ("filler", "passed"),
    [("push %rbx; mov %rdi, %rbx; inc %eax; pop %rbx; ret", False), (".quad 0x0706050403020100", True)],
)
def test_much_code_that_no_function_leads_to_fails(tmp_path, filler, passed):
    path = _built(tmp_path, "sysv64", f".globl f\nf: ret\n.rept 50\n{filler}\n.endr", "-shared", "-nostdlib")
    report = callframe.check(path)
    assert report.passed == passed
    assert [each.reason_kind for _, each in report.undecided()] == ["unreached-code"] * (not passed)


def test_a_broken_callback_of_a_stripped_file_is_not_taken_for_data(tmp_path):
    text = ".globl f\nf: lea g(%rip), %rax; ret\ng: sub $24, %rsp; add $40, %rsp; ret"
    path = stripped("sysv64", _built(tmp_path, "sysv64", text, "-shared", "-nostdlib"))
    assert [each.verdict for each in callframe.check(path).functions] == ["ok", "violation"]


@pytest.mark.parametrize(("restored", "verdict"), [(0, "ok"), (399, "undecided")])
def test_a_frame_with_very_many_saves_is_never_misjudged(restored, verdict):
    saves = "".join(f"mov %rbx, {8 * slot}(%rsp)\n" for slot in range(400))
    text = f"f: sub $3208, %rsp\n{saves}xor %ebx, %ebx; mov {8 * restored}(%rsp), %rbx; add $3208, %rsp; ret"
    assert _one(text).verdict == verdict


def test_each_cause_of_a_finding_is_kept():
    (finding,) = _one("f: test %edi, %edi; jz 1f\nmov $1, %ebx; jmp 2f\n1: mov $2, %ebx\n2: ret").findings
    assert sorted(each.line for each in (finding, *finding.repeats)) == [3, 4]


def test_an_undecided_helper_does_not_hide_what_it_plainly_changes():
    text = (
        "f: push %rax; call helper; pop %rcx; ret\nhelper: mov $1, %ebx; jz 1f; ret; 1: mov (%rdi), %rsp; ret"
    )
    assert [(each.rule, each.subject) for each in _one(text).findings] == [("callee-saved", "rbx")]


def test_a_callee_that_has_lost_its_return_does_not_hide_its_callers_faults():
    text = """f: push %rax; call g; inc %ebx; pop %rcx; ret
        .globl g, h; g: push %rbx; pop %rbx
        h: ud2"""
    assert (_one(text).verdict, _one(text, name="g").reason_kind) == ("violation", "runs-off")
