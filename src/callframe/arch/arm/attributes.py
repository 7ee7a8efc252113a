"""What .ARM.attributes says of a file (Addenda to the ABI for the Arm Architecture, build attributes)."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from callframe.load.program import COMPILED
from callframe.unwind.memory import Cursor

_FILE = 1
_CPU_ARCH, _PROFILE, _FP_ARCH, _SIMD_ARCH, _ENUM_SIZE = 6, 7, 10, 12, 26
_VFP_ARGS, _COMPATIBILITY, _MVE_ARCH, _BTI_USE = 28, 32, 48, 74
_OPTIMIZATION_GOALS = 30
_NAMES = (4, 5)
_ARCHITECTURES = {
    **dict(enumerate(("v3", "v4", "v4t", "v5t", "v5te", "v5tej", "v6", "v6kz", "v6t2", "v6k", "v7"))),
    **dict(enumerate(("v6-m", "v6-m", "v7e-m", "v8", "v8-r", "v8-m.base", "v8-m.main"), 11)),
    **dict(enumerate(("v8", "v8", "v8", "v8.1-m.main", "v9"), 18)),
}
_PROFILES = {ord("A"): "a-profile", ord("R"): "a-profile", ord("M"): "m-profile"}
"""The R profile differs from A in nothing that matters here."""
_EF_HARD_FLOAT = 0x400


def _numbers(section: bytes) -> Iterator[tuple[int, int]]:
    """The tag and value of each numeric attribute of the whole file."""
    vendors = Cursor(section, "the attribute section", 1)
    while section.startswith(b"A") and vendors.more:
        vendor = vendors.part(max(vendors.unsigned(4) - 4, 0))
        if not vendor.more or vendor.string() != "aeabi" or not vendor.more or vendor.byte() != _FILE:
            continue
        attributes = vendor.part(max(vendor.unsigned(4) - 5, 0))
        while attributes.more:
            tag = attributes.uleb()
            is_text = tag in _NAMES or (tag > _COMPATIBILITY and tag % 2)
            if not is_text:
                yield tag, attributes.uleb()
            if is_text or tag == _COMPATIBILITY:
                attributes.string()


def features(flags: int, sections: Iterable[bytes]) -> frozenset[str]:
    """Neither `hard-float` nor `soft-float` is among them where an assembler was not told."""
    tags = {tag: value for section in sections for tag, value in _numbers(section)}
    architecture = _ARCHITECTURES.get(tags.get(_CPU_ARCH, -1), "")
    found = {architecture, "m-profile" if "-m" in architecture else _PROFILES.get(tags.get(_PROFILE, 0), "")}
    named = ((_FP_ARCH, "vfp"), (_SIMD_ARCH, "neon"), (_MVE_ARCH, "mve"), (_BTI_USE, "bti"))
    found.update(name for tag, name in named if tags.get(tag))
    if _OPTIMIZATION_GOALS in tags:
        found.add(COMPILED)
    if architecture in ("v6-m", "v8-m.base"):
        found.add("thumb1")
    if tags.get(_VFP_ARGS) == 1 or flags & _EF_HARD_FLOAT:
        found.add("hard-float")
    elif _ENUM_SIZE in tags and tags.get(_VFP_ARGS, 0) == 0:  # Only compilers state the size of an enum.
        found.add("soft-float")
    return frozenset(found - {""})
