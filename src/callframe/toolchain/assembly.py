"""Assembles GNU-style text, in any of the dialects."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from callframe.abi import DEFAULT_ABI, Abi, find_abi
from callframe.abi.platform import with_features
from callframe.arch import simulators
from callframe.errors import CallframeError
from callframe.load import identify, load
from callframe.load.program import Program, Source, SourceLine
from callframe.toolchain import bulk, tools
from callframe.toolchain.conventions import AbiChoice, elf_abi, usual_abi
from callframe.toolchain.cpus import all_dialects, dialect_of, written_for
from callframe.toolchain.dependencies import search_path, use_embedded
from callframe.toolchain.diagnostics import errors_of
from callframe.toolchain.dialect import Dialect
from callframe.toolchain.expansion import MacroTrace, Quoter
from callframe.toolchain.includes import Includer
from callframe.toolchain.lexer import Line, lex
from callframe.toolchain.lines import with_lines
from callframe.toolchain.mistakes import culprit_of, refusal
from callframe.toolchain.options import BuildOptions
from callframe.toolchain.rewrite.data import require_code_size, with_data_ranges
from callframe.toolchain.rewrite.missing import undecodable
from callframe.toolchain.rewrite.semicolons import SemicolonReader
from callframe.toolchain.statements import LABEL, Statement, in_context
from callframe.toolchain.target import compiler, stated_abi
from callframe.toolchain.translation import AssemblerInput, AssemblyText, translate

_MOST_ROUNDS = 8
_AS_DEEP_AS_GNU = ("-mllvm", f"-asm-macro-max-nesting-depth={bulk.DEEPEST_MACRO}")
_DEFAULT_CPU = find_abi(DEFAULT_ABI).cpu
_SURELY_CPP = r'(?m)^[ \t]*#(?:include[ \t]*["<]|endif\b|define[ \t]+[A-Z_][A-Z_\d]*\b)'
_MAYBE_CPP = r"(?m)^[ \t]*#[ \t]*(?:include|define|if|error)|\\$|\b__[A-Za-z]\w*__\b"
_TEMPORARY = r"\.?L(?:tmp|sec_end|line_table_start|pcrel_hi|cfi|callframe_alias)\d+|\.L0 "


class _Assembled(NamedTuple):
    unit: AssemblerInput
    statements: list[Statement]
    image: bytes
    lacking: set[Statement]
    """The instructions of extensions that the assembler does not have."""


def assemble(text: str, name: str, options: BuildOptions, disassembly: bool = False) -> Program:
    """With `disassembly`, the text is the output of objdump."""
    gaps: dict[SourceLine, str] = {}
    if disassembly:
        from callframe.toolchain.rewrite import objdump

        source, gaps = read_disassembly(text, name, options)
    else:
        source = read_assembly(text, name, options)
    try:
        unit, statements, image, lacking = _assemble(source, name, options)
    except CallframeError as error:
        if not disassembly:
            if data := _as_data(source, text, name, options):
                return data
            raise
        first = error.errors[0]._replace(message=f"{error.message}; {objdump.PLAIN_ADVICE}")
        raise CallframeError.of([first, *error.errors[1:]]) from None
    gaps |= unit.gaps
    gaps |= {
        each.place: f"callframe does not know the extension of '{each.word}'" for each in sorted(lacking)
    }

    program = with_data_ranges(load(image, name, unit.native), source.dialect.HAS_POOLS)
    require_code_size(program, len(statements), name)
    trace = MacroTrace(
        program, statements, source.dialect, partial(_again, unit, name, options), Quoter(name, text)
    )
    places = [each.place for each in statements]
    program = with_lines(
        program, lambda line: places[line.line - 1] if 0 < line.line <= len(places) else None
    )
    own = {each.operands for each in statements if each.word == LABEL}
    temporary = re.compile(_TEMPORARY)
    origin = Source("assembly", name, text, options.flags, unit.listing, unit.course, unit.translation.syntax)
    return replace(
        program,
        abi=with_features(unit.abi, program.features),
        symbols=[each for each in program.symbols if each.name in own or not temporary.fullmatch(each.name)],
        features=program.features or unit.translation.features,
        source=replace(origin, gaps=gaps, comments=source.dialect.COMMENTS, simulator=options.simulator),
        expansion_at=trace,
        notes=(*unit.notes, *([objdump.NOTE] if disassembly else []), *program.notes),
    )


def _as_data(source: AssemblyText, text: str, name: str, options: BuildOptions) -> Program | None:
    """A text with no code tells no CPU, and the size of `.word` differs. Any that takes it will do."""
    if source.stated or options.cc or options.simulator or written_for(source.lines, ""):
        return None
    for dialect in reversed(all_dialects().values()):
        with suppress(CallframeError):
            program = assemble(text, name, replace(options, abi=dialect.guess_abi([], False)[0]))
            if not any(each.executable and each.data for each in program.sections):
                return program
    return None


def read_disassembly(
    text: str, name: str, options: BuildOptions
) -> tuple[AssemblyText, dict[SourceLine, str]]:
    """Also gives the gaps."""
    from callframe.toolchain.rewrite import objdump

    stated = stated_abi(text, options) or objdump.abi_of_heading(text, all_dialects().values())
    rows = objdump.read_rows(text, name)
    dialect = _dialect_for([Line(row.place, [row.text]) for row in rows if not row.is_label])
    stated = stated or objdump.abi_of_otool(text, dialect)
    lines, gaps = dialect.rebuild(rows)
    return AssemblyText(lines, dialect_of(stated.abi.cpu) if stated else dialect, stated), gaps


def read_assembly(text: str, name: str, options: BuildOptions, likely: Dialect | None = None) -> AssemblyText:
    """The default CPU's comments serve to find the evidence. For a CPU with others, it is read again."""
    stated = stated_abi(text, options)
    if options.simulator:
        likely = dialect_of(find_abi(simulators()[options.simulator]).cpu)
    dialect = likely or dialect_of(stated.abi.cpu if stated else _DEFAULT_CPU)
    if not (stated or likely) and ("#define" in text or ".import" in text):
        dialect = _defining_dialect(text, name, dialect)
    default = _DEFAULT_CPU
    is_own = options.simulator or not (options.flags or name.endswith((".S", ".sx")))
    if is_own and (defined := dialect.apply_defines(text, name, options.simulator)) is not None:
        lines = lex(defined, name, dialect.COMMENTS)
    elif _needs_preprocessor(text, name, options):
        lines = _preprocess(text, name, options, stated, dialect.COMMENTS)
        if not (stated or likely or written_for(lines, "")):  # An `#if` has removed all the code.
            default = written_for(lex(text, name, dialect.COMMENTS), default)
    else:
        lines = lex(text, name, dialect.COMMENTS)
    includer = Includer(name, options, dialect)
    lines = includer.expand(lines)
    found = dialect if stated or likely else dialect_of(written_for(lines, default))
    if found.COMMENTS != dialect.COMMENTS:
        return read_assembly(text, name, options, found)
    return AssemblyText(lines, found, stated, includer.imported, name, options)


