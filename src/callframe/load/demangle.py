"""C++ and Rust symbols as their source spells them."""

from functools import lru_cache

_MANGLED = ("_Z", "__Z", "_R", "__R", "?")


@lru_cache(maxsize=4096)
def demangle(name: str) -> str:
    """`name` itself unless it is an Itanium C++, MSVC or Rust symbol."""
    if not name.startswith(_MANGLED):
        return name
    import demangle as library

    # 32-bit MinGW adds the size of a stdcall function's arguments.
    stem, _, suffix = name.rpartition("@")
    mangled = stem if name.startswith("_") and stem and suffix.isdigit() else name
    readable = library.demangle(mangled)
    return name if readable == mangled else readable
