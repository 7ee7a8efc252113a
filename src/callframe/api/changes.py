"""Narrows a check to what some changed files can affect, as a commit hook needs."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress

from callframe.api.batch import Batch
from callframe.api.linkage import joint_groups
from callframe.api.options import Setup
from callframe.api.outcomes import Checked, Outcome
from callframe.api.plan import Group, Plan, some_files
from callframe.api.sources import is_file
from callframe.errors import CallframeError
from callframe.inputs import Input, list_folder, may_hold_code
from callframe.toolchain import tools
from callframe.toolchain.include_scan import IncludeScanner
from callframe.toolchain.options import ASSEMBLY_SUFFIXES
from callframe.toolchain.text import read_source


def check_changes(
    changed: Sequence[str], setup: Setup, asked_abi: str | None, batch: Batch
) -> tuple[Group, list[Outcome], list[str]]:
    """The inputs that are affected, their outcomes, and notes."""
    has_targets = bool(setup.configuration.target)
    plan = Plan(setup, asked_abi)
    if has_targets:
        plan.add_targets()
    elif sources := [*filter(_is_source, changed), *_assembly_of_the_project(setup)]:
        plan.add_paths(sources)
    every = plan.inputs
    touched = _touched(every, changed, setup)
    outcomes = dict(zip(touched, batch.each_alone([every[index] for index in touched]), strict=True))
    others = [index for index in _may_lean(every, outcomes.values(), has_targets) if index not in outcomes]
    outcomes |= zip(others, batch.each_alone([every[index] for index in others]), strict=True)

    known = sorted(outcomes)
    inputs, alone = [every[index] for index in known], [outcomes[index] for index in known]
    affected = {position for position, index in enumerate(known) if index not in others}
    groups = [group for group in joint_groups(inputs, alone) if affected.intersection(group)]
    final = batch.with_helpers(inputs, alone, groups)
    kept = sorted(affected.union(*groups))

    seen = {os.path.realpath(each.name) for each in every if is_file(each)}
    scanner = IncludeScanner()
    seen = seen.union(*(_reads(inputs[each], scanner)[0] for each in kept))
    outside = [each for each in changed if _is_source(each) and os.path.realpath(each) not in seen]
    notes = [f"passed over {some_files(outside)}, which no target builds"] if outside and has_targets else []
    return Group("", [inputs[each] for each in kept]), [final[each] for each in kept], notes


def _is_source(path: str) -> bool:
    return os.path.isdir(path) or may_hold_code(path)


def _assembly_of_the_project(setup: Setup) -> list[str]:
    """What git tracks, which leaves out build folders; without git, all below the current folder."""
    paths = None
    with suppress(CallframeError):
        listed = tools.run(["git", "ls-files", "-z"])
        paths = None if listed.status else os.fsdecode(listed.output).split("\0")
    if paths is None:
        paths = [os.path.normpath(each) for each in list_folder(".", setup.build).files]
    return [each for each in paths if each.lower().endswith(ASSEMBLY_SUFFIXES) and os.path.isfile(each)]


def _touched(inputs: Sequence[Input], changed: Sequence[str], setup: Setup) -> list[int]:
    real = set(map(os.path.realpath, changed))
    folders = tuple(os.path.join(each, "") for each in real if os.path.isdir(each))
    scanner, stored = IncludeScanner(), setup.configuration
    shared = {each for each in (stored.path, stored.baseline, setup.build.compile_commands) if each}
    shared.update(stored.headers, *(scanner.scan(each, setup.build.flags).files for each in stored.headers))
    if real.intersection(map(os.path.realpath, shared)):
        return list(range(len(inputs)))
    names = set(map(os.path.basename, changed))

    def is_touched(given: Input) -> bool:
        if not is_file(given):
            return given.error is not None or os.path.realpath(given.name.partition("(")[0]) in real
        files, spelled, is_whole = _reads(given, scanner)
        own = os.path.realpath(given.name)
        # A name may have led to a file that is gone, or be found by a flag that only the build knows.
        unsure = setup.build.compile_commands or not all(map(os.path.exists, real))
        by_name = bool(unsure) and not names.isdisjoint(map(os.path.basename, spelled))
        return own in real or own.startswith(folders) or not is_whole or by_name or not real.isdisjoint(files)

    return [index for index, each in enumerate(inputs) if changed and is_touched(each)]


def _reads(given: Input, scanner: IncludeScanner) -> tuple[set[str], set[str], bool]:
    """The files that it may include, the names that it spells, and whether that is all."""
    flags = given.options.flags
    if given.options.compile_commands:
        from callframe.toolchain.compile_commands import with_recorded_flags

        with suppress(CallframeError):
            is_nasm = given.name.lower().endswith((".asm", ".nasm"))
            flags = with_recorded_flags(given.options, given.name, nasm=is_nasm)[0].flags
    found = scanner.scan(given.name, flags)
    return found.files, found.names, found.is_whole and not found.computes_names


def _may_lean(inputs: Sequence[Input], touched: Iterable[Outcome], has_targets: bool) -> Iterable[int]:
    """The inputs that may define what the touched ones call, or call what they define."""
    linkages = [each.linkage for each in touched if isinstance(each, Checked) and each.linkage.kind]
    # Macros make up names, so only a build tells for sure. With no targets, there are no flags to build with.
    if has_targets and any(each.needs or each.helpers for each in linkages):
        return range(len(inputs))
    names = {name.lstrip("_") for each in linkages for name in each.needs | each.routines}
    return [index for index, each in enumerate(inputs) if names and is_file(each) and _mentions(each, names)]


def _mentions(given: Input, names: set[str]) -> bool:
    try:
        return not names.isdisjoint(re.findall(r"[^\W_][\w.$]*", read_source(given.name)))
    except CallframeError:
        return True
