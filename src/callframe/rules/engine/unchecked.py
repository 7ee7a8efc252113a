"""Code that could not be checked at all. It is reported as undecided, so that it cannot pass unseen."""

from __future__ import annotations

from collections.abc import Iterator

from callframe.analysis.code.view import Code
from callframe.analysis.survey.discovery import Discovery
from callframe.findings import FunctionReport

UNREACHED = "<unreached code>"


def unchecked(code: Code, found: Discovery) -> Iterator[FunctionReport]:
    for address in found.misplaced:
        section = code.program.section_at(address)
        assert section is not None
        reason = f"it lies in {section.name}, which is not executable"
        yield _report(code, code.label(address), address, "not-executable", reason)
    if runs := found.coverage.unreached:
        missed = sum(end - start for start, end in runs)
        share, start = missed / (missed + found.coverage.reached_bytes), runs[0][0]
        place = code.program.line_at(start)
        where = f"line {place.line}" if place else hex(code.program.printed_address(start))
        reason = f"no function leads to {share:.0%} of the code, so that is not checked (from {where} on)"
        yield _report(code, UNREACHED, start, "unreached-code", reason)


def _report(code: Code, name: str, address: int, kind: str, reason: str) -> FunctionReport:
    program = code.program
    place = program.line_at(address)
    return FunctionReport(
        name,
        program.printed_address(address),
        "undecided",
        reason,
        (),
        program.abi.name,
        kind,
        file=place and place.file,
        line=place and place.line,
    )