def likely_abi(text: str) -> Abi:
    """From the text alone, before it is preprocessed."""
    dialect = dialect_of(_DEFAULT_CPU)
    with suppress(CallframeError):
        dialect = _dialect_for(lex(text, "", dialect.COMMENTS))
    return find_abi(dialect.guess_abi([], False)[0])


def _defining_dialect(text: str, name: str, default: Dialect) -> Dialect:
    """Whose `#define` it may be must be known before the text is read. Only simulators have `.import`."""
    if re.search(r"(?m)^[ \t]*\.import\s", text) and simulators():
        return dialect_of(find_abi(next(iter(simulators().values()))).cpu)
    try:
        found = _dialect_for(lex(text, name, default.COMMENTS))
    except CallframeError:  # What is wrong may lie in a part that the preprocessor drops.
        return default
    return found if found.COMMENTS == default.COMMENTS else default


def _dialect_for(lines: Sequence[Line]) -> Dialect:
    return dialect_of(written_for(lines, _DEFAULT_CPU))


def _needs_preprocessor(text: str, name: str, options: BuildOptions) -> bool:
    if not name.endswith((".S", ".sx")):
        return "assembler-with-cpp" in " ".join(options.flags) or re.search(_SURELY_CPP, text) is not None
    return bool(options.flags) or re.search(_MAYBE_CPP, text) is not None


def _preprocess(
    text: str, name: str, options: BuildOptions, stated: AbiChoice | None, comments: Sequence[str]
) -> list[Line]:
    from callframe.toolchain.c_source import preprocess

    if stated:
        return preprocess(text, name, stated.abi, options)
    # The convention decides which macros are predefined, and headers may hold the evidence for it.
    reading = lex(text, name, comments)
    dialect = _dialect_for(reading)
    first = find_abi(dialect.guess_abi(SemicolonReader(reading, dialect).statements, False)[0])
    if first.system == "windows" and re.search(r"(?m)^[ \t]*#[ \t]*(el)?if.*(WIN|MINGW|CYGWIN|_MSC_)", text):
        first = usual_abi(first, windows=False)
    if first.system == "darwin" and re.search(r"(?m)^[ \t]*#[ \t]*(el)?if.*(APPLE|MACH)", text):
        first = elf_abi(first)
    lines = preprocess(text, name, first, options)
    second = translate(AssemblyText(lines, dialect_of(written_for(lines, first.cpu)))).abi
    return lines if second.cpu == first.cpu else preprocess(text, name, second, options)


