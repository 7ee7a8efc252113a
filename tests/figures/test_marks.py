"""`callframe figures`."""

import json
from pathlib import Path

import pytest

import callframe
from callframe.cli import main
from callframe.project.marks import LARGEST_DOCUMENT
from tests.figures.drawings import BY_HAND, ESCAPE, ROOT, texts

MARK = "<!-- callframe show f.s f --abi sysv64 -->\n"
IMAGE = "![The frame](images/f.svg)\n"
FIGURE = Path("manual/images/f.svg")


@pytest.fixture
def figures(tmp_path, monkeypatch, capsys):
    """Runs the command on manual/page.md, which is given `text` if there is any. f.s lies beside it."""
    monkeypatch.chdir(tmp_path)
    Path("manual").mkdir()
    Path("manual/f.s").write_text(BY_HAND)

    def run(text, *options):
        if text is not None:
            Path("manual/page.md").write_bytes(text.encode())
        status = main(["figures", "manual/page.md", *options])
        return status, "".join(capsys.readouterr())

    return run


def test_the_figures_of_our_own_documents_are_current():
    found = callframe.figures([ROOT / "README.md", ROOT / "docs"], check=True)
    stale = [(figure.path, figure.changes) for figure in found if figure.state != "current"]
    assert not stale, "run: callframe figures README.md docs"
    assert {Path(figure.path) for figure in found} == set((ROOT / "docs" / "images").glob("*.svg"))


def test_a_figure_is_what_show_prints(figures, capsys):
    assert figures(MARK + IMAGE, "--check")[0] == 1
    assert not FIGURE.parent.exists()
    assert figures(None) == (0, "wrote manual/images/f.svg\n1 figure: 0 up to date, 1 written.\n")
    assert figures(None, "--check") == (0, "1 figure: 1 up to date.\n")
    main(["show", "manual/f.s", "--abi", "sysv64", "--format", "svg"])
    assert FIGURE.read_text() == capsys.readouterr().out


def test_check_names_the_addresses_that_moved(figures):
    figures("# Title\n\n" + MARK + IMAGE)
    before = FIGURE.read_bytes()
    Path("manual/f.s").write_text(BY_HAND.replace("$24", "$40"))
    status, said = figures(None, "--check")
    assert status == 1
    assert "manual/page.md:3: manual/images/f.svg no longer matches the code" in said
    assert "- rsp+40 rbp+8: return address" in said
    assert "+ rsp+56 rbp+8: return address" in said
    assert json.loads(figures(None, "--check", "--format", "json")[1])["figures"][0]["state"] == "stale"
    assert FIGURE.read_bytes() == before


def test_an_edited_address_fails_and_other_line_endings_do_not(figures):
    figures(MARK + IMAGE)
    drawn = FIGURE.read_bytes()
    FIGURE.write_bytes(drawn.replace(b"\n", b"\r\n"))
    assert figures(None, "--check")[0] == 0
    FIGURE.write_bytes(drawn.replace(b">rsp+40<", b">rsp+48<"))
    assert figures(None, "--check")[0] == 1


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + (MARK + IMAGE).replace("\n", "\r\n"),
        f"Prose.\n{MARK}\n\n{IMAGE}",
        f"- An item\n\n  {MARK}  {IMAGE}",
        f"> {MARK}> {IMAGE}",
        f"| a | b |\n|---|---|\n| x | {MARK.strip()} {IMAGE.strip()} |\n",
        f'{MARK}<p align="center"><img src="images/f.svg" width="400"></p>\n',
        f"{MARK}[![The frame][f]](f.s)\n\n[f]: ./images/%66.svg?raw=true 'A title'\n",
        "<!--\n  callframe: show 'f.s' \\\n    --abi=sysv64 --format svg\n-->\n" + IMAGE,
        f"<div><![what]></div>\n\n{MARK}{IMAGE}\n{MARK}{IMAGE}",
    ],
)
def test_ways_to_write_a_mark(figures, text):
    assert figures(text) == (0, "wrote manual/images/f.svg\n1 figure: 0 up to date, 1 written.\n")
    assert "saved rbx" in texts(FIGURE.read_text())


