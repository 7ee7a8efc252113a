"""VFP, NEON and MVE instructions that work on registers."""

from __future__ import annotations

import re
from collections.abc import Callable

from callframe.arch.arm.effects.draft import Draft, UnknownForm, core, listed
from callframe.arch.arm.registers import NUMBERS, TEMPORARY, VIEWS
from callframe.arch.details import READS_FLAGS, ControlMove, FloatWork
from callframe.arch.effects import Op

_ACCUMULATES = re.compile(
    r"v(n?ml[as]|fn?m[as]|cmla|qr?dml[as]|abal?$|padal|r?sra|.*dot|.*mmla|bsl|m(ax|in)(nm)?av?$)|aes[de]$|sha"
)
_KEEPS_PART = re.compile(r"v(s[lr]i|bi[tf]|tbx|ins|cvt[bt]|.*(movu?n|shru?n)[bt])$")
_REDUCES_INTO = re.compile(r"v(addl?va|abav|r?ml[as]l?(da)?vh?ax?|m(ax|in)(nm)?a?v)$")
_UPDATES_ALL = ("vtrn", "vzip", "vuzp", "vswp")
_CONSTANT_WITH_ITSELF = ("veor", "vsub", "vbic", "vceq")
_ROUNDS = re.compile(r"v(add|sub|n?mul|div|sqrt|n?ml[as]|fn?m[as]|cvt[rbt]?|rint[rx])$")
_CRYPTOGRAPHY = (
    *("aesd", "aese", "aesmc", "aesimc", "sha1c", "sha1h", "sha1m", "sha1p", "sha1su0", "sha1su1"),
    *("sha256h", "sha256h2", "sha256su0", "sha256su1"),
)


def element_size(draft: Draft) -> int:
    """In bytes; 4 where the instruction names no type."""
    return int(draft.types.partition(".")[0].lstrip("fisupb") or 32) // 8


def lanes(draft: Draft, operand: str) -> tuple[int, ...]:
    """Of a register, a list, or the lane in which an element lies. Empty for any other operand."""
    if operand[0] == "{":
        return tuple(lane for each in listed(operand) for lane in lanes(draft, each))
    name, _, index = operand.removesuffix("]").partition("[")
    whole = VIEWS.get(name, ())
    return whole[int(index, 0) * element_size(draft) // 4 :][:1] or whole if index else whole


def _read(draft: Draft, operand: str) -> None:
    """Code often fills only the start of a vector, and ignores what comes of the rest."""
    found = lanes(draft, operand)
    surely = 2 if draft.types.endswith("f64") else 1
    draft.uses += found[:surely]
    draft.merges += found[surely:]
    draft.use(operand)


def _write(draft: Draft, operand: str) -> None:
    if operand in NUMBERS:
        draft.forget(operand)
    elif found := lanes(draft, operand):
        draft.clobbers += found
        draft.merges += found if draft.is_partial else ()
    else:
        raise UnknownForm


def _results(draft: Draft) -> int:
    """How many of the first operands are written."""
    name, operands = draft.name, draft.operands
    if name in _UPDATES_ALL or name in ("vidup", "vddup", "viwdup", "vdwdup", "vshlc"):
        return 2
    is_long = name.startswith(("vaddlv", "vmlal", "vmlsl", "vrmlal", "vrmlsl"))
    return 2 if is_long and operands[0] in NUMBERS else 1


def compute(draft: Draft) -> None:
    """Any other instruction: its first operands are its results."""
    name, operands = draft.name, draft.operands
    if name in ("vorr", "vand") and len(operands) == 3 and operands[1] == operands[2]:
        draft.operands = operands[:2]
        _move(draft)
        return
    count = _results(draft)
    sources = operands[count:]
    if (
        name in _CONSTANT_WITH_ITSELF
        and len(sources) == 2
        and len(set(sources)) == 1
        and "f" not in draft.types
    ):
        sources = []
    updates = _REDUCES_INTO if operands[0] in NUMBERS else _ACCUMULATES
    if updates.match(name):
        sources = operands
    elif name in _UPDATES_ALL or _KEEPS_PART.match(name) or (name in ("vorr", "vbic") and len(operands) == 2):
        draft.merges += [lane for each in operands[:count] for lane in lanes(draft, each)]
    elif count == 2 and operands[0] not in NUMBERS:
        draft.use(operands[1])
    for each in sources:
        _read(draft, each)
    for each in operands[:count]:
        _write(draft, each)
    if name.startswith("vsel"):
        draft.details.append(READS_FLAGS)
    if _obeys_rounding_mode(draft):
        draft.details.append(FloatWork(0))


def _obeys_rounding_mode(draft: Draft) -> bool:
    """Vector instructions always round to nearest, and a plain conversion to an integer truncates."""
    kind, first = draft.types.partition(".")[0], draft.operands[0]
    is_scalar = first[0] == "s" or (first[0] == "d" and kind == "f64")
    return is_scalar and bool(_ROUNDS.match(draft.name)) and (kind[:1] == "f" or draft.name == "vcvtr")


def _places(draft: Draft, operand: str) -> tuple[int, ...]:
    return (NUMBERS[operand],) if operand in NUMBERS else lanes(draft, operand)


def _move(draft: Draft) -> None:
    operands = draft.operands
    if "pc" in operands:
        raise UnknownForm
    is_narrow = element_size(draft) < 4 and (draft.name == "vmov" or "[" in operands[0])
    if operands[-1][0] == "#" or is_narrow or draft.is_partial:
        if "[" in operands[0]:
            draft.merges += lanes(draft, operands[0])
        _read(draft, operands[-1])
        _write(draft, operands[0])
        return
    places = [each for operand in operands for each in _places(draft, operand)]
    half = len(places) // 2
    if len(places) % 2 or len(set(places[:half])) < half:
        raise UnknownForm
    for target, source in zip(places[:half], places[half:], strict=True):
        draft.copy(target, source)


def _swap(draft: Draft) -> None:
    for first, second in zip(*(lanes(draft, each) for each in draft.operands), strict=True):
        draft.copy(TEMPORARY, first)
        draft.copy(first, second)
        draft.copy(second, TEMPORARY)


def _compare(draft: Draft) -> None:
    """The outcome goes to FPSCR or to the predicate, and not to the flags."""
    for each in draft.operands:
        _read(draft, each)


def _read_status(draft: Draft) -> None:
    target, register = draft.operands
    if target.lower() == "apsr_nzcv":
        draft.result.sets_flags = True
        return
    draft.forget(target)
    if register == "fpscr":
        draft.details.append(ControlMove(0, 32, target=core(target)))


def _write_status(draft: Draft) -> None:
    register, source = draft.operands[0], draft.read(draft.operands[1])
    if register == "fpscr":
        draft.details.append(ControlMove(0, 32, source=source))


def _clear(draft: Draft) -> None:
    for lane in lanes(draft, draft.operands[0]):
        draft.emit(Op.ADD, lane)


_BLOCKS = ("", *"te", *(a + b for a in "te" for b in ("t", "e", "tt", "te", "et", "ee")))
TRANSLATORS: dict[str, Callable[[Draft], None]] = {
    "vmov": _move,
    "vswp": _swap,
    **dict.fromkeys(("vcmp", "vcmpe", "vctp", "vpnot"), _compare),
    **{name + block: _compare for name in ("vpt", "vpst") for block in _BLOCKS},
    "vmrs": _read_status,
    "vmsr": _write_status,
    "vscclrm": _clear,
    **dict.fromkeys(_CRYPTOGRAPHY, compute),
}
