"""A fact under [indirect] is about a source function, wherever the compiler has put its calls."""

import re
import subprocess

import pytest

import callframe
from callframe import CallframeError, depth
from callframe.abi import find_abi
from callframe.report.depth.starter import starter_file
from callframe.toolchain import tools
from callframe.toolchain.target import target_flags
from tests.depth.listings import function, report_of
from tests.judges import gcc, need

HOOKS = """
volatile int v;
#define FRAME(name, size) void name(void) { volatile char b[size]; b[v] = 1; }
FRAME(small, 8)
FRAME(big, 1000)
/* Arithmetic hides where they lead, so that only facts can tell. */
void (*volatile on_input)(void) = small;
void (*volatile on_timer)(void) = big;
__attribute__((used)) void move_hooks(void) { on_input = on_timer = (void (*)(void))(v * 8L); }
#define INLINE static inline __attribute__((always_inline))
"""
PROGRAM = f"""{HOOKS}
INLINE void run_timers(void) {{ on_timer(); }}
INLINE void poll(void) {{ v++; run_timers(); }}
void task(void) {{ on_input(); poll(); v++; }}
void idle(void) {{ v--; run_timers(); }}
"""
OWN = 'task = ["small"]\n'
INLINED = 'run_timers = ["big"]\n'


@pytest.fixture
def measure(tmp_path):
    def run(path, facts="", entries=("task",), **options):
        (tmp_path / "facts.toml").write_text(f"version = 1\n[indirect]\n{facts}")
        return depth(path, entries, facts=tmp_path / "facts.toml", **options)

    return run


def build(folder, abi, *flags, text=PROGRAM, name="a.c"):
    (folder / name).write_text(text)
    subprocess.run([*gcc(abi), "-fno-pic", *flags, folder / name, "-o", folder / "built"], check=True)
    return folder / "built"


def assert_told_apart(measure, path, **options):
    report = measure(path, OWN, **options)
    assert [each.subject for each in report.unknowns] == ["run_timers"]
    assert re.search(r"^# (run_timers|on_timer) = \[", starter_file(report), re.M)
    report = measure(path, OWN + INLINED, ("task", "idle"), **options)
    assert [(each.bound, each.path[-1].lstrip("_")) for each in report.entries] == [("at-most", "big")] * 2
    assert not report.assumptions


LINKED = ["-nostdlib", "-static", "-Wl,-e,task,-u,idle,-u,move_hooks"]


@pytest.mark.parametrize("abi", ["ilp32", "lp64d", "sysv64", "sysv32"])
@pytest.mark.parametrize("version", ["-gdwarf-4", "-gdwarf-5"])
@pytest.mark.parametrize(
    "form",
    [["-c", "-O0"], ["-c", "-Os", "-ffunction-sections"], ["-O2", *LINKED], ["-O2", "-flto", *LINKED]],
    ids=["unoptimised", "object", "linked", "lto"],
)
def test_gcc(measure, tmp_path, abi, version, form):
    assert_told_apart(measure, build(tmp_path, abi, version, *form))


@pytest.mark.parametrize("abi", ["ilp32", "sysv64", "win64", "win32"])
@pytest.mark.parametrize("flags", ["-gdwarf-4", "-gdwarf-5 -ffunction-sections", "-gline-tables-only"])
def test_clang(measure, tmp_path, abi, flags):
    (tmp_path / "a.c").write_text(PROGRAM)
    assert_told_apart(measure, tmp_path / "a.c", abi=abi, flags=flags)


def test_clang_with_lto(measure, tmp_path):
    timers = "extern void (*volatile on_timer)(void); void run_timers(void) { on_timer(); }"
    rest = re.sub(r"INLINE void run_timers.*", "void run_timers(void);", PROGRAM)
    for name, text in (("a", rest), ("b", timers)):
        flags = [*target_flags(find_abi("sysv64")), "-g", "-O2", "-flto", "-c", "-xc", "-"]
        assert not tools.clang([*flags, "-o", str(tmp_path / f"{name}.o")], text.encode()).status
    assert not tools.ld_lld(
        ["-e", "task", "-u", "idle", "a.o", "b.o", "-o", "image"], cwd=str(tmp_path)
    ).status
    assert_told_apart(measure, tmp_path / "image")


def test_mingw(measure, tmp_path):
    assert_told_apart(measure, build(tmp_path, "win64", "-g", "-O2", "-c"))


