"""Puts the files that `.include` and `.import` name in their place, so that dialects apply to them too."""

from __future__ import annotations

import os
import re

from callframe.errors import CallframeError
from callframe.toolchain.dependencies import find_file, search_path
from callframe.toolchain.dialect import Dialect
from callframe.toolchain.lexer import Line, included, lex
from callframe.toolchain.options import BuildOptions
from callframe.toolchain.text import clean, read_source, require_size

_DEEPEST = 32
_MOST_INCLUSIONS = 10_000
_DIRECTIVE = r'(?i)\.(include|import)\s*(?:"([^"\\]+)"|\s([^\s"\\]+))$'


class Includer:
    def __init__(self, name: str, options: BuildOptions, dialect: Dialect) -> None:
        self._name = name
        self._folders = search_path(name, options.flags)
        self._confine = options.confine
        self._dialect = dialect
        self._simulator = options.simulator
        self._size = self._count = 0
        self._after: list[Line] = []
        self._seen = {os.path.realpath(name)}
        self.imported: list[str] = []
        """The files of `.import`, which Venus assembles apart and links behind the program."""

    def expand(self, lines: list[Line]) -> list[Line]:
        return self._expand(lines, (os.path.realpath(self._name),)) + self._after

    def _expand(self, lines: list[Line], open_files: tuple[str, ...]) -> list[Line]:
        result = []
        for line in lines:
            found = re.match(_DIRECTIVE, line.parts[0]) if line.parts[0][:2] in (".i", ".I") else None
            if found is None:
                result.append(line)
                continue
            result += self._include(found[2] or found[3], found[1].lower() == "import", line, open_files)
            result.append(Line(line.place, ["", *line.parts[1:]]))
        return result

    def _include(self, name: str, apart: bool, line: Line, open_files: tuple[str, ...]) -> list[Line]:
        path = find_file(name, [os.path.dirname(line.place.file), *self._folders])
        if self._confine:
            from callframe.toolchain.confine import require_inside

            require_inside(path or os.path.join(self._folders[0], name), self._name, line.place)
        if path is None:
            # Left to the assembler, because the line may stand in a branch of `.if` that is not taken.
            return [Line(line.place, [f".error \"cannot find the file '{name}'\""])]
        real = os.path.realpath(path)
        if real in (self._seen if apart else open_files):
            return []
        self._seen.add(real)
        self._count += 1
        if len(open_files) > _DEEPEST or self._count > _MOST_INCLUSIONS:
            limits = f"{_DEEPEST} levels or {_MOST_INCLUSIONS:,} files"
            raise CallframeError(f"it includes more than the limit of {limits}", *line.place)
        text = clean(read_source(path), path)
        self._size += len(text)
        require_size(self._size, self._name)
        if apart:
            text = self._dialect.apply_defines(text, path, self._simulator) or text
        lines = self._expand(lex(text, path, self._dialect.COMMENTS), (*open_files, real))
        if not apart:
            return included(lines, line.place)
        self.imported.append(path)
        self._after += [Line(line.place, [".text"]), *lines]
        return []
