"""The SVG of `args`: the registers and the stack as a function finds them, under each ABI."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from callframe.abi import Abi, abi_of
from callframe.abi.signature import Piece, Placement, Signature
from callframe.api.args import AbiSignatures
from callframe.frame.convention import RESULT_POINTER, incoming_slots, passed_values
from callframe.frame.model import Frame, Pointer, Slot, SlotKind
from callframe.report.args.text import prototype_text
from callframe.report.frame.cells import FrameCell, frame_cells
from callframe.report.svg.canvas import TITLE, Canvas
from callframe.report.svg.column import draw_column
from callframe.report.svg.sheet import MOST_FUNCTIONS, Panel, SheetSection, draw_sheet
from callframe.wording import counted

_REGISTERS, _RESULT = "registers", "result"


def args_svg(abis: Sequence[AbiSignatures]) -> str:
    functions: dict[str, list[Signature]] = defaultdict(list)
    for entry in abis:
        for signature in entry.functions:
            functions[signature.name].append(signature)
    drawn = list(functions.values())[:MOST_FUNCTIONS]
    sections = [SheetSection(prototype_text(versions[0]), list(map(_panel, versions))) for versions in drawn]
    subject = next(iter(functions)) if len(drawn) == 1 else f"{len(drawn)} functions"
    return draw_sheet(sections, f"The arguments of {subject}", (), len(functions) - len(drawn))


def _panel(signature: Signature) -> Panel:
    abi = abi_of(signature)
    cells = [*_argument_registers(signature, abi), *_stack(signature, abi), *_result(signature, abi)]
    drawing = draw_column(cells, abi.word, {}) if cells else Canvas()
    drawing.level = 0
    facts = [signature.convention or "", *signature.attributes]
    if signature.stack_size:
        facts.append(f"{counted(signature.stack_size, 'byte')} on the stack")
    else:
        facts.append("nothing on the stack")
    if signature.callee_pops:
        facts.append(f"the callee pops {signature.callee_pops:,}")
    if signature.symbol != signature.name:
        facts.append(f"symbol {signature.symbol}")
    captions = []
    if signature.disputed_by:
        captions.append(f"Compilers differ here: {' and '.join(signature.disputed_by)} may use other places.")
    return Panel(abi.title, TITLE, ", ".join(filter(None, facts)), drawing, captions)


def _register(name: str, part: str, label: str, remark: str, size: int, kind: SlotKind) -> FrameCell:
    return FrameCell(Slot(0, 1, kind), part, label, remark, str(size or ""), [name])


def _share(value: Placement, piece: Piece) -> str:
    if value.by_reference:
        return "its address"
    return f"bytes {piece.offset}-{piece.offset + piece.size - 1}" if piece.size < value.size else ""


def _argument_registers(signature: Signature, abi: Abi) -> Iterator[FrameCell]:
    """In the order of each bank, with the registers that are passed over."""
    used = {}
    for name, value in passed_values(signature):
        hidden = value is signature.result
        for piece in value.pieces:
            if piece.register:
                label, remark = (name, "") if hidden else (f"{name}: {value.type}", _share(value, piece))
                cell = _register(piece.register, _REGISTERS, label, remark, piece.size, "stack-argument")
                used[piece.register] = cell
    if abi.result_address in used:
        yield used.pop(abi.result_address)
    # Where values take parts of registers, under other names, they are listed as they come.
    whole = {*abi.integer_arguments, *abi.float_arguments}.issuperset(used)
    for bank in (abi.integer_arguments, abi.float_arguments if whole else ()):
        count = max((index + 1 for index, register in enumerate(bank) if register in used), default=0)
        for register in bank[:count]:
            yield used.pop(register, _register(register, _REGISTERS, "unused", "", 0, "padding"))
    yield from used.values()
    if signature.al is not None and abi.vector_count:
        yield _register(
            abi.vector_count.register,
            _REGISTERS,
            str(signature.al),
            "vector registers used",
            1,
            "stack-argument",
        )


def _stack(signature: Signature, abi: Abi) -> list[FrameCell]:
    """The frame at the function's first instruction."""
    if not signature.stack_size:
        return []
    slots: list[Slot] = []
    for slot in sorted(incoming_slots(abi, signature), key=lambda slot: slot.offset):
        end = slots[-1].offset + slots[-1].size if slots else min(slot.offset, 0)
        slots += [Slot(end, slot.offset - end, "padding"), slot] if end < slot.offset else [slot]
    entry = Pointer(abi.stack_pointer, "stack", -abi.return_address_size)
    frame = Frame(signature.name, 0, abi.name, 0, tuple(reversed(slots)), pointers=(entry,))
    return frame_cells(frame)


def _result(signature: Signature, abi: Abi) -> Iterator[FrameCell]:
    result = signature.result
    if result and not result.by_reference:
        for piece in result.pieces:
            remark = _share(result, piece)
            yield _register(piece.register or "", _RESULT, result.type, remark, piece.size, "local")
    elif signature.result_pointer:
        yield _register(signature.result_pointer, _RESULT, RESULT_POINTER, "", abi.word, "local")
