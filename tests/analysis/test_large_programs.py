"""Where a large program is checked piece by piece, no fault falls between the pieces."""

import subprocess

import pytest

import callframe
from callframe.analysis import Analysis
from callframe.analysis.code import call_graph
from callframe.inputs import open_program
from tests.analysis.tools import build, code_symbols
from tests.judges import gcc

CYCLE = """
#define LOCAL __attribute__((noinline)) static
LOCAL int odd(int), last(int);
LOCAL int leaf(int n) { return n * 3; }
LOCAL int even(int n) { return n ? odd(n - 1) * leaf(n) + n : 1; }
LOCAL int odd(int n) { return n ? last(n - 1) * 5 + n : 0; }
LOCAL int last(int n) { __asm__("SPOIL"); return n ? even(n - 1) * 7 + 1 : 0; }
int main(int count) { return even(count); }
"""
CASES = 100


def verdicts(path):
    return {each.name: each.verdict for each in callframe.check(path, jobs=1).functions}


@pytest.mark.parametrize(("spoil", "verdict"), [("nop", "ok"), ("xor %r15d, %r15d", "violation")])
def test_a_member_of_a_cut_cycle_answers_for_itself(tmp_path, monkeypatch, spoil, verdict):
    monkeypatch.setattr(call_graph, "_LARGE_PROGRAM", 0)
    monkeypatch.setattr(call_graph, "_LARGE_CYCLE", 0)
    (tmp_path / "cycle.c").write_text(CYCLE.replace("SPOIL", spoil))
    path = build("sysv64", tmp_path / "cycle", "-O2", tmp_path / "cycle.c")
    graph = Analysis(open_program(path), cuts_cycles=True).callees.graph
    cut = {name for name, address in code_symbols("sysv64", path).items() if graph.is_cut(address)}
    assert cut == {"even", "odd", "last"}
    found = verdicts(path)
    assert found.pop("last") == verdict
    assert set(found.values()) == {"ok"}


@pytest.mark.parametrize("call", ["table[n](n)", "table[n](n) + 1"], ids=["jump", "call"])
def test_each_function_behind_a_large_table_is_judged_and_counts_for_depth(tmp_path, call):
    bodies = [f"static int f{each}(int n) {{ return n + {each}; }}" for each in range(CASES)]
    bodies[70] = 'static int f70(int n) { volatile char b[900]; __asm__("xor %ebx, %ebx"); return b[n]; }'
    names = ", ".join(f"f{each}" for each in range(CASES))
    text = f"""{"".join(bodies)} static int (*const table[])(int) = {{{names}}};
        int main(unsigned n) {{ return n < {CASES} ? {call} : 0; }}"""
    path = tmp_path / "table"
    command = [*gcc("sysv64"), "-w", "-O2", "-fno-pie", "-no-pie", "-xc", "-", "-o", path]
    subprocess.run(command, input=text, text=True, check=True)
    assert {name for name, verdict in verdicts(path).items() if verdict != "ok"} == {"f70"}
    [entry] = callframe.depth(path, "main").entries
    assert (entry.path[-1], entry.bytes >= 900) == ("f70", True)