def test_the_records_of_dropped_code_are_not_taken_for_live_code_at_address_0(measure, tmp_path):
    dropped = (
        "INLINE void other(void) { on_input(); v++; on_input(); }\nvoid unused(void) { other(); other(); }"
    )
    flags = ["-g", "-Os", "-ffunction-sections", "-Wl,--gc-sections,-Ttext=0,--build-id=none", *LINKED]
    text = PROGRAM.replace("FRAME(small, 8)\nFRAME(big, 1000)", "void small(void), big(void);")
    text += dropped + "\nFRAME(small, 8)\nFRAME(big, 1000)\n"
    assert_told_apart(measure, build(tmp_path, "ilp32", *flags, "-fno-toplevel-reorder", text=text))


def test_the_records_pass_between_processes(measure, tmp_path):
    (tmp_path / "inputs").mkdir()
    build(tmp_path, "ilp32", "-g", "-O2", "-c").rename(tmp_path / "inputs" / "a.o")
    filler = build(tmp_path, "ilp32", "-c", text="int filler;").read_bytes()
    for number in range(16):
        (tmp_path / "inputs" / f"filler{number}.o").write_bytes(filler)
    assert_told_apart(measure, tmp_path / "inputs", jobs=2)


def test_one_fact_covers_a_function_and_its_inlined_copies(measure, tmp_path):
    text = PROGRAM + "void (*volatile keep)(void) = run_timers;"
    report = measure(build(tmp_path, "ilp32", "-g", "-O2", "-c", text=text), INLINED, ("idle", "run_timers"))
    assert [(each.bound, each.path[-1]) for each in report.entries] == [("at-most", "big")] * 2


@pytest.mark.parametrize("key", ["_ZN2os5Timer3runEv", '"os::Timer::run"', '"os::*"'])
def test_a_method_goes_by_any_of_its_names(measure, tmp_path, key):
    need("g++")
    text = f"""extern "C" {{ {HOOKS} }}
        namespace os {{ struct Timer {{ static void run() {{ on_timer(); }} }}; }}
        struct Input {{ static void run() {{ on_input(); }} }};
        extern "C" void task() {{ os::Timer::run(); v++; Input::run(); }}"""
    path = build(tmp_path, "sysv64", "-g", "-O2", "-c", text=text, name="a.cpp")
    assert [each.subject for each in measure(path, f'{key} = ["big"]').unknowns] == ["_ZN5Input3runEv"]


def test_a_fact_whose_calls_are_all_inlined_ones_is_no_error(measure, tmp_path):
    path = build(tmp_path, "ilp32", "-g", "-O2", "-c")
    report = measure(path, 'idle = ["small"]', ["idle"])
    assert (report.entries[0].bound, "covers no call" in report.notes[0]) == ("at-least", True)
    with pytest.raises(CallframeError, match="did you mean 'run_timers'"):
        measure(path, "run_timer = []")


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize(
    "order", ["if (v) on_input();\nelse run_timers();", "if (v) run_timers();\nelse on_input();"]
)
def test_a_call_that_stands_for_two_is_not_covered_by_a_fact_about_one(measure, tmp_path, compiler, order):
    text = (
        f"{HOOKS} INLINE void run_timers(void) {{ v--; on_timer(); }}\nvoid task(void) {{\n{order}\nv++; }}"
    )
    path = build(tmp_path, "ilp32", "-g", "-Os", "-c", text=text)
    path, options = (path, {}) if compiler == "gcc" else (tmp_path / "a.c", {"abi": "ilp32", "flags": "-Os"})
    (merged,) = measure(path, **options).unknowns
    assert measure(path, OWN, **options).entries[0].bound == "at-least"
    assert measure(path, f'"{merged.subject}" = ["big"]', **options).entries[0].bound == "at-most"


def test_without_debug_information_the_report_says_what_a_fact_covered(measure, tmp_path):
    report = measure(build(tmp_path, "ilp32", "-O2", "-c"), OWN)
    assert report.entries[0].bound == "at-most"
    assert "the fact about task covers 2 indirect calls" in report.assumptions[0]


def test_broken_debug_information_is_an_error(measure, tmp_path):
    path = build(tmp_path, "sysv64", "-g", "-O2", *LINKED)
    (tmp_path / "junk").write_bytes(bytes(range(255, 0, -1)))
    subprocess.run([need("objcopy"), f"--update-section=.debug_abbrev={tmp_path / 'junk'}", path], check=True)
    with pytest.raises(callframe.CallframeError, match="debug_info"):
        measure(path, OWN)


def test_the_starter_offers_no_list_that_cannot_be_the_answer():
    blind = function("task", 16, "jalr a0")
    assert "= [FUNCTIONS]" in starter_file(report_of(blind))
    many = "".join(function(f"f{number}", 16) + f".data\n.word f{number}\n" for number in range(30))
    assert '", OTHERS]' in starter_file(report_of(blind, many))
