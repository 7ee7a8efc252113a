"""Only `arch/` and `abi/` name a CPU, an ABI or a register. Comments may, to give an example."""

import ast
import re
from pathlib import Path

import pytest

import callframe
from callframe.abi import ABIS
from callframe.arch import ARCHITECTURES, registers_of

PACKAGE = Path(callframe.__file__).parent
HELP_TEXTS = {"help", "description", "epilog"}
RULE_TEXTS = {"summary", "explanation", "abi", "wrong", "right", "header"}
# Constants that hold a default or a help text.
ALLOWED = {"cli/figures.py": "_EXAMPLE"}

_CPUS = [cpu for each in ARCHITECTURES for cpu in each.cpus]
_OTHER_NAMES = ["x64", "amd64", "i[3-6]86", "rv32", "rv64", "sysv", "mingw32", "mingw64"]
_FOLDERS = [each.package.rpartition(".")[2] for each in ARCHITECTURES]
_NAMES = [*_CPUS, *_FOLDERS, *(each.title for each in ARCHITECTURES), *ABIS, *_OTHER_NAMES]
# `arm` is also a part of `regparm` and `harm`.
TARGET = re.compile("|".join("(?<![a-z])arm(?![a-z])" if each == "arm" else each for each in _NAMES), re.I)
# `sp` and `pc` are the field's words on any CPU, and `zero` is English.
REGISTERS = {name for cpu in _CPUS for name in registers_of(cpu).dwarf_names(cpu).values()} - {
    "sp",
    "pc",
    "zero",
}
REGISTERS |= {"al", "st0"}


def _is_allowed(node, constant):
    match node:
        case ast.Expr(value=ast.Constant()):
            return True
        case ast.Assign(targets=[ast.Name(id=name)]):
            return name == constant
        case ast.Compare(left=ast.Attribute(attr="platform")):  # The host is no target.
            return True
    return isinstance(node, ast.keyword) and node.arg in HELP_TEXTS


def mentions(node, constant=None):
    if _is_allowed(node, constant):
        return
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        yield from (
            (node.lineno, word) for word in re.findall(r"(?<![\w./-])\w+", node.value) if word in REGISTERS
        )
    for _, value in ast.iter_fields(node):
        if isinstance(value, str | bytes) and (found := TARGET.search(str(value))):
            yield node.lineno, found[0]
    is_rule = isinstance(node, ast.Call) and getattr(node.func, "id", "") == "Rule"
    for child in ast.iter_child_nodes(node):
        if not (is_rule and getattr(child, "arg", "") in RULE_TEXTS):
            yield from mentions(child, constant)


@pytest.mark.parametrize(
    "source",
    [
        "abi.cpu == 'x86'",
        "from callframe.arch.riscv import registers",
        "def is_win64(): ...",
        "def is_arm(): ...",
        "f'save {name} or rbx'",
        "Rule(check=lambda case: case.abi.name == 'lp64d')",
        "if system == 'win32': ...",
    ],
)
def test_each_way_to_name_a_target_is_seen(source):
    assert list(mentions(ast.parse(source)))


def test_neutral_code_names_no_target():
    found = []
    for path in sorted(PACKAGE.rglob("*.py")):
        name = path.relative_to(PACKAGE).as_posix()
        if not name.startswith(("arch/", "abi/")):
            tree = ast.parse(path.read_text("utf-8"))
            found += [f"{name}:{line}: {word}" for line, word in mentions(tree, ALLOWED.get(name))]
            found += [name] if TARGET.search(name) else []
    assert not found, "\n".join(found)
