"""Records where the indirect calls of a static program really go, under Unicorn."""

from collections.abc import Collection, Iterator
from pathlib import Path

import unicorn
from elftools.elf.elffile import ELFFile
from unicorn import arm64_const, arm_const, riscv_const, x86_const

from callframe.stack_use.model import DepthReport

_STACK, _STACK_SIZE = 0x7000_0000, 1 << 18
_RISCV = riscv_const.UC_RISCV_REG_SP, riscv_const.UC_RISCV_REG_RA
_MACHINES = {
    ("EM_X86_64", 64): (unicorn.UC_ARCH_X86, unicorn.UC_MODE_64, x86_const.UC_X86_REG_RSP, None),
    ("EM_386", 32): (unicorn.UC_ARCH_X86, unicorn.UC_MODE_32, x86_const.UC_X86_REG_ESP, None),
    ("EM_RISCV", 32): (unicorn.UC_ARCH_RISCV, unicorn.UC_MODE_RISCV32, *_RISCV),
    ("EM_RISCV", 64): (unicorn.UC_ARCH_RISCV, unicorn.UC_MODE_RISCV64, *_RISCV),
    ("EM_ARM", 32): (
        unicorn.UC_ARCH_ARM,
        unicorn.UC_MODE_ARM,
        arm_const.UC_ARM_REG_SP,
        arm_const.UC_ARM_REG_LR,
    ),
    ("EM_AARCH64", 64): (
        unicorn.UC_ARCH_ARM64,
        unicorn.UC_MODE_ARM,
        arm64_const.UC_ARM64_REG_SP,
        arm64_const.UC_ARM64_REG_LR,
    ),
}


def real_targets(
    program: Path, entry: str, calls: Collection[int], runs: int = 40
) -> dict[int, set[frozenset[str]]]:
    """For each of these instructions that runs, the functions that come next, each by all its names."""
    with program.open("rb") as file:
        elf = ELFFile(file)
        architecture, mode, sp, link = _MACHINES[elf["e_machine"], elf.elfclass]
        cpu = unicorn.Uc(architecture, mode)
        segments = [(each["p_vaddr"], each["p_memsz"], each.data()) for each in elf.iter_segments("PT_LOAD")]
        symbols = [
            (e.name, e["st_value"], e["st_info"]["type"])
            for e in elf.get_section_by_name(".symtab").iter_symbols()
        ]
    low, high = min(each[0] for each in segments) & -4096, max(at + size for at, size, _ in segments)
    cpu.mem_map(low, high - low + 4095 & -4096)
    cpu.mem_map(_STACK, _STACK_SIZE)
    for address, _, data in segments:
        cpu.mem_write(address, data)
    values, names = {name: value for name, value, _ in symbols}, dict[int, frozenset[str]]()
    for name, value, _ in (each for each in symbols if each[2] == "STT_FUNC"):
        address = value & ~(architecture == unicorn.UC_ARCH_ARM)
        names[address] = names.get(address, frozenset()) | {name}
    if architecture == unicorn.UC_ARCH_RISCV:
        cpu.reg_write(riscv_const.UC_RISCV_REG_GP, values.get("__global_pointer$", 0))
        cpu.reg_write(riscv_const.UC_RISCV_REG_MSTATUS, 0x6000)  # Switches the floating-point unit on.
    if architecture == unicorn.UC_ARCH_ARM:
        cpu.reg_write(arm_const.UC_ARM_REG_FPEXC, 1 << 30)  # Likewise.
    found: dict[int, set[frozenset[str]]] = {}
    last = [0]

    def step(_cpu: object, address: int, _size: int, _data: object) -> None:
        if last[0] in calls and address in names:
            found.setdefault(last[0], set()).add(names[address])
        last[0] = address

    cpu.hook_add(unicorn.UC_HOOK_CODE, step)
    top = _STACK + _STACK_SIZE - 256
    for _ in range(runs):
        if link is None:
            word = elf.elfclass // 8
            cpu.mem_write(top - word, _STACK.to_bytes(word, "little"))
            cpu.reg_write(sp, top - word)
        else:
            cpu.reg_write(sp, top)
            cpu.reg_write(link, _STACK)
        cpu.emu_start(values[entry], _STACK, count=1_000_000)
    return found


def missed_targets(program: Path, entry: str, report: DepthReport) -> tuple[int, list[str]]:
    """How many pairs of a settled call and a target the runs have, and those that the report lacks."""
    calls = {each.address: each for each in report.indirect_calls if each.how != "open"}
    real = real_targets(program, entry, calls) if calls else {}

    def missed() -> Iterator[str]:
        for address, targets in real.items():
            listed = {each.name for each in calls[address].targets}
            yield from (f"{calls[address].label} calls {min(e)}" for e in targets if listed.isdisjoint(e))

    return sum(map(len, real.values())), list(missed())
