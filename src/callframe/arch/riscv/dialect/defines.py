"""The `#define` of Venus, to which any other line that starts with `#` is a comment."""

from __future__ import annotations

import re
from collections.abc import Callable

from callframe.errors import CallframeError
from callframe.toolchain.lexer import STRING

_DIRECTIVE = re.compile(r"[ \t]*#(define|undef)[ \t]+([A-Za-z_]\w*)(?:[ \t]+(.*))?$")
_NEEDS_CPP = r'(?m)^[ \t]*#(?:include[ \t]*["<]|endif\b|define[ \t]+(?:\w+\(|.*\\$))'
_TOKEN = re.compile(rf"{STRING}|'(?:\\.|[^\\])'|#.*|//.*|/\*.*?\*/|(?<![\w.$%\\])[A-Za-z_][\w.$]*")
_CONSTANT = r"[-+]?\d\w*|'.+'"
_MOST_CHARACTERS = 4 << 20


def apply_defines(
    text: str, name: str, simulator: str | None, is_register: Callable[[str], bool]
) -> str | None:
    """None where the text needs the C preprocessor."""
    if simulator in ("rars", "ripes"):
        return text
    if re.search(_NEEDS_CPP, text):
        return None
    if "#define" not in text:
        return text
    values: dict[str, str] = {}
    room = _MOST_CHARACTERS

    def substituted(code: str, depth: int = 0) -> str:
        def value_of(token: re.Match[str]) -> str:
            nonlocal room
            if token[0] not in values:
                return token[0]
            room -= len(values[token[0]]) + 1
            if room < 0:
                raise CallframeError(
                    f"#define adds more than the limit of {_MOST_CHARACTERS >> 20} MiB", name
                )
            value = values.pop(token[0])  # A name does not expand inside itself.
            result = substituted(value, depth + 1) if depth < 50 else value
            values[token[0]] = value
            return result

        return _TOKEN.sub(value_of, code)

    lines = []
    for line in text.split("\n"):
        found = _DIRECTIVE.match(line)
        lines.append(line if found else substituted(line))
        if found and found[1] == "undef":
            values.pop(found[2], None)
        elif found:
            value = _TOKEN.sub(lambda at: "" if at[0][0] in "#/" else at[0], found[3] or "").strip()
            # With no simulator named, `#define the counter` may well be a comment.
            is_plain = re.fullmatch(_CONSTANT, value) or is_register(value) or value in values
            if simulator or found[2].isupper() or (is_plain and not is_register(found[2])):
                values[found[2]] = value
    return "\n".join(lines)
