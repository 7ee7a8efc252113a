"""What a check is to build: from the paths that it is given and the targets of the configuration."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from callframe.abi import find_abi, label_of
from callframe.api.failures import failure_of
from callframe.api.options import Setup
from callframe.errors import CallframeError
from callframe.inputs import STDIN, Input, expand, list_folder, may_hold_code, text_input
from callframe.project.targets import Target
from callframe.toolchain.companions import Companions
from callframe.toolchain.options import BuildOptions
from callframe.wording import counted, listed

_MOST_NAMES = 4


class Group(NamedTuple):
    """One path as the user gave it: a file, or the members of a folder, an archive or a pattern."""

    name: str
    members: Sequence[Input]


class Plan:
    """Each pair of file and ABI is one input, or one for each set of flags where targets overlap."""

    def __init__(self, setup: Setup, asked_abi: str | None) -> None:
        self.groups: list[Group] = []
        self.notes: list[str] = []
        self._build = setup.build
        self._configuration = setup.configuration
        self._asked = asked_abi and label_of(find_abi(asked_abi))
        self._targets = setup.configuration.target
        self._planned: set[tuple[str, str | None, tuple[str, ...]]] = set()
        self._owners: dict[str, list[Target]] = {}
        self._excluders: dict[str, list[Target]] = {}
        self._patterns: list[tuple[Target, str, list[str], bool]] = []
        for target in self._targets:
            self._survey(target)

    @property
    def inputs(self) -> list[Input]:
        return [member for group in self.groups for member in group.members]

    def add_targets(self) -> None:
        """All that the configuration lists."""
        if not self._targets:
            raise CallframeError(
                "there is nothing to check: give a path, or list the sources as [[target]] in callframe.toml"
            )
        self._among(tuple(self._owners), None)
        for target, pattern, files, matches in self._patterns:
            if not self._abis(target):
                continue
            members = [member for file in files for member in self._members(file, self._builds([target]))]
            if not matches:
                message = f"target: '{pattern}' matches no source, object or binary"
                error = CallframeError(message, self._configuration.path, target.line)
                members.append(Input(pattern, 0, self._build, error=error))
            if members:
                self.groups.append(Group(pattern, members))
        if not self.groups:
            which = f"is for {self._asked}" if self._asked else "has a file that it does not exclude"
            raise CallframeError(f"there is nothing to check: no target {which}", self._configuration.path)

    def add_paths(self, paths: Sequence[str], text: str | None = None) -> None:
        """A file of a target is built as the target says, and any other by the options alone."""
        paths = list(dict.fromkeys(paths))
        self._among((*paths, *self._owners), text)
        left_out: list[str] = []
        for path in paths:
            if path != "-" and os.path.isdir(path):
                self._add_folder(path, left_out)
            elif (builds := self._builds_of(path, insist=len(paths) == 1)) is None:
                left_out.append(path)
            elif members := self._members(path, builds):
                self.groups.append(Group(STDIN if path == "-" else path, members))
            elif not any(key[0] == _identity(path) for key in self._planned):
                self.groups.append(Group(path, []))
        if text is not None:
            given = text_input(text, self._build)
            self.groups.append(Group(given.name, [given]))
        if left_out:
            self.notes.append(f"passed over {some_files(left_out)}, which the targets leave out")
        if not self.groups:
            raise CallframeError("there is nothing to check: the targets leave out every file that was given")

    def _among(self, paths: tuple[str, ...], text: str | None) -> None:
        self._build = replace(self._build, companions=Companions(paths, text))

    def _survey(self, target: Target) -> None:
        excluded = {_identity(each) for pattern in target.exclude for each in target.matches(pattern)}
        folders = tuple(os.path.join(each, "") for each in excluded if os.path.isdir(each))
        for pattern in target.paths:
            found = list(dict.fromkeys(self._files(target, pattern)))
            kept = []
            for file in found:
                known_as = _identity(file)
                is_excluded = known_as in excluded or known_as.startswith(folders)
                (self._excluders if is_excluded else self._owners).setdefault(known_as, []).append(target)
                kept += [] if is_excluded else [file]
            self._patterns.append((target, pattern, kept, bool(found)))

    def _files(self, target: Target, pattern: str) -> Iterator[str]:
        """A pattern that gives no extension takes what a folder would."""
        for path in target.matches(pattern):
            if not os.path.isdir(path):
                if not pattern.endswith("*") or may_hold_code(path):
                    yield path
            elif not pattern.endswith("*"):
                folder = list_folder(path, self._build)
                yield from map(os.path.normpath, [*folder.files, *(each.name for each in folder.failures)])

    def _add_folder(self, path: str, left_out: list[str]) -> None:
        folder = list_folder(path, self._build)
        members, others, files = list(folder.failures), list[str](), list(folder.files)
        for file in folder.passed_over:
            (files if _identity(file) in self._owners else others).append(file)
        for file in files:
            if (builds := self._builds_of(file, insist=False)) is None:
                left_out.append(file)
            else:
                members += self._members(file, builds)
        if members or not files:
            self.groups.append(Group(path, members))
        if others:
            self.notes.append(f"{path}: passed over {_by_kind(others)}")

    def _builds_of(self, path: str, *, insist: bool) -> list[BuildOptions] | None:
        """None for a file that the targets leave out, unless the user insists on it."""
        known_as = _identity(path)
        owners = self._owners.get(known_as, [])
        related = owners or self._excluders.get(known_as)
        if not related:
            return [self._build]
        if builds := self._builds(owners):
            return builds
        return (self._builds(related) or [self._options(related[0], self._asked)]) if insist else None

    def _builds(self, targets: Sequence[Target]) -> list[BuildOptions]:
        return [self._options(target, abi) for target in targets for abi in self._abis(target)]

    def _options(self, target: Target, abi: str | None) -> BuildOptions:
        return replace(self._build, abi=abi, flags=(*target.flags, *self._build.flags))

    def _abis(self, target: Target) -> Sequence[str | None]:
        """`--abi` picks the targets that list it. If none does, it replaces the ABIs of those for its CPU."""
        if not (self._asked and target.abis):
            return target.abis or [self._build.abi]
        asked = find_abi(self._asked)
        if any(find_abi(abi).name == asked.name for each in self._targets for abi in each.abis):
            return [abi for abi in target.abis if find_abi(abi).name == asked.name]
        return [self._asked] if any(find_abi(abi).cpu == asked.cpu for abi in target.abis) else []

    def _members(self, path: str, builds: Sequence[BuildOptions]) -> list[Input]:
        members: list[Input] = []
        for build in builds:
            key = (_identity(path), build.abi, build.flags)
            if key in self._planned:
                continue
            try:
                found = list(expand([path], build))
            except Exception as error:
                found = [Input(path, 0, build, error=failure_of(error, path))]
            if found:
                self._planned.add(key)
            members += found
        return members


def plan_for(paths: Sequence[str], text: str | None, setup: Setup, asked_abi: str | None) -> Plan:
    plan = Plan(setup, asked_abi)
    if paths or text is not None:
        plan.add_paths(paths, text)
    else:
        plan.add_targets()
    return plan


def _identity(path: str) -> str:
    """A link keeps its own name, since what it includes is looked for beside it."""
    if "\0" in path or path == "-":
        return path
    if os.path.isdir(path):
        return os.path.realpath(path)
    folder, name = os.path.split(path)
    return os.path.normcase(os.path.join(os.path.realpath(folder), name))


def some_files(paths: Sequence[str]) -> str:
    """`a.s and b.s`, or the first few and how many more."""
    names = list(dict.fromkeys(paths))
    if len(names) <= _MOST_NAMES + 1:
        return listed(names)
    return listed([*names[:_MOST_NAMES], counted(len(names) - _MOST_NAMES, "other file")])


def _by_kind(paths: Sequence[str]) -> str:
    why = "a folder gives only its sources, objects and binaries, and nothing hidden"
    if len(paths) <= _MOST_NAMES + 1:
        return f"{listed(paths)}; {why}"
    kinds = Counter(
        "hidden" if name.startswith(".") else os.path.splitext(name)[1] or "with no extension"
        for name in map(os.path.basename, paths)
    )
    counts = ", ".join(f"{number:,} {kind}" for kind, number in kinds.most_common())
    return f"{counted(len(paths), 'name')} ({counts}); {why}"
