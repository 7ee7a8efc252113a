"""Refuses a label that a course program uses and nothing defines, which would pass for an external symbol."""

from __future__ import annotations

from collections.abc import Iterable

from callframe.abi import Abi
from callframe.toolchain.dialect import Dialect
from callframe.toolchain.options import BuildOptions
from callframe.toolchain.statements import EXPORTS, LABEL, Statement, defined_names, in_context, names_in

_ENTRIES = {"main", "_start", "__start"}
_MOST_SUGGESTIONS = 50


def not_defined(name: str, labels: Iterable[str]) -> str:
    """The message, with the nearest of `labels` if one is near."""
    from difflib import get_close_matches

    spellings = {label.lower(): label for label in labels}
    nearest = get_close_matches(name.lower(), spellings, n=1, cutoff=0.66)
    advice = f"; did you mean '{spellings[nearest[0]]}'?" if nearest else ""
    return f"the label '{name}' is not defined{advice}"


def refuse_undefined(
    statements: list[Statement], dialect: Dialect, abi: Abi, name: str, options: BuildOptions, simulated: bool
) -> list[Statement]:
    """A branch must stay in the program. So must any use, if it is `simulated` and whole."""
    companions, defined = options.companions, defined_names(statements)
    if companions is None or any("\\" in each for each in defined):
        return statements
    has_start = not defined.isdisjoint(_ENTRIES)
    whole = simulated and (has_start if companions.whole is None else companions.whole)
    declarations = (".comm", ".lcomm", ".weak", ".extern", *(() if whole else EXPORTS))
    defined |= {used for each in statements if each.word in declarations for used in names_in(each.operands)}
    uses = {
        index: lacking
        for index, (each, context) in enumerate(in_context(statements))
        if not context.in_body and (whole or dialect.flow(each) == "branch")
        if (lacking := [used for used in dialect.labels_used(each) if used not in defined])
    }
    missing = {used for lacking in uses.values() for used in lacking}
    if missing and not options.simulator:
        missing = {each for each in missing if not _is_provided(each, abi)}
    if missing:
        missing -= companions.may_define(missing, name)
    labels = [each.operands for each in statements if each.word == LABEL]
    messages = {
        each: not_defined(each, labels if count < _MOST_SUGGESTIONS else ())
        for count, each in enumerate(sorted(missing))
    }
    result = []
    for index, each in enumerate(statements):
        for used in (used for used in uses.get(index, ()) if used in missing):
            is_open = not messages[used].endswith("?") and dialect.flow(each) != "branch"
            advice = "; if another file has it, name that file too, and declare it with .globl there"
            result.append(each.refused(messages[used] + advice * is_open))
        result.append(each)
    return result


def _is_provided(name: str, abi: Abi) -> bool:
    """By the C library, the compiler's runtime or the linker."""
    from callframe.abi.c_library import library_shapes

    if name.startswith("__") or name in ("_end", "stdin", "stdout", "stderr", "errno") or abi.helper(name):
        return True
    return name.removeprefix("_") in library_shapes(abi.system == "windows", abi.word)
