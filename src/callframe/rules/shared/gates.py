"""Which services a program's system calls ask for."""

from __future__ import annotations

import re
from collections.abc import Iterator

from callframe.analysis.code.view import Code
from callframe.arch.effects import Flow, Instruction
from callframe.arch.teaching import Gate


def gates_of(code: Code) -> list[Gate]:
    """With no simulator named, the first whose selector the program ever sets, and that is then a guess."""
    gates, source = code.cpu.teaching.gates, code.program.source
    if code.program.abi.system in ("windows", "darwin") or source is None:
        return []
    if not any(each.simulator for each in gates):
        return list(gates)
    if source.simulator:
        return [each for each in gates if each.simulator == source.simulator]
    if not source.course or not any(each.flow is Flow.SYSTEM_CALL for each in _instructions(code)):
        return []
    written = {register for each in _instructions(code) for register in each.written()}
    fitting = [each for each in gates if code.cpu.number(each.selector) in written]
    rivals = [each for each in fitting[1:] if each.selector == fitting[0].selector]
    unsure = {number for each in rivals for number in each.others or ()}
    return [
        each._replace(services={n: one for n, one in each.services.items() if n not in unsure}, others=None)
        for each in fitting[:1]
    ]


def gate_at(code: Code, gates: list[Gate], address: int) -> Gate | None:
    mnemonic, _, operand = code.text(address, "att").replace("$", "").partition(" ")
    is_number = re.fullmatch(r"-?(?:0x[\da-f]+|[1-9]\d*)", operand.strip())
    text = f"{mnemonic} {int(operand, 0) % 256:#x}" if is_number else mnemonic
    return next((each for each in gates if each.instruction == text), None)


def _instructions(code: Code) -> Iterator[Instruction]:
    for section in code.sections:
        yield from (each for _, each in code.sweep(section.address, section.address + section.size))
