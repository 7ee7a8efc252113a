"""The SVG of `show` and `args`."""

import os
import re
import subprocess
import sys
from itertools import combinations
from xml.etree import ElementTree

import pytest

import callframe
from callframe.abi import ABIS
from callframe.cli import main
from callframe.report.frame.rows import KIND_NAMES
from callframe.report.svg.sheet import MOST_FUNCTIONS
from tests.figures.drawings import (
    BY_HAND,
    ESCAPE,
    FRAMES,
    GUIDE,
    MARKUP,
    ROOT,
    SPELLED_ESCAPE,
    hostile_source,
    row_of,
    shapes,
    texts,
)
from tests.judges import gcc


def printed(capsys, *words):
    assert main([*map(str, words)]) == 0
    return capsys.readouterr().out


def test_addresses_and_pointers_stand_at_their_slots():
    svg = callframe.svg(callframe.frames(text=BY_HAND, abi="sysv64"))
    assert row_of(svg, "return address")[1] >= {"rsp+40", "rbp+8", "8"}
    assert row_of(svg, "caller's rbp")[1] >= {"rsp+32", "rbp+0", "rbp"}
    assert row_of(svg, "saved rbx")[1] >= {"rsp+24", "rbp-8"}
    assert row_of(svg, "rsi spilled")[1] >= {"rsp+8", "rbp-24"}
    heights = {shape.text: shape.y for shape in shapes(svg)}
    assert abs(heights["CFA"] - row_of(svg, "return address")[0].y) < 5
    assert heights["caller"] < heights["CFA"] < heights["callee"] < heights["rsp"]


@pytest.mark.parametrize("abi", ["sysv64", "lp64d"])
def test_the_bracket_gives_the_size_that_gcc_reports(abi, tmp_path, capsys):
    command = [*gcc(abi), "-O1", "-g", "-fstack-usage", "-c", FRAMES / "checksum.c", "-o", "c.o"]
    subprocess.run(command, cwd=tmp_path, check=True)
    size = (tmp_path / "c.su").read_text().split()[1]
    assert f"{size} bytes" in texts(printed(capsys, "show", tmp_path / "c.o", "--format", "svg"))


def test_versions_stand_side_by_side_and_level_at_the_cfa(capsys):
    words = ["show", FRAMES / "checksum.c", "--format", "svg", "--abi"]
    for more, titles in (
        (["sysv64,win64"], {"System V x86-64", "Microsoft x64"}),
        (["lp64d", "--", "-O0", "--", "-Os", "-DX"], {"-O0", "-Os -DX"}),
    ):
        svg = printed(capsys, *words, *more)
        left, right = (shape for shape in shapes(svg) if shape.text.startswith("CFA"))
        assert left.y == right.y and left.x < right.x
        assert titles <= set(texts(svg))


def test_each_set_of_flags_is_built_by_itself(capsys):
    sets = ["-fno-omit-frame-pointer", "-fomit-frame-pointer"]
    report = callframe.frames(FRAMES / "checksum.c", abi="sysv64", flags="-O1", flag_sets=sets)
    assert [frame.frame_pointer for frame in report.functions] == ["rbp", None]
    assert [file.flags for file in report.files] == [(sets[0],), (sets[1],)]
    text = printed(capsys, "show", FRAMES / "checksum.c", "--abi", "sysv64", "--", "-O0", "--", "-O2")
    assert re.search(r"sysv64 -O0: .* sysv64 -O2: ", text)


def test_a_large_array_is_folded():
    svg = callframe.svg(callframe.frames(FRAMES / "scratch.c", "large", abi="sysv64"))
    array, word = row_of(svg, "page: char[20000]"), row_of(svg, "return address")[0]
    assert "20,000" in array[1]
    assert array[0].bottom - array[0].y < 4 * (word.bottom - word.y)


def test_the_red_zone_lies_under_the_stack_pointer():
    svg = callframe.svg(callframe.frames(GUIDE / "scratchpad.c", abi="sysv64"))
    heights = {shape.text: shape.y for shape in shapes(svg)}
    assert heights["callee"] < heights["rsp"] < heights["red zone"]


def test_the_listing_has_the_colours_of_the_slots():
    svg = callframe.svg(callframe.frames(FRAMES / "factorial.s", abi="ilp32", listing=True))
    for instruction, slot in (("sw ra, 12(sp)", "return address"), ("lw s0, 8(sp)", "saved s0")):
        color = row_of(svg, instruction)[0].attributes["fill"]
        key = KIND_NAMES["return-address" if slot == "return address" else "saved-register"]
        everything = shapes(svg)
        entry = max(index for index, shape in enumerate(everything) if shape.text == key)
        assert everything[entry - 1].attributes["fill"] == color
    assert "base_case:" in texts(svg)


