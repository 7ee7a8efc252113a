"""Links objects with the embedded lld. A symbol that no input defines gets an address of the runtime's."""

from __future__ import annotations

import io
import os
import re
import struct
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection

from callframe.abi.rounding import round_up
from callframe.arch import cpu_for, find_simulator
from callframe.errors import CallframeError
from callframe.load.program import Program
from callframe.machine.absolute_symbols import absolute_functions
from callframe.machine.guest import memory
from callframe.machine.guest.image import LinkedImage, LinkedSection, Placed, Routine
from callframe.machine.limits import MOST_IMAGE, size_text
from callframe.machine.link_errors import link_error
from callframe.machine.part import emulation_for
from callframe.machine.runtime import find_routine, find_variable
from callframe.machine.runtime.emulation import Emulation
from callframe.toolchain import tools

_IMPORT_SLOTS = memory.RUNTIME_DATA + 0x8000
_MOST_IMPORTS = 4096
_STUB_SIZE = 16
_LINKER_DEFINED = re.compile(r"_GLOBAL_OFFSET_TABLE_|__(start|stop)_\w+|_*ImageBase|_?end")
_MAP_ROW = re.compile(r"^ *([0-9a-f]+) +(?:[0-9a-f]+ +)?([0-9a-f]+) +\d+ +(\d+)\.o:\((.*)\)$", re.MULTILINE)
_VENEER_ROW = re.compile(r"^ *([0-9a-f]+) +[0-9a-f]+ +([0-9a-f]+) +\d+ +<internal>:\(\.text\.thunk\)$", re.M)
# Each AT starts a new segment, so that none spans the gap between code and data.
_SCRIPT = f"""SECTIONS {{
  .text {memory.TEXT:#x} : {{ *(.text .text.*) . += 16; }}
  . = ALIGN(4096);
  .rodata : {{ *(.rodata .rodata.*) }}
  . = %s;
  .data : AT(ADDR(.data)) {{ *(.data .data.* .sdata .sdata.*) }}
  .got : AT(ADDR(.got)) {{ *(.got .got.plt) }}
  .tdata : AT(ADDR(.tdata)) {{ *(.tdata .tdata.*) }}
  .tbss : {{ *(.tbss .tbss.*) }}
  .bss : AT(ADDR(.bss)) {{ *(.sbss .sbss.* .bss .bss.* COMMON) }}
  PROVIDE(_end = .); PROVIDE(end = .);
  /DISCARD/ : {{ *(.eh_frame .note.* %s) }}
}}
"""


def link(units: Sequence[Program], simulator: str | None = None) -> LinkedImage:
    first = units[0]
    emulation = emulation_for(first.abi)
    for unit in units:
        if (unit.abi.name, unit.format) != (first.abi.name, first.format):
            kinds = f"{unit.abi.name} ({unit.format.upper()}), and {first.path} is {first.abi.name}"
            raise CallframeError(f"it is {kinds} ({first.format.upper()}); choose one with --abi", unit.path)
        if unit.format == "macho":
            raise CallframeError("run cannot link Mach-O; give the source", unit.path)
        if unit.kind != "object":
            raise CallframeError("it is already linked; run takes assembly, C and object files", unit.path)
    if sum(section.size for unit in units for section in unit.sections) > MOST_IMAGE:
        raise CallframeError(
            f"its code and data take more than the limit of {size_text(MOST_IMAGE)}", first.path
        )
    if simulator:
        find_simulator(simulator, first.abi)
    is_simulated = simulator or any(unit.source and unit.source.course for unit in units)
    layout = emulation.simulators.get(simulator) if is_simulated else None
    imports, routines = _imports(units, emulation)
    # The runtime is in the program's own instruction set, so that its calls stay as they are written.
    mode = next((unit.modes[0][1] for unit in units if unit.modes), 0)
    with tempfile.TemporaryDirectory(prefix="callframe-") as folder:
        for index, unit in enumerate(units):
            Path(folder, f"{index}.o").write_bytes(emulation.linkable(unit))
        if first.format == "elf":
            data = (
                "ALIGN(4096)" if emulation.data_follows_code else hex(layout.data if layout else memory.DATA)
            )
            chunks, thread_data, thread_alignment = _link_elf(units, imports, folder, data, mode)
        else:
            chunks, thread_data, thread_alignment = _link_coff(units, imports, folder), b"", 1
        linker_map = Path(folder, "map").read_text("utf-8", "replace")
    placed = sorted(_placed(units, linker_map), key=lambda each: each.start)
    veneers = [(int(start, 16), int(size, 16)) for start, size in _VENEER_ROW.findall(linker_map)]
    sections = {section.name.partition("$")[0] for unit in units for section in unit.sections if section.size}
    has_constructors = any(name.startswith((".init_array", ".ctors", ".CRT")) for name in sections)
    return LinkedImage(
        abi=first.abi,
        units=units,
        chunks=chunks,
        placed=placed,
        imports={address: name for name, address in imports.items()},
        routines=routines,
        words=dict(zip(_slots(imports).values(), imports.values(), strict=True)),
        thread_data=thread_data,
        thread_alignment=thread_alignment,
        veneers=[range(start, start + size) for start, size in veneers],
        runtime_mode=mode,
        notes=("the program has constructors, which are not run",) if has_constructors else (),
        simulator=layout,
    )


