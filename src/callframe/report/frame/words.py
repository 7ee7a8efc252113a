"""What is said in words about a frame. Every text here is safe to print."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from callframe.abi import Abi, find_abi
from callframe.abi.signature import Placement
from callframe.frame.convention import passed_values
from callframe.frame.model import CallSite, Frame
from callframe.report.frame.rows import KIND_NAMES, rows
from callframe.report.shared.names import readable_name
from callframe.report.shared.terminal import printable
from callframe.wording import counted, in_registers, listed

_MOST_NAMES = 8
_TERMS = KIND_NAMES | {
    "saved-register": "saved registers",
    "local": "locals",
    "outgoing-argument": "outgoing arguments",
}


def size_phrase(frame: Frame) -> str:
    """`48 bytes`, with what qualifies that."""
    if frame.frame_size is None:
        return "undecided"
    bound = "at most " if any(base.largest_gap for base in frame.bases) and not frame.dynamic else ""
    more = " and more at run time" if frame.dynamic else ""
    below = f", and {frame.red_zone:,} below the stack pointer" if frame.red_zone else ""
    return f"{bound}{counted(frame.frame_size, 'byte')}{more}{below}"


def arrivals(frame: Frame) -> Iterator[tuple[str, str]]:
    """Each argument and the result, with where it travels. Nothing without a prototype."""
    signature = frame.signature
    if signature is None:
        return
    for name, value in passed_values(signature):
        copied = value.by_reference and value is not signature.result
        yield printable(f"{name}: {value.type}"), ("its address " if copied else "") + _place(value, frame)
    result = signature.result
    if result and result.pieces and not result.by_reference:
        yield printable(f"result: {result.type}"), _place(result, frame)


def _place(value: Placement, frame: Frame) -> str:
    fixed = [pointer for pointer in frame.pointers if pointer.base is None]
    pointer = next((each for each in fixed if each.role == "frame"), fixed[0] if fixed else None)
    register, origin = (pointer.register, pointer.offset) if pointer else ("CFA", 0)
    parts = in_registers([piece.register for piece in value.pieces if piece.register])
    parts += [f"at {register}{piece.stack - origin:+}" for piece in value.pieces if piece.stack is not None]
    return " and ".join(parts) or "takes no place"


def explanations(frame: Frame) -> Iterator[tuple[str, str]]:
    """Each topic, with a sentence or two on it."""
    if frame.frame_size is None:
        yield "undecided", printable(frame.reason or "the analysis lost track of the stack pointer")
        return
    abi = find_abi(frame.abi)
    yield "calls", _calls(frame)
    yield "size", _size(frame, abi)
    if calls := [call for call in frame.calls if call.kind == "call"]:
        yield "alignment", _alignment(frame, calls, abi)
    if frame.red_zone:
        yield "red zone", _red_zone(frame, abi)
    if frame.shrink_wrapped:
        yield "paths", "It is shrink-wrapped: some path leaves without building the frame."
    if frame.callee_pops:
        yield "pops", f"It removes {counted(frame.callee_pops, 'byte')} of arguments as it returns."
    yield "variadic", _variadic(frame)
    yield "probes", _probes(frame, abi)


def _listed(names: Sequence[str]) -> str:
    if len(names) > _MOST_NAMES:
        names = [*names[: _MOST_NAMES - 1], f"{len(names) - _MOST_NAMES + 1} more"]
    return listed(names)


def _callees(frame: Frame, kind: str) -> list[str]:
    callees = dict.fromkeys(call.callee for call in frame.calls if call.kind == kind)
    named = [readable_name(callee) for callee in callees if callee]
    return [*named, "a function through a pointer"] if None in callees else named


def _calls(frame: Frame) -> str:
    called, tails, helpers = (_callees(frame, kind) for kind in ("call", "tail", "helper"))
    if called:
        sentences = [f"Not a leaf: it calls {_listed(called)}."]
    else:
        sentences = ["A leaf: no call returns to it." if tails else "A leaf: it calls no function."]
    if tails:
        sentences.append(f"It leaves by a tail call to {_listed(tails)}.")
    if helpers:
        sentences.append(f"It uses the helper{'s' * (len(helpers) > 1)} {_listed(helpers)}.")
    return " ".join(sentences)


def _size(frame: Frame, abi: Abi) -> str:
    if not frame.frame_size:
        return (
            f"It never lowers {abi.stack_pointer} by a fixed amount."
            if frame.dynamic
            else "It needs no frame."
        )
    sizes: Counter[str] = Counter()
    for slot, _, _ in rows(frame, fold=False):
        if not (slot.red_zone or (slot.base is None and slot.offset >= 0)):
            sizes[_TERMS[slot.kind]] += slot.size
    terms = [f"{size:,} ({term})" for term, size in sizes.items()]
    gaps = sum(base.largest_gap or 0 for base in frame.bases)
    if gaps:
        terms.append(f"up to {gaps:,} (realignment)")
    # Paths that each move sp by a run-time amount have their own rows, of which only one set is in use.
    if sizes.total() + gaps != frame.frame_size:
        text = f"{counted(frame.frame_size, 'byte')} on the deepest path."
    elif len(sizes) == 1 and not gaps:
        text = f"{counted(frame.frame_size, 'byte')}: only the {next(iter(sizes))}."
    else:
        text = f"{' + '.join(terms)} = {counted(frame.frame_size, 'byte')}."
    if frame.dynamic:
        sp = abi.stack_pointer
        text += (
            f" That is the fixed part; {sp}' is {sp} once it has gone down by an amount known at run time."
        )
    return text


def _alignment(frame: Frame, calls: Sequence[CallSite], abi: Abi) -> str:
    sp, needed = abi.stack_pointer, abi.call_alignment
    short = [call for call in calls if call.alignment is not None and call.alignment < needed]
    if short:
        callee = readable_name(short[0].callee) if short[0].callee else "a pointer"
        return (
            f"At the call of {callee}, {sp} is a multiple of only {short[0].alignment}; {abi.name} asks "
            f"for {needed}. 'callframe check' tells whether the callee needs that."
        )
    if any(call.alignment is None for call in calls):
        return f"How {sp} is aligned at some call could not be followed."
    depths = sorted({call.depth for call in calls if call.depth is not None})
    if any(call.depth is None for call in calls):
        realigned = [base.alignment for base in frame.bases if base.kind == "realignment"]
        how = f"is rounded down to a multiple of {max(realigned)}, then " if realigned else ""
        return f"Calls are aligned: {sp} {how}moves by multiples of {needed}."
    where = _listed([f"{depth:,}" for depth in depths])
    return (
        f"Calls are aligned: the CFA is a multiple of {needed}, and so "
        f"{'is the depth' if len(depths) == 1 else 'are the depths'} of {sp} at a call ({where})."
    )


def _red_zone(frame: Frame, abi: Abi) -> str:
    used = f"It keeps {counted(frame.red_zone, 'byte')} below {abi.stack_pointer}"
    if not abi.red_zone:
        return f"{used}, but {abi.name} has no red zone: they can be overwritten at any moment."
    if frame.red_zone > abi.red_zone:
        return f"{used}, but only the first {abi.red_zone} are safe from signal handlers."
    return f"{used}, within the {abi.red_zone} that signal handlers leave alone."


def _variadic(frame: Frame) -> str:
    if not frame.variadic:
        return "No." if frame.signature else "No sign of it in the code."
    if any(slot.kind == "register-save-area" for slot in frame.slots):
        return "Yes: the registers that may hold unnamed arguments go to the register save area."
    if any(slot.kind == "home" and slot.uses for slot in frame.slots):
        return "Yes: unnamed arguments in registers go to their homes, which adjoin the stack arguments."
    if find_abi(frame.abi).integer_arguments:
        return "Yes, but it stores no register for va_arg."
    return "Yes: the unnamed arguments follow the named ones on the stack."


def _probes(frame: Frame, abi: Abi) -> str:
    if frame.probe == "inline":
        return "Inline: it touches each page as the stack grows."
    if frame.probe:
        return f"{readable_name(frame.probe)} touches each new page."
    if not frame.dynamic and (frame.frame_size or 0) - abi.return_address_size < abi.page_size:
        return "None; the frame is smaller than a page."
    if abi.system == "windows":
        return "None, though Windows needs each new page touched in order."
    return "None, so a large frame can step over a guard page."
