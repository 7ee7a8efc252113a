"""Several processes give the report that one gives, in whatever order they come to the functions."""

import subprocess
import sys
import weakref
from itertools import permutations

from callframe.analysis import Analysis
from callframe.analysis.survey import collector
from callframe.inputs import open_program
from tests.analysis.tools import build, stripped

FUNCTIONS = 300
PADDING = 400
"""Bytes after each function, so that the file is large enough to be shared out."""


def _function(number):
    """It calls a local helper of its own. Every seventh lets that change rbx, and does not save it."""
    save, restore = ("push %rax", "pop %rcx") if number % 7 == 0 else ("push %rbx", "pop %rbx")
    return f"""
        .globl outer{number}
        .type outer{number}, @function
    outer{number}:
        {save}
        call helper{number}
        {restore}
        ret
    helper{number}:
        mov ${number}, %ebx
        ret
        .fill {PADDING}, 1, 0xcc
    """


def _report(path, jobs):
    command = [sys.executable, "-m", "callframe", "check", "--format", "json", "--jobs", str(jobs), path]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1, done.stderr
    return done.stdout


def test_one_job_and_two_give_the_same_report(tmp_path):
    source = tmp_path / "many.s"
    source.write_text("".join(map(_function, range(FUNCTIONS))))
    path = stripped("sysv64", build("sysv64", tmp_path / "many.so", "-shared", "-nostdlib", source))
    alone = _report(path, 1)
    assert alone.count('"verdict": "violation"') == len(range(0, FUNCTIONS, 7))
    assert _report(path, 2) == alone


CYCLE = """
first:  push %rax; test %edi, %edi; jz 1f; call second; 1: pop %rcx; ret
second: push %rax; mov $1, %ebx; call third; pop %rdx; ret
third:  push %rax; mov $2, %r12d; call first; pop %rsi; ret
"""


def test_a_cycle_of_calls_gives_the_same_whichever_member_is_asked_for_first(tmp_path):
    source = tmp_path / "cycle.s"
    source.write_text(CYCLE)
    program = open_program(build("sysv64", tmp_path / "cycle.o", "-c", source))

    def kept(order):
        analysis = Analysis(program)
        return sorted((name, analysis.summary(*analysis.find(name)).kept) for name in order)

    first, *others = map(kept, permutations(["first", "second", "third"]))
    assert others == [first] * 5


def test_an_earlier_analysis_is_freed_once_memory_has_grown(tmp_path, monkeypatch):
    source = tmp_path / "cycle.s"
    source.write_text(CYCLE)
    program = open_program(build("sysv64", tmp_path / "cycle.o", "-c", source))
    earlier = Analysis(program)
    earlier.functions()
    code = weakref.ref(earlier.code)
    del earlier
    monkeypatch.setattr(collector, "_collect_at", 0)
    Analysis(program)
    assert code() is None
