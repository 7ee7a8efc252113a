"""Where arguments travel, as text: the ABIs side by side, then each with its reasons."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from callframe.abi import Abi, abi_of, find_abi, label_of
from callframe.abi.signature import Piece, Placement, Signature
from callframe.api.args import AbiSignatures, ArgsReport
from callframe.arch import entry_operand, registers_of
from callframe.arch.cpu import Syntax
from callframe.report.abi.text import abi_label
from callframe.report.shared.columns import Row, side_by_side, with_prose
from callframe.report.shared.terminal import Terminal, printable
from callframe.wording import register_list

_RESULT = "result"


def entry_label(entry: AbiSignatures) -> str:
    """The name of the variant that was asked for."""
    own = (abi_of(each) for each in entry.functions if each.abi == entry.abi)
    return next(map(label_of, own), abi_label(entry.abi, entry.mingw))


class _Column(NamedTuple):
    """One function under one ABI."""

    label: str
    signature: Signature
    syntax: Syntax

    @property
    def abi(self) -> Abi:
        """The function's own, which an attribute may set apart from the column's."""
        return abi_of(self.signature)

    def on_stack(self, offset: int) -> str:
        return entry_operand(offset, self.abi, self.syntax)

    def operand(self, piece: Piece) -> str:
        if piece.register:
            return registers_of(self.abi.cpu).operand(piece.register, piece.size, self.syntax)
        return self.on_stack(piece.stack or 0)

    def placements(self) -> dict[str, Placement]:
        """By the label of their rows."""
        signature, found = self.signature, {}
        for number, parameter in enumerate(signature.parameters, 1):
            found[f"{number} {'... ' * parameter.variadic}{_declarator(parameter)}"] = parameter
        return found | ({f"{_RESULT} {signature.result.type}": signature.result} if signature.result else {})


def _declarator(placement: Placement) -> str:
    """The name goes after the type, or inside it for an array or a pointer to a function."""
    spelling, name = placement.type, placement.name
    if name is None:
        return spelling
    inside = re.search(r"\(\*+(?:const|restrict|volatile)?(?=\))|(?=\[)|(?<= )(?=\((?!\*))", spelling)
    at = inside.end() if inside and "__attribute__" not in spelling[: inside.end()] else len(spelling)
    return f"{spelling[:at]}{'' if spelling[:at].endswith(('*', ' ')) else ' '}{name}{spelling[at:]}"


def prototype_text(signature: Signature) -> str:
    listed = [_declarator(each) for each in signature.parameters if not each.variadic]
    result = signature.result.type if signature.result else "void"
    parameters = ", ".join(listed + ["..."] * signature.variadic) or "void"
    return printable(f"{result}{'' if result.endswith('*') else ' '}{signature.name}({parameters})")


def _summary(column: _Column, placement: Placement) -> str:
    places = [piece.register or column.operand(piece) for piece in placement.pieces]
    twice = len({piece.offset for piece in placement.pieces}) < len(places)
    return "&" * placement.by_reference + ((" = " if twice else ", ").join(places) or "nowhere")


def _comparison(columns: Sequence[_Column], terminal: Terminal) -> list[str]:
    rows: dict[str, list[str]] = {}
    for index, column in enumerate(columns):
        signature = column.signature
        # Rows meet by position, since a typedef or #if may spell one argument differently for each ABI.
        entries = {label: _summary(column, each) for label, each in column.placements().items()}
        if signature.al is not None and column.abi.vector_count:
            entries[column.abi.vector_count.register] = str(signature.al)
        entries |= {"callee pops": str(signature.callee_pops)} if signature.callee_pops else {}
        entries |= {"symbol": signature.symbol} if signature.symbol != signature.name else {}
        for label, entry in entries.items():
            row = next((known for known in rows if known.split()[0] == label.split()[0]), label)
            usual = {"callee pops": "0", "symbol": signature.name}.get(label, "-")
            rows.setdefault(row, [usual] * len(columns))[index] = entry
    table = [("", *(column.label for column in columns)), *((label, *row) for label, row in rows.items())]
    lines = side_by_side(table, terminal)
    if any(cell.startswith("&") for row in rows.values() for cell in row):
        lines += terminal.wrap("& marks a place that holds the address of the value.", "  ")
    return lines


def _placement_rows(column: _Column) -> Iterator[Row]:
    for label, placement in column.placements().items():
        pieces = placement.pieces
        if placement.by_reference:
            held = ["address"]
        else:
            held = [f"{piece.offset}-{piece.offset + piece.size - 1}".removesuffix("-0") for piece in pieces]
        places = [piece.register or f"CFA+{piece.stack}" for piece in pieces] or ["nowhere"]
        operands = map(column.operand, pieces)
        yield label, "\n".join(held), "\n".join(places), "\n".join(operands), placement.reason


def _variadic_facts(column: _Column) -> Iterator[str]:
    signature, start = column.signature, column.signature.va_start
    if start is None:
        return
    if signature.al is not None and (count := find_abi(signature.abi).vector_count):
        yield (
            f"The caller sets {count.register} to {signature.al}, the number of vector registers used; "
            "up to 8 will do."
        )
    registers, first = register_list(start.registers), f"{column.on_stack(start.stack)} at entry"
    if column.abi.variadic_area == "two-blocks":
        stored = (
            f"The callee stores {registers} in {start.save_area} bytes of its frame. " if registers else ""
        )
        offsets = f"__gr_offs {start.gp_offset}, __vr_offs {start.fp_offset}"
        yield f"{stored}va_list starts with {offsets} and __stack at {first}."
    elif start.gp_offset is not None:
        stored = f", where it stores {registers}" if registers else ""
        yield (
            f"The callee keeps a {start.save_area}-byte save area{stored}. va_list starts with gp_offset "
            f"{start.gp_offset}, fp_offset {start.fp_offset} and overflow_arg_area at {first}."
        )
    elif registers:
        where = f"just below the CFA, in {start.save_area} bytes" if start.save_area else "in their homes"
        yield f"The callee stores {registers} {where}. va_list starts at {first}."
    else:
        yield f"va_list starts at {first}."


def _facts(column: _Column) -> Iterator[str]:
    signature, abi = column.signature, column.abi
    if signature.symbol != signature.name:
        yield f"Its symbol is {signature.symbol}."
    if signature.stack_size:
        shadow = f", {abi.shadow_space} of them shadow space" if abi.shadow_space else ""
        pops, rest = signature.callee_pops, signature.stack_size - signature.callee_pops
        who = (
            f"the callee pops {pops}{' and the caller the rest' if rest else ''}"
            if pops
            else "the caller pops them"
        )
        yield f"The call takes {signature.stack_size} bytes of stack{shadow}; {who}."
    if signature.stack_alignment > abi.call_alignment:
        yield f"The stack must be {signature.stack_alignment}-aligned at the call."
    if abi.preserved != find_abi(abi.name).preserved:
        yield f"It preserves {register_list(name for name, _ in abi.preserved)}."
        usual = dict(find_abi(abi.name).preserved)
        widest = max(size for _, size in abi.preserved)
        if abi.scalable_preserved:
            yield f"It preserves {register_list(abi.scalable_preserved)} at their full length."
        elif any(size > usual.get(name, size) for name, size in abi.preserved):
            whole = register_list(name for name, size in abi.preserved if size == widest)
            yield f"All {8 * widest} bits of {whole} count."
    yield from _variadic_facts(column)
    if signature.no_return:
        yield "It never returns."


def _details(column: _Column, terminal: Terminal) -> list[str]:
    signature = column.signature
    convention = "".join(f", {each}" for each in (signature.convention, *signature.attributes) if each)
    by_attribute = "" if column.abi.name == find_abi(column.label).name else ", by its attribute"
    lines = [terminal.paint(column.label, "bold cyan") + f": {column.abi.title}{convention}{by_attribute}"]
    if rows := list(_placement_rows(column)):
        heading = ("", "bytes", "place", "operand", "why")
        lines += with_prose([heading, *rows], ("", "", "cyan", "cyan", ""), terminal)
    else:
        lines.append("  No arguments and no result.")
    for fact in _facts(column):
        lines += terminal.wrap(printable(fact), "  ", "    ")
    for note in signature.notes:
        lines += terminal.wrap(printable(note), "  note: ")
    return lines


def args_text(report: ArgsReport, terminal: Terminal, *, syntax: Syntax = "att", brief: bool = False) -> str:
    by_name: dict[str, list[_Column]] = {}
    for entry in report.abis:
        for signature in entry.functions:
            column = _Column(entry_label(entry), signature, syntax)
            by_name.setdefault(signature.name, []).append(column)
    blocks = []
    for columns in by_name.values():
        heading = terminal.wrap(prototype_text(columns[0].signature), "", "    ")
        blocks.append([terminal.paint(line, "bold") for line in heading])
        if brief or len(columns) > 1:
            blocks.append(_comparison(columns, terminal))
        if not brief:
            blocks += [_details(column, terminal) for column in columns]
    return "\n\n".join("\n".join(block) for block in blocks)
