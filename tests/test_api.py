"""The public API is a promise: these names, as docs/api.md describes them."""

import ast
import dataclasses
import inspect
import pkgutil
import re
from pathlib import Path

import pytest

import callframe

MANUAL = (Path(__file__).parents[1] / "docs" / "api.md").read_text("utf-8")
# The parameters that may be given by position.
FUNCTIONS = {
    "args": ["declarations"],
    "check": ["paths"],
    "conventions": ["abis"],
    "depth": ["paths", "entries"],
    "emit": ["name"],
    "explain": ["rule"],
    "figures": ["paths"],
    "frames": ["paths", "functions"],
    "grade": ["cases", "submissions"],
    "run": ["paths", "call"],
    "svg": ["result"],
}
RESULTS = dict(re.findall(r"^\| `([A-Z]\w+)` \|.*\|(.*)\|$", MANUAL, re.MULTILINE))


def test_exactly_the_documented_names_are_public():
    assert set(callframe.__all__) == {*FUNCTIONS, *RESULTS, "CallframeError"}


def test_type_checkers_see_the_same_names():
    nodes = ast.walk(ast.parse(inspect.getsource(callframe)))
    assert {node.asname for node in nodes if isinstance(node, ast.alias)} - {None} == set(callframe.__all__)


def test_no_submodule_hides_a_public_name():
    assert {module.name for module in pkgutil.iter_modules(callframe.__path__)}.isdisjoint(callframe.__all__)


@pytest.mark.parametrize(("name", "positional"), FUNCTIONS.items())
def test_a_function_keeps_its_positional_parameters(name, positional):
    parameters = inspect.signature(getattr(callframe, name)).parameters.values()
    assert [each.name for each in parameters if each.kind < each.KEYWORD_ONLY] == positional
    assert f"| `{name}({', '.join(positional)})` |" in MANUAL.replace("(*", "(")


@pytest.mark.parametrize("name", RESULTS)
def test_a_result_is_immutable_and_has_its_documented_attributes(name):
    kind = getattr(callframe, name)
    assert issubclass(kind, tuple) or kind.__dataclass_params__.frozen
    fields = [field.name for field in dataclasses.fields(kind)] if dataclasses.is_dataclass(kind) else []
    assert set(re.findall(r"`(\w+)`", RESULTS[name])) <= {*fields, *dir(kind)}


def test_a_misspelled_keyword_is_refused():
    with pytest.raises(TypeError, match="did you mean 'profile'"):
        callframe.check(text="f: ret", profil="course")


def test_several_abis_in_the_place_of_one_are_refused():
    with pytest.raises(TypeError, match="as abis"):
        callframe.frames(text="f: ret", abi=["sysv64", "win64"])
