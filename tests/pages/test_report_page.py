"""The page of `check`, `show` and `depth` shows nothing wrong, fits any window, and keeps its state."""

import re

import pytest

from tests.pages.viewer import EXAMPLES, SIZES

PICKED = '#listing [aria-selected="true"]'
SCRATCH = EXAMPLES / "frames/scratch.c"
# In `split`, the xor and the ret of the cold part have the offsets of the test and the jz.
CHECKED = """\
        .globl split, run_hook, fine, other_name, odd
split:  test %edi, %edi
        jz .Lcold
        jmp .Lon
        .section .text.unlikely, "ax"
.Lcold: xor %ebx, %ebx
        ret
        .text
.Lon:   ret
run_hook: xor %r12d, %r12d
        ret
fine:
other_name: movl $7, table+12(%rip)
        mov table@GOTPCREL(%rip), %rax
        mov $table+20, %edi
        ret
odd:    nop
        mov %rdi, %rsp
        ret
"""
CALLS = """\
        .globl top, a, b, leaf, forever, handler
top:    push %rbx
        call a
        pop %rbx
        ret
a:      push %rbx
        test %edi, %edi
        jz 1f
        call b
1:      pop %rbx
        ret
b:      sub $24, %rsp
        call a
        call leaf
        add $24, %rsp
        ret
leaf:   sub $200, %rsp
        add $200, %rsp
        ret
forever: push %rbx
        test %edi, %edi
        jz 1f
        call forever
        call *%rsi
1:      pop %rbx
        ret
handler: push %rax
        pop %rax
        iretq
"""
FACTS = "version = 1\n[recursion]\na = 3\n[interrupts]\nhandler = { context = 100, nesting = 2 }\n"
# The words of labels that are broken over two lines.
BROKEN_WORDS = """() => [...document.querySelectorAll(".box *")].flatMap((node) => {
  const text = node.firstChild;
  return text?.nodeType !== Node.TEXT_NODE ? [] : [...text.data.matchAll(/\\w+/g)].filter((word) => {
    const range = new Range();
    range.setStart(text, word.index);
    range.setEnd(text, word.index + word[0].length);
    return range.getClientRects().length > 1;
  }).map(String);
})"""
# The least contrast, by WCAG's formula, of a slot's text against the panel.
CONTRAST = """(selector) => {
  const channels = (colour) => colour.match(/[\\d.]+/g).slice(0, 3).map(Number);
  const linear = (c) => (c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4);
  const light = (rgb) => rgb.reduce((sum, c, i) => sum + [0.2126, 0.7152, 0.0722][i] * linear(c / 255), 0.05);
  return Math.min(...[...document.querySelectorAll(selector)].map((node) => {
    const { color, opacity } = getComputedStyle(node);
    const panel = channels(getComputedStyle(node.closest(".panel")).backgroundColor);
    const ink = channels(color).map((c, i) => c * opacity + panel[i] * (1 - opacity));
    return Math.max(light(ink) / light(panel), light(panel) / light(ink));
  }));
}"""


@pytest.fixture
def checked(viewer):
    return lambda **view: viewer.open("check", viewer.file("checked.s", CHECKED), "--abi", "sysv64", **view)


@pytest.fixture
def depth(viewer):
    words = [viewer.file("calls.s", CALLS), "--facts", viewer.file("facts.toml", FACTS)]
    return viewer.open("depth", *words, "--entry", "top", "--entry", "forever")


def pick(viewer, function, instruction=None):
    viewer.press(f"#rows .function:has-text('{function}')")
    if instruction:
        viewer.press(f"#listing .instruction:has-text('{instruction}')")


def marks(viewer, label):
    row = viewer.page.locator("#frame .slot", has_text=label).first
    return set(row.get_attribute("class").split()) & {"absent", "empty", "unsure"}


