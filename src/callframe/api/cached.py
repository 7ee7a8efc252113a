"""Keeps the outcome of checking some inputs, and gives it again while nothing has changed."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from hashlib import sha256

from callframe import errors, findings
from callframe.api import outcomes
from callframe.api.outcomes import Checked, CheckRequest, Outcome
from callframe.cache import basis
from callframe.cache.basis import Contents, basis_of, changed_since
from callframe.cache.codec import Codec
from callframe.cache.installation import installation, own_code
from callframe.cache.store import Store
from callframe.errors import CallframeError
from callframe.files import output_exists, use
from callframe.inputs import Input
from callframe.project import suppression
from callframe.reads import Reads, note_file, recording
from callframe.toolchain.include_scan import IncludeScanner

_CODEC = Codec([basis, errors, findings, outcomes, suppression])
_Outcomes = Sequence[Outcome]


def remembered_rules(store: Store, load: Callable[[], dict[str, bool]]) -> dict[str, bool]:
    """Whether each rule is on by default. Importing the rules would be most of a second run."""
    key = sha256(f"the rules of {own_code()}".encode()).hexdigest()
    with suppress(ValueError, TypeError):
        return dict(_CODEC.decode(store.read(key) or b""))
    rules = load()
    store.write(key, _CODEC.encode(list(rules.items())))
    return rules


class ResultCache:
    """For one run. The key holds what is known before the work, and the entry what the work has read."""

    def __init__(self, store: Store, request: CheckRequest) -> None:
        self._store = store
        self._contents = Contents()
        self._headers = request.setup.configuration.headers
        self._is_stale = False
        # What is applied to the results afterwards, or has become an input's own options, does not count.
        facts = request.setup.configuration._replace(
            path=None, select=(), ignore=(), strict=True, baseline=None, target=()
        )
        setup = request.setup._replace(configuration=facts)
        self._job = ascii((installation(setup.build.cc), os.getcwd(), request._replace(setup=setup)))

    def find(self, inputs: Sequence[Input], facts: Sequence[str]) -> _Outcomes | None:
        if any(each.error or each.opened for each in inputs):
            return None
        content = self._store.read(self._key(inputs, facts))
        try:
            rests_on, state, kept = _CODEC.decode(content or b"")
            if self._contents.state(rests_on) == state and len(kept) == len(inputs):
                for path in self._contents.present(rests_on) if output_exists() else ():
                    use(path)
                return [each if isinstance(each, Checked) else CallframeError.of(each) for each in kept]
        except (ValueError, TypeError, AttributeError, LookupError):
            pass
        self._is_stale = True
        return None

    def keep(self, inputs: Sequence[Input], facts: Sequence[str], work: Callable[[], _Outcomes]) -> _Outcomes:
        """Does the work, in any process."""
        if any(each.error or each.opened for each in inputs):
            return work()
        started = time.time_ns()
        with recording() as reads:
            done = list(work())
            names = self._complete(reads, inputs, done)
        if (rests_on := basis_of(reads, names)) is not None:
            now = Contents()
            state = now.state(rests_on)
            if not changed_since(started, now.present(rests_on)):
                kept = [each if isinstance(each, Checked) else each.errors for each in done]
                self._store.write(self._key(inputs, facts), _CODEC.encode((rests_on, state, kept)))
        return done

    def close(self) -> None:
        if self._is_stale:
            self._store.trim()

    def _key(self, inputs: Sequence[Input], facts: Sequence[str]) -> str:
        """A file that can be read again is left to the entry, so that an edit replaces that."""
        given = [
            (
                each.name,
                replace(each.options, companions=None),
                each.text,
                each.data and sha256(each.data).digest(),
            )
            for each in inputs
        ]
        return sha256(ascii((self._job, given, facts)).encode()).hexdigest()

    def _complete(self, reads: Reads, inputs: Sequence[Input], done: list[Outcome]) -> set[str]:
        """Adds what tools read or look for unseen. Gives the names that they look for."""
        names: set[str] = set()
        scanner = IncludeScanner()
        for index, (given, outcome) in enumerate(zip(inputs, done, strict=True)):
            if given.text is None and given.data is None:
                note_file(given.name)
            checked = outcome if isinstance(outcome, Checked) else None
            for path in (*self._headers, *(_files_named(checked) if checked else ())):
                note_file(path)
            if checked and not (checked.from_source or self._headers):
                continue
            flags = (
                *given.options.flags,
                *(checked.flags if checked else ()),
                *(given.options.cc or "").split()[1:],
            )
            text = given.text if given.data is None else given.data.decode(errors="replace")
            includes = scanner.scan(given.name, flags, text, filter(_is_users, list(reads.files)))
            names |= includes.names
            if checked:
                own = scanner.scan(given.name, flags, text).files
                done[index] = checked._replace(includes=frozenset(own))
            reads.folders |= includes.folders
            reads.is_whole &= includes.is_whole
        return names


def _is_users(path: str) -> bool:
    """The headers of a system hold no directive that the preprocessor would not tell of."""
    from callframe.toolchain.tools import header_root

    return not os.path.abspath(path).startswith((header_root(), "/usr/include/", "/usr/lib/"))


def _files_named(checked: Checked) -> Iterator[str]:
    """A comment in one of them could accept a finding, even if the file is not there today."""
    for function in checked.report.functions:
        causes = [each for finding in function.findings for each in (finding, *finding.repeats)]
        files = [step.file for cause in causes for step in cause.steps]
        files += [each.file for each in causes] + [each.file for each in function.reasons]
        if causes or function.reason:
            yield from filter(None, (function.file, *files))
