"""Assembles GNU-style text, in any of the dialects."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from callframe.abi import Abi, find_abi
from callframe.abi.platform import with_features
from callframe.errors import CallframeError
from callframe.load import identify, load
from callframe.load.program import Program, Source, SourceLine
from callframe.toolchain import tools
from callframe.toolchain.dependencies import use_embedded
from callframe.toolchain.diagnostics import Complaint, and_more, complaints
from callframe.toolchain.dialects import Guess, family_of
from callframe.toolchain.dialects.cpus import written_for
from callframe.toolchain.dialects.data import with_data_ranges
from callframe.toolchain.dialects.missing import undecodable
from callframe.toolchain.dialects.semicolons import Reader
from callframe.toolchain.includes import Includer, search_path
from callframe.toolchain.lexer import Line, lex
from callframe.toolchain.lines import with_lines
from callframe.toolchain.options import BuildOptions
from callframe.toolchain.statements import LABEL, Statement, in_context
from callframe.toolchain.target import Choice, assumed, build_object, compiler, require_code_size, stated_abi
from callframe.toolchain.translation import Unit, translate

_INPUT_NAMES = ("<stdin>", "{standard input}")
_MOST_ROUNDS = 8
_SURELY_CPP = r'(?m)^[ \t]*#(?:include[ \t]*["<]|endif\b|define[ \t]+[A-Z_][A-Z_\d]*\b)'
_MAYBE_CPP = r"(?m)^[ \t]*#[ \t]*(?:include|define|if|error)|\\$|\b__[A-Za-z]\w*__\b"
_TEMPORARY = r"\.?L(?:tmp|sec_end|line_table_start|pcrel_hi|cfi|callframe_alias)\d+|\.L0 "


def assemble(text: str, name: str, options: BuildOptions, disassembly: bool = False) -> Program:
    """With `disassembly`, the text is the output of objdump."""
    stated = stated_abi(text, options)
    remarks: list[str] = []
    gaps: dict[SourceLine, str] = {}
    if disassembly:
        from callframe.toolchain.dialects import objdump

        lines, gaps = objdump.read_disassembly(text, name)
        remarks.append(objdump.NOTE)
        if stated is None and (heading := objdump.abi_of_format(text)):
            stated = assumed(Guess(heading, "the file format in the heading"))
    elif _needs_preprocessor(text, name, options):
        lines = _preprocess(text, name, options, stated)
    else:
        lines = lex(text, name)
    includer = Includer(name, options.flags, options.confine)
    lines = includer.expand(lines)
    try:
        unit, statements, image, lacking = _assemble(lines, stated, includer.imported, name, options)
    except CallframeError as error:
        if not disassembly:
            raise
        raise CallframeError(f"{error.message}; {objdump.PLAIN_ADVICE}", error.path, error.line) from None
    gaps |= unit.gaps
    gaps |= {
        each.place: f"callframe does not know the extension of '{each.word}'" for each in sorted(lacking)
    }

    # The loader is asked for the format's own convention, which may not be the one that the code keeps.
    program = with_data_ranges(load(image, name, _native(unit)))
    require_code_size(program, len(statements), name)
    places = [each.place for each in statements]
    program = with_lines(
        program, lambda line: places[line.line - 1] if 0 < line.line <= len(places) else None
    )
    own = {each.operands for each in statements if each.word == LABEL}
    temporary = re.compile(_TEMPORARY)
    return replace(
        program,
        abi=with_features(unit.abi, program.features),
        symbols=[each for each in program.symbols if each.name in own or not temporary.fullmatch(each.name)],
        features=program.features or unit.translation.features,
        source=Source(
            "assembly", name, text, options.flags, unit.listing, unit.course, unit.translation.syntax, gaps
        ),
        notes=(*unit.notes, *remarks, *program.notes),
    )


def _needs_preprocessor(text: str, name: str, options: BuildOptions) -> bool:
    if not name.endswith((".S", ".sx")):
        return "assembler-with-cpp" in " ".join(options.flags) or re.search(_SURELY_CPP, text) is not None
    return bool(options.flags) or re.search(_MAYBE_CPP, text) is not None


def _preprocess(text: str, name: str, options: BuildOptions, stated: Choice | None) -> list[Line]:
    from callframe.toolchain.c_source import preprocess

    if stated:
        return preprocess(text, name, stated.abi, options)
    # The convention decides which macros are predefined, and headers may hold the evidence for it.
    reading = lex(text, name)
    family = family_of(written_for(reading) or "x86")
    first = find_abi(family.guess_abi(Reader(reading, family).statements, False).abi)
    if first.system == "windows" and re.search(r"(?m)^[ \t]*#[ \t]*(el)?if.*(WIN|MINGW|CYGWIN|_MSC_)", text):
        first = find_abi(f"sysv{first.word * 8}")
    lines = preprocess(text, name, first, options)
    second = translate(lines, None).abi
    return lines if second.cpu == first.cpu else preprocess(text, name, second, options)


def _assemble(
    lines: Sequence[Line], stated: Choice | None, imported: Sequence[str], name: str, options: BuildOptions
) -> tuple[Unit, list[Statement], bytes, set[Statement]]:
    """Tries again only if the assembler refuses prose after a `;` or an instruction that it lacks."""
    prose: set[Statement] = set()
    lacking: set[Statement] = set()
    for _ in range(_MOST_ROUNDS):
        unit = translate(lines, stated, imported, prose)
        statements = _final(unit, lacking, name, options)
        outcome = _run(unit, statements, name, options)
        if outcome.status == 0:
            if not identify(outcome.output):
                raise CallframeError("the assembler made no object file; look at the flags after '--'", name)
            return unit, statements, outcome.output, lacking
        errors = [(each, _culprit(each, statements)) for each in complaints(outcome)]
        mistakes = []
        for complaint, culprit in errors:
            if culprit and unit.family.lacks(culprit.word, complaint.message):
                lacking.add(culprit)
            elif culprit and (written := unit.reader.as_prose(culprit)):
                prose.update(written)
            else:
                mistakes.append((complaint, culprit))
        if mistakes:
            errors = mistakes
            break
    raise _error(errors, lines, unit, name, guessed=stated is None)


def _final(unit: Unit, lacking: set[Statement], name: str, options: BuildOptions) -> list[Statement]:
    statements = unit.translation.statements
    if lacking:
        statements = [
            new
            for each in statements
            for new in (undecodable(each, unit.family) if each in lacking else [each])
        ]
    if options.confine:
        from callframe.toolchain import confine

        guard = Statement(SourceLine(name, 1), confine.assembler_guard())
        statements = [guard, *confine.inline_binaries(statements, name, search_path(name, options.flags))]
    return statements


def _native(unit: Unit) -> Abi:
    if (unit.abi.system == "windows") == (unit.format == "coff"):
        return unit.abi
    return find_abi(f"{'win' if unit.format == 'coff' else 'sysv'}{unit.abi.word * 8}")


def _run(unit: Unit, statements: Sequence[Statement], name: str, options: BuildOptions) -> tools.Outcome:
    """Each statement has a line of its own, so the assembler's line numbers are indexes of statements."""
    command = compiler(unit.abi if options.cc else _native(unit), options)
    command += [] if options.cc else unit.translation.flags
    command += [f"-I{folder}" for folder in search_path(name, ()) if folder]
    command += [*options.flags, "-g", "-gdwarf-4", "-Wa,-L", "-c", "-x", "assembler", "-"]
    text = "".join(f"{each}\n" for each in statements) if options.cc else _numbered(statements, unit)
    use_embedded(text, search_path(name, options.flags))
    return build_object(command, name, text.encode(), piped=not options.cc, assembling=True)


