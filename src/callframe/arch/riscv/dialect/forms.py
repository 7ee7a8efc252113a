"""The simulators' forms of instructions and directives, in GNU syntax."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from callframe.arch.riscv.registers import NAMES
from callframe.toolchain.statements import LABEL, Statement, names_in, split_operands

SIZES = {".byte": 1, ".half": 2, ".word": 4, ".dword": 8, ".float": 4, ".double": 8}
LOADS = ("lb", "lbu", "lh", "lhu", "lw", "lwu", "ld", "flw", "fld")
STORES = ("sb", "sh", "sw", "sd", "fsw", "fsd")
NUMBER = r"[-+]?(?:0[xX][0-9a-fA-F]{1,16}|[0-9]{1,20})"
_WITH_IMMEDIATE = ("addi", "addiw", "andi", "ori", "xori", "slti", "sltiu", "jalr", *LOADS, *STORES)
# RARS keeps the user-level traps of a draft that was withdrawn.
_USER_CSRS = {
    "ustatus": "0x0",
    "uie": "0x4",
    "utvec": "0x5",
    "uscratch": "0x40",
    "uepc": "0x41",
    "ucause": "0x42",
    "utval": "0x43",
    "uip": "0x44",
}
_COMPARISONS = {
    "seq": ("sub {0}, {1}, {2}", "seqz {0}, {0}"),
    "sne": ("sub {0}, {1}, {2}", "snez {0}, {0}"),
    "sge": ("slt {0}, {1}, {2}", "xori {0}, {0}, 1"),
    "sgeu": ("sltu {0}, {1}, {2}", "xori {0}, {0}, 1"),
    "sle": ("slt {0}, {2}, {1}", "xori {0}, {0}, 1"),
    "sleu": ("sltu {0}, {2}, {1}", "xori {0}, {0}, 1"),
}
_REGISTERS = {"fp": 8} | {name: number for number in range(32) for name in (NAMES[number], f"x{number}")}
_RARS_DATA = range(0x1001_0000, 0x1004_0000)


def register_number(name: str) -> int | None:
    """None for what is no integer register."""
    return _REGISTERS.get(name.lower())


def number_of(text: str) -> int | None:
    if not re.fullmatch(NUMBER, text) or re.match(r"[-+]?0\d*[89]", text):
        return None
    return int(text, 8 if re.match(r"[-+]?0\d", text) else 0)


def _signed(number: int) -> int:
    return (number + (1 << 31)) % (1 << 32) - (1 << 31)


def _upper_and_lower(number: int) -> tuple[int, int]:
    lower = (number + 0x800) % 0x1000 - 0x800
    return (number - lower) >> 12 & 0xFFFFF, lower


class Rewriter:
    def __init__(self, statements: Sequence[Statement], simulator: str | None) -> None:
        self._simulator = simulator
        self._labels = {
            each.operands for each in statements if each.word == LABEL and not each.operands.isdigit()
        }
        code = (each for each in statements if each.is_instruction)
        named = {register_number(name) for each in code for name in names_in(each.operands)}
        free = (f"t{number}" for number in range(6, -1, -1) if register_number(f"t{number}") not in named)
        self._spare = next(free, None)
        """A temporary that the program never names."""

    def rewrite(self, statement: Statement) -> list[Statement]:
        if not statement.is_instruction:
            return list(self._directive(statement))
        if statement.word in _WITH_IMMEDIATE:
            negative = r"(?i)(?<![\w-])0xfffff[89a-f][0-9a-f]{2}\b"
            text = re.sub(negative, lambda at: str(_signed(int(at[0], 16))), statement.operands)
            statement = statement.becomes(statement.word, text)
        if statement.word in LOADS or statement.word in STORES:
            return self._access(statement)
        return self._instruction(statement)

    def _directive(self, statement: Statement) -> Iterator[Statement]:
        word, text = statement.word, statement.operands
        if word == ".asciiz":
            yield statement.becomes(".asciz", text)
        elif word in (".data", ".text") and text.lower().startswith("0x"):
            yield statement.becomes(word)
            address = number_of(text) or 0
            if word == ".data" and address in _RARS_DATA[1:]:
                yield statement.becomes(".org", str(address - _RARS_DATA[0]))
        elif word == ".extern" and (sized := re.fullmatch(r"([\w.$]+)[\s,]+(\d+)", text)):
            yield statement.becomes(".comm", f"{sized[1]}, {sized[2]}, 4")
        elif word == ".align" and self._simulator == "ripes":
            yield statement.becomes(".balign", text)
        elif word in SIZES and ":" in text and '"' not in text:
            for item in split_operands(text):
                value, _, count = item.partition(":")
                for each in ((".rept", count or "1"), (word, value), (".endr", "")):
                    yield statement.becomes(*each)
        else:
            yield statement

    def _instruction(self, statement: Statement) -> list[Statement]:
        word, operands = statement.word, split_operands(statement.operands)
        last = number_of(operands[-1]) if operands else None
        if word == "b":
            return [statement.becomes("j", statement.operands)]
        if word in _COMPARISONS and len(operands) == 3:
            return _steps(statement, *(step.format(*operands) for step in _COMPARISONS[word]))
        if word in ("csrw", "csrs", "csrc") and operands and register_number(operands[0]) is not None:
            statement = statement.becomes(word, ", ".join(reversed(operands)))
        if word.startswith("csr"):
            return [statement.renamed(_USER_CSRS)]
        if word == "fence" and last is not None:
            return [statement.becomes(word)]
        if word in ("lui", "auipc") and last is not None and -0x80000 <= _signed(last) < 0 and last < 1 << 32:
            return [statement.becomes(word, ", ".join([*operands[:-1], str(last & 0xFFFFF)]))]
        return [statement]

    def _access(self, statement: Statement) -> list[Statement]:
        word, operands = statement.word, split_operands(statement.operands)
        if len(operands) not in (2, 3):
            return [statement]
        value, address, *third = operands
        number = number_of(address)
        loads_integer = word in LOADS and word[0] != "f"
        is_small = number is not None and -2048 <= number < 2048
        if third and register_number(third[0]) is None:
            return [statement]
        # Venus and Ripes take `sw a0, 4, sp` for 4(sp). To RARS, the third is a temporary for an address.
        if third and self._simulator != "rars" and (is_small or (loads_integer and number is None)):
            return _steps(statement, f"{word} {value}, {address}({third[0]})")
        if is_small and not third:
            return _steps(statement, f"{word} {value}, {address}(zero)")
        if number is not None and loads_integer != bool(third):
            upper, lower = _upper_and_lower(number)
            pointer = third[0] if third else value
            return _steps(statement, f"lui {pointer}, {upper}", f"{word} {value}, {lower}({pointer})")
        indexed = re.fullmatch(r"(([\w.$]+)(?:\s*[-+]\s*\w+)?)\s*\(\s*(\w+)\s*\)", address)
        if third or not (indexed and indexed[2] in self._labels):
            return [statement]
        label, _, base = indexed.groups()
        spare = value if loads_integer and register_number(value) != register_number(base) else self._spare
        if spare is None or self._simulator:
            why = "a label cannot be an offset" if self._simulator else "no temporary register is free"
            return [statement.unfit(f"{why}; put the address together with 'la' and 'add'")]
        return _steps(
            statement, f"lla {spare}, {label}", f"add {spare}, {spare}, {base}", f"{word} {value}, 0({spare})"
        )


def load_immediate(statement: Statement, simulator: str, bits: int) -> list[Statement]:
    """`li` in as many instructions as RARS and Venus give it, since tables of jumps count on that."""
    register, _, text = statement.operands.partition(",")
    number = number_of(text.strip())
    if number is None or simulator == "ripes" or not -(1 << 31) <= number < 1 << 32:
        return [statement]
    if bits == 64 and number >> 31 == 1 and not re.fullmatch(r"(?i)0x\w{8}", text.strip()):
        return [statement]  # RARS takes only eight hexadecimal digits for a negative number.
    upper, lower = _upper_and_lower(number)
    if -2048 <= _signed(number) < 2048:
        return _steps(statement, f"li {register}, {lower}")
    add = "addiw" if bits == 64 else "addi"
    return _steps(statement, f"lui {register}, {upper}", f"{add} {register}, {register}, {lower}")


def _steps(statement: Statement, *steps: str) -> list[Statement]:
    return [statement.becomes(*step.split(" ", 1)) for step in steps]