def test_arguments_stand_at_their_places(capsys):
    prototype = "double f(int a, double b, long long c, int d, short e)"
    svg = printed(capsys, "args", prototype, "--abi", "win64", "--format", "svg")
    # As Microsoft documents it: by position, and the fifth above the return address and four homes.
    places = {"a: int": "rcx", "b: double": "xmm1", "c: long long": "r8", "e: short": "rsp+40"}
    for label, place in {**places, "unused": "rdx", "double": "xmm0"}.items():
        assert place in row_of(svg, label)[1]


@pytest.mark.parametrize("abi", ABIS)
def test_every_argument_is_drawn_under_every_abi(abi):
    declarations = """struct none {}; struct mixed {float x; int y;}; struct big {long a[40];};
        struct big f(char a, long long b, struct mixed c, long double d, struct big e, double g, ...);
        void nothing(void); struct none empty(struct none n);"""
    drawn = texts(callframe.svg(callframe.args(declarations, abi=abi, varargs="double, int")))
    assert {text[0] for text in drawn if re.match(r"\w: ", text)} >= set("abcdeg")
    assert "void nothing(void)" in drawn


def test_the_bytes_depend_on_the_code_alone(tmp_path):
    (tmp_path / "moved.c").write_text("/* More lines. */\n\n" + (FRAMES / "logging.c").read_text())
    drawn = []
    for seed, folder, source in (("1", ROOT, FRAMES / "logging.c"), ("2", tmp_path, "moved.c")):
        command = [sys.executable, "-m", "callframe", "show", source, "--abi=win64,ilp32", "--format=svg"]
        environment = {**os.environ, "PYTHONHASHSEED": seed}
        drawn.append(subprocess.check_output([*command, "--listing"], cwd=folder, env=environment))
    assert drawn[0] == drawn[1]
    assert drawn[0].isascii()


def test_notebooks_get_the_figures():
    shown, placed = callframe.frames(text=BY_HAND, abi="sysv64"), callframe.args("int f(int a)", abi="win64")
    emitted = callframe.emit("f", abi="sysv64", saves=["rbx"])
    for result in (shown, shown.files[0], shown.functions[0], emitted):
        assert "saved rbx" in texts(result._repr_svg_())
    for result in (placed, placed.abis[0], placed.abis[0].functions[0]):
        assert "rcx" in row_of(result._repr_svg_(), "a: int")[1]
    with pytest.raises(TypeError, match="has no figure"):
        callframe.svg("f")


def test_a_sheet_says_what_it_leaves_out():
    text = "".join(f".globl f{number}\nf{number}: ret\n" for number in range(MOST_FUNCTIONS + 5))
    assert texts(callframe.svg(callframe.frames(text=text, abi="sysv64")))[-1].startswith("5 more not drawn")


def test_an_undecided_frame_gives_its_reason():
    report = callframe.frames(text=".globl f\nf: nop\n.byte 0x0f, 0x04\n", abi="sysv64")
    assert report.functions[0].reason in " ".join(texts(callframe.svg(report)))


def test_markup_and_escapes_stay_text(tmp_path):
    report = callframe.frames(hostile_source(tmp_path), abi="sysv64", listing=True)
    svg = callframe.svg(report)
    tags = {node.tag.partition("}")[2] for node in ElementTree.fromstring(svg).iter()}
    assert tags == {"svg", "title", "desc", "style", "g", "rect", "path", "text"}
    assert ESCAPE not in svg
    assert MARKUP + SPELLED_ESCAPE in " ".join(texts(svg))


def luminance(color):
    channels = [int(color[at : at + 2], 16) / 255 for at in (1, 3, 5)]
    linear = [each / 12.92 if each <= 0.04045 else ((each + 0.055) / 1.055) ** 2.4 for each in channels]
    return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]


@pytest.mark.parametrize("scheme", [0, 1], ids=["light", "dark"])
def test_kinds_differ_in_grey_and_text_reads_on_each(scheme):
    sheet = (ROOT / "src/callframe/report/templates/base.css").read_text()

    def shade(name):
        return luminance(re.search(rf"--{name}: light-dark\((#\w+), (#\w+)\)", sheet)[scheme + 1])

    shades = [shade(f"slot-{kind}") for kind in KIND_NAMES]
    # CIE lightness, and the contrast that WCAG asks of small text.
    assert min(116 * abs(one ** (1 / 3) - other ** (1 / 3)) for one, other in combinations(shades, 2)) > 2.5
    pairs = [sorted((each + 0.05, shade("text") + 0.05)) for each in shades]
    assert min(lighter / darker for darker, lighter in pairs) >= 4.5
