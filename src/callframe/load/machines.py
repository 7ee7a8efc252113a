"""From the machine number in a file's header to a CPU's `relocations` or `macho` part."""

from callframe.abi import ABIS
from callframe.arch import ARCHITECTURES, architecture, part, unsupported
from callframe.errors import CallframeError
from callframe.load.formats import coff_cpu
from callframe.load.relocations import CoffMachine, ElfMachine, MachoMachine, Relocations
from callframe.wording import listed


def _relocations_of(cpu: str) -> Relocations:
    relocations: Relocations = part(cpu, "relocations")
    return relocations


def find_elf_machine(number: int, word: int, flags: int) -> ElfMachine:
    abis = [abi for abi in ABIS.values() if architecture(abi.cpu).elf_machines.get(abi.cpu) == number]
    if abis and (machine := _relocations_of(abis[0].cpu).elf_machine(abis, word, flags)):
        return machine
    raise unsupported_cpu(elf_machine_name(number))


def elf_machine_name(number: int) -> str:
    return unsupported.ELF_MACHINES.get(number, f"ELF machine {number}")


def find_coff_machine(number: int) -> CoffMachine:
    cpu = coff_cpu(number)
    if cpu is None:
        name = unsupported.COFF_MACHINES.get(number, f"machine {number:#x}")
        raise unsupported_cpu(f"{name} in PE or COFF")
    if machine := _relocations_of(cpu).COFF_MACHINES.get(cpu):
        return machine
    raise unsupported_cpu(f"{architecture(cpu).title} in PE or COFF")


def macho_cpu(number: int) -> str | None:
    return next((each.macho_cpus[number] for each in ARCHITECTURES if number in each.macho_cpus), None)


def macho_cpu_name(number: int) -> str:
    return macho_cpu(number) or unsupported.MACHO_CPUS.get(number, f"CPU type {number:#x}")


def find_macho_machine(number: int) -> MachoMachine:
    cpu = macho_cpu(number)
    if cpu is None:
        raise unsupported_cpu(f"{macho_cpu_name(number)} in Mach-O")
    machine: MachoMachine = part(cpu, "macho").MACHINE
    return machine


def hybrid_image() -> CallframeError:
    return unsupported_cpu(unsupported.HYBRID_PE)


def unsupported_cpu(name: str) -> CallframeError:
    known = listed(each.title for each in ARCHITECTURES)
    return CallframeError(f"code for {name} is not supported: callframe reads {known}")