def _numbered(statements: Sequence[Statement], unit: Unit) -> str:
    """Clang records the line of an instruction by itself, but not that of one encoded by hand."""
    encodes = unit.family.INSTRUCTION_DATA | {".insn"}
    lines = []
    for number, (each, context) in enumerate(in_context(statements), 1):
        by_hand = each.word in encodes and context.executable and not context.in_body
        lines.append(f".loc 1 {number}; {each}\n" if by_hand else f"{each}\n")
    return "".join(lines)


def _culprit(complaint: Complaint, statements: Sequence[Statement]) -> Statement | None:
    """The statement at fault, or the use of the macro that holds it."""
    numbers = [place.line for place in complaint.places if place.file in _INPUT_NAMES]
    if numbers:
        return statements[min(numbers[-1], len(statements)) - 1] if statements else None
    # Errors that arise when the object is written come with no line, but many name a symbol.
    symbol = re.search(r"[`']([^']+)'|symbol (\S+)$", complaint.message)
    return next((each for each in statements if symbol and (symbol[1] or symbol[2]) in each.operands), None)


def _error(
    errors: Sequence[tuple[Complaint, Statement | None]],
    lines: Sequence[Line],
    unit: Unit,
    name: str,
    guessed: bool,
) -> CallframeError:
    complaint, culprit = errors[0]
    if culprit is None:
        return CallframeError(complaint.message, name)
    if complaint.message.startswith("Unfinished frame"):
        return CallframeError("a .cfi_startproc or .seh_proc is still open at the end", *culprit.place)
    if culprit.word == ".error":
        return CallframeError(complaint.message, *culprit.place)
    reason = complaint.message
    direct = len(complaint.places) == 1
    if direct and reason.startswith("invalid operand") and not unit.family.is_mnemonic(culprit.word):
        reason = "unknown instruction" if culprit.is_instruction else reason
    # The user knows the line as written, not as it was rewritten. In a disassembly, our label comes first.
    parts = next((line.parts for line in reversed(lines) if line.place == culprit.place), [""])
    written = culprit if culprit.after_semicolon or not parts[0] else culprit.becomes(parts[0])
    message = f"cannot assemble {written.quoted()}: {reason}{and_more(len(errors))}"
    family = family_of(written_for(lines) or unit.abi.cpu)
    if family.TITLE != unit.family.TITLE:
        message += f"; this looks like {family.TITLE} code, but the ABI is {unit.abi.name}"
    elif re.search(r"64-bit mode|RV(32|64)I|Zilsd", complaint.message):
        message += (
            f"; the ABI {'was taken to be' if guessed else 'is'} {unit.abi.name}, and --abi chooses another"
        )
    return CallframeError(message, *culprit.place)
