"""The conventions compared, as text."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from callframe.api.conventions import Convention
from callframe.report.shared.columns import side_by_side, with_prose
from callframe.report.shared.terminal import Terminal
from callframe.wording import register_list

_Topic = Callable[[Convention], str]


def abi_label(name: str, mingw: bool) -> str:
    return name.replace("win", "mingw") if mingw else name


def _preserved(convention: Convention) -> str:
    size = convention.preserved_float_bytes
    whole, _, last = register_list(convention.preserved).rpartition(", ")
    return f"{whole}; the low {8 * size} bits of {last}" if size else register_list(convention.preserved)


def _arguments(convention: Convention) -> str:
    banks = (convention.integer_arguments, convention.float_arguments)
    return "; ".join(filter(None, (*map(register_list, banks), convention.argument_order)))


def _results(convention: Convention) -> str:
    return "; ".join(filter(None, map(register_list, (convention.integer_results, convention.float_results))))


def _between_calls(convention: Convention) -> str:
    if convention.base_alignment > 1:
        return "as a base"
    return {"none": "no", "always": "yes"}.get(convention.body_alignment, "unless leaf")


def _frame_pointer(convention: Convention) -> str:
    return " or ".join(filter(None, (convention.frame_pointer, convention.other_frame_pointer)))


_FIGURES: dict[str, _Topic] = {
    "word, in bytes": lambda each: str(each.word),
    "stack pointer": lambda each: each.stack_pointer,
    "frame pointer": _frame_pointer,
    "return address": lambda each: each.link_register or "pushed",
    "alignment at a call": lambda each: str(each.call_alignment),
    "also between calls": _between_calls,
    "red zone": lambda each: str(each.red_zone or "none"),
    "shadow space": lambda each: str(each.shadow_space or "none"),
    "first stack argument": lambda each: (
        f"{each.stack_pointer}+{each.shadow_space + (0 if each.link_register else each.word)}"
    ),
}
_TOPICS: dict[str, _Topic] = {
    "Argument registers": _arguments,
    "Result registers": _results,
    "Saved by the callee": _preserved,
    "Saved by the caller": lambda each: register_list(each.volatile),
    "Other state": lambda each: each.other_state,
    "Structs and unions": lambda each: each.aggregates,
    "Results in memory": lambda each: each.large_results,
    "Narrow integers": lambda each: each.narrow_integers,
    "Who pops the arguments": lambda each: each.who_pops,
    "Variadic calls": lambda each: each.variadics,
    "Stack probes": lambda each: each.probes,
    "Sizes of C types": lambda each: each.c_types,
}


def abi_text(conventions: Sequence[Convention], terminal: Terminal) -> str:
    if len(conventions) == 1:
        (only,) = conventions
        rows = [(topic[0].lower() + topic[1:], tell(only)) for topic, tell in (_FIGURES | _TOPICS).items()]
        heading = terminal.paint(f"{abi_label(only.abi, only.mingw)}: {only.title}", "bold")
        return "\n".join([heading, *with_prose(rows, ("cyan", ""), terminal)])
    labels = [abi_label(each.abi, each.mingw) for each in conventions]
    figures = [(topic, *map(tell, conventions)) for topic, tell in _FIGURES.items()]
    lines = side_by_side([("", *labels), *figures], terminal)
    for topic, tell in _TOPICS.items():
        rows = list(zip(labels, map(tell, conventions), strict=True))
        lines += ["", terminal.paint(topic, "bold"), *with_prose(rows, ("cyan", ""), terminal)]
    return "\n".join(lines)
