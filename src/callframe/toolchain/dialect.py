"""What the toolchain asks of a CPU. Its `dialect` part holds a `DIALECT`, which overrides what applies."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence, Set
from typing import TYPE_CHECKING, Literal, NamedTuple, Protocol

if TYPE_CHECKING:  # Reading a prototype needs only a dialect's flags, and should not wait for these.
    from callframe.abi import Abi
    from callframe.arch.cpu import Syntax
    from callframe.load.program import Program, SourceLine
    from callframe.toolchain.lexer import Line
    from callframe.toolchain.options import BuildOptions
    from callframe.toolchain.statements import Statement

Flow = Literal["call", "jump", "branch", "return"]


class Translation(NamedTuple):
    statements: list[Statement]
    flags: tuple[str, ...] = ()
    """What the embedded assembler needs beyond the target's usual flags."""
    syntax: Syntax | None = None
    features: frozenset[str] = frozenset()
    spell: Callable[[Statement], str] = str
    """A statement on one line, for the embedded assembler."""
    symbol_prefix: str | None = None
    """What the text puts before the names of C, where that is not as the ABI's system has it."""


class DisassemblyRow(NamedTuple):
    place: SourceLine
    section: int
    address: int
    text: str
    """An instruction, or the name of a label."""
    relocations: list[str]
    """The symbol of each."""
    is_label: bool = False
    remark: str = ""
    """What follows `#`."""


class Dialect(Protocol):
    EVIDENCE: str
    """A pattern for the start of a statement, in lower case, that only this CPU's code would have."""
    SURE_EVIDENCE: str = "(?!)"
    """The same, for a CPU whose other lines look like those of another. Tried first; it counts more."""
    COMMENTS: tuple[str, ...]
    """What starts a comment that runs to the end of its line."""
    SEMICOLON_MAY_COMMENT: bool = False
    """People also start comments with `;`, so each must be guessed at. Otherwise it always separates."""
    PREFIXES: frozenset[str] = frozenset()
    KEYWORD: str = "(?!)"
    """A pattern for the words in operands that are neither registers nor names. By default there are none."""
    INSTRUCTION_DATA: frozenset[str]
    """The data directives with which people encode instructions by hand."""
    UNDECODABLE: str
    """Operands of `.byte` that no decoder takes for an instruction."""
    BRANCHES_ARE_LOCAL: bool = False
    """No compiler makes a conditional branch leave its function."""
    WRONG_WIDTH: str
    """A pattern for the assembler's error about an instruction of the CPU's other width."""
    OBJDUMP_FORMATS: Mapping[str, str]
    """The convention for each file format, as objdump names it, that implies one."""
    ABI_FLAGS: tuple[str, ...] = ()
    """Flags that make a compiler keep another system's convention, with no change of target."""
    KEPT_DIRECTIVES: frozenset[str] = frozenset()
    """Those that it needs, among the directives that are otherwise dropped as being of no use."""
    GNU_COMPILER: str = ""
    """What to give --cc for source that only GNU's assembler takes."""
    HAS_POOLS: bool = False
    """The assembler puts constants among the code, so its own marks of data are kept."""

    def is_register(self, name: str) -> bool: ...
    def is_mnemonic(self, word: str) -> bool: ...
    def flow(self, statement: Statement) -> Flow | None: ...
    def lacks(self, word: str, error: str) -> bool:
        """Whether the assembler's error is about a real instruction, of an extension that we lack."""

    def semicolon_comments(self, lines: Sequence[Line], abi: Abi | None) -> bool:
        """Whether the text is for an assembler in which every `;` starts a comment."""
        return False

    def from_simulator(
        self, statements: list[Statement], imported: Sequence[str], simulator: str | None
    ) -> tuple[list[Statement], str | None]:
        """A teaching simulator's program in GNU syntax, and the sign that it is one. Others stay as is."""
        return statements, None

    def needs_simulator(self, statements: Sequence[Statement]) -> bool:
        """Whether the program asks for a simulator's services or memory, even if the assembler takes it."""
        return False

    def for_simulator(self, statements: list[Statement], abi: Abi, simulator: str) -> list[Statement]:
        """With the pseudo-instructions that this simulator expands in a way of its own."""
        return statements

    def apply_defines(self, text: str, name: str, simulator: str | None) -> str | None:
        """The text after a simulator's own `#define`. None leaves that to the C preprocessor."""
        return None

    def with_flags(self, statements: list[Statement], flags: Sequence[str]) -> list[Statement]:
        """With directives for those of the user's flags that change what a statement means."""
        return statements

    def labels_used(self, statement: Statement) -> list[str]:
        target = statement.operands.rpartition(",")[2].strip()
        is_direct = self.flow(statement) and target.isidentifier() and not self.is_register(target)
        return [target] if is_direct else []

    def explain(self, statement: Statement, error: str, constants: Set[str], abi: Abi) -> str | None:
        """The assembler's error in plainer words. `constants` are the names that stand for numbers."""
        return None

    def guess_abi(self, statements: Sequence[Statement], course: bool) -> tuple[str, Statement | None]:
        """A convention, and the statement that speaks for it unless it is a default."""

    def translate(self, statements: list[Statement], abi: Abi, course: bool) -> Translation: ...
    def rebuild(self, rows: list[DisassemblyRow]) -> tuple[list[Line], dict[SourceLine, str]]:
        """A disassembly as lines for the assembler, and the gaps in them. See `objdump.Rebuilder`."""

    def is_other_language(self, code: str, name: str) -> bool:
        """Whether `code`, which has no comments, is in `Architecture.other_language`. It may refuse it."""
        return False

    def assemble_other(self, text: str, name: str, options: BuildOptions) -> Program:
        raise ValueError("this dialect has no other language")

    def flagged_abi(self, flags: Sequence[str], target: Abi) -> str | None:
        """The convention that the CPU's own flags choose, for a compiler that would build for `target`."""

    def gcc_flags(self, abi: Abi) -> list[str]:
        """What makes a GCC for the same CPU and system build for `abi`."""

    def clang_flags(self, abi: Abi) -> list[str]:
        """What clang needs besides the triple."""
        return []

    def headers(self, abi: Abi) -> tuple[str, str]:
        """The embedded folders of the C library's and the kernel's Linux headers."""

    def windows_defines(self, abi: Abi) -> list[str]:
        return []
