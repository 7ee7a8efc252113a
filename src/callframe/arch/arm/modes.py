"""Which instruction set the code is in, where no mapping symbol says."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from callframe.arch.arm.registers import THUMB
from callframe.load.program import Program, Section
from callframe.load.relocations import Layout


def infer_modes(program: Program, sections: Sequence[Section], known: Mapping[int, int]) -> Layout:
    is_thumb_only = "m-profile" in program.features
    return Layout([(each.address, THUMB) for each in sections if is_thumb_only] + list(known.items()), [])
