"""The facts file."""

import re

import pytest

from callframe import CallframeError
from callframe.report.depth.starter import starter_file
from tests.depth.listings import function, report_of

PROGRAM = "".join(
    [
        function("task", 16, "call dispatch", "call walk"),
        function("dispatch", 32, "jalr a0", "addi sp, sp, -64", "jalr a0", "addi sp, sp, 64"),
        function("walk", 48, "beqz a0, 1f", "call walk", "1:"),
        function("scratch.part.0", 16, "mv t0, sp", "sub sp, sp, a0", "mv sp, t0", binding="local"),
        function("on_read", 160, "call rom_crc"),
        function("on_write", 208),
        function("timer", 64),
        function("uart", 80),
        function("fault", 16),
        ".data\n.word on_read, on_write\n",
    ]
)
WHOLE = '[indirect]\ndispatch = ["on_*"]\n[recursion]\nwalk = 3\n[costs]\nrom_crc = 100\n'


@pytest.fixture
def measure(tmp_path):
    def with_facts(text, *entries, header="version = 1\n", **options):
        (tmp_path / "facts.toml").write_text(header + text)
        return report_of(PROGRAM, entries=entries, facts=tmp_path / "facts.toml", **options)

    return with_facts


def test_a_pasted_file_gives_the_same(measure):
    pasted = WHOLE.replace(" = ", "\xa0= ").replace('"on_*"', "“on_*”") + "```\n"
    assert measure(pasted, "task", header="```toml\nversion = 1\n").entries == measure(WHOLE, "task").entries


def test_facts_turn_unknowns_into_a_bound(measure):
    (entry,) = measure(WHOLE, "task").entries
    assert (entry.bytes, entry.bound) == (16 + 96 + 160 + 100, "at-most")
    assert entry.path == ("task", "dispatch", "on_read", "rom_crc")


def test_a_fact_about_one_call_goes_before_one_about_its_function(measure):
    second = measure("", "dispatch").unknowns[1].subject
    facts = WHOLE.replace("[indirect]\n", f'[indirect]\n"{second}" = []\n')
    assert measure(facts, "dispatch").entries[0].bytes == 32 + 160 + 100


def test_a_target_may_lie_outside_if_its_cost_is_stated(measure):
    (entry,) = measure('indirect.dispatch = ["rom_hook"]\ncosts.rom_hook = 500', "dispatch").entries
    assert (entry.bytes, entry.bound) == (596, "at-most")


def test_a_recursion_limit_is_multiplied_out(measure):
    (entry,) = measure("recursion.walk = 1_000_000", "walk").entries
    assert (entry.bytes, entry.bound) == (48_000_000, "at-most")
    assert sum(step.bytes * step.times for step in entry.steps) == entry.bytes


def test_a_fact_reaches_the_compilers_clones(measure):
    (entry,) = measure("alloca.scratch = 64", "scratch").entries
    assert (entry.name, entry.bytes, entry.bound) == ("scratch.part.0", 16 + 64 + 16, "at-most")


def test_a_stated_cost_cannot_be_less_than_the_frame(measure):
    assert measure("costs.on_read = 8", "on_read").entries[0].bytes == 160


@pytest.mark.parametrize(
    ("handlers", "on_top"),
    [
        ("timer = {}\nuart = {}", 64 + 80),
        ("timer = { priority = 1 }\nuart = { priority = 1 }\nfault = { priority = 2 }", 80 + 16),
        ("timer = { priority = 1, context = 32 }\nuart = { priority = 1 }", 96),
        ("timer = { nesting = 3, context = 8 }", 3 * 72),
    ],
)
def test_interrupts_nest_on_top(measure, handlers, on_top):
    report = measure(f"[entries]\non_write = {{}}\nwalk = {{ interrupts = false }}\n[interrupts]\n{handlers}")
    assert [each.bytes for each in report.entries] == [208 + on_top, 48]


def test_a_handler_is_interrupted_only_by_greater_priorities(measure):
    facts = "[interrupts]\ntimer = { priority = 1 }\nuart = { priority = 2 }\nfault = { priority = 3 }"
    assert measure(facts, "uart").entries[0].bytes == 80 + 16


def test_what_is_unknown_of_a_handler_is_unknown_of_the_task(measure):
    (entry,) = measure("interrupts.on_read = {}", "on_write").entries
    assert (entry.bound, [each.subject for each in entry.unknowns]) == ("at-least", ["rom_crc"])


def test_budgets_and_the_limit(measure):
    facts = '[entries]\non_write = { budget = 208 }\n"on_*" = { budget = 9000 }\ntimer = { budget = 63 }'
    verdicts = {each.name: each.verdict for each in measure(facts).entries}
    assert verdicts == {"on_write": "fits", "on_read": "not-bounded", "timer": "exceeded"}
    assert measure(facts, "on_write").passed
    assert not measure(facts, "on_write", limit=207).passed


@pytest.mark.parametrize(
    ("text", "line", "message"),
    [
        ("[entries]\ntusk = {}", 3, "did you mean 'task'?"),
        ("[entries]\nrom_crc = {}", 3, "no input defines it"),
        ("[interrupts]\ntimmer = {}", 3, "did you mean 'timer'?"),
        ('[indirect]\ndispatch = ["on_raed"]', 3, "did you mean 'on_read'?"),
        ("[indirect]\ntask = []", 3, "these do: dispatch"),
        ('[indirect]\n"dispatch+0x999" = []', 3, "did you mean 'dispatch+0x"),
        ("[recursion]\ndispatch = 2", 3, "these do: walk"),
        ("[recursion]\nwalk = 0", 3, "from 1 up"),
        ("[alloca]\n\nwalk = 8", 4, "these do: scratch.part.0"),
        ("[alloca]\nscratch.part.0 = 8", 3, "needs quotes"),
        ("[costs]\nrom_src = 8", 3, "did you mean 'rom_crc'?"),
        ('[costs]\nrom_crc = "8"', 3, "whole number"),
        ("[cost]\nrom_crc = 8", 2, "did you mean 'costs'?"),
        ("[entries]\ntask = { buget = 1 }", 3, "did you mean 'budget'?"),
        ("[entries]\ntask = 100", 3, "{ budget = 1024 }"),
        ("[[entries]]\nname = 'task'", 2, "one line for each name"),
        ("[costs\n", None, "not valid TOML"),
    ],
)
def test_a_fact_that_fits_nothing_is_an_error_with_advice(measure, text, line, message):
    with pytest.raises(CallframeError, match=re.escape(message)) as caught:
        measure(text)
    assert (caught.value.path.endswith("facts.toml"), caught.value.line) == (True, line)


@pytest.mark.parametrize("header", ["", "version = 2\n", "version = true\n"])
def test_the_version_is_required(measure, header):
    with pytest.raises(CallframeError, match="version"):
        measure("", header=header)


def test_the_starter_states_nothing_until_it_is_filled_in_and_then_everything(measure):
    before = report_of(PROGRAM)
    starter = starter_file(before)
    assert measure(starter, header="").entries == before.entries
    filled = re.sub(r"^# (?=\S+ = )", "", starter, flags=re.M).replace("BYTES", "4096").replace("CALLS", "2")
    after = measure(filled, header="")
    assert {each.bound for each in after.entries} == {"at-most"}
    assert not after.unlisted_handlers
