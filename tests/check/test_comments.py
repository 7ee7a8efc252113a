"""Suppression by a comment in the source."""

import pytest

import callframe
from tests.check.sources import build, findings, function, switches_stack, write

IGNORE = "callframe: ignore[callee-saved]"


def lost(text, **options):
    return [finding.subject for finding in callframe.check(text=text, **options).findings]


@pytest.mark.parametrize(
    "line",
    [
        f"mov $1, %rbx  # {IGNORE}",
        f"mov $1, %rbx  // {IGNORE} the caller wants it",
        f"mov $1, %rbx  /* {IGNORE} */",
        f"mov $1, %rbx  ; {IGNORE}",
        f"# {IGNORE}\n\n# more words\nmov $1, %rbx",
        f"/*\n * {IGNORE}\n   and a line of plain words\n */\nmov $1, %rbx",
        "mov $1, %rbx  #CALLFRAME:\xa0IGNORE [ stack-balance, Callee-Saved ]\r",
    ],
)
def test_a_comment_covers_its_own_instruction_and_no_other(line):
    assert lost(function("f", line, "mov $1, %r12")) == ["r12"]


@pytest.mark.parametrize("heading", [f"f: # {IGNORE}", f"# {IGNORE}\nf:", f"# {IGNORE}\n.globl g, f\nf:"])
def test_a_comment_on_the_name_covers_the_function(heading):
    text = f".globl f, g\n{heading}\nmov $1, %rbx\nmov $1, %r12\nret\n" + function("h", "mov $1, %r13")
    assert lost(text + "g: ret\n") == ["r13"]


def test_a_comment_above_the_directives_of_a_function_covers_it():
    text = f".globl f\n# {IGNORE}\n.p2align 4\n.type f, @function\nf:\nmov $1, %rbx\nret\n"
    assert lost(text) == []


def test_a_comment_in_c_covers_a_statement_or_a_function():
    statement = '__asm__("xor %ebx, %ebx");'
    text = f"void f(void) {{\n{statement} // {IGNORE}\n}}\n// {IGNORE}\nvoid g(void)\n{{\n{statement}\n}}\n"
    assert lost(text, language="c") == []
    assert lost(text, language="c", suppressions=False) == ["rbx", "rbx"]


def test_debug_information_leads_from_an_object_to_its_comments(check):
    source = write("a.s", function("f", f"mov $1, %rbx # {IGNORE}", "mov $1, %r12"))
    build("a.o", f'.include "{source}"', "-c", "-g")
    assert findings(check("a.o", "--format", "json").json) == [("f", "callee-saved", "r12")]


@pytest.mark.parametrize(
    ("comment", "note"),
    [
        ("callframe: ignore", "name a rule in brackets"),
        ("callframe: ignore[callee_saved]", "did you mean 'callee-saved'"),
        ("callframe: ignore[stack-balance]", "stack-balance, which was not found there"),
    ],
)
def test_a_comment_that_does_nothing_gets_a_note(check, comment, note):
    result = check(write("a.s", function("f", f"mov $1, %rbx # {comment}")))
    assert result.status == 1
    assert "line 4" in result.said
    assert note in result.said


def test_what_is_suppressed_is_counted_and_can_be_brought_back(check):
    result = check(write("a.s", function("f", f"mov $1, %rbx # {IGNORE}")))
    assert result.status == 0
    assert "Suppressed by comments: 1 finding." in result.out
    assert check("a.s", "--no-suppressions").status == 1


def test_an_accepted_undecided_function_passes_but_is_not_ok(check):
    write("a.s", "# callframe: ignore[undecided]\n", switches_stack())
    result = check("a.s", "--strict")
    assert result.status == 0
    assert "0 ok, 0 violations, 1 undecided" in result.out


def test_suppressing_a_finding_does_not_settle_a_doubt():
    text = function("f", "test %edi, %edi", "jz 1f", "mov (%rdi), %rsp", "ret", f"1: std # {IGNORE}")
    text = text.replace("callee-saved", "direction-flag")
    assert callframe.check(text=text, suppressions=False).functions[0].verdict == "violation"
    assert callframe.check(text=text).functions[0].verdict == "undecided"


def at_return(comment, *body):
    return function("f", *(body or ("mov $1, %rbx", "mov $1, %r12")), f"ret # callframe: {comment}")


@pytest.mark.parametrize("body", [(), ("xchg %rbx, %r12",)])
@pytest.mark.parametrize(
    "form",
    [":rbx", "(rbx)", " rbx", "=rbx", ": rbx", " = %RBX", ':"rbx"', ":rbx, below-stack", " (rbx) undecided"],
)
def test_a_comment_can_name_its_subject(form, body):
    assert lost(at_return(f"ignore[callee-saved{form}]", *body)) == ["r12"]


