"""The page of `run` shows values by their types, plays to a failure, and fits any window."""

import re
from pathlib import Path

import pytest

import callframe
from tests.judges import need
from tests.pages.viewer import EXAMPLES, SIZES

pytest.importorskip("unicorn")

TYPED = Path(__file__).with_name("typed_locals.c")
EXPECTED = dict(re.findall(r"// show (\S+): (.*)", TYPED.read_text()))
RUNAWAY = EXAMPLES / "run/runaway.s", "--call", "halve(7)", "--stack-size", "64K"
LEAP = EXAMPLES / "run/large_frame.s", "--call", "unprobed()", "--stack-size", "16K"
MARKED = """\
        .globl main, unused
main:   li t0, 2
again:
        # count down
        addi t0, t0, -1
        bnez t0, again
        li a0, 0
        ret
unused:
        ret
        # the end
"""
# The parts of cells that are cut off, or that overprint a neighbour.
CLASHES = """() => [...document.querySelectorAll(".cell")].flatMap((row) => {
  const parts = [...row.children].filter((part) => part.textContent);
  const inks = parts.map((part) => {
    const range = new Range();
    range.selectNodeContents(part);
    return range.getBoundingClientRect();
  });
  const meet = (a, b) => Math.min(a.right, b.right) > Math.max(a.left, b.left)
    && Math.min(a.bottom, b.bottom) > Math.max(a.top, b.top);
  const edge = row.getBoundingClientRect().right;
  const cut = (part, ink) => part.scrollWidth > part.clientWidth || ink.right > edge;
  return parts
    .filter((part, at) => cut(part, inks[at]) || inks.slice(at + 1).some((other) => meet(inks[at], other)))
    .map((part) => part.textContent);
})"""


def line(number):
    return f"#source .line:nth-child({number})"


def play_to(viewer, number):
    viewer.press(line(number))
    viewer.page.select_option("#speed", "600")
    viewer.press("#play")
    viewer.page.wait_for_selector("#source .line.breakpoint.current")


@pytest.fixture
def stopped(viewer):
    """With no flags, in `stop`, where every variable has its value."""
    page = viewer.open("run", TYPED, "--abi", "sysv64")
    step = page.evaluate("DATA.calls.find(([, name]) => name === 'stop')[6]")
    page.goto(f"{page.url}#step={step}")
    page.wait_for_selector(".innermost h3:has-text('stop')")
    return page


def test_locals_are_shown_by_their_types_with_no_flags(viewer, stopped):
    shown = dict(zip(viewer.texts(".cell .label"), viewer.texts(".cell .value"), strict=True))
    assert {name: shown.get(name) for name in EXPECTED} == EXPECTED
    assert "built with -O0" in stopped.inner_text("body")


@pytest.mark.parametrize(("abi", "cc"), [("win32", None), ("ilp32", None), ("sysv64", "gcc")])
def test_types_are_read_for_other_targets_and_from_gcc(abi, cc):
    recording = callframe.run(TYPED, abi=abi, cc=cc and str(need(cc)), record=True).recording
    moment = next(call.first for call in recording.calls if "stop" in call.function)
    shown = {cell.row.label: cell.text for _, cells in recording.frames(moment) for cell in cells}
    assert {name: shown.get(name) for name in EXPECTED} == EXPECTED


def test_optimized_code_says_what_is_missing():
    run = callframe.run(TYPED, abi="sysv64", flags=["-O2"], trace=True)
    assert [call.function for call in run.trace] == ["main"]
    assert any("with -O2, locals in registers and inlined calls are not shown" in each for each in run.notes)


def test_an_overflow_opens_at_its_instruction_with_the_guard_page(viewer):
    page = viewer.open("run", *RUNAWAY)
    assert page.inner_text("#event").startswith("stack-overflow in halve, at runaway.s:7: halve writes")
    assert "sw ra, 12(sp)" in viewer.texts("#source .current")[0]
    # 64 KiB hold 4,096 levels of 5 instructions, and the next level fails at its third.
    assert f"step {4096 * 5 + 2:,} of" in page.inner_text("#position")
    assert "sp is 16 bytes past it" in page.inner_text("#guard")
    assert viewer.in_view("#guard .pointer > .error")
    limit, area = (page.locator(name).bounding_box() for name in ("#plot-guard", "#plot-area"))
    assert area["y"] + area["height"] == pytest.approx(limit["y"], abs=3)


def test_a_frame_that_leaps_the_guard_is_plotted_and_drawn_around_it(viewer):
    page = viewer.open("run", *LEAP)
    assert viewer.texts("#stack .label") == ["return address", "padding", "guard page", "padding", "local"]
    assert page.evaluate("byId('plot-area').isPointInFill(new DOMPoint(1.5, 90))")


