"""Routines of the C library whose effect on pointers is known. Their bodies would mix up their callers."""

from __future__ import annotations

from typing import Literal

from callframe.stack_use.graph import Node

Role = Literal["copies", "fills", "searches", "allocates", "inert"]
_HELPERS = [f"__aeabi_{name}{size}" for name in ("memcpy", "memmove") for size in ("", "4", "8")]
_NAMES: dict[Role, str] = {
    "copies": f"memcpy memmove __memcpy_chk __memmove_chk {' '.join(_HELPERS)}",
    "fills": "memset __memset_chk strcpy strncpy strcat strncat __strcpy_chk __strncpy_chk",
    "searches": "memchr strchr strrchr strstr strpbrk stpcpy",
    "allocates": "malloc calloc aligned_alloc memalign _malloc_r _calloc_r sbrk _sbrk _Znwj _Znwm _Znaj _Znam"
    " realloc _realloc_r pvPortMalloc pvPortCalloc k_malloc k_calloc",
    "inert": "free _free_r vPortFree k_free _ZdlPv _ZdlPvj _ZdlPvm __stack_chk_fail"
    " memcmp bcmp strlen strnlen strcmp strncmp bzero"
    " __aeabi_memclr __aeabi_memclr4 __aeabi_memclr8 __aeabi_memset __aeabi_memset4 __aeabi_memset8",
}
_ROLES = {name: role for role, names in _NAMES.items() for name in names.split()}


def role_of(node: Node, prefix: str) -> Role | None:
    return next(filter(None, (_ROLES.get(each.removeprefix(prefix)) for each in sorted(node.names))), None)
