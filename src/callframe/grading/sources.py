"""The sources of one submission. Each is built at most once, and only if a case may need it."""

from __future__ import annotations

import os
import posixpath
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from callframe.abi import Abi
from callframe.errors import CallframeError
from callframe.grading.submission import included_names, plain_name
from callframe.inputs import Input
from callframe.load.program import Program
from callframe.toolchain.options import BuildOptions
from callframe.wording import listed

_SCRATCH = re.compile(r"(?<![a-z])(old|bak|backups?|copy|scratch|tmp|temp|tests?|tester|starter)(?![a-z])")
_LAYOUT = frozenset(("src", "source", "lib", "asm", "build", "bin", "out", "examples", "solution"))
"""Folders that one project has, and that are no student's names."""


def build_source(path: str, options: BuildOptions, name: str | None = None) -> Program:
    """C is not optimised unless the flags say so, since that would turn a recursion into a loop."""
    if path.lower().removesuffix(".txt").endswith(".c"):
        options = replace(options, language="c", flags=("-O0", *options.flags))
    data = Path(path).read_bytes()
    return Input(name or path, len(data), options, data).open()


def same_platform(one: Abi, other: Abi) -> bool:
    """They differ at most in which registers they use, as for floats."""
    return (one.cpu, one.word, one.system == "windows") == (other.cpu, other.word, other.system == "windows")


class _Rank(NamedTuple):
    """What speaks against a source as the one that defines a symbol, the weightiest first."""

    scratch_words: int
    only_included: bool
    named_otherwise: bool
    local: bool
    copy: bool
    depth: int


