"""The width, the float convention and the extensions that a text needs."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence

from callframe.abi import Abi
from callframe.toolchain.dialect import Dialect, Translation
from callframe.toolchain.lexer import STRING
from callframe.toolchain.statements import Statement, defined_names, rename

_ONLY_64 = (
    r"(?:c\.)?(?:[ls]d(?:sp)?|lwu|(?:add|s[lr]l|sra)i?w|(?:sub|neg|mul|divu?|remu?)w)|[sz]ext\.w|.*\.uw"
)

# These share no encoding with another extension, so the decoder either knows an instruction or says so.
_INTEGER = ("zicsr", "zifencei", "zba", "zbb", "zbc", "zbs", "zbkb", "zbkc", "zbkx", "zicond", "zihintpause")
_TAKE_A_LABEL = ("call", "tail", "j", "jal", "la", "lla", "lw", "ld")
_KEYWORD = r"R(?:NE|TZ|DN|UP|MM)|DYN|V0\.T"
_PLAIN_VALUE = re.compile(r"^li.*,\s*-?\d{1,3}$|^l?la.*,\s*[A-Za-z_.][\w.]*$")
_ZCB = ("c.lbu", "c.lhu", "c.lh", "c.sb", "c.sh", "c.not", "c.mul", "c.zext", "c.sext")


def guess_abi(statements: Sequence[Statement], course: bool) -> tuple[str, Statement | None]:
    stated = _stated_architecture(statements)
    if stated:
        return _abi_of(stated.operands.lower()), stated
    code = [each for each in statements if each.is_instruction]
    only_64 = re.compile(_ONLY_64)
    wide = next((each for each in code if only_64.fullmatch(each.word)), None)
    words = [each for each in code if each.word in ("sw", "lw", "c.swsp", "c.lwsp")]
    saves = [each for each in words if re.match(r"(?i)ra\b|x1\b|s\d+\b.*\(sp\)", each.operands)]
    floats = [each for each in code if each.word.startswith("f") and not each.word.startswith("fence")]
    doubles = any(each.word in ("fld", "fsd") or ".d" in each.word for each in floats)
    if wide and course and _is_laid_out_for_words(code):
        wide = None  # It is then refused, as a slip.
    if wide or not (words or course):
        singles = any(each.word == "fsw" and re.match(r"(?i)fs\d.*\(sp\)", each.operands) for each in floats)
        return "lp64f" if singles and not doubles else "lp64d", wide
    return "ilp32d" if doubles else "ilp32f" if floats else "ilp32", next(iter(saves or words), None)


def _is_laid_out_for_words(code: Sequence[Statement]) -> bool:
    """The only wide instructions are loads and stores, and the frames speak against them."""
    if any(re.fullmatch(_ONLY_64, each.word) and each.word not in ("ld", "sd") for each in code):
        return False
    narrow: dict[tuple[str, str], set[str]] = {}
    for each in code:
        if (
            re.fullmatch(r"sp\s*,\s*sp\s*,\s*-\d{1,9}", each.operands)
            and int(each.operands.rpartition("-")[2]) % 8
        ):
            return True
        slot = re.fullmatch(r"(\w+)\s*,\s*(-?\d{1,9})?\((?:sp|x2)\)", each.operands)
        if slot and each.word in ("ld", "sd") and int(slot[2] or 0) % 8:
            return True
        if slot and each.word in ("lw", "sw") and slot[1] in ("ra", "x1"):
            return True
        if slot and each.word in ("lw", "sw") and re.fullmatch(r"s\d+", slot[1]):
            narrow.setdefault((slot[1], slot[2]), set()).add(each.word)
    wide = {each.operands.partition(",")[0].strip() for each in code if each.word == "sd"}
    return any(len(words) == 2 and name not in wide for (name, _), words in narrow.items())


def translate(statements: list[Statement], abi: Abi, course: bool, dialect: Dialect) -> Translation:
    features = _features(statements, abi, course)
    defined = defined_names(statements)

    def lower_keyword(name: str) -> str:
        return name if name in defined else name.lower()

    def lower_register(name: str) -> str:
        return (
            name.lower()
            if name not in defined and (dialect.is_register(name) or re.fullmatch(_KEYWORD, name))
            else name
        )

    # Otherwise `la` would go through a table that only a linker makes.
    result = [statements[0].becomes(".option", "nopic")] if statements else []
    for each in statements:
        if _is_architecture(each) or (each.word, each.operands) == (".option", "relax"):
            continue
        if course and (each.word, each.operands) == (".option", "rvc"):
            continue
        if each.operands != each.operands.lower() and (each.is_instruction or ".cfi" in each.word):
            operands = re.sub(r"%\w+\(|@PLT", lambda found: found[0].lower(), each.operands)
            has_keywords = each.word.startswith(("csr", "fence", "vset"))
            each = each.becomes(
                each.word, rename(operands, lower_keyword if has_keywords else lower_register)
            )
        result += _with_alias(each, len(result), dialect)
    flags = (f"-march={_isa(abi, features)}",)
    return Translation(result, flags, features=frozenset(features), spell=_speller(statements, abi, features))


def _isa(abi: Abi, features: Sequence[str]) -> str:
    letters = "".join(name for name in features if len(name) == 1)
    return f"rv{abi.word * 8}{letters}" + "".join(f"_{name}" for name in features if len(name) > 1)


def _speller(
    statements: Sequence[Statement], abi: Abi, features: Sequence[str]
) -> Callable[[Statement], str]:
    """Bit manipulation is on for those who write it. Clang would also make `li a0, 2048` a `bseti`."""
    asked = " ".join(each.operands for each in statements if each.word in (".attribute", ".option"))
    pseudo = {"li", "la", "lla"}
    pseudo |= set() if "zbb" in asked else {"sext.b", "sext.h", "zext.h"}
    pseudo |= set() if "zba" in asked else {"zext.w"}
    plain = _isa(abi, [name for name in features if not name.startswith("zb")])
    compresses = "c" in features or "zca" in features

    def spell(statement: Statement) -> str:
        if statement.word in pseudo and not _PLAIN_VALUE.search(f"{statement.word}{statement.operands}"):
            change = plain
        elif statement.word.startswith("c.") and not compresses:
            change = "+c, +zcb" if statement.word.startswith(_ZCB) else "+c"
        else:
            return str(statement)
        return f".option push; .option arch, {change}; {statement}; .option pop"

    return spell


def _with_alias(statement: Statement, number: int, dialect: Dialect) -> list[Statement]:
    """Clang takes no quoted name in an instruction, nor one like `f1` that could be a register's."""
    operands = statement.operands
    takes_label = statement.word in _TAKE_A_LABEL or statement.word[:1] == "b"
    pattern = (
        rf"{STRING}|(?<![\w.$])[fv]\d\d?(?=(@plt)?$)"
        if takes_label
        else rf"{STRING}|(?<=\()[fv]\d\d?(?=[-+)])"
    )
    name = re.search(pattern, operands) if takes_label or '"' in operands or "%" in operands else None
    if name is None or not dialect.is_mnemonic(statement.word):
        return [statement]
    alias = f".Lcallframe_alias{number}"
    use = statement.becomes(statement.word, operands[: name.start()] + alias + operands[name.end() :])
    return [statement.becomes(".set", f"{alias}, {name[0]}"), use]


