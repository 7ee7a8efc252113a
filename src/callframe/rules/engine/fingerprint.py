"""Identifies a nameless function by the mnemonics of its first instructions.

Users keep the result in baselines. So it rests on the bytes alone: not on effects, nor on what the analysis
reaches, nor on anything that a linker fills in or relaxes.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from itertools import islice

from callframe.analysis.code.view import Code
from callframe.arch.effects import NONE, PC, Flow, Instruction, Op

_MOST_INSTRUCTIONS = 100


def fingerprint(code: Code, entry: int) -> str:
    from hashlib import sha256

    words = (_word(code, *each) for each in islice(_walk(code, entry), _MOST_INSTRUCTIONS))
    return sha256(" ".join(words).encode()).hexdigest()[:16]


def _walk(code: Code, entry: int) -> Iterator[tuple[int, Instruction]]:
    """Straight on from the entry, then from each place that a direct branch leads to."""
    extent = code.program.unwind_at(entry)
    starts, seen = deque([entry]), set()
    while starts:
        address = starts.popleft()
        while address not in seen and (extent is None or extent.start <= address < extent.end):
            seen.add(address)
            instruction = code.at(address)
            if instruction is None:
                break
            if not instruction.padding and not _is_upper_part(instruction):
                yield address, instruction
            flow, following = instruction.flow, address + instruction.size
            # With no extent, a jump may be a tail call and a call may be the function's last instruction.
            if instruction.via == NONE and (flow is Flow.BRANCH or (flow is Flow.JUMP and extent)):
                starts.append(address + instruction.displacement)
            if flow not in (Flow.NEXT, Flow.BRANCH, Flow.CALL) or (
                flow is Flow.CALL and extent is None and _may_start_a_function(code, following)
            ):
                break
            address = following


def _is_upper_part(instruction: Instruction) -> bool:
    """It forms the upper part of an address, and a linker drops it where the target is near."""
    return any(each.op is Op.ADD and each.size and each.left in (NONE, PC) for each in instruction.effects)


def _may_start_a_function(code: Code, address: int) -> bool:
    instruction = code.at(address)
    if instruction is None or instruction.padding or code.program.unwind_at(address):
        return True
    return address in code.symbols or code.looks_called(address)


def _word(code: Code, address: int, instruction: Instruction) -> str:
    if instruction.flow in (Flow.CALL, Flow.JUMP):
        return "call" if instruction.flow is Flow.CALL else "jump"
    return code.text(address, "intel").split()[0]
