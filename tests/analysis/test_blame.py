"""Which of a local helper and its callers answers for a fault."""

import pytest

import callframe
from tests.judges import gcc

CALLERS = """
    .intel_syntax noprefix
    .globl outer
outer:
    sub rsp, 40
    call middle
    add rsp, 40
    ret
middle:
    sub rsp, 40
    call helper
    add rsp, 40
    ret
helper:
"""


def check(text, abi, **options):
    report = callframe.check(text=text, abi=abi, ignore=["unwind-missing"], **options)
    return {function.name: function for function in report.functions}


def verdicts(functions):
    return {name: function.verdict for name, function in functions.items()}


def vector_helper(saved, changed):
    lines = [
        "sub rsp, 88",
        *(f"movups [rsp+{16 * slot}], xmm{number}" for slot, number in enumerate(saved)),
        *(f"pxor xmm{number}, xmm{number}" for number in changed),
        *(f"movups xmm{number}, [rsp+{16 * slot}]" for slot, number in enumerate(saved)),
        "add rsp, 88",
        "ret",
    ]
    return CALLERS + "".join(f"    {line}\n" for line in lines)


def test_a_helper_that_forgets_one_save_is_blamed():
    found = check(vector_helper(saved=range(6, 10), changed=range(6, 11)), "win64")
    assert verdicts(found) == {"outer": "ok", "middle": "ok", "helper": "violation"}
    assert [(each.rule, each.subject) for each in found["helper"].findings] == [("callee-saved", "xmm10")]
    assert "xmm10 is mended in helper" in found["outer"].assumptions


def test_a_helper_that_saves_nothing_leaves_it_to_its_exported_caller():
    found = check(vector_helper(saved=[], changed=[10]), "win64")
    assert verdicts(found) == {"outer": "violation", "middle": "ok", "helper": "ok"}


def test_nobody_is_blamed_when_all_is_saved():
    found = check(vector_helper(saved=range(6, 11), changed=range(6, 11)), "win64")
    assert set(verdicts(found).values()) == {"ok"}


UNBALANCED_HELPER = """
    .intel_syntax noprefix
    .globl caller
caller:
    push rax
    call helper
    pop rcx
    ret
helper:
    push rbx
    test edi, edi
    jz .Lout
    pop rbx
.Lout:
    ret
"""


@pytest.mark.parametrize("functions", [[], ["caller"]])
def test_the_caller_of_a_helper_that_cannot_return_is_undecided(functions):
    caller = check(UNBALANCED_HELPER, "sysv64", functions=functions)["caller"]
    assert (caller.verdict, caller.reason_kind) == ("undecided", "undecided-callee")
    assert "helper" in caller.reason


def test_an_exported_callee_answers_for_itself():
    found = check(UNBALANCED_HELPER + "    .globl helper\n", "sysv64")
    assert verdicts(found) == {"caller": "ok", "helper": "violation"}


def test_a_stdcall_pointer_on_system_v_is_not_held_against_its_caller(tmp_path):
    source = tmp_path / "pointers.c"
    source.write_text("""
        int mixes(__attribute__((stdcall)) int (*f)(int, int), int (*g)(int)) {
            int sum = 0;
            for (int i = 0; i < 9; i++) sum += i & 1 ? f(i, g(sum)) : g(f(sum, i));
            return sum;
        }""")
    (function,) = callframe.check(source, abi="sysv32", cc=gcc("sysv32")[0], flags="-O0 -fno-pic").functions
    assert function.verdict == "ok" or "stdcall" in (function.reason or "")
    assert function.findings == ()
