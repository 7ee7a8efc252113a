"""The details of RISC-V instructions: the rounding mode, vector registers and landing pads."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Literal

from callframe.arch.details import (
    LANDING_PAD,
    SHAPE,
    UNTRACKED_JUMP,
    ControlMove,
    Detail,
    FloatWork,
    Vectors,
    VectorShape,
    WideStore,
)
from callframe.arch.riscv.registers import NUMBERS

_SMALLEST_VECTOR = 16
_FIELDS = {"fflags": (5, 0), "frm": (3, 5), "fcsr": (8, 0)}
_ACTIONS: dict[str, Literal["write", "set", "clear"]] = {"csrrw": "write", "csrrs": "set", "csrrc": "clear"}
_STATIC_ROUNDING = ("rne", "rtz", "rdn", "rup", "rmm")
_ROUNDS = re.compile(r"v?fw?(add|r?sub|mul|r?div|sqrt|n?m(add|sub|acc|sac)|n?cvt(?!\.rtz)|red[ou]sum)\.")
_TRANSFER = re.compile(r"v([ls])(?:(\d)r|(s|[uo]x)?(?:seg(\d))?(?:e(i?)(\d+)|m))")
_ACCUMULATES = re.compile(r"vf?w?n?m(acc|add|sac|sub)|vf?slideup")


def details_of(mnemonic: str, operand_text: str) -> Iterator[Detail]:
    operands = operand_text.split(", ")
    if mnemonic == "auipc" and operands[0] == "zero":
        yield LANDING_PAD
    elif mnemonic == "jalr" and operands[1].endswith(("(ra)", "(t0)", "(t2)")):
        yield UNTRACKED_JUMP
    elif mnemonic.startswith("csrr") and operands[1] in _FIELDS:
        yield _control_move(mnemonic, operands)
    elif mnemonic.startswith("vset"):
        yield from _shape(operands)
    elif mnemonic[0] == "v":
        yield from _vectors(mnemonic, operands)
    if _ROUNDS.match(mnemonic) and operands[-1] not in _STATIC_ROUNDING:
        yield FloatWork(0)


def _control_move(mnemonic: str, operands: list[str]) -> ControlMove:
    action, source = _ACTIONS[mnemonic.removesuffix("i")], NUMBERS.get(operands[2])
    constant = 0 if source is not None else int(operands[2], 0)
    only_reads = action != "write" and not source and not constant
    moved: int | Literal["constant"] | None = (
        None if only_reads or operands[1] == "fflags" else source or "constant"
    )
    return ControlMove(0, *_FIELDS[operands[1]], NUMBERS[operands[0]] or None, moved, constant, action)


def _shape(operands: list[str]) -> Iterator[Detail]:
    target, asked, *setting = operands
    element = int(setting[0][1:], 0) // 8 if setting[0].startswith("e") else 0
    group = setting[1] if element else "m8"
    size = _SMALLEST_VECTOR // int(group[2:]) if group[1] == "f" else _SMALLEST_VECTOR * int(group[1:])
    if asked == "zero":
        yield VectorShape(element, size, "same" if target == "zero" else "most")
    else:
        yield VectorShape(element, size, None if asked in NUMBERS else int(asked, 0), NUMBERS.get(asked))
    yield Vectors(SHAPE * (asked == target == "zero"), SHAPE)


def _vectors(mnemonic: str, operands: list[str]) -> Iterator[Detail]:
    bits = [1 << int(found[1]) if (found := re.match(r"v(\d+)", each)) else 0 for each in operands]
    first, others = bits[0], sum(set(bits[1:]))
    transfer = _TRANSFER.match(mnemonic) if any(each.endswith(")") for each in operands) else None
    whole = int(found[1]) if (found := re.match(r"v(?:[ls]|mv)(\d)r", mnemonic)) else 0
    shape = 0 if whole else SHAPE
    if transfer is None:
        is_constant = mnemonic in ("vxor.vv", "vsub.vv", "vmxor.mm", "vmxnor.mm") and bits[1] == bits[2]
        reads = 0 if is_constant else others | first * bool(_ACCUMULATES.match(mnemonic))
        is_single = bool(re.match(r"vm[sf](eq|ne|l|g)|vf?w?red|vm.*\.mm?$|vf?mv\.s", mnemonic))
        spread = 0 if whole or is_single else 2 if re.match(r"vf?w", mnemonic) else 1
        is_elementwise = mnemonic.endswith((".vv", ".vx", ".vi", ".vf")) and "gather" not in mnemonic
        grouped = reads & ~1 if is_elementwise else 0
        yield Vectors(reads | shape, first * ((1 << whole) - 1 or 1), spread=spread, grouped=grouped)
        return
    direction, _, strided, fields, indexed, width = transfer.groups()
    element = 0 if indexed or not width else int(width) // 8
    if direction == "l":
        spread = int(fields or 1) if width else 0
        yield Vectors(others | shape, first * ((1 << whole) - 1 or 1), spread=spread, element=element)
        return
    yield Vectors(
        first * ((1 << whole) - 1 or 1) | others | shape, grouped=first * bool(width), element=element
    )
    base = NUMBERS[operands[1].partition("(")[2][:-1]]
    if whole:
        yield WideStore(base, 0, whole * _SMALLEST_VECTOR)
    elif element:
        mask: Literal["unknown"] | None = "unknown" if "v0.t" in operands else None
        yield WideStore(
            base, 0, int(fields or 1), element, mask, stride=NUMBERS[operands[2]] if strided else None
        )
