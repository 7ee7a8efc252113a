"""The report and the figures in Chromium. Leaving `open_page` asserts no console error and no request."""

import re

import pytest

import callframe
from callframe.cli import main
from tests.browser import open_page
from tests.figures.drawings import BY_HAND, FRAMES, MARKUP, ROOT, SPELLED_ESCAPE, hostile_source

PICKED = '[aria-selected="true"]'
# f needs 8 + 24, and then g 8 + 200 or h 8 + 8 with i's 8.
CALLS = """\
        .globl f, g, h, i, loop
f:      sub $24, %rsp; call h; call g; add $24, %rsp; ret
g:      sub $200, %rsp; add $200, %rsp; ret
h:      push %rbx; call i; pop %rbx; ret
i:      ret
loop:   push %rbx; test %edi, %edi; jz 1f; call loop; call outside
1:      pop %rbx; ret
"""
# Texts that leave the sheet or a box, or that overlap one another.
CLASHES = """(font) => [...document.querySelectorAll("svg")].flatMap((svg) => {
  const texts = [...svg.querySelectorAll("text")];
  if (font) for (const text of texts) if (text.hasAttribute("font-family")) text.style.fontFamily = font;
  const placed = texts.map((text) => [text.textContent, text.getBoundingClientRect()]);
  const boxes = [...svg.querySelectorAll("rect")].map((rect) => rect.getBoundingClientRect());
  const meet = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > 0.5
    && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 2.5;
  const within = (a, b) => a.left >= b.left && a.right <= b.right
    && a.top >= b.top - 1 && a.bottom <= b.bottom + 1;
  const cut = (a) => !within(a, boxes[0]) || boxes.some((box) => meet(a, box) && !within(a, box));
  return placed
    .filter(([, a], index) => cut(a) || placed.slice(index + 1).some(([, b]) => meet(a, b)))
    .map(([text]) => text);
})"""


@pytest.fixture
def report(chromium, tmp_path):
    """Opens the page of a command. A word with a newline is the text of an assembly file."""

    def opened(command, source, *options, abi="sysv64", status=0, **view):
        if "\n" in str(source):
            (tmp_path / "f.s").write_text(source)
            source = tmp_path / "f.s"
        page = tmp_path / "page.html"
        words = [command, source, "--abi", abi, "--format", "html", "-o", page, *options]
        assert main(list(map(str, words))) == status
        return open_page(chromium, page, **view)

    return opened


def contents(page, selector):
    return [" ".join(text.split()) for text in page.locator(selector).all_inner_texts()]


def slot(page, label):
    return page.locator("#frame .slot", has_text=label)


def state(page, label):
    """A slot's addresses and pointers, and whether it is there and filled."""
    row = slot(page, label)
    classes = set(row.get_attribute("class").split()) & {"absent", "empty"}
    return (
        set(re.findall(r"[\w+-]+", " ".join(row.locator(".addresses, .pointers").all_inner_texts())))
        | classes
    )


def test_an_instruction_shows_the_frame_at_that_moment(report):
    with report("show", BY_HAND) as page:
        assert state(page, "caller's rbp") == {"rsp+32", "rbp+0", "rbp"}
        page.focus("#listing")
        page.keyboard.press("ArrowDown")
        assert state(page, "return address") == {"rsp+0", "rsp"}
        assert state(page, "caller's rbp") == {"rsp-8", "absent", "empty"}
        page.keyboard.press("ArrowDown")
        assert state(page, "caller's rbp") == {"rsp+0", "rsp"}
        page.keyboard.press("ArrowDown")
        assert state(page, "caller's rbp") == {"rsp+0", "rbp+0", "rsp", "rbp"}
        page.click("#listing >> text=call g")
        assert state(page, "saved rbx") == {"rsp+24", "rbp-8"}
        assert "rsp is 48 bytes below the CFA" in page.inner_text("#moment")
        page.keyboard.press("End")
        assert state(page, "return address") == {"rsp+0", "rsp"}
        page.keyboard.press("Escape")
        assert state(page, "return address") == {"rsp+40", "rbp+8"}