def _imports(units: Sequence[Program], emulation: Emulation) -> tuple[dict[str, int], dict[int, Routine]]:
    """The address of each symbol that no input defines, and the routines behind those that are served."""
    abi = units[0].abi
    defined = {symbol.name for unit in units for symbol in unit.symbols if symbol.exported}
    wanted = {external.name.removeprefix("__imp_") for unit in units for external in unit.externals.values()}
    names = {
        name
        for name in wanted - defined - emulation.linker_symbols.keys()
        if not _LINKER_DEFINED.fullmatch(name)
    }
    served = {name: emulation.find_helper(name, abi) or find_routine(name, abi) for name in names}
    optional = {name for unit in units for name in _weak_references(unit)}
    names -= {name for name in names & optional if not served[name] and not find_variable(name, abi)}
    if len(names) > _MOST_IMPORTS:
        raise CallframeError(
            f"it has more than the limit of {_MOST_IMPORTS} undefined symbols", units[0].path
        )
    imports, routines = {}, {}
    for index, name in enumerate(sorted(names)):
        if routine := served[name]:
            imports[name] = memory.STUBS + _STUB_SIZE * (index + 1)
            routines[imports[name]] = routine
        elif name.isprintable() and not set(name) & set('"\\'):
            imports[name] = (
                find_variable(name, abi) or memory.UNDEFINED - (index + 1) * memory.UNDEFINED_SPACING
            )
    return imports, routines


def _weak_references(unit: Program) -> Iterator[str]:
    """The linker makes these null."""
    if unit.format == "elf":
        for table in ELFFile(io.BytesIO(unit.image)).iter_sections("SHT_SYMTAB"):
            for symbol in table.iter_symbols() if isinstance(table, SymbolTableSection) else ():
                if (symbol["st_shndx"], symbol["st_info"]["bind"]) == ("SHN_UNDEF", "STB_WEAK"):
                    yield symbol.name


def _slots(imports: Mapping[str, int]) -> dict[str, int]:
    return {f"__imp_{name}": _IMPORT_SLOTS + 8 * index for index, name in enumerate(imports)}


def _objects(units: Sequence[Program]) -> list[str]:
    return [f"{index}.o" for index in range(len(units))]


def _require(outcome: tools.Outcome, units: Sequence[Program]) -> None:
    if outcome.status:
        raise link_error(outcome.messages, units)