def test_a_step_in_a_second_section_goes_to_its_own_line(viewer, checked):
    checked()
    pick(viewer, "split")
    assert viewer.texts(f"{PICKED} > :nth-child(-n + 4)") == ["0", "6", "8", "xorl %ebx, %ebx"]
    viewer.press(".step.exposure")
    assert viewer.texts(f"{PICKED} > :nth-child(-n + 4)") == ["2", "7", "8", "retq"]
    assert viewer.texts(".instruction:has(.mark.cause) .code") == ["xorl %ebx, %ebx"]
    assert viewer.texts("#listing .source") == [".section .text.unlikely"]


@pytest.mark.parametrize(
    ("abi", "before", "after", "sp", "depth"),
    [("lp64d", "sd ra", "mv a0, sp", "sp", 128), ("win64", "andq", "call fill", "rsp", 192)],
)
def test_there_is_no_gap_until_sp_is_realigned(viewer, abi, before, after, sp, depth):
    viewer.open("show", SCRATCH, "--abi", abi)
    pick(viewer, "aligned", before)
    assert viewer.texts(".slot:last-child .pointers") == [f"\u2190 {sp}"]
    assert viewer.texts(".slot.cfa .addresses span")[0] == f"{sp}+{depth}"
    assert marks(viewer, "gap to align") == {"absent"}
    pick(viewer, "aligned", after)
    assert marks(viewer, "gap to align") == set()


def test_a_slot_is_full_only_once_something_is_stored(viewer):
    viewer.open("show", EXAMPLES / "frames/logging.c", "--abi", "sysv64")
    pick(viewer, "log_line", "movq %rdx, ")
    states = [marks(viewer, f"{register} for va_arg") for register in ("rsi", "rdx", "xmm0")]
    assert states == [set(), {"empty"}, {"empty"}]
    # The vector registers are stored only if al says so.
    pick(viewer, "log_line", "call write_formatted")
    assert [marks(viewer, f"{register} for va_arg") for register in ("rdx", "xmm0")] == [set(), {"unsure"}]
    viewer.open("show", viewer.file("leaf.s", "f: movl %edi, -4(%rsp)\nret\n"), "--abi", "sysv64")
    pick(viewer, "f", "movl")
    assert marks(viewer, "spilled") == {"empty"}
    pick(viewer, "f", "retq")
    assert marks(viewer, "spilled") == set()


def test_labels_keep_their_words_at_any_width(viewer):
    page = viewer.open("show", SCRATCH, "--abi", "win64")
    for function in ("aligned", "sized"):
        pick(viewer, function)
        for size in (*SIZES, (720, 800), (1100, 800)):
            viewer.resize(*size)
            assert page.evaluate(BROKEN_WORDS) == [], size
            assert page.evaluate("document.documentElement.scrollWidth") <= size[0]
            assert page.evaluate("byId('frame-view').scrollWidth <= byId('frame-view').clientWidth"), size


def test_search_takes_a_verdict_as_a_word_and_knows_aliases(viewer, checked):
    page = checked()
    for typed, found in {
        "ok": "fine",
        "hoo": "run_hook",
        "other_n": "fine",
        "r callee-s _": "run_hook",
    }.items():
        page.fill("#search", typed)
        [row] = viewer.texts("#rows .function")
        assert found in row


def test_in_a_narrow_window_a_step_brings_its_instruction_into_view(viewer, checked):
    checked(size=SIZES[0])
    pick(viewer, "split")
    viewer.press(".step.exposure")
    assert viewer.in_view(PICKED)


def test_an_undecided_function_leads_to_its_instruction(viewer, checked):
    page = checked()
    pick(viewer, "odd", "nop")
    page.click("#findings button")
    assert f"`{viewer.texts(f'{PICKED} .code')[0]}`" in page.inner_text("#findings")