def test_a_save_slot_is_empty_until_it_is_written(report):
    with report("show", FRAMES / "factorial.s", abi="ilp32") as page:
        page.click("#listing >> text=sw s0, 8(sp)")
        assert state(page, "return address") == {"sp+12"}
        assert state(page, "saved s0") == {"sp+8", "empty"}
        assert page.is_hidden("#syntax")


def test_a_slot_lights_its_instructions_in_either_syntax(report):
    with report("show", BY_HAND) as page:
        slot(page, "saved rbx").click()
        assert contents(page, ".lit .code") == ["pushq %rbx", "popq %rbx"]
        page.keyboard.press("ArrowUp")
        page.check('input[value="intel"]')
        assert contents(page, ".lit .code") == ["push rbp", "pop rbp"]


def test_functions_are_searched_and_sorted(report):
    # More than are drawn at once. Function n pushes and pops n % 7 times.
    source = "".join(
        f".globl f{n}\nf{n}: {'push %rbx;' * (n % 7)} {'pop %rbx;' * (n % 7)} ret\n" for n in range(150)
    )
    with report("show", source) as page:
        page.focus("#functions")
        page.keyboard.press("End")
        assert contents(page, f"#functions {PICKED}") == ["f149 24"]
        page.keyboard.press("/")
        page.keyboard.type("F14")
        assert page.inner_text("#matches") == "11 of 150 functions"
        page.click("#columns >> text=Frame")
        assert contents(page, "#rows .function")[0] == "f146 56"
        page.click("#columns >> text=Frame")
        page.press("#search", "Enter")
        assert page.inner_text("#name") == "f14"
        page.fill("#search", "no such name")
        page.press("#functions", "ArrowDown")
        assert page.inner_text("#matches") == "0 of 150 functions"


def test_a_finding_leads_along_its_path(report):
    source = (
        ".globl a, b, c\na: ret\nc: .byte 0x0f, 0x04\nb: test %edi, %edi\njz 1f\nxor %ebx, %ebx\n1: ret\n"
    )
    with report("check", source, status=1, scheme="dark") as page:
        assert [row.split()[::2] for row in contents(page, "#rows .function")] == [
            ["b", "violation"],
            ["c", "undecided"],
            ["a", "ok"],
        ]
        assert "error[callee-saved] rbx" in page.inner_text("#findings")
        assert contents(page, f"#listing {PICKED} .code") == ["xorl %ebx, %ebx"]
        page.press(".step.exposure", "Enter")
        assert contents(page, f"#listing {PICKED} .code") == ["retq"]
        page.press("#functions", "ArrowDown")
        assert page.inner_text("#findings").startswith("undecided")


def test_a_check_that_fails_to_start_still_gives_a_page(report):
    with report("check", "this is no assembly\n", status=2) as page:
        assert "Not checked" in page.inner_text("#summary")


def test_the_icicle_has_every_call_and_marks_the_worst_path(report):
    with report("depth", CALLS, "--entry", "f", "--entry", "loop", "--limit", "256", status=1) as page:
        assert contents(page, ".block") == ["loop \u21bb 24", "\u21bb loop", "outside \u2265 8"]
        assert "Recursion: loop -> loop takes 16 bytes a level" in page.inner_text("#doubts")
        page.select_option("#entry", index=0)
        assert contents(page, ".share") == ["f 32", "g 208"]
        assert contents(page, ".block.worst") == ["f 240", "g 208"]
        f, g, h, i = (block.bounding_box() for block in page.locator(".block").all())
        assert f["y"] < g["y"] == h["y"] < i["y"]
        assert g["width"] / h["width"] == pytest.approx(240 / 56, rel=0.03)
        for key in ("ArrowDown", "ArrowRight", "Enter"):
            page.press("#icicle", key)
        assert contents(page, ".block") == ["h 24", "i 8"]
        assert contents(page, ".code")[1] == "call i"
        page.press("#icicle", "Escape")
        assert len(contents(page, ".block")) == 4


