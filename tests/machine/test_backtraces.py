"""The true call stack, and where frame pointers and unwind tables part from it."""

import pytest

import callframe

CHAIN = """\
#define KEEP __attribute__((noinline))
volatile int sink;
KEEP int inner(int n) { volatile int a[3] = {n}; return a[0]; }
KEEP int middle(int n) { return inner(n + 1) + sink; }
KEEP int outer(int n) { return middle(n + 1) + sink; }
"""


def chain(abi, flags, **options):
    run = callframe.run(
        text=CHAIN, call="outer(1)", abi=abi, language="c", flags=flags, backtrace="all", **options
    )
    return run, {walk.method: walk for walk in run.walks}


def names(entries):
    return [entry.function.lstrip("_") for entry in entries]


@pytest.mark.parametrize("abi", ["sysv64", "sysv32", "ilp32", "lp64d"])
def test_all_three_agree_on_code_with_frame_pointers_and_tables(abi):
    run, walks = chain(abi, "-O0 -fno-omit-frame-pointer -fasynchronous-unwind-tables")
    assert [(entry.function, entry.line) for entry in run.backtrace[1:]] == [("middle", 4), ("outer", 5)]
    for walk in walks.values():
        assert (names(walk.backtrace), walk.right, walk.problem) == (["inner", "middle", "outer"], 3, None)


@pytest.mark.parametrize("abi", ["sysv64", "win64", "lp64d"])
def test_without_frame_pointers_only_the_tables_get_through(abi):
    _, walks = chain(abi, "-O2 -fomit-frame-pointer -fasynchronous-unwind-tables")
    assert walks["unwind"].problem is None
    assert walks["frame-pointer"].right == 1
    assert "no frame record" in walks["frame-pointer"].problem


def test_a_leaf_with_no_record_hides_its_caller():
    _, walks = chain("sysv64", "-O2 -fno-omit-frame-pointer -momit-leaf-frame-pointer")
    assert names(walks["frame-pointer"].backtrace) == ["inner", "outer"]
    assert "middle is skipped" in walks["frame-pointer"].problem


@pytest.mark.parametrize(
    ("directive", "problem"),
    [(".cfi_adjust_cfa_offset 8", None), ("nop", "the unwind table puts the CFA of f 8 bytes too low")],
)
def test_a_missing_directive_leads_the_unwinder_astray(directive, problem):
    text = f".globl f\nf: .cfi_startproc\n push %rbx\n {directive}\n mov 0, %eax\n .cfi_endproc\n"
    run = callframe.run(text=text, call="f()", backtrace="unwind")
    assert (run.outcome, run.walks[0].problem) == ("fault", problem)


def test_code_without_tables_stops_the_unwinder():
    run = callframe.run("examples/run/recursion.s", "fact(3)", backtrace="unwind")
    assert len(run.backtrace) == 3
    assert run.walks[0].problem == "the walk ends in fact: no unwind entry covers it"


@pytest.mark.parametrize("place", ["middle", "4"])
def test_a_backtrace_at_a_place(place):
    run, _ = chain("sysv64", "-O0", backtrace_at=place)
    assert (run.outcome, names(run.backtrace)) == ("returned", ["middle", "outer"])


def test_a_place_that_is_never_reached_is_said_so():
    run = callframe.run("examples/run/recursion.s", "fact(1)", backtrace_at="13")
    assert run.backtrace == ()
    assert "never came to 13" in run.notes[-1]
