"""Runs every ```console block of the manual, and holds the pages against the code.

A block is `$ command` and then its output, where a line of `...` stands for any lines. The notes on
stderr may be left out. The commands of a page share one scratch copy of the examples.
"""

import io
import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

import pytest

import callframe
from callframe.cli import main
from callframe.project.configuration import read_configuration

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(language):
    return re.compile(rf"^```{language}\n(.*?)^```", re.MULTILINE | re.DOTALL)


CONSOLE, PYTHON = blocks("console"), blocks("python")


def pages_with(pattern):
    return [pytest.param(page, id=page.name) for page in PAGES if re.search(pattern, page.read_text("utf-8"))]


def sessions(text):
    for block in CONSOLE.findall(text):
        before, *commands = re.split(r"^\$ ", block, flags=re.MULTILINE)
        assert not before, f"a console block starts with a command, not with: {before}"
        for each in commands:
            command, shown = re.split(r"(?<!\\)\n", each, maxsplit=1)
            yield command.replace("\\\n", " "), shown


def outputs(command):
    """Its stdout and its stderr. Only what needs a shell pays for a process."""
    unquoted = re.sub(r"'[^']*'|\"[^\"]*\"", "", command)
    if not command.startswith("callframe ") or re.search(r"[|&;<>*$#]", unquoted):
        done = subprocess.run(["bash", "-c", command], capture_output=True, encoding="utf-8", input="")
        return done.stdout, done.stderr
    with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as err:
        main(shlex.split(command)[1:])
    return out.getvalue(), err.getvalue()


def trimmed(text):
    return "".join(f"{line.rstrip()}\n" for line in text.rstrip().splitlines())


def matches(shown, printed):
    lines = trimmed(shown).splitlines(keepends=True)
    pattern = "".join(r"(?:.*\n)*?" if line.strip() == "..." else re.escape(line) for line in lines)
    return re.fullmatch(pattern, trimmed(printed)) is not None


def test_only_an_ellipsis_may_stand_for_lines():
    assert matches("a\n...\nd\n", "a\nb\nc\nd\n")
    assert not matches("a\nd\n", "a\nb\nd\n")
    assert not matches("a\n...\nd\n", "a\nb\nd\ne\n")


@pytest.fixture
def scratch_copy(tmp_path, monkeypatch):
    for folder in ("examples", "docs"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    shutil.copy(ROOT / "README.md", tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    for name in ("COLUMNS", "FORCE_COLOR"):
        monkeypatch.delenv(name, raising=False)


@pytest.mark.parametrize("page", pages_with(CONSOLE))
def test_commands_print_what_the_page_shows(page, scratch_copy):
    wrong = []
    for command, shown in sessions(page.read_text("utf-8")):
        out, err = outputs(command)
        readings = [err + out, out + err, *([] if re.search(r"^error:", err, re.MULTILINE) else [out])]
        if not any(matches(shown, printed) for printed in readings):
            wrong.append(f"$ {command}\n--- the page shows\n{shown}--- it prints\n{err}{out}")
    if wrong:
        pytest.fail("\n".join(wrong), pytrace=False)


@pytest.mark.parametrize("page", pages_with(PYTHON))
def test_python_examples_run(page, scratch_copy):
    names = {"callframe": callframe}
    for block in PYTHON.findall(page.read_text("utf-8")):
        exec(compile(block, page.name, "exec"), names)


def test_the_example_configuration_is_accepted(tmp_path):
    read = []
    for example in blocks("toml").findall((ROOT / "docs" / "ci.md").read_text("utf-8")):
        (tmp_path / "callframe.toml").write_text(example)
        read.append(read_configuration(tmp_path / "callframe.toml"))
    assert any(each.conventions.get("isr_*") == "interrupt" for each in read)
    assert any(each.target for each in read)


def test_every_option_of_check_is_in_the_manual():
    manual = "".join((ROOT / "docs" / f"{name}.md").read_text("utf-8") for name in ("check", "ci", "inputs"))
    options = set(re.findall(r"--[a-z][a-z-]+", outputs("callframe check --help")[0])) - {"--help"}
    assert "--baseline" in options
    assert options <= set(re.findall(r"--[a-z][a-z-]+", manual))


def anchors(page):
    text = blocks(r"\w+").sub("", page.read_text("utf-8"))
    headings = re.findall(r"^#+ (.*)", text, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def leads_somewhere(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", [*PAGES, ROOT / "benchmarks" / "README.md"], ids=os.path.relpath)
def test_links_lead_to_files_and_headings(page):
    prose = re.sub(r"^(`{3,}).*?^\1|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.MULTILINE | re.DOTALL)
    links = re.findall(r"\]\((?!\w+:)([^)\s]+)", prose)
    assert [link for link in links if not leads_somewhere(page, link)] == []


def test_no_page_installs_callframe_from_an_index():
    by_name = re.compile(r"pip install\W+callframe")
    assert [page.name for page in PAGES if by_name.search(page.read_text("utf-8"))] == []


def test_the_rule_reference_is_current():
    written, _ = outputs("callframe explain --format markdown")
    stale = (ROOT / "docs" / "rules.md").read_text("utf-8") != written
    assert not stale, "run: callframe explain --format markdown -o docs/rules.md"
