"""The types that GCC or Clang passes in another way than Arm's standards say, on either width."""

from callframe.abi.ctype import CType
from callframe.abi.homogeneous import float_members
from callframe.abi.layout import Layout


def _without_hollow_members(ctype: CType) -> CType:
    if ctype.kind == "array" and ctype.element:
        return ctype._replace(element=_without_hollow_members(ctype.element))
    solid = (field for field in ctype.fields if not field.type.is_empty)
    return ctype._replace(
        fields=tuple(each._replace(type=_without_hollow_members(each.type)) for each in solid)
    )


def note_homogeneity(layout: Layout, ctype: CType) -> None:
    """For a value that may go in floating-point registers."""
    if not ctype.is_record:
        return
    has_gcc = layout.abi.system not in ("darwin", "windows")
    if float_members(ctype):
        unions = (part for part in ctype.parts() if part.kind == "union")
        if has_gcc and any(field.bit_width == 0 for union in unions for field in union.fields):
            layout.dispute(
                "gcc", f"uses the integer rule for {ctype.spelling}, which has a zero-width bit-field"
            )
    elif float_members(_without_hollow_members(ctype)):
        layout.dispute(
            "gcc clang" if has_gcc else "clang",
            f"may overlook the empty member of {ctype.spelling}, and pass it as reals",
        )


def note_alignment(layout: Layout, ctype: CType) -> None:
    """For a value that follows the integer rule."""
    declared = (field.type.alignment for field in ctype.fields if field.bit_width is not None)
    if ctype.natural_alignment < 2 * layout.abi.word <= max(declared, default=0):
        layout.dispute("gcc", f"may align the packed {ctype.spelling} as its bit-field's type")


def note_result(layout: Layout, ctype: CType) -> None:
    if ctype.kind == "vector" and ctype.size < 8:
        layout.dispute("clang", f"widens the elements of a returned {ctype.spelling}, to fill 8 bytes")
