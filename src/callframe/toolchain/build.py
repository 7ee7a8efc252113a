"""From source text, in any language, to a program."""

from __future__ import annotations

import re
from dataclasses import replace

from callframe.arch import simulators
from callframe.errors import CallframeError
from callframe.load.program import Program
from callframe.toolchain.diagnostics import naming_the_input
from callframe.toolchain.language import language_of, other_languages
from callframe.toolchain.options import BuildOptions
from callframe.toolchain.text import clean
from callframe.toolchain.tool_flags import flags_for


def build(text: str, name: str, options: BuildOptions) -> Program:
    try:
        return _build(clean(text, name), name, options)
    except CallframeError as error:
        raise naming_the_input(error, name) from None


def _build(text: str, name: str, options: BuildOptions) -> Program:
    language = language_of(text, name, options.language)
    flags: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    if options.compile_commands is not None:
        from callframe.toolchain.compile_commands import recorded_build

        flags, language, notes = recorded_build(name, text, language, options)
    options = replace(options, flags=(*flags, *flags_for(language, options.flags)))
    if language != "objdump" and (options.flags or re.search(r"(?i)inc(?:lude|bin)|embed", text)):
        from callframe.toolchain.devices import require_regular_files

        require_regular_files(text, name, options)
    if language in ("c", "c++"):
        from callframe.toolchain.c_source import compile_c
        from callframe.toolchain.target import stated_abi

        if options.simulator and stated_abi(text, options) is None:
            options = replace(options, abi=simulators()[options.simulator])
        program = compile_c(text, name, options, language)
    elif dialect := other_languages().get(language):
        program = dialect.assemble_other(text, name, options)
    else:
        from callframe.toolchain.assembly import assemble

        program = assemble(text, name, options, disassembly=language == "objdump")
    return replace(program, notes=notes + program.notes) if notes else program
