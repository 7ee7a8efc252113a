"""Pointer authentication. A signed return address counts as the same value; a `Signing` tells the rest."""

from __future__ import annotations

import re
from typing import Literal

from callframe.arch.aarch64.effects.draft import Draft, NotUnderstood
from callframe.arch.aarch64.registers import GENERAL, IP0, IP1, LR, SP, ZERO
from callframe.arch.details import CALLS_ONLY, LANDING_PAD, Signing

_NAME = re.compile(r"(pac|aut|ret|xpac)(?:nb)?(?:lri|([iad])z?([ab])?)(z|sp|sppcr?|1716(?:15)?)?")
_ACTIONS: dict[str, Literal["sign", "check", "strip"]] = {
    "pac": "sign",
    "aut": "check",
    "ret": "check",
    "xpac": "strip",
}


def translate(draft: Draft) -> None:
    name, operands = draft.mnemonic, draft.operands
    parts = _NAME.fullmatch(name)
    if parts is None:
        raise NotUnderstood
    verb, space, key, form = parts.groups("")
    if form.startswith("1716"):
        draft.uses.append(IP0)
        draft.merges.append(IP1)
        return
    if form or verb == "ret" or name == "xpaclri":
        pointer, modifier = LR, ZERO if form == "z" or verb == "xpac" else SP
    else:
        pointer = GENERAL[operands[0]][0]
        modifier = draft.read(operands[1]) if len(operands) > 1 else ZERO
    if pointer == LR:
        key = ("D" if space == "d" else "") + key.upper()
        draft.details.append(Signing(_ACTIONS[verb], LR, modifier, key))
    elif pointer in (IP0, IP1) and verb != "pac":  # On its way to a jump, which is to be followed.
        draft.merges.append(pointer)
    else:
        draft.read(operands[0])
        draft.clobber(operands[0])
    if verb == "pac" and form.startswith("sp") and "nb" not in name:
        draft.details += (LANDING_PAD, CALLS_ONLY)