def test_relocated_operands_are_spelled_as_in_the_source(viewer, checked):
    checked()
    pick(viewer, "fine")
    assert viewer.texts(".code")[:3] == [
        "movl $7, table+12(%rip)",
        "movq table@GOTPCREL(%rip), %rax",
        "movl $table+20, %edi",
    ]
    lines = ["lui a0, %hi(table+8)", "sw a1, %lo(table+8)(a0)", "addi a0, a0, %lo(table)", "ret"]
    viewer.open("show", viewer.file("parts.s", ".globl f\nf:\n" + "\n".join(lines) + "\n"), "--abi", "ilp32")
    assert viewer.texts(".code") == lines


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_faded_text_can_be_read(viewer, scheme):
    page = viewer.open("show", SCRATCH, "--abi", "lp64d", scheme=scheme)
    pick(viewer, "aligned", "addi sp, sp, -128")
    assert page.locator(".slot.absent").count() > 3
    assert page.evaluate(CONTRAST, ".slot.absent > .box") >= 4.5


def test_back_and_reload_bring_back_an_entry_with_its_own_result(viewer, depth):
    def shown():
        return viewer.texts("#entry option:checked, #entry-bytes, #name, .block")

    first = shown()
    depth.select_option("#entry", index=1)
    second = shown()
    assert second[0].startswith("forever") and second[1].startswith("is unbounded")
    viewer.leave_and_return()
    assert shown() == second
    depth.reload()
    assert shown() == second
    depth.go_back()
    depth.wait_for_selector("#name:text-is('top')")
    assert shown() == first
    for key in ("ArrowDown", "Enter", "ArrowDown"):
        depth.press("#icicle", key)
    zoomed = shown()
    depth.reload()
    assert shown() == zoomed != first


def test_a_link_has_all_that_was_picked(viewer, checked):
    def shown():
        parts = '#name, #matches, #moment, #columns, [aria-selected="true"]'
        return viewer.texts(parts), page.input_value("#search"), page.get_attribute("html", "data-theme")

    page = checked()
    usual = shown()
    pick(viewer, "fine", "GOTPCREL")
    for selector in (".slot:has-text('return address')", "#columns button", "#theme"):
        viewer.press(selector)
    page.check('input[value="intel"]')
    page.fill("#search", "o")
    link, picked = page.evaluate("location.href"), shown()
    page.goto("about:blank")
    page.goto(link)
    assert shown() == picked
    page.goto("about:blank")
    page.goto(link.partition("#")[0] + "#function=none&instruction=x&slot=99&sort=%00&theme=7&syntax=]")
    assert shown() == usual


def test_the_worst_path_has_its_notes_and_interrupts(viewer, depth):
    rows = [row.split(maxsplit=2) for row in viewer.texts("#path tbody tr")]
    # top, then a and b three times each, then leaf; the handler has its context and 16 bytes, twice.
    assert rows[-1][1] == str(16 + 3 * (16 + 32) + 208 + 2 * (100 + 16))
    assert re.fullmatch(r"top \S*calls\.s:3", rows[0][2])
    assert rows[-2][::2] == ["200", "interrupt handler context, 2 x 100, active 2 times at once"]
    assert rows[-1][2] == "handler \u00d72 2 x 16"
    assert depth.get_by_text("Note: assumed the ABI").is_visible()
    depth.select_option("#entry", index=1)
    assert re.search(r"calls\.s:24: the targets of the indirect call", depth.inner_text("#doubts"))


def test_an_unbounded_entry_is_in_sight_and_its_marks_are_explained(viewer, depth):
    for size in SIZES:
        viewer.resize(*size)
        assert viewer.in_view("#entries button:has-text('forever unbounded')")
        assert depth.evaluate("document.documentElement.scrollWidth") <= size[0]
    viewer.press("#entries button")
    used = set(re.findall(r"[^\w\s,]", "".join(viewer.texts(".block, #rows .function > :last-child"))))
    assert "\u21bb" in used and used <= set("".join(viewer.texts("#marks strong")))


def test_the_worst_path_keeps_its_colour_through_a_limited_recursion(viewer, depth):
    names = [label.split()[0] for label in viewer.texts(".block.worst")]
    assert [name for name in names if name != "handler"] == ["top", "a", "b", "a", "b", "leaf"]
