"""A planned function as a complete file for one assembler."""

from __future__ import annotations

from dataclasses import replace

from callframe.abi import Abi
from callframe.arch import part
from callframe.emitter import guide
from callframe.emitter.model import EmittedFunction
from callframe.emitter.places import places
from callframe.emitter.request import Request
from callframe.emitter.steps import COMMENT_COLUMN, Emitted, Line
from callframe.emitter.writer import Writer

_INDENT = " " * 8


def writer_for(abi: Abi) -> type[Writer]:
    writer: type[Writer] = part(abi.cpu, "emit").WRITER
    return writer


def emit_function(request: Request) -> EmittedFunction:
    writer = writer_for(request.abi).for_request(request)
    plan, code = writer.plan, writer.write()
    named = places(plan, writer.assembler)
    before, after = writer.assembler.file(code, named)
    mark = writer.assembler.comment
    heading = [f"{mark} {line}".rstrip() for line in guide.summary(writer, named)]
    return EmittedFunction(
        frame=replace(plan.frame, probe=code.probe),
        syntax=request.syntax,
        places=named,
        before_body=_joined([*heading, "", *before, ""], mark),
        after_body=_joined(["", *after], mark),
        comment=mark,
    )


def _joined(lines: list[Line], mark: str) -> str:
    return "".join(f"{line if isinstance(line, str) else _spelled(line, mark)}\n" for line in lines)


def _spelled(line: Emitted, mark: str) -> str:
    width = 0 if line.mnemonic.startswith(".") else 7
    text = f"{_INDENT}{line.mnemonic:{width}} {line.operands}".rstrip()
    return f"{text:{COMMENT_COLUMN - 1}} {mark} {line.comment}" if line.comment else text
