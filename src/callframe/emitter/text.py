"""A planned function as a complete file for one assembler."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from callframe.emitter import guide, nasm_unwind, riscv, x86, x86_spelling
from callframe.emitter.code import Cfi, Code, Instruction, Label, Seh, Step
from callframe.emitter.model import EmittedFunction, Place
from callframe.emitter.places import places
from callframe.emitter.plan import plan_frame
from callframe.emitter.request import Request
from callframe.wording import counted

Line = str | Instruction
_INDENT = " " * 8
_COMMENT_COLUMN = 40


def emit_function(request: Request) -> EmittedFunction:
    plan = plan_frame(request)
    code = riscv.write(plan) if request.abi.family == "riscv" else x86.write(plan)
    if not request.unwind:
        code = Code(_without_directives(code.prologue), _without_directives(code.epilogue), code.probe)
    named = places(plan)
    before, after = (_nasm if request.syntax == "nasm" else _gnu)(request, code, named)
    mark = ";" if request.syntax == "nasm" else "#"
    heading = [f"{mark} {line}".rstrip() for line in guide.summary(plan, named)]
    return EmittedFunction(
        frame=replace(plan.frame, probe=code.probe),
        syntax=request.syntax,
        places=named,
        before_body=_joined([*heading, "", *before, ""], mark),
        after_body=_joined(["", *after], mark),
    )


def _without_directives(steps: list[Step]) -> list[Step]:
    return [step for step in steps if not isinstance(step, Cfi | Seh)]


def _joined(lines: list[Line], mark: str) -> str:
    return "".join(f"{line if isinstance(line, str) else _spelled(line, mark)}\n" for line in lines)


def _spelled(line: Instruction, mark: str) -> str:
    width = 0 if line.mnemonic.startswith(".") else 7
    text = f"{_INDENT}{line.mnemonic:{width}} {line.operands}".rstrip()
    return f"{text:{_COMMENT_COLUMN - 1}} {mark} {line.comment}" if line.comment else text


def _usage(place: Place) -> str:
    size = f", {counted(place.size, 'byte')}" if place.size else ""
    return (place.operand or f"{place.register} + {place.symbol}, too far for an immediate") + size


def _gnu(request: Request, code: Code, named: tuple[Place, ...]) -> tuple[list[Line], list[Line]]:
    abi = request.abi
    name = x86_spelling.symbol(request.symbol, request) if abi.family == "x86" else request.symbol
    before: list[Line] = [Instruction(".intel_syntax", "noprefix")] if request.syntax == "intel" else []
    before += [Instruction(".set", f"{place.symbol}, {place.offset}", _usage(place)) for place in named]
    before += [
        *([""] if before else []),
        Instruction(".text"),
        Instruction(".p2align", "4" if abi.family == "x86" else "2"),
        Instruction(".globl", name),
        Instruction(".def", f"{name}; .scl 2; .type 32; .endef")
        if abi.system == "windows"
        else Instruction(".type", f"{name}, @function"),
        f"{name}:",
    ]
    after: list[Line] = [f"{request.local_label('exit')}:", *_gnu_steps(request, code.epilogue)]
    if any(isinstance(step, Seh) for step in code.prologue):
        before.append(Instruction(".seh_proc", name))
        after.append(Instruction(".seh_endproc"))
    elif request.unwind and abi.system != "windows":
        before.append(Instruction(".cfi_startproc"))
        after.append(Instruction(".cfi_endproc"))
    before += _gnu_steps(request, code.prologue)
    if abi.system != "windows":
        after += [Instruction(".size", f"{name}, .-{name}"), ""]
        after.append(Instruction(".section", '.note.GNU-stack,"",@progbits'))
    return before, after


def _gnu_steps(request: Request, steps: list[Step]) -> Iterator[Line]:
    for step in steps:
        if isinstance(step, Instruction):
            yield step
        elif isinstance(step, Label):
            yield f"{request.local_label(step.name)}:"
        else:
            register = step.register
            if register and request.abi.family == "x86":
                register = x86_spelling.register(register, request)
            operands = ", ".join(str(part) for part in (register, step.offset) if part is not None)
            yield Instruction(f".{'cfi' if isinstance(step, Cfi) else 'seh'}_{step.operation}", operands)


def _nasm(request: Request, code: Code, named: tuple[Place, ...]) -> tuple[list[Line], list[Line]]:
    abi = request.abi
    name = x86_spelling.symbol(request.symbol, request)
    callees = [callee.symbol for callee in (*request.calls, request.tail_call) if callee]
    if code.probe and code.probe != "inline":
        callees.append(code.probe)
    directives: list[tuple[str, Cfi | Seh]] = []
    before: list[Line] = [
        f"{f'{place.symbol} equ {place.offset}':{_COMMENT_COLUMN - 1}} ; {_usage(place)}" for place in named
    ]
    before += [
        *([""] if before else []),
        Instruction("bits", str(abi.word * 8)),
        *([Instruction("default", "rel")] if abi.word == 8 else []),
        *(
            Instruction("extern", x86_spelling.symbol(callee, request))
            for callee in dict.fromkeys(callees)
            if callee != request.symbol
        ),
        Instruction("section", ".text"),
        Instruction("global", name if abi.system == "windows" else f"{name}:function ({name}.end - {name})"),
        f"{name}:",
        *_nasm_steps(code.prologue, directives),
    ]
    after: list[Line] = [".exit:", *_nasm_steps(code.epilogue, directives), ".end:"]
    if seh := [(label, step) for label, step in directives if isinstance(step, Seh)]:
        after += ["", *nasm_unwind.pdata_and_xdata(name, seh)]
    if abi.system != "windows":
        if request.unwind:
            cfi = [(label, step) for label, step in directives if isinstance(step, Cfi)]
            after += ["", *nasm_unwind.eh_frame(abi, name, cfi)]
        after += ["", Instruction("section", ".note.GNU-stack noalloc noexec nowrite progbits")]
    return before, after


def _nasm_steps(steps: list[Step], directives: list[tuple[str, Cfi | Seh]]) -> list[Line]:
    """The instructions, with a label where directives stood. Those are added to `directives`."""
    lines: list[Line] = []
    label = None
    for step in steps:
        if isinstance(step, Instruction | Label):
            lines.append(step if isinstance(step, Instruction) else f".{step.name}:")
            label = None
            continue
        if label is None:
            label = f".unwind{len({known for known, _ in directives}) + 1}"
            lines.append(f"{label}:")
        directives.append((label, step))
    return lines
