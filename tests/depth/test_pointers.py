"""Addresses of functions are followed, and every target of a real run is among those of the report."""

import json
import re
import subprocess
from random import Random

import pytest

from benchmarks.depth_flows import CASTS, FLOWS
from benchmarks.depth_idioms import program, side_by_side
from benchmarks.depth_runs import Case, build
from benchmarks.depth_targets import missed_targets
from callframe import CallframeError, depth
from callframe.report.depth.json import depth_json
from callframe.report.depth.starter import starter_file
from callframe.report.depth.text import depth_text
from callframe.report.shared.terminal import Terminal
from tests.depth import kernels
from tests.judges import gcc

OPEN = ("a variadic argument", "a packed struct", "a biased writable table", "an atomic exchange")
PRELUDE = """
#define KEEP __attribute__((noipa))
#define FRAME(f, size) KEEP static void f(int x) { volatile char b[size]; b[x] = 1; }
FRAME(small, 8) FRAME(big, 1000)
typedef void (*F)(int);
static char ring[16];
KEEP void copy(void *to, void *from, int n) { while (n--) ((volatile char *)to)[n] = ((char *)from)[n]; }
"""
PROGRAM = f"""{PRELUDE}
KEEP static void each(F visit) {{ visit(0); visit(1); }}
struct sink {{ F put; }};
KEEP static void format(struct sink *s) {{ s->put(0); s->put(1); }}
KEEP static void print(F put) {{ struct sink s = {{put}}; format(&s); }}
void shallow(void) {{ each(small); print(small); }}
void deep(void) {{ each(big); }}
void deep_hook(void) {{ print(big); }}
struct job {{ F run; }};
void post(void) {{ struct job j = {{small}}; copy(ring, &j, sizeof j); }}
void queued(void) {{ struct job j; copy(&j, ring, sizeof j); j.run(0); j.run(1); }}
struct rom {{ F erase, write; }};
static inline void erase(void) {{ ((struct rom *)0x1fff0000)->erase(0); }}
KEEP void write(struct rom *api) {{ api->write(0); api->write(1); each(big); }}
void flash(void) {{ write((struct rom *)0x1fff0000); }}
void unused(int x) {{ erase(); }}
"""
ENTRIES = ("shallow", "deep", "deep_hook", "post", "queued", "flash")


def link(folder, text, *flags, entries=ENTRIES):
    (folder / "a.c").write_text(text)
    kept = f"-Wl,--gc-sections,-e,{entries[0]}" + "".join(f",-u,{each}" for each in entries)
    command = [*gcc("ilp32"), "-Os", "-fno-pic", "-nostdlib", "-static", "-ffunction-sections", kept, *flags]
    subprocess.run([*command, folder / "a.c", "-o", folder / "a.elf"], check=True)
    return folder / "a.elf"


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    return link(tmp_path_factory.mktemp("plain"), PROGRAM, "-g")


def with_facts(path, folder, facts, *entries):
    (folder / "facts.toml").write_text(f"version = 1\n{facts}")
    return depth(path, entries, facts=folder / "facts.toml")


def ends(report):
    return {each.name: (each.bound, each.path[-1].partition(".")[0]) for each in report.entries}


@pytest.mark.parametrize(
    ("abi", "flags"),
    [
        ("ilp32", "-Os -g"),
        ("aapcs32", "-O2 -g"),
        ("aapcs64", "-O0 -g"),
        ("sysv32", "-O2"),
        ("sysv64", "-O3 -g"),
    ],
)
def test_every_real_target_is_listed(abi, flags, tmp_path):
    chain = [*(("flow", each) for each in FLOWS if each not in OPEN), ("cast", "to another signature")]
    case = Case("", abi, side_by_side(*chain), (*flags.split(), "-fno-pic", "-fno-strict-aliasing"))
    report = depth(path := build(case, tmp_path), "entry")
    real, missed = missed_targets(path, "entry", report)
    assert (missed, real > (30 if "-g" in flags else 10)) == ([], True)


@pytest.mark.parametrize("variant", [each for each in CASTS if "void pointer" in each or "also fits" in each])
def test_a_cast_that_signatures_miss_gives_no_bound(variant, tmp_path):
    (source,), _ = program(Random(1), ("cast", variant))
    (entry,) = depth(build(Case("", "ilp32", source, ("-Os", "-g", "-fno-pic")), tmp_path), "entry").entries
    assert (entry.bound, "wide_0 escapes and fits no call" in entry.unknowns[0].message) == ("at-least", True)


def test_callers_are_kept_apart(image):
    assert ends(depth(image, ENTRIES[:3])) == {
        "shallow": ("at-most", "small"),
        "deep": ("at-most", "big"),
        "deep_hook": ("at-most", "big"),
    }
    assert {each.name for each in depth(image).entries} == set(ENTRIES)


