"""Imports run one way, and a command loads only what it needs."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import callframe

PACKAGE = Path(callframe.__file__).parent
EXAMPLES = Path(__file__).parents[1] / "examples"

# A part imports only from rows below its own.
LAYERS = [
    "__main__",
    "cli",
    "report",
    "api",
    "project stack_use emitter machine",
    "rules frame",
    "analysis",
    "arch",
    "inputs",
    "prototype",
    "toolchain",
    "load",
    "unwind",
    "settings",
    "abi",
    "findings files workers wording drawable",
    "errors",
    "__init__",
]
LEVELS = {part: level for level, row in enumerate(LAYERS) for part in row.split()}
# Jupyter asks a result to draw itself, and the package's face names what it exports. Both import lazily.
UPWARD = {("drawable", "report"), *(("__init__", part) for part in LEVELS)}


def imported_parts(source):
    for node in ast.walk(ast.parse(source)):
        modules = []
        if isinstance(node, ast.Import):
            modules = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, "imports are absolute"
            modules = [f"{node.module}.{alias.name}" for alias in node.names]
        for package, _, rest in (module.partition(".") for module in modules):
            if package == "callframe":
                yield "__init__" if rest in ("", "__version__") else rest.partition(".")[0]


def test_every_form_of_import_is_seen():
    source = "import callframe.cli.x\ndef f():\n from callframe import api\n from callframe.load import y"
    assert set(imported_parts(source)) == {"cli", "api", "load"}


def test_imports_run_one_way():
    wrong = set()
    for path in PACKAGE.rglob("*.py"):
        own = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        assert own in LEVELS, f"give {own} its place in LAYERS"
        for part in imported_parts(path.read_text("utf-8")):
            if part != own and LEVELS.get(part, -1) <= LEVELS[own] and (own, part) not in UPWARD:
                wrong.add(f"{path.relative_to(PACKAGE)} imports {part}")
    assert sorted(wrong) == []


@pytest.mark.parametrize(
    ("example", "other_decoder"), [("bugs/lost_register.s", "capstone"), ("frames/factorial.s", "iced_x86")]
)
def test_checking_a_small_source_loads_nothing_heavy(example, other_decoder):
    script = "import sys, callframe.cli; callframe.cli.main(sys.argv[1:]); print(*sys.modules)"
    command = [sys.executable, "-c", script, "check", EXAMPLES / example]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "Checked " in printed
    heavy = {
        "clang",
        "elftools",
        "jinja2",
        "markdown_it",
        "multiprocessing",
        "unicorn",
        other_decoder,
    }
    heavy |= {f"callframe.{part}" for part in ("stack_use", "emitter", "frame", "machine")}
    assert heavy.isdisjoint(printed.splitlines()[-1].split())
