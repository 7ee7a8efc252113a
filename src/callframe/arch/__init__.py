"""The only list of CPUs. Each has one folder, whose parts are imported when a job first needs them."""

from __future__ import annotations

from collections.abc import Set
from functools import cache
from importlib import import_module
from typing import Any, Literal

from callframe.abi import Abi
from callframe.arch import aarch64, arm, riscv, x86
from callframe.arch.cpu import Architecture, Cpu, Registers, Syntax
from callframe.errors import CallframeError
from callframe.wording import unknown

ARCHITECTURES = [x86.ARCHITECTURE, riscv.ARCHITECTURE, aarch64.ARCHITECTURE, arm.ARCHITECTURE]

Part = Literal["registers", "cpu", "relocations", "macho", "routines", "dialect", "emit", "emulate"]
_JOBS: dict[Part, str] = {
    "registers": "name the registers of",
    "cpu": "decode",
    "relocations": "load files for",
    "macho": "load Mach-O files for",
    "routines": "follow the runtime routines of",
    "dialect": "build source for",
    "emit": "write prologues for",
    "emulate": "run code for",
}


def architecture(cpu: str) -> Architecture:
    for each in ARCHITECTURES:
        if cpu in each.cpus:
            return each
    raise CallframeError(f"callframe does not know the CPU {cpu}")


def simulators() -> dict[str, str]:
    """The name of each teaching simulator, and the ABI that it has by default."""
    return {name: abi for each in ARCHITECTURES for name, abi in each.simulators.items()}


def find_simulator(name: str, abi: Abi | None = None) -> str:
    """Its usual spelling. It must be one that runs code for `abi`."""
    found = name.strip().lower()
    if found not in simulators():
        raise CallframeError(unknown("simulator", name, simulators()))
    if abi and found not in architecture(abi.cpu).simulators:
        own = next(each for each in ARCHITECTURES if found in each.simulators)
        raise CallframeError(f"the simulator {found} runs {own.title} code, and the ABI is {abi.name}")
    return found


def part(cpu: str, name: Part) -> Any:
    """The module of that name in the CPU's folder. The package that asks for it says what it must hold."""
    found = architecture(cpu)
    module = f"{found.package}.{name}"
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        if error.name != module:
            raise
        raise CallframeError(
            f"callframe cannot {_JOBS[name]} {found.title}: it has no '{name}' part"
        ) from None


@cache
def registers_of(cpu: str) -> Registers:
    registers: Registers = part(cpu, "registers")
    return registers


def entry_operand(offset: int, abi: Abi, syntax: Syntax) -> str:
    """How a function's first instruction names the place `offset` bytes from the CFA."""
    return registers_of(abi.cpu).memory_operand(abi.stack_pointer, offset + abi.return_address_size, syntax)


def cpu_for(abi: Abi, features: Set[str] = frozenset()) -> Cpu:
    """`features` are the extensions that a file declares. Apple's system calls count as one."""
    system = {abi.system} & {"darwin"}
    cpu: Cpu = part(abi.cpu, "cpu").describe(abi.word, frozenset(features).union(system))
    return cpu