def test_the_reports_say_how_each_call_was_resolved(image):
    report = depth(image, ["deep", "queued", "flash"])
    calls = {each["through"][0]: each for each in json.loads(depth_json(report))["indirect_calls"]}
    assert {name: each["how"] for name, each in calls.items()} == {
        "each.visit": "flow",
        "job.run": "signature",
        "rom.write": "open",
    }
    assert "taken in deep" in calls["each.visit"]["targets"][0]["origins"]
    assert [each.bound for each in report.entries] == ["at-most", "at-most", "at-least"]
    assert any("signature" in each for each in report.assumptions)
    assert "by the signature void (int32): big" in depth_text(report, Terminal(400))
    assert re.findall(r"^# (\S+) = \[", starter_file(report), re.M) == ['"rom.write"']


def test_without_types_addresses_alone_are_followed(tmp_path):
    report = depth(link(tmp_path, PROGRAM), ["shallow", "queued"])
    assert (ends(report)["shallow"], report.entries[1].bound) == (("at-most", "small"), "at-least")
    assert "-g" in report.unknowns[0].message


def test_what_a_library_exports_can_be_given_anything(tmp_path):
    text = f"{PRELUDE} static F hook = small; void set(F f) {{ hook = f; }} void run(void) {{ hook(0); }}"
    assert depth(link(tmp_path, text, "-g", "-c"), "run").entries[0].bound == "at-least"


def test_a_recursion_that_only_a_signature_makes_is_marked(tmp_path):
    text = f"""{PRELUDE} F volatile keep;
        void task(int); static void again(int x) {{ task(x); keep = 0; }}
        KEEP void task(int x) {{ F f = small; copy(ring, &f, 4); copy(&f, ring, 4); f(0); keep = again; }}
        KEEP void real(F f) {{ if (keep) real(f); f(0); keep = 0; }} void start(void) {{ real(small); }}"""
    report = depth(link(tmp_path, text, "-g", entries=["task", "start"]), ["task", "start"])
    assert {min(each.cycle): each.widened for each in report.recursions} == {"again": True, "real": False}


@pytest.mark.parametrize("flags", [["-O0"], ["-O2", "-flto", "-flto-partition=max"]])
def test_facts_in_terms_of_the_source_outlast_the_build(flags, image, tmp_path):
    facts = """[indirect]\n"rom.write" = ["small", "unused"]\n"job.run" = ["small"]\n"""
    path = link(tmp_path, PROGRAM, "-g", *flags)
    report = with_facts(path, tmp_path, facts, "queued", "flash")
    assert [each.bound for each in report.entries] == ["at-most", "at-most"]
    assert [each.bytes > 1000 for each in report.entries] == [False, True]
    assert ["unused" in each for each in report.notes] == [True]
    changes = depth(path, "deep", compare=image).comparison.frames
    assert all(None not in (each.old, each.new) for each in changes)


def test_a_fact_about_a_function_leaves_its_followed_calls_alone(tmp_path):
    text = f"{PRELUDE} F volatile a = big, b = small; void task(F given) {{ given(0); a(0); b(1); }}"
    report = with_facts(
        link(tmp_path, text, "-g", entries=["task"]), tmp_path, '[indirect]\ntask = ["small"]', "task"
    )
    assert ends(report) == {"task": ("at-most", "big")}


def test_one_run_reports_every_bad_fact(image, tmp_path):
    facts = '[indirect]\n"rom.wrte" = ["small"]\nqueued = ["smal"]\n[recursion]\ndeep = 2\n[costs]\nnone = 1'
    with pytest.raises(CallframeError) as raised:
        with_facts(image, tmp_path, facts, "flash")
    assert [each.line for each in raised.value.errors] == [3, 4, 6, 8]
    assert "did you mean 'rom.write'" in raised.value.message


def test_constructors_count_although_an_empty_table_has_their_address(tmp_path):
    text = """
    typedef void (*step)(void);
    extern step __preinit_array_start[], __preinit_array_end[], __init_array_start[], __init_array_end[];
    __attribute__((constructor)) void early(void) { volatile char b[900]; b[0] = 1; }
    void start(void) {
        for (step *each = __preinit_array_start; each != __preinit_array_end; each++) (*each)();
        for (step *each = __init_array_start; each != __init_array_end; each++) (*each)();
    }"""
    script = tmp_path / "layout.ld"
    script.write_text("""SECTIONS { . = 0x10000; .text : { *(.text*) . = ALIGN(4);
        __preinit_array_start = .; __preinit_array_end = .;
        __init_array_start = .; KEEP(*(.init_array)) __init_array_end = .; } }""")
    image = kernels.build(tmp_path, "rv32", f"-Os -T {script}", text, entry="start")
    assert ends(depth(image, "start")) == {"start": ("at-most", "early")}
