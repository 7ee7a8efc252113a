"""Imports run one way, and a command loads only what it needs."""

import ast
import subprocess
import sys
from graphlib import TopologicalSorter
from itertools import permutations
from pathlib import Path
from typing import get_args

import pytest

import callframe
from callframe.abi import ABIS
from callframe.arch import ARCHITECTURES, Part

PACKAGE = Path(callframe.__file__).parent
EXAMPLES = Path(__file__).parents[1] / "examples"

# A module belongs to the longest name here that it starts with, and imports only from the rows below that.
# `*` is the folder of any CPU.
LAYERS = [
    "__main__",
    "cli",
    "__init__",
    "workbench",
    "report.figures report.drawing",
    "report.args report.emit report.check report.depth report.run report.grade",
    "report.abi report.explain report.show",
    "report.html report.svg",
    "report.frame",
    "report.shared",
    "api.grade",
    "grading",
    "api",
    "cache project stack_use emitter arch.*.emit machine",
    "machine.observe machine.lookahead",
    "machine.engine machine.link",
    "machine.link_errors machine.absolute_symbols",
    "machine.part machine.call",
    "arch.*.emulate",
    "machine.runtime",
    "machine.checks",
    "machine.guest",
    "machine.model",
    "machine.snapshot",
    "machine.recording machine.limits machine.interruption",
    "rules.engine",
    "rules frame",
    "rules.shared",
    "analysis",
    "analysis.survey",
    "analysis.solve",
    "analysis.flow",
    "analysis.domain",
    "analysis.code",
    "inputs",
    "prototype",
    "toolchain arch.*.dialect",
    "load arch.*.relocations",
    "unwind",
    "arch",
    "settings",
    "abi",
    "findings files workers wording drawable graphs",
    "errors version reads",
]
LEVELS = {layer: level for level, row in enumerate(LAYERS) for layer in row.split()}
# A CPU's part builds on the neutral half of the package that asks for it, so the two share a row.
PARTNERS = {"emit": "emitter", "dialect": "toolchain", "relocations": "load"}
# What a CPU's `relocations` part is split into.
FORMATS = ("attributes", "coff", "immediates", "macho", "modes", "pdata", "unwind_codes")
FOLDERS = [each.package.removeprefix("callframe.") for each in ARCHITECTURES]
MODULES = {
    ".".join(path.relative_to(PACKAGE).with_suffix("").parts).removesuffix(".__init__"): path
    for path in PACKAGE.rglob("*.py")
}


def imported(source):
    """Every module of ours that a source imports: at its top, in a function, for types, or by name."""
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Import(names):
                names = [alias.name for alias in names]
            case ast.ImportFrom(module, names, level):
                assert level == 0, "imports are absolute"
                names = [f"{module}.{alias.name}" for alias in names]
            case ast.Call(func=ast.Name(id="part"), args=[_, ast.Constant(name)]):
                names = [f"callframe.{folder}.{name}" for folder in FOLDERS]
            case ast.Constant(str(name)) if name.removeprefix("callframe.") in MODULES and "." in name:
                names = [name]
            case _:
                continue
        for package, _, name in (each.partition(".") for each in names):
            if package == "callframe":
                yield name if name in MODULES else name.rpartition(".")[0] or "__init__"


def layer_of(module):
    name = next((module.replace(each, "arch.*") for each in FOLDERS if module.startswith(each)), module)
    name = "arch.*.relocations" if name.removeprefix("arch.*.").partition(".")[0] in FORMATS else name
    return max((each for each in LEVELS if f"{name}.".startswith(f"{each}.")), key=len, default=None)


@pytest.fixture(scope="module")
def graph():
    return {name: set(imported(path.read_text("utf-8"))) - {name} for name, path in MODULES.items()}


def test_every_form_of_import_is_seen():
    source = "import callframe.cli.run\ndef f():\n from callframe import api\n from callframe.load import y"
    assert set(imported(source)) == {"cli.run", "api", "load"}
    by_name = "part(cpu, 'cpu'); import_module('callframe.api.run')"
    assert set(imported(by_name)) == {"api.run", *(f"{each}.cpu" for each in FOLDERS)}


def test_imports_run_one_way(graph):
    partners = [{f"arch.*.{part}", package} for part, package in PARTNERS.items()]
    wrong = []
    for module, others in graph.items():
        own = layer_of(module)
        assert own or not others, f"give {module} its place in LAYERS"
        for other in others:
            layer = layer_of(other)
            is_partner = any({own, layer} == pair for pair in partners)
            if layer and layer != own and LEVELS[layer] <= LEVELS[own] and not is_partner:
                wrong.append(f"{module} imports {other}")
    assert not wrong, "\n".join(sorted(wrong))


def test_no_import_is_part_of_a_cycle(graph):
    TopologicalSorter(graph).prepare()


def test_no_cpu_imports_another(graph):
    for own, other in permutations(FOLDERS, 2):
        used = {each for module in graph if module.startswith(own) for each in graph[module]}
        assert not [each for each in used if each.startswith(other)]


def test_every_cpu_has_the_same_parts():
    for folder, each in zip(FOLDERS, ARCHITECTURES, strict=True):
        parts = [part for part in get_args(Part) if part != "macho" or each.macho_cpus]
        kinds = {one.kind for abi in ABIS.values() if abi.cpu in each.cpus for one in abi.helpers.values()}
        if kinds.isdisjoint({"save", "restore", "seh-prolog", "seh-epilog"}):
            parts.remove("routines")  # No helper builds its caller's frame.
        assert {f"{folder}.{part}" for part in parts} <= MODULES.keys()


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
        "pygments",
        "starlette",
        "unicorn",
        "uvicorn",
        other_decoder,
    }
    heavy |= {f"callframe.{part}" for part in ("stack_use", "emitter", "frame", "machine")}
    assert heavy.isdisjoint(printed.splitlines()[-1].split())
