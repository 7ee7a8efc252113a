"""Tells data from code where both stand in a code section."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from callframe.errors import CallframeError
from callframe.load.program import Program
from callframe.toolchain.dialect import Dialect
from callframe.toolchain.statements import EXPORTS, LABEL, Statement, in_context, names_in

STRINGS = frozenset((".ascii", ".asciz", ".string"))
_NUMBERS = (
    ".byte .short .value .hword .half .word .int .long .quad .dword .octa .2byte .4byte .8byte .float "
    ".single .double .zero .space .skip .fill .incbin"
)
_DATA = STRINGS | frozenset(_NUMBERS.split())
_ALIGNMENTS = (".align", ".balign", ".p2align")
_SECTIONS = (".text", ".data", ".bss", ".section", ".pushsection")
_RELOCATABLE = (".int", ".long", ".4byte", ".quad", ".8byte")
_PLACE = r"([A-Za-z_.][\w.$]*|\d+[bf]\b)"
_DIFFERENCE = re.compile(rf"(?<![\w.$])\$?{_PLACE}\s*-\s*(?={_PLACE})")
_MARK = ".Lcallframe_data_"
REPEATED_CODE_BYTES = 2 << 20
_LONGEST_INSTRUCTION = 15


def set_data_apart(
    statements: Sequence[Statement], dialect: Dialect, constant_section: str
) -> list[Statement]:
    """Brackets data with labels that `with_data_ranges` reads.

    A listing with no section directives has lost them to a filter, so its labelled data gets a section,
    unless the text measures a distance to it that holds only where it stands.
    """
    if not any(each.word in _DATA for each in statements):
        return list(statements)
    sectionless = not any(each.word in _SECTIONS for each in statements)
    distances = _distances(statements) if sectionless else {}
    result: list[Statement] = []
    position = 0
    for start, end in _data_runs(statements, dialect):
        first = statements[start]
        named = first.word == LABEL and not first.operands.isdigit()
        if sectionless and named and not _is_measured(start, end, statements, distances):
            section = constant_section if re.match(r"\.?L[A-Z.\d_]", first.operands) else ".data"
            opening, closing = first.becomes(".section", section), first.becomes(".text")
        else:
            opening, closing = (first.becomes(LABEL, f"{_MARK}{start}_{edge}") for edge in ("start", "end"))
        result += [*statements[position:start], opening, *statements[start:end], closing]
        position = end
    return result + list(statements[position:])


def _distances(statements: Sequence[Statement]) -> dict[str, list[tuple[int, str, str]]]:
    """Each `a - b` of two names with the index of its statement, under both names."""
    found: dict[str, list[tuple[int, str, str]]] = {}
    for index, each in enumerate(statements):
        if each.word not in STRINGS and each.word != ".size" and "-" in each.operands:
            for left, right in _DIFFERENCE.findall(each.operands):
                for name in (left, right):
                    found.setdefault(name, []).append((index, left, right))
    return found


def _is_measured(
    start: int, end: int, statements: Sequence[Statement], distances: dict[str, list[tuple[int, str, str]]]
) -> bool:
    """Across sections there are relocations only for a wide entry that counts from its own table."""
    own = {each.operands for each in statements[start:end] if each.word == LABEL}
    return any(
        not (start <= index < end and right in own and statements[index].word in _RELOCATABLE)
        and not {left, right} <= own
        for name in own
        for index, left, right in distances.get(name, ())
    )


def _data_runs(statements: Sequence[Statement], dialect: Dialect) -> Iterator[tuple[int, int]]:
    in_code = [context.executable and not context.in_body for _, context in in_context(statements)]
    targets = {
        name
        for each in statements
        if dialect.flow(each) in ("call", "jump", "branch")
        for name in _direct(each)
    }
    targets |= {each.operands.partition(",")[0] for each in statements if "function" in each.operands}
    exported = {name for each in statements if each.word in EXPORTS for name in names_in(each.operands)}
    reachable = False
    start = end = 0
    for index, each in enumerate(statements):
        if index < end or not in_code[index]:
            continue
        if each.word in _DATA:
            end = index
            while end < len(statements) and statements[end].word in _DATA:
                end += 1
            labels = {label.operands for label in statements[start:index]}
            run = statements[index:end]
            may_be_code = all(data.word in dialect.INSTRUCTION_DATA and _is_numeric(data) for data in run)
            code_follows = end < len(statements) and statements[end].is_instruction
            entered = reachable or bool(labels & targets)
            is_data = any(data.word in STRINGS for data in run) or not (
                entered or (may_be_code and (code_follows or labels & exported or not labels))
            )
            if is_data and not (code_follows and labels):
                yield start, end
            reachable = not is_data
            start = end
        elif each.word != LABEL:
            start = index + 1
            if each.is_instruction:
                # Data with a label of its own after a call shows that the call does not return.
                ends = ("jump", "return", "call") if _label_follows(statements, index) else ("jump", "return")
                reachable = dialect.flow(each) not in ends
        elif each.operands in targets or (
            index and each.operands in exported and _is_code(statements, index)
        ):
            reachable = True


def _is_code(statements: Sequence[Statement], label: int) -> bool:
    return label + 1 < len(statements) and statements[label + 1].word not in _DATA | {LABEL}


def _label_follows(statements: Sequence[Statement], index: int) -> bool:
    words = (each.word for each in statements[index + 1 : index + 4] if each.word not in _ALIGNMENTS)
    return next(words, None) == LABEL


def _direct(transfer: Statement) -> list[str]:
    """The target of a call or jump, unless it is read from memory."""
    target = (
        transfer.operands if transfer.operands[:1] == '"' else transfer.operands.rpartition(",")[2].strip()
    )
    return [] if re.match(r'[^"]*[*\[)]', target) else names_in(target)[:1]


def _is_numeric(data: Statement) -> bool:
    return not any(name.startswith((".L", "L")) for name in names_in(data.operands))


def with_data_ranges(program: Program, has_pools: bool = False) -> Program:
    """Turns the labels of `set_data_apart` into `data_in_code`.

    The assembler's own marks call a hand-encoded instruction data, so they count only with `has_pools`.
    """
    marks = {each.name: each.address for each in program.symbols if each.name.startswith(_MARK)}
    starts = {
        name.removesuffix("start"): address for name, address in marks.items() if name.endswith("start")
    }
    ranges = [(start, marks.get(f"{name}end", start)) for name, start in starts.items()]
    ranges = [(start, end) for start, end in ranges if start < end]
    data = {start for start, _ in ranges}
    symbols = [
        each._replace(kind="object") if each.kind == "label" and each.address in data else each
        for each in program.symbols
        if each.name not in marks
    ]
    ranges += program.data_in_code if has_pools else ()
    return replace(program, symbols=symbols, data_in_code=sorted(set(ranges)))


def require_code_size(program: Program, statements: int, name: str) -> None:
    """One line of `.space` or `.rept` can make more code than the analysis has time or memory for."""
    size = sum(len(section.data) for section in program.sections if section.executable)
    size -= sum(end - start for start, end in program.data_in_code)
    if size > REPEATED_CODE_BYTES + _LONGEST_INSTRUCTION * statements:
        message = f"it repeats or reserves more than the limit of {REPEATED_CODE_BYTES >> 20} MiB in its code"
        raise CallframeError(f"{message}; space for data belongs in .data or .bss", name)
