"""Shows from objdump's listing, without callframe, that an x86-64 function breaks its convention.

Each proof is a path of direct branches from the entry to a `ret`. Whatever could mend the fault on the way is
taken to do so, and a path ends unproven at a computed jump.
"""

import re
import subprocess
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

SHIFT = 0x5E0
"""By how much a seeded instruction lowers rsp. No instruction of the projects does the same."""
PRESERVED = {
    "sysv64": ("rbx", "rbp", "r12", "r13", "r14", "r15"),
    "win64": ("rbx", "rbp", "rsi", "rdi", "r12", "r13", "r14", "r15", *(f"xmm{n}" for n in range(6, 16))),
}

_NAMES = {"rbx": "[re]?bx|b[lh]", "rbp": "[re]?bp|bpl", "rsi": "[re]?si|sil", "rdi": "[re]?di|dil"}
_ONLY_READS = re.compile(r"cmp$|test|push|bt$|v?ptest|v?u?comis|i?mul$|i?div$|call|j")
_COPIES = re.compile(r"pop|xchg|v?mov|v?lddqu|v?p?insr|v?insert|cmov")
_REPLACES = re.compile(
    r"mov(?:[zs]x|d|q|dq[au]|[au]ps)?$|lea$|v(?!p?(?:gather|dp|erm[it]2|ternlog|sh[lr]dv|madd52)|fn?m)"
)
_PREFIXES = r"^(?:(?:repz?|repnz|lock|notrack|bnd|data16|cs|ds|rex\S*|\{\w+\}) )*"
_FAULTY = ("lost", "changed", "faulty")

Operands = tuple[str, ...]
Step = Callable[[str, str, Operands], str]
"""From a state, over a mnemonic and its operands, to the next state."""


class Instruction(NamedTuple):
    mnemonic: str
    operands: Operands
    following: int | None
    target: int | None


class Listing(NamedTuple):
    instructions: dict[int, Instruction]
    entries: dict[int, str]
    """The global functions that C is meant to call, by their offsets in .text."""


def read_object(path: Path) -> Listing:
    def output(*command: str) -> str:
        return subprocess.run([*command, path], check=True, capture_output=True, text=True).stdout

    text = output("objdump", "-dr", "-j.text", "-Mintel", "--no-show-raw-insn")
    rows = re.findall(r"(?m)^ +([0-9a-f]+):\t(.+)(\n\t+[0-9a-f]+: [RI])?", text)
    addresses = [int(row[0], 16) for row in rows]
    instructions = {}
    for address, following, (_, line, relocated) in zip(addresses, [*addresses[1:], None], rows, strict=True):
        mnemonic, _, rest = re.sub(_PREFIXES, "", line.partition("#")[0].strip()).partition(" ")
        target = None if relocated else re.fullmatch(r"\s*([0-9a-f]+) <.*>", rest)
        operands = [] if target else [each.strip() for each in rest.split(",") if each.strip()]
        instructions[address] = Instruction(
            mnemonic, tuple(operands), following, target and int(target[1], 16)
        )
    called = {each.target for each in instructions.values() if each.mnemonic == "call"}
    # A dot or `internal` marks dav1d's private routines, and `slver` isa-l's version records.
    symbols = re.findall(r"(?m)^([0-9a-f]+) T (?!\S*(?:\.|internal|slver))(\S+)", output("nm"))
    entries = {int(address, 16): name for address, name in symbols}
    return Listing(
        instructions, {at: name for at, name in entries.items() if at in instructions.keys() - called}
    )


def faults(listing: Listing, abi: str) -> Iterator[tuple[int, str]]:
    """The entry of each function that is shown to be wrong, with what it fails to keep."""
    steps = {name: _register_step(name) for name in PRESERVED[abi]} | {"rsp": _stack_step, "DF": _flag_step}
    for entry in listing.entries:
        for subject, step in steps.items():
            if _returns_faulty(listing, entry, step):
                yield entry, subject


def _returns_faulty(listing: Listing, entry: int, step: Step) -> bool:
    seen: set[tuple[int | None, str]] = set()
    work: list[tuple[int | None, str]] = [(entry, "intact")]
    while work:
        place = address, state = work.pop()
        if place in seen or (instruction := listing.instructions.get(address)) is None:
            continue
        seen.add(place)
        if instruction.mnemonic == "ret":
            if state in _FAULTY:
                return True
            continue
        state = step(state, *instruction[:2])
        if instruction.mnemonic.startswith(("j", "loop")):
            work.append((instruction.target, state))
        if instruction.mnemonic not in ("jmp", "ud2", "int3", "(bad)"):
            work.append((instruction.following, state))
    return False


@cache
def _register_step(register: str) -> Step:
    """`lost` is overwritten with no copy made; `changed` is overwritten since it was last loaded."""
    is_vector = register.startswith("xmm")
    spellings = f"[xyz]{register[1:]}" if is_vector else _NAMES.get(register, f"{register}[dwb]?")
    mention = re.compile(rf"\b(?:{spellings})\b")
    whole = re.compile(spellings if is_vector else rf"{register}d?|e{register[1:]}")

    @cache
    def step(state: str, mnemonic: str, operands: Operands) -> str:
        if state == "lost" or not (mnemonic == "call" or any(map(mention.search, operands))):
            return state
        if mnemonic in ("call", "xchg"):
            return "copied"
        first, *sources = operands
        if _ONLY_READS.match(mnemonic) or not mention.match(first):
            return "copied" if state == "intact" else state
        zeroes = mnemonic.endswith("xor") and len(set(sources if len(sources) > 1 else operands)) == 1
        replaces = zeroes or (_REPLACES.match(mnemonic) and not any(map(mention.search, sources)))
        if not (replaces and whole.fullmatch(first)):
            return "copied" if state == "intact" or _COPIES.match(mnemonic) else state
        if state == "intact":
            return "lost"
        is_constant = zeroes or sources[0].startswith("0x")
        return "changed" if is_constant or not (_COPIES.match(mnemonic) or mnemonic == "lea") else "copied"

    return step


def _stack_step(state: str, mnemonic: str, operands: Operands) -> str:
    if (mnemonic, operands) == ("lea", ("rsp", f"[rsp-{SHIFT:#x}]")):
        return "faulty"
    moves_by_a_constant = mnemonic in ("add", "sub") and operands[-1].startswith("0x")
    return (
        "intact" if mnemonic == "leave" or (operands[:1] == ("rsp",) and not moves_by_a_constant) else state
    )


def _flag_step(state: str, mnemonic: str, _: Operands) -> str:
    return {"std": "faulty", "cld": "intact", "popf": "intact", "popfq": "intact"}.get(mnemonic, state)
