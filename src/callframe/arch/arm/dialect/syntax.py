"""GNU's 32-bit Arm syntax for the embedded assembler, which knows only the unified one."""

from __future__ import annotations

import re
from collections.abc import Sequence

from callframe.abi import Abi
from callframe.arch.arm.dialect import divided
from callframe.arch.arm.dialect.features import instruction_set
from callframe.arch.arm.dialect.layout import mark_encoded, with_lost_directives
from callframe.arch.arm.dialect.names import alias_of, without_structs, without_vector_aliases
from callframe.arch.arm.dialect.spellings import plain_operands, renamings, respell
from callframe.arch.arm.dialect.states import State, States, change_by, states_of
from callframe.arch.arm.dialect.thumb_addresses import thumb_addresses
from callframe.arch.arm.dialect.vocabulary import CONDITION
from callframe.errors import CallframeError
from callframe.toolchain.dialect import Translation
from callframe.toolchain.statements import LABEL, Statement, defined_names, macro_names

_DIVIDED_THUMB = State(thumb=True, unified=False)
_FLAGS = ("-Wa,-mimplicit-it=always",)
_REPLACED = (".arch", ".cpu", ".fpu", ".arch_extension", ".object_arch", ".syntax")
_ARCHITECTURE_TAGS = re.compile(
    r"(?i)\s*(?:[4-9]|1[0-2]|tag_(?:cpu|fp|vfp_arch|advanced|arm_isa|thumb_isa)\w*)\s*,"
)
_CONDITIONAL = re.compile(rf"\w+{CONDITION}|.*\\")
_FLUSH = "; .set .Lcallframe_flush, 0"
_PAST_A_LABEL = re.compile(r"([^,]+,)\s*((?:[A-Za-z_.$][\w.$]*|\d+[bf])\s*[-+][\w\s.$*+()-]+)")
_PARAMETER = re.compile(r"\\\w+(?:\\\(\))?")


def translate(statements: list[Statement], abi: Abi) -> Translation:
    if not statements:
        return Translation(statements)
    _refuse_other_assemblers(statements)
    statements = without_structs(without_vector_aliases(statements))
    is_thumb_only = instruction_set(statements, abi)[1]
    statements = _with_thumb_functions(with_lost_directives(statements, is_thumb_only))
    # With a section, data stays where it stands, and so within reach of the loads from it.
    statements = [statements[0].becomes(".text"), *statements]
    states = states_of(statements, State(is_thumb_only, unified=False))
    statements = mark_encoded(statements, states)
    speller = _Speller(statements, states, instruction_set(statements, abi)[0], is_thumb_only)
    return Translation(statements, _FLAGS, spell=speller.spell)


def _refuse_other_assemblers(statements: Sequence[Statement]) -> None:
    own = {name.lower() for name in macro_names(statements)}
    for each in statements:
        if (
            each.word in ("area", "preserve8", "rseg", "section")
            and each.word not in own
            and not alias_of(each)
        ):
            message = "this is for Keil's or IAR's assembler, whose syntax is not read; give the object"
            raise CallframeError(message, *each.place)


def _with_thumb_functions(statements: list[Statement]) -> list[Statement]:
    """`.thumb_func` is for the next label that is not a local one. Clang would take any."""
    result, pending = [], None
    for each in statements:
        is_named = each.word == LABEL and not (each.operands.startswith(".L") or each.operands.isdigit())
        if pending and (
            is_named or each.is_instruction or each.word == ".endm"
        ):  # A macro may make the label.
            result.append(pending.becomes(".thumb_func"))
            pending = None
        elif each.word == ".thumb_func":
            each, pending = each.becomes(".thumb"), each
        result.append(each)
    return result


