"""Source text as people save and paste it, made clean without moving a line."""

from __future__ import annotations

import os
import re
import stat

from callframe.errors import CallframeError
from callframe.files import LOOK_ALIKES, use
from callframe.toolchain.options import C_SUFFIXES

SOURCE_BYTES = 32 << 20

_STRING_OR_FOREIGN = r'"(?:\\.|[^"\\\n])*+"|[^\x00-\x7f]+'
_COLOUR = r"\x1b\[[\d;]*[mK]"
_FENCE = r"(?m)^[ \t]*(?:`{3,}|~{3,}(?=[\w+-]*[ \t]*$))[ \t]*([\w+#-]*)[^`\n]*$"
_C_FENCES = ("c", "h", "cpp", "c++")
_OTHER_FENCES = ("console", "sh", "bash", "shell", "python", "make", "makefile", "json", "rust")


def read_source(path: str) -> str:
    """The text of a file that a source or an option names."""
    use(path)
    try:
        if not stat.S_ISREG(os.stat(path).st_mode):
            raise CallframeError("cannot read it: it is not a regular file", path)
        with open(path, "rb") as file:
            return decode(file.read(SOURCE_BYTES + 1), path)
    except OSError as error:
        raise CallframeError(f"cannot read it: {error.strerror}", path) from error


def decode(data: bytes, name: str) -> str:
    """Bytes that are not UTF-8 are let through, since they do no harm in comments and strings."""
    require_size(len(data), name)
    return data.decode("utf-8-sig", "replace")


def require_size(size: int, name: str) -> None:
    if size > SOURCE_BYTES:
        raise CallframeError(f"the source is larger than the limit of {SOURCE_BYTES >> 20} MiB", name)


def clean(text: str, name: str) -> str:
    """Plain line ends, spaces, dashes and quotes, no colours, and only the code of a Markdown text."""
    require_size(len(text), name)
    if "\0" in text:
        raise CallframeError(
            "this is neither UTF-8 text nor a known kind of binary; if it is source, save it as UTF-8", name
        )
    text = text.replace("\r\n", "\n").replace("\r", "\n").removesuffix("\x1a")
    if "\x1b" in text:
        text = re.sub(_COLOUR, "", text)
    if not text.isascii():
        text = text.encode(errors="replace").decode()  # A lone surrogate could not be passed on.
        text = re.sub(_STRING_OR_FOREIGN, _plain, text)
    if "```" in text or "~~~" in text:
        text = inside_fences(text, prefer_c=name.endswith(C_SUFFIXES))
    return _without_line_numbers(text)


def _plain(found: re.Match[str]) -> str:
    return found[0] if found[0][0] == '"' else found[0].translate(LOOK_ALIKES)


def inside_fences(text: str, prefer_c: bool) -> str:
    """The code of a Markdown text, on its own lines. `prefer_c` chooses where there is C and assembly."""
    fences = list(re.finditer(_FENCE, text))
    if not fences or text.rfind("/*", 0, fences[0].start()) > text.rfind("*/", 0, fences[0].start()):
        return text
    if len(fences) == 1 and not text[fences[0].end() :].strip():
        return text[: fences[0].start()]
    ends = [*(fence.start() for fence in fences[1::2]), len(text)]
    blocks = [(fence[1].lower(), fence.end(), end) for fence, end in zip(fences[::2], ends, strict=False)]
    code = [block for block in blocks if block[0] not in _OTHER_FENCES] or blocks
    pieces, position = [], 0
    for _, start, end in [block for block in code if (block[0] in _C_FENCES) == prefer_c] or code:
        pieces += ["\n" * text.count("\n", position, start), text[start:end]]
        position = end
    return "".join(pieces)


def _without_line_numbers(text: str) -> str:
    """Books and pagers number every line."""
    if not text.lstrip()[:1].isdigit():
        return text
    number = re.compile(r"(?m)^[ \t]*([0-9]{1,7})(?:[ \t]|$)")
    numbers = [int(digits) for digits in number.findall(text)]
    lines = sum(1 for line in text.split("\n") if line.strip())
    counts_up = len(numbers) == lines > 1 and numbers == sorted(set(numbers))
    return number.sub("", text) if counts_up else text
