"""Pointers that get out of sight give no bound below a run, and what is only guessed gives no alarm."""

import subprocess
from random import Random

import pytest

from benchmarks.depth_flows import ESCAPES
from benchmarks.depth_idioms import program
from benchmarks.depth_runs import Case, build
from benchmarks.depth_targets import missed_targets
from callframe import CallframeError, depth
from callframe.report.depth.words import failures
from tests.depth.test_pointers import PRELUDE, link, with_facts


@pytest.mark.parametrize(
    ("abi", "variant"), [*(("ilp32", each) for each in ESCAPES), ("sysv64", "in a copy of a variable")]
)
def test_every_real_target_is_listed(abi, variant, tmp_path):
    (source,), _ = program(Random(1), ("cast", variant))
    path = build(Case("", abi, source, ("-Os", "-g", "-fno-pic", "-fno-strict-aliasing")), tmp_path)
    real, missed = missed_targets(path, "entry", depth(path, "entry"))
    assert (missed, real > 0) == ([], True)


KERNEL = """
#define KEEP __attribute__((noipa))
struct thread { void (*entry)(long); void (*notify)(struct thread *); long argument; unsigned priority; };
struct thread one, *ready[8], *volatile _tx_thread_current_ptr;
void (*release)(struct thread *);
long stack[64];
void _tx_thread_shell_entry(void) {
    struct thread *t = _tx_thread_current_ptr;
    if (t->notify) t->notify(t);
    t->entry(t->argument);
    if (release) release(t);
    for (;;);
}
KEEP void _tx_thread_create(struct thread *t, char *name, void (*entry)(long), long a, long *to, int size) {
    t->entry = entry; t->argument = a; to[size / 4 - 2] = (long)_tx_thread_shell_entry;
    _tx_thread_current_ptr = ready[t->priority] = t;
}
struct job { void (*run)(void *); void *argument; };
static struct job pending;
KEEP void get(struct job *j) { *j = pending; }
KEEP void work(void *p) { volatile char b[100]; b[0] = 1; }
void worker(long a) { for (;;) { struct job j; get(&j); j.run(j.argument); } }
int main(void) { pending.run = work; _tx_thread_create(&one, "", worker, 0x4154494d, stack, 256); for (;;); }
"""


def test_a_kernel_with_a_start_function_needs_no_guess(tmp_path):
    """At -Os, `worker` makes room for its job by pushing its argument. Symbols enclose all the variables."""
    (tmp_path / "a.c").write_text(KERNEL)
    (tmp_path / "a.ld").write_text(
        "SECTIONS { .text 0x8000000 : { *(.text* .rodata*) }"
        " .bss 0x20000000 : { _sbss = .; *(.bss*) _ebss = .; } }"
    )
    flags = ["-mcpu=cortex-m4", "-Os", "-g", "-nostdlib", "-fdata-sections", "-emain", "-Ta.ld"]
    subprocess.run(["arm-none-eabi-gcc", *flags, "a.c", "-o", "a.elf"], check=True, cwd=tmp_path)
    report = depth(tmp_path / "a.elf")
    assert [(each.name, each.verdict, each.path[-1]) for each in report.entries] == [
        ("worker", "fits", "work")
    ]
    assert {each.how for each in report.indirect_calls} == {"flow"}


@pytest.fixture(scope="module")
def guessing(tmp_path_factory):
    text = f"""{PRELUDE} F volatile elsewhere = big;
        KEEP void queued(void) {{ F f = small; copy(ring, &f, 4); copy(&f, ring, 4); f(0); elsewhere = 0; }}
        void open(F given) {{ queued(); given(0); given(1); }}"""
    return link(tmp_path_factory.mktemp("guess"), text, "-g", entries=["queued", "open"])


def test_a_guessed_target_exceeds_no_limit(guessing):
    report = depth(guessing, ["queued", "open"], limit=500)
    assert [(each.bound, each.verdict, each.bytes > 1000) for each in report.entries] == [
        ("at-most", "may-exceed", True),
        ("at-least", "not-bounded", False),
    ]
    assert (report.passed, "queued may exceed" in next(failures(report))) == (False, True)
    assert depth(guessing, "queued", limit=8).entries[0].verdict == "exceeded"


def test_one_run_reports_bad_values_and_bad_names(guessing, tmp_path):
    with pytest.raises(CallframeError) as raised:
        with_facts(guessing, tmp_path, '[recursion]\nqueued = -1\n[indirect]\nopen = ["smal"]', "open")
    assert [each.line for each in raised.value.errors] == [3, 5]


def test_a_function_without_a_frame_is_no_change(guessing, tmp_path):
    other = link(tmp_path, "void queued(void) {}", entries=["queued"])
    changes = depth(guessing, "queued", compare=other).comparison.frames
    assert {"big", "copy"} & {each.name for each in changes} == {"big"}