class Sources:
    def __init__(
        self, folder: str, texts: Mapping[str, str], options: BuildOptions, platform: Abi | None
    ) -> None:
        """Every source is built for the CPU and the system of `platform`, whatever its text suggests."""
        self._platform = platform
        self._folder = folder
        self._texts = texts
        self._options = options
        self._includes = {name: included_names(text) for name, text in texts.items()}
        self._built: dict[tuple[str, str | None], Program | CallframeError] = {}
        self._lifted: dict[str, str] = {}

    def shown(self, text: str) -> str:
        """`text` with each path as it is within the submission."""
        for lifted, name in self._lifted.items():
            text = text.replace(lifted, name)
        return text.replace(os.path.join(self._folder, ""), "")

    def matching(self, patterns: Sequence[str]) -> list[str]:
        """Those that a case may use. A lone source counts whatever it is called, as uploads get renamed."""
        names = list(self._texts)
        if not patterns or len(names) == 1:
            return [name for name in names if not self._is_part(name)] or names
        found = [name for name in names if any(_matches(name, each.lower()) for each in patterns)]
        if not found:
            raise CallframeError(f"the submission has no file {' or '.join(patterns)}")
        return found

    def _is_part(self, name: str) -> bool:
        """One other source includes it, and not just to try it out."""
        base = posixpath.basename(name)
        users = [other for other, named in self._includes.items() if base in named and other != name]
        return len([other for other in users if not _SCRATCH.search(other.lower())]) == 1

    def build(self, name: str, abi: str | None) -> Program:
        """`abi` is that of the files that it must be linked with."""
        key = name, self._options.abi or abi
        if key not in self._built:
            path, options = os.path.join(self._folder, name), replace(self._options, abi=key[1])
            lifted = None
            if "/" in name and "../" in self._texts[name]:
                # Includes are confined to the folder of the source, so it is built as if it lay at the top.
                lifted = os.path.join(self._folder, f"{len(self._lifted)}-{posixpath.basename(name)}")
                self._lifted[lifted] = name
                options = replace(options, flags=(*options.flags, f"-I{os.path.dirname(path)}"))
            try:
                self._built[key] = build_source(path, options, lifted)
            except CallframeError as error:
                self._built[key] = error
        if isinstance(built := self._built[key], CallframeError):
            raise built
        if key[1] is None and self._platform and not same_platform(built.abi, self._platform):
            return self.build(name, self._platform.name)
        return built

    def refuse_several(
        self, symbols: Sequence[str], among: Sequence[str], abi: str | None, least: int
    ) -> None:
        """A folder of the whole class must not earn the points of whichever source ranks best.

        It is taken for one if `least` of its entries define the symbol, and none is a draft of another.
        """
        ranks = {name: rank for name in among if (rank := self._rank(name, symbols, abi))}
        if not ranks:
            return
        best = min(ranks, key=ranks.__getitem__)
        top = ranks[best]
        rivals = [name for name, rank in ranks.items() if rank[:2] == top[:2] and not rank.copy]
        shared = len(Path(posixpath.commonpath([*map(posixpath.dirname, rivals)] or [""])).parts)
        entries = sorted({"/".join(name.split("/")[: shared + 1]) for name in rivals})
        stem = posixpath.splitext(plain_name(best))[0]
        if not top.named_otherwise and best in entries:
            # Drafts beside a source that has the function's name are named after it, or are few.
            strangers = [name for name in rivals if name != best and not _is_draft(name, best, stem)]
            if len({self._texts[name] for name in strangers}) < 2:
                return
        folders = {name.split("/")[shared] for name in rivals if name.count("/") > shared}
        is_apart = len(folders - _LAYOUT) > 1
        # Between two, a name or a depth settles it, and `defining` tells of a tie.
        by_export = (
            {ranks[name]._replace(local=False) for name in rivals} == {top} != set(map(ranks.get, rivals))
        )
        if (
            len(entries) >= (2 if is_apart else max(least, 2 if by_export else 3))
            and len({self._texts[name] for name in rivals}) > 1
        ):
            named = entries if len(entries) <= 3 else [*entries[:2], f"{len(entries) - 2:,} more"]
            raise CallframeError(
                "this looks like several submissions, which must be graded apart: "
                f"{listed(named)} each define '{symbols[0]}'"
            )

    def defining(self, symbols: Sequence[str], among: Sequence[str], abi: str | None) -> str | None:
        """The source that has one of these symbols. Of several drafts, the likeliest is taken."""
        ranks = {name: rank for name in among if (rank := self._rank(name, symbols, abi))}
        best = [name for name in ranks if ranks[name] == min(ranks.values())]
        if len(best) > 1 and len({self._texts[name] for name in best}) > 1:
            raise CallframeError(f"both {best[0]} and {best[1]} define '{symbols[0]}'; hand in only one")
        return best[0] if best else None

    def _rank(self, name: str, symbols: Sequence[str], abi: str | None) -> _Rank | None:
        """The lower the likelier. One that does not build ranks by its text, or a draft would stand in."""
        text, bare = self._texts[name], {symbol.strip("_@").partition("@")[0] for symbol in symbols}
        if not self._includes[name] and not any(each in text for each in bare):
            return None
        spelled = rf"[_@]*(?:{'|'.join(map(re.escape, bare))})(?:@\d+)?"
        written = re.search(
            rf"(?m)^[ \t]*{spelled}[ \t]*(:|\r?$)|\b{spelled}\s*\([^;{{}}]{{0,500}}\)\s*\{{", text
        )
        try:
            own = [each for each in self.build(name, abi).symbols if each.name in symbols]
        except CallframeError:
            if not written:
                return None
            exported = name.lower().endswith(".c") or bool(re.search(rf"globa?l\b.*\b{spelled}\b", text))
        else:
            if not own:
                return None
            exported = any(each.exported for each in own)
        plain = plain_name(name)
        namesakes = (other for other in self._texts if plain_name(other) == plain)
        return _Rank(
            len(_SCRATCH.findall(name.lower())),
            not written,
            posixpath.splitext(plain)[0] not in bare,
            not exported,
            any(len(posixpath.basename(other)) < len(posixpath.basename(name)) for other in namesakes),
            name.count("/"),
        )


def _is_draft(name: str, best: str, stem: str) -> bool:
    """`fact2.s` beside `fact.s` is one, and `alice/fact.s` is not."""
    is_beside = posixpath.dirname(name) == posixpath.dirname(best)
    return is_beside and plain_name(name).startswith(stem)


def _matches(name: str, pattern: str) -> bool:
    plain = posixpath.join(posixpath.dirname(name).lower(), plain_name(name))
    return any(fnmatchcase(f"/{each}", f"*/{pattern}") for each in (name.lower(), plain))
