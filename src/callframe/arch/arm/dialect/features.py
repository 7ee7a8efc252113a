"""The core that a text is written for, as far as it says, and an instruction set that is wide enough."""

from __future__ import annotations

import re
from collections.abc import Sequence

from callframe.abi import Abi
from callframe.arch.arm.dialect.targets import abi_name, version_named, version_of
from callframe.toolchain.statements import Statement

_M_REGISTER = r"(?i)\b(?:[mp]sp(?:lim)?|primask|basepri(?:_max)?|faultmask|control|[ie]psr|xpsr)(?:_ns)?\b"
_V8_M = r"bl?xns|sg$|tta?t?$|vl(?:st|ld)m|lda|stl"
_V8_1_M = (
    r"[dw]ls|le(?:tp)?$|lctp|vctp|vps?t|v(?:ld|st)r[bhwd]\.|clrm|vscclrm|pac|aut|bxaut|bti$|cs(?:el|et|in|neg)"
    r"|c(?:inc|inv|neg)|(?:lsl|lsr|asr)l$"
)
_V8_A = (
    r"aes|sha\d|crc32|lda|stl|sevl|hlt|v(?:sel|m(?:ax|in)nm|rint|cvt[anpm]\.|\w*dot|\w*mmla|qrdml[as]h|cmla"
    r"|cadd|fm[as]l|ins|movx|jcvt)|vmull\.p64|v(?!cvt)\w+\.b?f16"
)
_ARCHITECTURES = {
    "v6m": ".arch armv6s-m",
    "v7m": ".arch armv7-m",
    "v7em": ".arch armv7e-m",
    "v8m.base": ".arch armv8-m.base",
    "v8m.main": ".cpu cortex-m33",
    "v8.1m.main": ".cpu cortex-m85",
}
_ARCHITECTURE_TAGS = {"v6m": 12, "v7m": 10, "v7em": 13, "v8m.base": 16, "v8m.main": 17, "v8.1m.main": 21}
_M_PROFILE = ".eabi_attribute 7, 77"
_WITH_MVE = "fp-armv8-fullfp16-d16; .arch_extension mve.fp"
_NEWEST_A = "armv8.6-a; .arch_extension crc"
_V8_EXTENSIONS = "".join(f"; .arch_extension {each}" for each in ("crypto", "fp16"))
_NO_PROFILE = ".eabi_attribute 7, 0"


def _first(statements: Sequence[Statement], pattern: str) -> Statement | None:
    words = re.compile(pattern)
    return next((each for each in statements if each.is_instruction and words.match(each.word)), None)


def _first_float(statements: Sequence[Statement]) -> Statement | None:
    return _first(statements, r"(?:v[a-z]|f[a-z]{3})[\w.\\()]*$|aes|sha\d")


def _stated_core(statements: Sequence[Statement]) -> Statement | None:
    """Of several, the newest of the M profile."""
    named = [each for each in statements if each.word in (".cpu", ".arch")]
    microcontrollers = [each for each in named if version_named(each.operands)]
    order = list(_ARCHITECTURES)
    return max(
        microcontrollers,
        key=lambda each: order.index(version_named(each.operands) or ""),
        default=named[0] if named else None,
    )


def _version(statements: Sequence[Statement]) -> tuple[str | None, Statement | None]:
    """Of the M profile, with what speaks for it."""
    if (stated := _stated_core(statements)) is not None:
        return version_named(stated.operands), stated
    special = (each for each in statements if each.word.startswith(("mrs", "msr")))
    moves = [each for each in special if re.search(_M_REGISTER, each.operands)]
    if sign := _first(statements, _V8_1_M):
        return "v8.1m.main", sign
    sign = next((each for each in moves if re.search("(?i)lim|_ns", each.operands)), None)
    if sign := sign or _first(statements, r"bl?xns|sg$|vl(?:st|ld)m"):
        return "v8m.main", sign
    fpus = (each for each in statements if each.word == ".fpu" and each.operands.startswith("fpv"))
    sign = next(iter(moves), None) or next(fpus, None)
    return (("v8m.main" if _first(statements, _V8_M) else "v7em") if sign else None), sign


def guess_abi(statements: Sequence[Statement]) -> tuple[str, Statement | None]:
    """A compiler says where floats travel. People who use the FPU mostly have them travel there."""
    version, sign = _version(statements)
    attributes = {
        each.operands.partition(",")[0].strip().lower(): each
        for each in statements
        if each.word == ".eabi_attribute"
    }
    if stated := attributes.get("28") or attributes.get("tag_abi_vfp_args"):
        return abi_name(version, stated.operands.endswith("1")), stated
    floats = None if "26" in attributes else _first_float(statements)
    return abi_name(version, floats is not None), floats or sign


def instruction_set(statements: Sequence[Statement], abi: Abi) -> tuple[str, bool]:
    """Directives for the embedded assembler, and whether the core has nothing but Thumb.

    They stand in for the text's own, which may count on flags of its build for the rest.
    """
    version, sign = _version(statements)
    is_stated = sign is not None and sign.word in (".cpu", ".arch")
    version = (version if is_stated else None) or version_of(abi.triple) or version
    has_floats = _first_float(statements) is not None or _first(statements, r"\\") is not None
    if version is not None:
        fpu = {"v6m": "softvfp", "v8m.base": "softvfp", "v8.1m.main": _WITH_MVE}.get(version, "fpv5-d16")
        # `.arch` leaves the attributes that the triple has set.
        attributes = f".eabi_attribute 6, {_ARCHITECTURE_TAGS[version]}; {_M_PROFILE}"
        return f"{_ARCHITECTURES[version]}; .fpu {fpu if has_floats else 'softvfp'}; {attributes}", True
    if _first(statements, _V8_A) or (sign is not None and re.match("armv[89]", sign.operands)):
        directives = f".arch {_NEWEST_A}; .fpu crypto-neon-fp-armv8{_V8_EXTENSIONS}"
    else:
        directives = f".cpu cortex-a15; .fpu {'neon-vfpv4' if has_floats else 'softvfp'}"
    # Thumb that names no core may be for any.
    is_a32 = any(str(each) in (".arm", ".code 32") for each in statements)
    is_thumb = any(each.word.startswith(".thumb") or str(each) == ".code 16" for each in statements)
    return directives + f"; {_NO_PROFILE}" * (is_thumb and not is_a32 and not is_stated), False