@pytest.mark.parametrize(
    "comment",
    [
        "ignore[callee-saved:rbx, r12]",
        "ignore[callee-saved(rbx,r12)]",
        "ignore[callee-saved:rbx, callee-saved:r12]",
        "ignore[callee-saved: rbx and r12]",
        "ignore[callee-saved] rbx and r12 are results",
    ],
)
def test_a_comment_can_name_several_subjects(comment):
    report = callframe.check(text=at_return(comment), abi="sysv64")
    assert (report.findings, report.files[0].notes) == ((), ())


def test_a_subject_on_the_label_covers_only_that_subject():
    text = "# callframe: ignore[callee-saved:r12, stack-alignment:call, off by 8]\n"
    assert lost(text + function("f", "call g", "call h", "mov $1, %rbx", "mov $1, %r12")) == ["rbx"]


@pytest.mark.parametrize(
    ("line", "left"),
    [
        (f"xchg %rbx, %r12 # {IGNORE} rbx is a second result", ["r12"]),
        (f"xchg %rbx, %r12 # r12 is a result; {IGNORE}", ["rbx"]),
        (f"xchg %rbx, %r12 ; r12 is a result, {IGNORE}", ["rbx"]),
        (f"xchg %rbx, %r12 # {IGNORE}", ["rbx and r12"]),
        (f"/* {IGNORE} */ xchg %rbx, %r12", ["rbx and r12"]),
        (f"xchg %rbx, %r12 # {IGNORE} rbx is a result, but r12 is not", ["rbx and r12"]),
    ],
)
def test_where_subjects_meet_only_the_prose_can_choose(line, left):
    assert lost(function("f", line)) == left


@pytest.mark.parametrize(
    ("text", "note"),
    [
        (at_return("ignore[callee-saved]"), "as in 'callframe: ignore[callee-saved:rbx]'"),
        (at_return("ignore[callee-saved] rbx is a result", "mov $1, %r12"), "not clear that it means r12"),
        (
            at_return("ignore[callee-saved:ebx]"),
            "callee-saved:ebx, which was not found there; it has rbx and r12",
        ),
    ],
)
def test_an_unclear_comment_takes_nothing_and_says_what_to_write(check, text, note):
    result = check(write("a.s", text), "--format", "json")
    assert (result.status, result.json["suppressed"]) == (1, [])
    assert note in result.said


def test_the_next_cause_takes_the_place_of_the_accepted_one():
    ignore = " # callframe: ignore[stack-alignment]"
    for marks, lines in (("  ", [4]), ("x ", [5]), (" x", [4]), ("xx", [])):
        text = function("f", *("call g" + ignore * (mark == "x") for mark in marks))
        assert [finding.line for finding in callframe.check(text=text).findings] == lines


@pytest.mark.parametrize("subject", ["", ":rcx"])
def test_a_line_where_two_causes_show_covers_neither(check, subject):
    first = "mov $1, %ecx; call g; jmp 2f"
    second = "1: mov $2, %ecx; call h; jmp 3f"
    uses = f"2: add %ecx, %eax; jmp 4f; 3: sub %ecx, %eax # callframe: ignore[stale-register{subject}]"
    result = check(
        write("a.s", function("f", "push %rax; test %edi, %edi; jz 1f", first, second, uses, "4: pop %rdx"))
    )
    assert (result.status, "Suppressed" in result.out) == (1, False)
    assert "has several causes; put the comment on the one that is meant (lines 5 and 6)" in result.said


@pytest.mark.parametrize(
    ("above", "beside", "left"),
    [
        ("undecided:stack-switch", "", ["unknown-instruction"]),
        ("undecided(unknown-instruction)", "", ["stack-switch"]),
        ("", "undecided", ["unknown-instruction"]),
        ("undecided unknown-instruction", "undecided", []),
        ("undecided", "", []),
    ],
)
def test_accepting_one_doubt_leaves_the_others(above, beside, left):
    switch = f"mov (%rdi), %rsp # callframe: ignore[{beside}]"
    text = f"# callframe: ignore[{above}]\n" + function(
        "f", "test %edi, %edi; jz 1f", switch, "ret", "1: .byte 6"
    )
    report = callframe.check(text=text)
    assert [each.reason_kind for _, each in report.undecided()] == left
    assert report.passed == (not left)


def test_a_comment_and_a_baseline_can_each_accept_one_doubt(check):
    body = function("f", "test %edi, %edi; jz 1f; mov (%rdi), %rsp; ret", "1: .byte 6")
    write("a.s", "# callframe: ignore[undecided:stack-switch]\n", body)
    assert check("a.s", "--write-baseline", "b.json").status == 0
    assert check(write("a.s", body), "--baseline", "b.json").status == 1