@pytest.mark.parametrize(("tail", "words"), [("j loop", "still running"), ("halt: j halt", "never ends")])
def test_an_endless_run_plays_to_its_end_too(viewer, tail, words):
    source = viewer.file(
        f"{len(tail)}.s", f".globl f\nf: li t0, 99\nloop: addi t0, t0, -1\nbgtz t0, loop\n{tail}\n"
    )
    page = viewer.open(
        "run", source, "--abi", "ilp32", "--call", "f()", "--max-steps", 900, "--max-trace", 50
    )
    assert re.match(rf"step-limit in f, at \d+\.s:\d: .*{words}", page.inner_text("#event"))
    viewer.press("#back")
    assert "halt" not in page.inner_text("#source .current")


def test_stderr_is_in_the_output_up_to_the_failure(viewer):
    text = """#include <stdio.h>
        #include <assert.h>
        int main(void) { puts("one"); fputs("two\\n", stderr); puts("three"); assert(1 > 2); }"""
    page = viewer.open("run", viewer.file("streams.c", text), "--abi", "sysv64")
    assert page.inner_text("#output").split()[:3] == ["one", "two", "three"]
    assert viewer.texts("#output .error")[0] == "two"
    assert "1 > 2" in page.inner_text("#output") + page.inner_text("#event")


def test_a_breakpoint_on_a_label_or_a_comment_moves_to_the_next_instruction(viewer):
    page = viewer.open("run", viewer.file("marked.s", MARKED), "--abi", "ilp32")
    play_to(viewer, 3)
    assert viewer.texts(".breakpoint.current .number") == ["5"]
    link = page.evaluate("location.href")
    viewer.press(line(4))
    assert not viewer.texts(".breakpoint")
    viewer.press(line(9))
    assert viewer.texts(".breakpoint .number") == ["10"]
    assert "never comes" in page.inner_text("#event")
    viewer.press(line(11))
    assert page.inner_text("#event") == "no instruction follows line 11"
    page.goto("about:blank")
    page.goto(link)
    viewer.leave_and_return()
    assert viewer.texts(".breakpoint.current .number") == ["5"]
    assert (page.input_value("#time"), page.input_value("#speed")) == ("1", "600")


def test_a_tail_call_has_a_message_and_marks(viewer):
    page = viewer.open("run", EXAMPLES / "run/tail_call.s", "--call", "is_even(3)")
    play_to(viewer, 12)
    assert page.inner_text("#event").startswith("tail call: is_even jumped to is_odd(a0=2)")
    assert viewer.texts(".tail") == ["tail call from is_even"]
    assert page.get_attribute("#plot-tails", "d").count("M") == 3


def test_a_drag_goes_on_outside_the_plot(viewer):
    page = viewer.open("run", EXAMPLES / "run/recursion.s", "--call", "fact(5)")
    box = page.locator("#plot").bounding_box()
    page.mouse.move(box["x"] + 5, box["y"] + 10)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + 300)
    page.mouse.up()
    page.mouse.move(box["x"] + 5, box["y"] + 10)
    assert int(page.input_value("#time")) == pytest.approx(int(page.get_attribute("#time", "max")) / 2, abs=1)


def test_the_stack_follows_sp_unless_it_is_scrolled_away(viewer, stopped):
    assert viewer.in_view(".pointer .sp")
    stopped.evaluate("byId('stack').scrollTop = 40")
    for button in ("#step", "#step", "#back"):
        viewer.press(button)
        assert stopped.evaluate("byId('stack').scrollTop") == 40


def test_nothing_in_the_stack_is_cut_or_overprinted(viewer, stopped):
    for _ in range(2):  # Then rbp and rsp point at one cell.
        viewer.press("#step")
    for size in (*SIZES, (390, 844)):
        viewer.resize(*size)
        assert stopped.evaluate(CLASHES) == [], size
        assert stopped.evaluate("document.documentElement.scrollWidth") <= size[0]


@pytest.mark.parametrize("size", [*SIZES, (390, 844)], ids=str)
def test_the_message_the_controls_and_the_stack_are_on_screen_together(viewer, size):
    page = viewer.open("run", *LEAP, size=size)
    assert page.locator("#event").bounding_box()["width"] > 300
    assert page.evaluate("byId('event').scrollHeight <= byId('event').clientHeight")
    for part in ("#step", "#play", "#event", "#source .current .number", "#stack"):
        assert viewer.in_view(part), part
    pixels = page.evaluate("parseFloat(getComputedStyle(byId('stack')).fontSize)")
    assert pixels >= (16 if size[0] == 1920 else 12)


def test_the_failure_stays_in_sight_when_the_window_narrows(viewer):
    page = viewer.open("run", *RUNAWAY, size=(1920, 1080))
    viewer.resize(360, 740)
    page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
    assert viewer.in_view("#source .current")
    assert viewer.in_view(".pointer > .error")
