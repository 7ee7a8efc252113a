"""The comments of an emitted function: where its arguments are, and how to make each of its calls."""

from __future__ import annotations

from collections.abc import Iterator

from callframe.abi import label_of
from callframe.abi.signature import Placement, Signature
from callframe.arch import simulators
from callframe.emitter.model import Place
from callframe.emitter.request import Request
from callframe.emitter.writer import Writer
from callframe.frame import convention
from callframe.wording import in_registers


def _goes_without_saying(request: Request) -> bool:
    """The simulator's own ABI does, unless it matters which registers pass or keep floats."""
    if request.simulator is None or simulators()[request.simulator] != request.abi.name:
        return False
    signatures = filter(None, (request.signature, *request.calls, request.tail_call))
    values = (value for each in signatures for value in (*each.parameters, each.result) if value)
    return all(value.integer or value.kind == "pointer" for value in values)


def summary(writer: Writer, places: tuple[Place, ...]) -> Iterator[str]:
    plan, request, abi, frame = writer.plan, writer.request, writer.abi, writer.plan.frame
    label = label_of(abi) if abi.system == "darwin" else abi.name
    yield f"The function {request.symbol}, for {abi.title}" + f" (abi: {label})" * (
        not _goes_without_saying(request)
    )
    if frame.frame_size == abi.return_address_size and not frame.red_zone:
        yield "It needs no frame."
    else:
        bound = "at most " if plan.realignment else ""
        counted = " with the return address" if abi.return_address_size else ""
        below = f", and {frame.red_zone} of the red zone" if frame.red_zone else ""
        yield f"The frame takes {bound}{frame.frame_size} bytes{counted}{below}."
    if free := [name for name in request.saves if name != frame.frame_pointer]:
        yield f"It may change {', '.join(free)}."
    if request.alloca:
        yield _alloca_advice(request)
    if request.signature:
        yield from _own_values(request.signature, places)
    if request.variadic:
        yield ""
        yield from _va_list(request, {place.name: place for place in places})
    for callee in request.calls:
        yield ""
        yield from _call(writer, callee)
    if request.tail_call:
        yield ""
        yield from _tail_call(writer, request.tail_call)


def _own_values(signature: Signature, places: tuple[Place, ...]) -> Iterator[str]:
    operands = {place.name: place.operand or place.symbol for place in places}
    rows = [
        (name, _where(value, operands.get(name.replace(" ", "_"), ""), value is signature.result))
        for name, value in convention.passed_values(signature)
    ]
    result = signature.result
    if result and result.pieces and not result.by_reference:
        rows.append(("the result", _where(result, "")))
    elif signature.result_pointer:
        rows.append(("the result", f"its address in {signature.result_pointer}"))
    if rows:
        yield ""
        yield from _table(*rows)


def _where(value: Placement, stack_operand: str, is_result: bool = False) -> str:
    parts = in_registers([piece.register for piece in value.pieces if piece.register])
    parts += [f"at {stack_operand}" for piece in value.pieces if not piece.register]
    text = " and ".join(parts) or "takes no place"
    return f"the address of a copy, {text}" if value.by_reference and not is_result else text


def _table(*rows: tuple[str, str]) -> Iterator[str]:
    width = max((len(name) for name, _ in rows), default=0)
    # Without the dash, the C preprocessor would read an argument called `line` or `error` as a directive.
    return (f"  - {name:{width}}  {where}" for name, where in rows)


def _passing(writer: Writer, callee: Signature, register: str, start: int) -> Iterator[str]:
    rows = []
    for name, value in convention.passed_values(callee):
        offset = next((piece.stack for piece in value.pieces if piece.stack is not None), 0)
        operand = writer.assembler.memory(register, start + offset)
        rows.append((name, _where(value, operand, value is callee.result)))
    if callee.al is not None and (count := writer.abi.vector_count):
        rows.append((count.register, f"set to {callee.al}, the number of vector registers in use"))
    return _table(*rows)


def _call(writer: Writer, callee: Signature) -> Iterator[str]:
    yield f"{writer.assembler.call} {writer.assembler.callee(callee.symbol)}"
    yield from _passing(writer, callee, writer.abi.stack_pointer, 0)
    if pops := callee.callee_pops:
        yield f"  It pops {pops} bytes, so follow the call with:"
        steps = [f"{each.mnemonic} {each.operands}" for each in writer.adjustment(pops)]
        if writer.request.unwind and writer.request.unwind_format == "cfi" and not writer.plan.fp:
            steps = [f".cfi_adjust_cfa_offset {-pops}", *steps, f".cfi_adjust_cfa_offset {pops}"]
        yield from (f"    {step}" for step in steps)


def _tail_call(writer: Writer, callee: Signature) -> Iterator[str]:
    pointer = writer.plan.fp or writer.plan.sp
    yield f"The function ends in a tail call of {callee.symbol}."
    yield from _passing(writer, callee, pointer.register, -pointer.offset)


def _va_list(request: Request, places: dict[str, Place]) -> Iterator[str]:
    abi = request.abi

    def address(name: str) -> str:
        return f"{places[name].register} + {places[name].symbol}"

    unnamed = convention.unnamed_registers(abi, request.signature)
    if abi.variadic_area == "two-blocks":
        integers = sum(name in abi.integer_arguments for name in unnamed)
        yield "A va_list starts as:"
        yield from _table(
            ("__stack", address("varargs")),
            ("__gr_top", address("gr_top")),
            ("__vr_top", address("vr_top")),
            ("__gr_offs", str(-abi.word * integers)),
            ("__vr_offs", str(-convention.SAVED_VECTOR_SIZE * (len(unnamed) - integers))),
        )
        return
    if not convention.save_area_floats(abi):
        yield f"A va_list starts as the address {address('varargs')}."
        return
    area = convention.save_area(abi)

    def first_offset(bank: tuple[str, ...]) -> int:
        return next((area[register][0] for register in bank if register in unnamed), sum(area[bank[-1]]))

    yield "A va_list starts as:"
    yield from _table(
        ("gp_offset", str(first_offset(abi.integer_arguments))),
        ("fp_offset", str(first_offset(abi.float_arguments))),
        ("overflow_arg_area", address("varargs")),
        ("reg_save_area", address("save_area")),
    )


def _alloca_advice(request: Request) -> str:
    abi = request.abi
    reserved = request.outgoing_size
    text = f"It may lower {abi.stack_pointer} by multiples of {abi.call_alignment}"
    if abi.system == "windows":
        text += ", probing each page"
    if reserved:
        text += f"; the lowest {reserved} bytes stay free for calls"
    return f"{text}."
