"""Finds the attributes that libclang does not know, and drops.

The text is parsed again with a known attribute in the place of the unknown one. Whatever gains the stand-in
had the attribute, so macros, typedefs and declarators mean just what they do to a compiler.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

from callframe.abi import Abi
from callframe.abi.attributes import NAMESPACES, Modifier, modifiers
from callframe.prototype import libclang
from callframe.prototype.clang_types import GCC_STRUCT_STAND_IN
from callframe.prototype.libclang import Parsed

_GCC_STRUCT = r"\b(?:__)?gcc_struct(?:__)?\b"
_INCLUDE = r"(?m:^[ \t]*#[ \t]*include.*)"


class Dropped:
    """What one translation unit, with the files that it includes, says beyond what libclang keeps."""

    def __init__(self, parsed: Parsed, abi: Abi) -> None:
        self._parsed = parsed
        self._abi = abi

    @cached_property
    def _texts(self) -> dict[str, str]:
        """Latin-1 gives every byte back as it was."""
        return {path: data.decode("latin-1") for path, data in libclang.own_files(self._parsed).items()}

    @cached_property
    def mentioned(self) -> list[Modifier]:
        """The attributes that some function or pointer may have. A spelling may lack the first word."""
        return [
            each
            for each in modifiers(self._abi)
            if (each.stand_in is None and self._spells(rf"(?:\b|_){each.name}(?:__)?\b", each.name))
            or (each.stand_in and self._spells(each.stand_in.pattern, each.name.split("_", 1)[-1]))
        ]

    def _spells(self, pattern: str, part: str) -> bool:
        texts = (*self._texts.values(), *self._parsed.flags)
        return any(part in text and re.search(pattern, text) for text in texts)

    def _rewritten(self, pattern: str, replacement: str, flags: Sequence[str]) -> Parsed:
        """Where the text has the replacement already, that is taken out."""
        alone = (
            rf"\[\[\s*\w+\s*::\s*(?:{pattern})\s*\]\]"  # After the parameters, `[[gnu::x]]` may be ignored.
        )
        real = rf"\b(?:__)?{re.escape(replacement)}(?:__)?\b" if replacement.isidentifier() else "(?!)"
        words = re.compile(f"({_INCLUDE})|({alone})|({NAMESPACES})|({real})|({pattern})")
        new = (f"__attribute__(({replacement}))", "gnu", "callframe_unused", replacement)

        def rewrite(text: str) -> str:
            return words.sub(lambda found: found[1] or new[(found.lastindex or 0) - 2], text)

        files = {path: rewrite(text).encode("latin-1") for path, text in self._texts.items()}
        given = self._parsed.flags
        defined = [
            rewrite(flag) if "-D" in (flag[:2], before) else flag
            for before, flag in zip(("", *given), given, strict=False)
        ]
        return libclang.parse_again(self._parsed, self._abi, (*defined, *flags), files)

    @cached_property
    def _marked(self) -> list[tuple[Modifier, dict[str, str]]]:
        """For each dropped attribute, what the type of each function has when its stand-in is used."""
        found = []
        for modifier in self.mentioned:
            if stand_in := modifier.stand_in:
                unit = self._rewritten(stand_in.pattern, stand_in.replacement, stand_in.flags).unit
                shown: dict[str, str] = defaultdict(str)
                for each in libclang.functions(unit):  # A later declaration does not inherit a stand-in.
                    shown[each.spelling] += libclang.own_attributes(each.type.get_canonical())
                found.append((modifier, shown))
        return found

    def of_function(self, name: str, kept: str) -> list[str]:
        """`kept` are its attributes as written, among which a stand-in with a value may be a real one."""
        return [
            attribute
            for modifier, marked in self._marked
            for shown, attribute in (modifier.stand_in.shown.items() if modifier.stand_in else ())
            if shown in marked.get(name, "") and (shown not in kept or "(" not in attribute)
        ]

    @cached_property
    def with_gcc_layout(self) -> Parsed | None:
        """Where bit-fields are laid out as by Microsoft, the unit with GCC's layout and gcc_struct marked."""
        switches = [flag for flag in self._parsed.flags if flag.endswith("ms-bitfields")]
        by_microsoft = switches[-1] == "-mms-bitfields" if switches else self._abi.system == "windows"
        if not by_microsoft or not self._spells(_GCC_STRUCT, "gcc_struct"):
            return None
        return self._rewritten(_GCC_STRUCT, GCC_STRUCT_STAND_IN, ["-mno-ms-bitfields"])