def test_a_dense_graph_is_unfolded_only_as_far_as_can_be_seen(report):
    body = "{0}{1}: push %rbx; call a{2}; call b{2}; pop %rbx; ret\n"
    source = "".join(body.format(side, level, level + 1) for level in range(60) for side in "ab")
    with report("depth", f"{source}a60: ret\nb60: ret\n", "--entry", "a0") as page:
        assert page.inner_text("#entry-bytes") == f"needs at most {60 * 16 + 8} bytes"
        assert 32 < page.locator(".block").count() < 3000


@pytest.mark.parametrize(("command", "status"), [("show", 0), ("check", 1), ("depth", 0)])
def test_markup_and_escapes_stay_text(report, tmp_path, command, status):
    with report(command, hostile_source(tmp_path), status=status, width=420) as page:
        assert page.inner_text("#name") == MARKUP + SPELLED_ESCAPE
        assert f"<b>&{SPELLED_ESCAPE}.c" in page.title()
        assert f"</script>{MARKUP}{SPELLED_ESCAPE}" in page.inner_text("#listing")
        assert "\x1b" not in page.inner_text("body")
        assert page.locator("img, b").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= 420


def test_nothing_in_a_figure_overlaps_or_is_cut_off(chromium, tmp_path):
    name = "WMWM_" * 30
    crowded = f"""struct {name} {{ char bytes[300]; }};
        void use(void *, ...);
        int {name}(struct {name} {name}_, int \u5909\u6570\u540d, ...) {{
            _Alignas(32) char a[3], b[\u5909\u6570\u540d];
            use(a, b, &{name}_, &\u5909\u6570\u540d, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16);
            return 0;
        }}"""
    results = [
        callframe.frames(
            text=crowded, language="c", abis=["sysv64", "win64", "win32", "ilp32"], listing=True
        ),
        callframe.frames(hostile_source(tmp_path), abi="sysv64"),
        callframe.args(crowded[: crowded.index("...) {")] + "...);", varargs="double, long double"),
    ]
    drawn = [
        *map(callframe.svg, results),
        *(each.read_text() for each in (ROOT / "docs/images").glob("*.svg")),
    ]
    (tmp_path / "sheet.html").write_text(
        '<meta charset="utf-8"><link rel="icon" href="data:,">' + "".join(drawn)
    )
    with open_page(chromium, tmp_path / "sheet.html") as page:
        for font in (None, "DejaVu Sans Mono"):
            assert page.evaluate(CLASHES, font) == []


def test_a_figure_follows_dark_mode_on_screen_only(chromium):
    background = "getComputedStyle(document.querySelector('rect')).fill"
    with open_page(chromium, ROOT / "docs/images/checksum.svg", scheme="dark") as page:
        assert max(map(int, re.findall(r"\d+", page.evaluate(background)))) < 64
        page.emulate_media(media="print")
        assert page.evaluate(background) == "rgb(255, 255, 255)"


@pytest.mark.parametrize(
    ("words", "drawn", "said"),
    [
        (["args", "void f(double scale)", "--abi", "win64"], "scale", "position 1"),
        (["emit", "--name", "f", "--locals", "line:1K", "--saves", "rbx"], "line", "BODY"),
    ],
)
def test_a_single_figure_has_a_page_with_its_text(chromium, tmp_path, words, drawn, said):
    assert main([*words, "--format", "html", "-o", str(tmp_path / "page.html")]) == 0
    with open_page(chromium, tmp_path / "page.html") as page:
        assert drawn in page.locator("figure svg").text_content()
        assert said in page.locator("pre").inner_text()
