"""Which objects of a run have to be judged together, because one calls a helper in another."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

from callframe.api.outcomes import Checked, Linkage, Outcome
from callframe.findings import ONLY_IN_SIGHT, FileReport
from callframe.inputs import Input
from callframe.load.program import Program
from callframe.settings import Settings


def linkage_of(program: Program, settings: Settings, report: FileReport) -> Linkage:
    """`report` is on the object by itself, before anything in it is accepted."""
    from callframe.analysis.code.authorship import Authors

    if program.kind != "object":
        return Linkage()
    needs = frozenset(each.name for each in program.externals.values() if each.definition is None)
    in_code = [
        each for each in program.symbols if (home := program.section_at(each.address)) and home.executable
    ]
    offered = [each for each in in_code if each.exported and each.kind != "object"]
    # A compiler may use any register that the convention allows it, in its next build if not in this one.
    author = Authors(program).of
    starts = (each.address for each in in_code if each.exported or each.kind == "function")
    source = program.source
    is_apart = settings.profile == "course" or (source and (source.language != "assembly" or source.listing))
    if is_apart or any(author(each) == "compiler" for each in starts):
        return Linkage(needs=needs, routines=frozenset(each.name for each in offered))
    sound = {each.address for each in report.functions if each.verdict == "ok"}
    sound -= {each.address for each in report.functions if each.verdict != "ok" or each.assumptions}
    private = [name for name, convention in settings.conventions.items() if convention == "private"]
    helpers = frozenset(
        each.name
        for each in offered
        # An object may be a compiler's that has lost its marks, and compilers hide ordinary functions.
        if (each.hidden and source)
        or "." in each.name
        or program.printed_address(each.address) not in sound
        or any(each.name == pattern or fnmatchcase(each.name, pattern) for pattern in private)
        if not each.interposable
    )
    is_clean = all(each.verdict == "ok" and not each.findings for each in report.functions)
    kind = f"{program.abi.name} {program.abi.system} {program.format}"
    owing = {
        each.address
        for each in report.functions
        if not any(text.startswith(ONLY_IN_SIGHT) for text in each.assumptions)
    }
    excused = frozenset(
        each.name
        for each in offered
        if "." not in each.name and program.printed_address(each.address) not in owing
    )
    return Linkage(kind, needs, frozenset(each.name for each in offered), helpers, is_clean, excused)


def leanings(inputs: Sequence[Input], outcomes: Sequence[Outcome]) -> Iterator[tuple[int, int]]:
    """The indexes of a caller and of an input with a callee for which the convention is not enough."""
    linkages = {index: each.linkage for index, each in enumerate(outcomes) if isinstance(each, Checked)}
    homes: dict[tuple[str, str], list[int]] = {}
    for index, linkage in linkages.items():
        for name in linkage.routines if linkage.kind else ():
            homes.setdefault((linkage.kind, name), []).append(index)
    compiled = {name for each in linkages.values() if not each.kind for name in each.routines}
    for caller, linkage in linkages.items():
        for name in sorted(linkage.needs - compiled):
            found = homes.get((linkage.kind, name), [])
            if len(found) > 1:  # Each target may have a definition of its own.
                found = [each for each in found if inputs[each].options.flags == inputs[caller].options.flags]
            if (
                len(found) == 1
                and found[0] != caller
                and (not linkage.is_clean or name in linkages[found[0]].helpers)
            ):
                yield caller, found[0]


def joint_groups(inputs: Sequence[Input], outcomes: Sequence[Outcome]) -> list[list[int]]:
    """The inputs that lean on each other, directly or not, by index.

    One stands alone if it has to be judged again, since compiled code uses what was taken for its own helper.
    """
    groups: dict[int, list[int]] = {}
    for caller, home in leanings(inputs, outcomes):
        first, second = (groups.setdefault(each, [each]) for each in (caller, home))
        if first is not second:
            first += second
            groups.update(dict.fromkeys(second, first))
    linkages = {index: each.linkage for index, each in enumerate(outcomes) if isinstance(each, Checked)}
    compiled_needs = frozenset().union(*(each.needs for each in linkages.values() if not each.kind))
    for index, linkage in linkages.items():
        if not linkage.excused.isdisjoint(compiled_needs):
            groups.setdefault(index, [index])
    return sorted(sorted(group) for index, group in groups.items() if index == group[0])


def used_outside(group: Sequence[int], outcomes: Sequence[Outcome]) -> list[str]:
    """Those of a group's routines that other inputs call, with nothing but the convention in mind."""
    linkages = {index: each.linkage for index, each in enumerate(outcomes) if isinstance(each, Checked)}
    kind, inside = linkages[group[0]].kind, set(group)
    routines = frozenset().union(*(linkages[index].routines for index in group))
    others = (each for index, each in linkages.items() if index not in inside and each.kind in ("", kind))
    return sorted({name for each in others for name in each.needs & routines})