class _Speller:
    """Is given the statements in their order."""

    def __init__(
        self, statements: Sequence[Statement], states: Sequence[States], opening: str, is_thumb: bool
    ) -> None:
        self._states: dict[Statement, States] = {}
        for each, possible in zip(statements, states, strict=True):
            self._states[each] = self._states.get(each, possible) | possible
        self._macros = {name.lower(): name for name in macro_names(statements)}
        self._aliases: dict[str, str] = {}
        self._literals = 0
        self._thumb_addresses = (
            set() if "-m.base" in opening or "v6s-m" in opening else thumb_addresses(statements, states)
        )
        self._divided = divided.DividedThumb(self._aliases)
        self._tracks = any(
            _DIVIDED_THUMB in possible and len(possible) > 1
            for each, possible in self._states.items()
            if each.is_instruction
        )
        tracking = f"; .set .Lcallframe_thumb, {int(is_thumb)}; .set .Lcallframe_unified, 0" * self._tracks
        mode = ".thumb" if is_thumb else ".arm"
        names = {*defined_names(statements), *(each.word for each in statements)}
        opening += "; wr .req r7" * ("wr" not in names)
        self._opening = f"{opening}; .syntax unified; {mode}{tracking}{self._old_names(statements)}; "

    def _old_names(self, statements: Sequence[Statement]) -> str:
        """A macro for each old mnemonic that the text's own macros may put together."""
        words = {each.word for each in statements if "\\" in each.word and each.is_instruction}
        fits = re.compile("|".join(map(_pattern, words)) or "(?!)")
        old = [name for name in renamings() if name not in self._macros and fits.fullmatch(name)]
        return "".join(f"; .macro {name} all:vararg; {renamings()[name]} \\all; .endm" for name in old)

    def spell(self, statement: Statement) -> str:
        opening, self._opening = self._opening, ""
        is_code = statement.is_instruction
        text = self._instruction(statement) if is_code else self._directive(statement)
        # Clang holds back what may need an IT of its making, and would give it the next statement's line.
        return opening + text + _FLUSH * (is_code and _CONDITIONAL.match(statement.word) is not None)

    def _directive(self, statement: Statement) -> str:
        word, text = statement.word, str(statement)
        if word == ".force_thumb":
            text = ".thumb"
        elif word in _REPLACED or (
            word == ".eabi_attribute" and _ARCHITECTURE_TAGS.match(statement.operands)
        ):
            text = ""
        elif word == ".unreq":
            self._aliases.pop(statement.operands.lower(), None)
        elif word == ".type" and text.endswith(","):
            text = str(statement.refused("on 32-bit Arm, @ starts a comment; write %function or %object"))
        elif word == ".type":
            text = re.sub(r"(?<=[\w\"])\s+(?=[%#]|STT_)", ", ", text) if "," not in text else text
        if self._tracks and (change := change_by(statement)):
            text = f".set .Lcallframe_{change[0]}, {int(change[1])}; {text}"
        return text

    def _instruction(self, statement: Statement) -> str:
        word, operands = statement.word, statement.operands
        if alias := alias_of(statement):
            register = alias[2].lower()
            self._aliases[alias[0]] = self._aliases.get(register, register)
            return f"{word} .req {register}"
        if word.lower() in self._macros:  # GNU's assembler ignores their case.
            return f"{self._macros[word.lower()]} {operands}"
        possible = self._states.get(statement, frozenset())
        if statement in self._thumb_addresses:
            return f"adr.w {operands} + 1"
        is_literal = word in ("ldr", "ldr.n", "adr", "adr.n") and any(state.thumb for state in possible)
        if is_literal and (found := _PAST_A_LABEL.fullmatch(operands)):
            # Clang's 16-bit forms take only a bare symbol, and GCC writes `ldr r2, .L7+4`.
            self._literals += 1
            name = f".Lcallframe_literal{self._literals}"
            return f".set {name}, {found[2]}; {word} {found[1]} {name}"
        usual = respell(word, operands, any(state.thumb for state in possible))
        if _DIVIDED_THUMB not in possible:
            return usual
        special, operands = usual, plain_operands(word, operands)
        for name in divided.MNEMONICS:
            if renamings().get(word, word) in (name, f"{name}al"):
                special = self._divided.spell(name, operands)
            elif "\\" in word and name not in self._macros and re.fullmatch(_pattern(word), name):
                special = (
                    f".ifc {word},{name}; {self._divided.spell(name, operands)}; .else; {special}; .endif"
                )
        if len(possible) == 1 or special == usual:
            return special
        return f".if .Lcallframe_thumb && !.Lcallframe_unified; {special}; .else; {usual}; .endif"


def _pattern(word: str) -> str:
    """For the mnemonics that a word with parameters of a macro can become."""
    return ".*".join(map(re.escape, _PARAMETER.split(word)))