def _assemble(source: AssemblyText, name: str, options: BuildOptions) -> _Assembled:
    """A text is read as a book's or a simulator's only if the assembler does not take it as it is."""
    unit = translate(source)
    if unit.reinterpreted:
        literal = source._replace(literal=True)
        with suppress(CallframeError):
            built = _rounds(literal, translate(literal), name, options)
            # Any word that it does not know may be prose, or a simulator's instruction.
            if not built.lacking:
                return built
    return _rounds(source, unit, name, options)


def _rounds(source: AssemblyText, unit: AssemblerInput, name: str, options: BuildOptions) -> _Assembled:
    """Tries again only if the assembler refuses prose after a `;` or an instruction that it lacks."""
    dialect = source.dialect
    prose: set[Statement] = set()
    lacking: set[Statement] = set()
    for _ in range(_MOST_ROUNDS):
        unit = translate(source, prose) if prose else unit
        statements = []
        for each in unit.translation.statements:
            statements += undecodable(each, dialect) if lacking and each in lacking else [each]
        statements = bulk.with_guards(statements)
        if options.confine:
            from callframe.toolchain import confine

            statements = confine.guarded(statements, name, search_path(name, options.flags))
        text = (
            "".join(f"{each}\n" for each in statements)
            if options.cc
            else _numbered(statements, dialect, unit.translation.spell)
        )
        outcome = _run(unit, text, name, options)
        if outcome.status == 0:
            if not identify(outcome.output):
                raise CallframeError("the assembler made no object file; look at the flags after '--'", name)
            return _Assembled(unit, statements, outcome.output, lacking)
        errors = [(each, culprit_of(each, statements)) for each in errors_of(outcome)]
        for error, culprit in errors:
            if limit := bulk.limit_passed(error.message):
                raise CallframeError(limit, *(culprit.place if culprit else (name, None)))
        mistakes = []
        for error, culprit in errors:
            if culprit and dialect.lacks(culprit.word, error.message):
                lacking.add(culprit)
            elif culprit and (written := unit.reader.as_prose(culprit)):
                prose.update(written)
            else:
                mistakes.append((error, culprit))
        if mistakes:
            errors = mistakes
            break
    raise refusal(errors, statements, source, unit.abi, name)


def _again(
    unit: AssemblerInput, name: str, options: BuildOptions, statements: Sequence[Statement]
) -> Program | None:
    """Assembles a variant of a text that was accepted. Nothing rests on it, so a failure is no error."""
    text = "".join(f"{each if options.cc else unit.translation.spell(each)}\n" for each in statements)
    try:
        outcome = _run(unit, text, name, options)
        return None if outcome.status else load(outcome.output, name, unit.native)
    except CallframeError:
        return None


def _run(unit: AssemblerInput, text: str, name: str, options: BuildOptions) -> tools.Outcome:
    """Each statement has a line of its own, so the assembler's line numbers are indexes of statements."""
    command = compiler(unit.abi if options.cc and unit.abi.system != "darwin" else unit.native, options)
    command += [] if options.cc else [*unit.translation.flags, *_AS_DEEP_AS_GNU]
    command += [f"-I{folder}" for folder in search_path(name, ()) if folder]
    command += [*options.flags, "-g", "-gdwarf-4", "-Wa,-L", "-c", "-x", "assembler", "-"]
    use_embedded(text, search_path(name, options.flags))
    return tools.build_object(command, name, text.encode(), piped=not options.cc, assembling=True)


def _numbered(statements: Sequence[Statement], dialect: Dialect, spell: Callable[[Statement], str]) -> str:
    """Clang records the line of an instruction by itself, but not that of one encoded by hand."""
    encodes = dialect.INSTRUCTION_DATA | {".insn"}
    lines = []
    for number, (each, context) in enumerate(in_context(statements), 1):
        by_hand = each.word in encodes and context.executable and not context.in_body
        lines.append(f".loc 1 {number}; {each}\n" if by_hand else f"{spell(each)}\n")
    return "".join(lines)
