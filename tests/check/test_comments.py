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