def _link_elf(
    units: Sequence[Program], imports: Mapping[str, int], folder: str, data: str, mode: int
) -> tuple[list[LinkedSection], bytes, int]:
    """Also the thread-local data, and their alignment."""
    emulation, objects = emulation_for(units[0].abi), _objects(units)
    if cpu_for(units[0].abi, units[0].features).mode_bits:
        # The linker changes the instruction set only on the way to a symbol that is typed as a function.
        stubs = {name: at | mode for name, at in imports.items() if memory.STUBS <= at < memory.RUNTIME_DATA}
        Path(folder, "stubs.o").write_bytes(absolute_functions(units[0].image, stubs))
        objects.append("stubs.o")
    own = "".join(f"PROVIDE({name} = {address:#x});" for name, address in emulation.linker_symbols.items())
    provided = "".join(f'PROVIDE("{name}" = {address:#x});\n' for name, address in imports.items())
    Path(folder, "script").write_text(
        _SCRIPT % (data, " ".join(emulation.discarded)) + f"{own}\n{provided}", "utf-8"
    )
    options = ["-T", "script", "-Map=map", "-o", "out", "-e", "0", "-static", "--strip-all", "--threads=1"]
    options += ["-z", "norelro", "--no-dependent-libraries", *emulation.linker_options]
    _require(tools.ld_lld([*options, *objects], cwd=folder), units)
    chunks, thread_data, alignment = [], b"", 1
    with open(os.path.join(folder, "out"), "rb") as file:
        for segment in ELFFile(file).iter_segments():
            size, flags = segment["p_memsz"], segment["p_flags"]
            if segment["p_type"] == "PT_LOAD":
                chunks.append(
                    LinkedSection(segment["p_vaddr"], size, segment.data(), bool(flags & 2), bool(flags & 1))
                )
            elif segment["p_type"] == "PT_TLS":
                alignment = max(segment["p_align"], 1)
                lead = segment["p_vaddr"] % alignment
                thread_data = (bytes(lead) + segment.data()).ljust(round_up(lead + size, alignment), b"\0")
    return chunks, thread_data, alignment


def _link_coff(units: Sequence[Program], imports: Mapping[str, int], folder: str) -> list[LinkedSection]:
    entry = "callframe.entry"
    # For some CPUs the linker puts an underscore before the name of the entry point.
    absolute = {**imports, **_slots(imports), entry: memory.TEXT, f"_{entry}": memory.TEXT}
    text = "".join(f'.globl "{name}"\n.set "{name}", {address:#x}\n' for name, address in absolute.items())
    triple = f"{units[0].abi.triple.partition('-')[0]}-windows-gnu"
    assemble = [f"--target={triple}", "-xassembler", "-c", "-", "-o", "imports.obj"]
    _require(tools.clang(assemble, text.encode(), cwd=folder), units)
    options = ["/lldmap:map", "/out:out.exe", f"/entry:{entry}", f"/base:{memory.TEXT:#x}"]
    options += ["-lldmingw", "/nodefaultlib", "/opt:noref,noicf", "/threads:1", "/noimplib"]
    options += ["/subsystem:console", "/safeseh:no"]
    _require(tools.lld_link([*options, *_objects(units), "imports.obj"], cwd=folder), units)
    return list(_pe_sections(Path(folder, "out.exe").read_bytes()))


def _pe_sections(image: bytes) -> Iterator[LinkedSection]:
    (header,) = struct.unpack_from("<I", image, 0x3C)
    count, optional_size = struct.unpack_from("<H12xH", image, header + 6)
    for index in range(count):
        row = header + 24 + optional_size + 40 * index
        size, address, stored, offset, flags = struct.unpack_from("<8x4I12xI", image, row)
        data = image[offset : offset + min(size, stored)]
        yield LinkedSection(memory.TEXT + address, size, data, bool(flags >> 31), bool(flags >> 29 & 1))


def _placed(units: Sequence[Program], linker_map: str) -> Iterator[Placed]:
    """Sections of one name and size keep their order in the output."""
    base = 0 if units[0].format == "elf" else memory.TEXT
    addresses: dict[tuple[int, str, int], list[int]] = {}
    for address, size, index, name in reversed(_MAP_ROW.findall(linker_map)):
        addresses.setdefault((int(index), name, int(size, 16)), []).append(base + int(address, 16))
    for index, unit in enumerate(units):
        for section in unit.sections:
            if section.size and (waiting := addresses.get((index, section.name, section.size))):
                start = waiting.pop()
                yield Placed(start, start + section.size, unit, start - section.address, section.executable)
