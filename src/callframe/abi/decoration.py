"""What the decorated name of a 32-bit Windows function says of the arguments that it removes."""

import re


def decorated_pops(symbol: str, *, undecorated_is_cdecl: bool) -> int | None:
    """The bytes that a 32-bit Windows function removes, where its name settles that."""
    name = symbol.removeprefix("__imp_")
    if stdcall := re.fullmatch(r"[^@?]+@(\d+)", name):
        return int(stdcall[1])
    if "@" in name or name.lstrip("_").startswith("Z"):
        return 0 if re.match(r"\?(?:[^@?]+@)+@[YSKC]A", name) else None
    return 0 if undecorated_is_cdecl else None


def fastcall_pops(symbol: str) -> range | None:
    """What a fastcall function may remove: the size in its name, less registers, plus a result pointer."""
    fastcall = re.fullmatch(r"@[^@]+@(\d+)", symbol.removeprefix("__imp_"))
    return range(max(int(fastcall[1]) - 8, 0), int(fastcall[1]) + 5, 4) if fastcall else None


def float_stack_arguments(symbol: str) -> tuple[int, int] | None:
    """MSVC's intrinsics take their arguments on the x87 stack. How many, and how many results they leave."""
    name = symbol.removeprefix("__imp_").lstrip("_")
    if re.fullmatch(r"ftou?l\d?(_sse)?(_excpt)?", name):
        return 1, 0
    if re.fullmatch(r"CI[a-z]+\d*", name):
        return 2 if name in ("CIpow", "CIfmod", "CIatan2") else 1, 1
    return None