@pytest.mark.parametrize(
    "text",
    [
        f"```\n{MARK}{IMAGE}```\n",
        f"    {MARK}    {IMAGE}",
        f"`{MARK.strip()}`\n{IMAGE}",
        f"<!-- x -->\n{IMAGE}",
    ],
)
def test_examples_and_other_comments_are_no_marks(figures, text):
    status, said = figures(text)
    assert status == 0
    assert "no figure is marked" in said
    assert not FIGURE.exists()


def test_flags_and_headers_count_from_the_document(figures):
    Path("manual/include").mkdir()
    Path("manual/include/g.h").write_text("void g(char *text);")
    Path("manual/f.c").write_text('#include "g.h"\nvoid f(void) { char text[N]; g(text); }')
    status, _ = figures(
        f"<!-- callframe show f.c --abi lp64 -- -Iinclude -DN=24 -- -Iinclude -DN=48 -->\n{IMAGE}\n"
        "<!-- callframe args include/g.h g --abi win64 -->\n![g](g.svg)\n"
    )
    assert status == 0
    assert {"text: char[24]", "text: char[48]", "-Iinclude -DN=24"} <= set(texts(FIGURE.read_text()))
    assert "text: char *" in texts(Path("manual/g.svg").read_text())


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (MARK, "needs its image"),
        (f"{MARK}Prose first. {IMAGE}", "needs its image"),
        (f"<!-- callframe show f.s\n{IMAGE}", "needs its image"),
        (f"{MARK}![](f.png)", "ends in .svg"),
        (f"{MARK}![](/f.svg)", "relative path"),
        (f"{MARK}![](https://example.com/f.svg)", "relative path"),
        (f"<!-- callframe shwo f.s -->\n{IMAGE}", "did you mean 'show'"),
        (f"<!-- callframe show -->\n{IMAGE}", "required: PATH"),
        (f"<!-- callframe show - -->\n{IMAGE}", "not standard input"),
        (f"<!-- callframe show 'f.s -->\n{IMAGE}", "no closing quotation"),
        (f"<!-- callframe show f.s \u2013abi win64 -->\n{IMAGE}", "typographic"),
        (f"<!-- callframe show gone{ESCAPE}.s -->\n{IMAGE}", "cannot read it"),
        (f"<!-- callframe show f.s h -->\n{IMAGE}", "no function is named 'h'"),
        (f"<!-- callframe show f.s --abi vax -->\n{IMAGE}", "vax"),
        (f"<!-- callframe show f.s --cc false -->\n{IMAGE}", "unrecognized arguments: --cc"),
        (f"<!-- callframe show f.s -- -fplugin=x.so -->\n{IMAGE}", "only flags that shape the code"),
        (f"<!-- callframe show f.s -- -o x.o -->\n{IMAGE}", "only flags that shape the code"),
        (f"<!-- callframe args 'int f(int' -->\n{IMAGE}", "expected"),
        ("<!-- callframe args 'int f(int)' -->\n![](first.svg)", "manual/page.md:1 asks for another figure"),
    ],
)
def test_a_bad_mark_is_named_and_nothing_is_written(figures, text, complaint):
    status, said = figures(f"{MARK}![](first.svg)\n\n{text}")
    assert status == 2
    assert said.startswith("error: manual/page.md:4: ")
    assert complaint in said
    assert ESCAPE not in said
    assert list(Path().rglob("*.svg")) == []


def test_a_drawing_from_elsewhere_is_kept(figures):
    FIGURE.parent.mkdir()
    FIGURE.write_text("<svg/>")
    status, said = figures(MARK + IMAGE)
    assert (status, FIGURE.read_text()) == (2, "<svg/>")
    assert "was not drawn by callframe" in said


def test_a_missing_or_huge_document_is_refused(figures):
    assert figures(None)[0] == 2
    assert "too long to read" in figures(f"<div>&#{'9' * 5000};</div>")[1]
    assert figures("x" * (LARGEST_DOCUMENT + 1)) == (
        2,
        "error: manual/page.md: it is larger than the limit of 4 MiB\n",
    )
