"""The names that GNU's directives give to registers and to offsets."""

from __future__ import annotations

import re

from callframe.toolchain.statements import LABEL, Statement, names_in, rename

_OFFSET = ".Lcallframe_offset"
_SECTIONS = (".text", ".data", ".bss", ".section", ".pushsection", ".previous")
_TYPED = re.compile(r"([\w$]+)(\.\w+)?\s*(\[.*\])?")


def alias_of(statement: Statement) -> tuple[str, str, str] | None:
    """The new name, the directive and the register of `name .req r0`."""
    directive, _, register = " ".join(statement.operands.split()).partition(" ")
    return (
        (statement.word, directive.lower(), register) if directive.lower() in (".req", ".dn", ".qn") else None
    )


def without_vector_aliases(statements: list[Statement]) -> list[Statement]:
    """An alias of `.dn` or `.qn` can hold an index, and a type that its instructions then go without."""
    if not any((alias_of(each) or ("", ".req"))[1] != ".req" for each in statements):
        return statements
    aliases: dict[str, tuple[str, str]] = {}
    result = []
    for each in statements:
        alias = alias_of(each)
        if alias and alias[1] != ".req" and (found := _TYPED.fullmatch(alias[2])):
            name = alias[1][1] + found[1] if found[1].isdigit() else found[1]
            register, kind = aliases.get(name.lower(), (name, ""))
            aliases[alias[0]] = (register + (found[3] or ""), found[2] or kind)
        elif each.word == ".unreq" and each.operands.lower() in aliases:
            del aliases[each.operands.lower()]
        elif each.is_instruction:
            kinds = [aliases[name.lower()][1] for name in names_in(each.operands) if name.lower() in aliases]
            kinds = [kind.lower() for kind in kinds if kind and "." not in each.word]
            word = each.word + "".join(kinds if each.word.startswith("vcvt") else kinds[-1:])
            result.append(
                each.becomes(word, rename(each.operands, lambda n: aliases.get(n.lower(), (n,))[0]))
            )
        else:
            result.append(each)
    return result


def without_structs(statements: list[Statement]) -> list[Statement]:
    """After `.struct`, a label stands for a number, until the next section."""
    result, inside = [], False
    for each in statements:
        inside = each.word == ".struct" or (inside and each.word not in _SECTIONS)
        if each.word == ".struct":
            each = each.becomes(".set", f"{_OFFSET}, {each.operands or 0}")
        elif inside and each.word == LABEL:
            each = each.becomes(".set", f"{each.operands}, {_OFFSET}")
        elif inside and each.word in (".space", ".skip", ".zero"):
            each = each.becomes(".set", f"{_OFFSET}, {_OFFSET} + ({each.operands.partition(',')[0]})")
        elif inside and each.word in (".word", ".long", ".short", ".hword", ".byte", ".align", ".balign"):
            each = each.unfit("after .struct, only labels and .space are understood")
        result.append(each)
    return result