def _is_architecture(statement: Statement) -> bool:
    return (
        statement.word == ".attribute"
        and re.match(r'(?i)(arch|5)\s*,\s*"rv(32|64)', statement.operands) is not None
    )


def _stated_architecture(statements: Sequence[Statement]) -> Statement | None:
    return next(filter(_is_architecture, statements), None)


def _extensions(architecture: str) -> set[str]:
    """Those of an ISA string such as `"rv32i2p1_m2p0_zca1p0"`."""
    names = re.sub(r"\d+p\d+", "", re.split(r"rv(?:32|64)", architecture)[1]).strip('" ').split("_")
    found = {each for name in names for each in ([name] if name.startswith(("z", "x", "s")) else name)}
    return found | set("imafd") if "g" in found else found


def _abi_of(architecture: str) -> str:
    extensions = _extensions(architecture)
    base = "lp64" if "rv64" in architecture else "ilp32"
    if base == "ilp32" and "e" in extensions:
        return "ilp32e"
    return base + ("d" if "d" in extensions else "f" if "f" in extensions else "")


def _features(statements: Sequence[Statement], abi: Abi, course: bool) -> list[str]:
    """Every extension that we know, except that Zcmp and the compressed loads of D share encodings."""
    words = {each.word for each in statements}
    stated = _stated_architecture(statements)
    # Simulators give every instruction four bytes, and their programs may count on it.
    compressed = not course and (not stated or bool(_extensions(stated.operands.lower()) & {"c", "zca"}))
    if any(word.startswith("cm.") for word in words):
        small = ["zca", "zcmp"]
    else:
        small = ["c"] * (compressed or (not course and any(word.startswith("c.") for word in words)))
    small += ["zcb"] * bool(small) * any(word.startswith(_ZCB) for word in words)
    is_embedded = "a7" not in abi.integer_arguments
    return [*"ema", *small, *_INTEGER] if is_embedded else [*"imafd", *small, *_INTEGER, "v"]
