"""What a function of the C library takes, by its prototype and by a constant format."""

from __future__ import annotations

import re
from typing import NamedTuple

from callframe.abi.signature import Signature
from callframe.arch.teaching import Kind
from callframe.rules.shared.arguments import word_argument
from callframe.rules.shared.case import Case
from callframe.rules.shared.formats import CONVERSION, FORMATTERS, constant_string
from callframe.rules.slip.data import datum_at
from callframe.rules.slip.steps import Step, Wanted

_TAKES_A_STRING = re.compile(r"_*(?:f?puts|str(?:len|n?cmp|chr)|ato[ilf])")


class Parameter(NamedTuple):
    kind: Kind
    register: str | None
    offset: int = 0
    """From the callee's CFA, where it has no register."""
    conversion: str = ""
    size: int = 0
    """The bytes that a conversion of `scanf` stores, where it always stores as many."""


def library_arguments(case: Case, step: Step) -> tuple[list[Wanted], bool]:
    """Those in registers, and whether no other register matters."""
    found, is_all = parameters(case, step)
    return [Wanted(case.cpu.number(each.register), each.kind) for each in found if each.register], is_all


def known_signature(case: Case, step: Step) -> Signature | None:
    """A simulator has no C library: a course's own `malloc` or `fclose` may take anything."""
    source = case.code.program.source
    return step.call.callee.signature if step.call and not (source and source.course) else None


def parameters(case: Case, step: Step) -> tuple[list[Parameter], bool]:
    signature = known_signature(case, step)
    if step.call is None or signature is None or signature.disputed_by or step.call.callee.entry is not None:
        return [], False
    if any(len(each.pieces) != 1 for each in signature.parameters):
        return [], False
    pieces = (each.pieces[0] for each in signature.parameters)
    found = [Parameter("any", each.register, each.stack or 0) for each in pieces]
    if any(each.register and each.register not in case.cpu.lanes for each in found):
        return [], False
    formatter = FORMATTERS.fullmatch(signature.name) if signature.variadic else None
    if found and (formatter or _TAKES_A_STRING.fullmatch(signature.name)):
        position = -1 if formatter else 0
        found[position] = found[position]._replace(kind="string")
    text = constant_string(case, word_argument(step.block, step.call, len(found) - 1)) if formatter else None
    datum = datum_at(case.code, word_argument(step.block, step.call, len(found) - 1)) if formatter else None
    if datum and b"\0" not in datum.data:
        return found, False
    if formatter is None or text is None or b"$" in text or case.abi.variadic_area == "none":
        return found, not signature.variadic
    unnamed, is_all = _unnamed(case, text, len(found), scans=formatter[1] == "scanf")
    return found + unnamed, is_all


def _unnamed(case: Case, text: bytes, words: int, *, scans: bool) -> tuple[list[Parameter], bool]:
    abi, reals, found = case.abi, 0, list[Parameter]()
    for match in CONVERSION.finditer(text):
        flags, length, letter = (each.decode("latin-1") for each in match.groups())
        if letter in "%m" or (scans and "*" in flags):
            continue
        is_real, spelled = letter.lower() in "aefg", match[0].decode("latin-1")
        is_wide = not scans and (is_real or length in ("ll", "j", "q"))
        if (
            "*" in flags
            or length == "L"
            or (is_wide and abi.word < 8)
            or letter[0] not in "diuxXocspn[aefgAEFG"
        ):
            return found, False
        if is_wide and is_real and abi.variadic_area in ("anywhere", "two-blocks"):
            if reals == len(abi.float_arguments):
                return found, False
            found.append(Parameter("double", abi.float_arguments[reals], 0, spelled))
            reals += 1
            continue
        kind: Kind = (
            "address" if scans else "string" if letter == "s" else "number" if letter in "dic" else "any"
        )
        register = abi.integer_arguments[words] if words < len(abi.integer_arguments) else None
        offset = abi.shadow_space + (words - len(abi.integer_arguments)) * abi.word
        long = 8 if is_real or (abi.word == 8 and abi.system != "windows") else 4
        size = {"": 4, "l": long, "ll": 8}.get(length, 0) if scans and (is_real or letter in "diuxo") else 0
        found.append(Parameter(kind, register, offset, spelled, size))
        if is_wide and is_real and register and abi.shadow_space:
            found.append(Parameter("double", abi.float_arguments[words], 0, spelled))
        words += 1
    return found, True
