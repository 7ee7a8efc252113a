"""Which rules run, given what is selected and ignored."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from callframe.errors import CallframeError
from callframe.wording import unknown


class RuleChoice(NamedTuple):
    """The names given in one place: a configuration file at `path`, or the command line."""

    select: Collection[str] = ()
    ignore: Collection[str] = ()
    path: str | None = None


def choose_rules(on_by_default: Mapping[str, bool], *choices: RuleChoice) -> tuple[str, ...]:
    """The rules to run, in order."""
    chosen = chosen_rules(on_by_default, *choices)
    if not chosen:
        raise CallframeError("every rule is ignored, so there is nothing to check")
    return tuple(name for name in on_by_default if name in chosen)


def chosen_rules(on_by_default: Mapping[str, bool], *choices: RuleChoice) -> set[str]:
    """A later choice overrides an earlier one, and within one, ignoring wins.

    Selecting an optional rule adds it. Selecting a rule that is on by default would add nothing, so
    it means the selected rules alone.
    """
    defaults = {name for name, on in on_by_default.items() if on}
    groups = {"all": set(on_by_default), "default": defaults} | {name: {name} for name in on_by_default}
    chosen = defaults
    for choice in choices:
        selected = _expand(choice.select, groups, choice.path)
        chosen = selected if selected & defaults else chosen | selected
        chosen = chosen - _expand(choice.ignore, groups, choice.path)
    return chosen


def _expand(names: Iterable[str], groups: Mapping[str, set[str]], path: str | None) -> set[str]:
    rules: set[str] = set()
    for name in names:
        if name.lower() not in groups:
            raise CallframeError(unknown("rule", name, groups), path)
        rules |= groups[name.lower()]
    return rules
