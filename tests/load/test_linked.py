"""Executables and libraries, held against readelf, nm and objdump."""

import re

import pytest

from callframe.toolchain.tools import embedded
from tests.load.building import (
    LIBC,
    LIBSTDCXX,
    SWITCH,
    address_of,
    binutil,
    installed,
    launcher,
    number_at,
    opened,
    run,
    with_clang,
    with_gcc,
)

PROGRAM = SWITCH + "int shared; int use(void *p) { return !p; } int main(int n) { return pick(n); }"


@pytest.mark.parametrize("abi", LIBC)
def test_libc_exports_match_nm(abi):
    path = installed(LIBC[abi])
    program = opened(path)
    listed = re.findall(r"^(\w+) [TWi] ([^@\s]+)", binutil(abi, "nm", "-D", path), re.M)
    code = {(s.address, s.name) for s in program.symbols if s.exported and s.kind != "object"}
    assert program.kind == "shared"
    assert len(listed) > 2000
    assert code == {(int(address, 16), name) for address, name in listed}


@pytest.mark.parametrize("abi", LIBC)
def test_libc_slots_and_pointers_match_readelf(abi):
    path = installed(LIBC[abi])
    program = opened(path)
    listing = binutil(abi, "readelf", "-rW", path)
    slots = re.findall(r"^(\w+) +\w+ R_\w+_JUMP_SLOT +\S+ +([^@\s]+)", listing, re.M)
    assert slots
    for place, name in slots:
        target = program.bound_slots[int(place, 16)]
        assert program.externals[target].name == name
        assert number_at(program, int(place, 16), program.abi.word) == target
    places = re.findall(r"^([0-9a-f]{8,})(?: +\w+ R_(?!\w*(?:TLS|TPOFF|NONE))|$)", listing, re.M)
    assert set(program.pointers) == {int(place, 16) for place in places}


@pytest.mark.parametrize(
    ("flags", "kind", "independent"),
    [("-pie -fPIE", "executable", True), ("-no-pie", "executable", False), ("-shared -fPIC", "shared", True)],
)
@pytest.mark.parametrize("abi", LIBC)
def test_kinds_of_elf_file(tmp_path, abi, flags, kind, independent):
    program = opened(with_gcc(tmp_path, abi, PROGRAM, "-O2", "-Wl,-z,relro", *flags.split()))
    assert (program.kind, program.position_independent) == (kind, independent)
    assert program.entry == (address_of(program, "_start") if kind == "executable" else None)
    assert address_of(program, "frame_dummy") in program.initializers
    assert number_at(program, address_of(program, "hook"), program.abi.word) == address_of(program, "hidden")
    assert (address_of(program, "hook") in program.pointers) == independent
    sections = {section.name: section for section in program.sections}
    assert [sections[name].writable for name in (".init_array", ".got", ".data")] == [False, False, True]
    assert not sections[".text"].stubs
    assert all(section.stubs for name, section in sections.items() if name.startswith(".plt"))
    assert (program.global_pointer is not None) == (abi == "lp64d" and kind == "executable")


@pytest.mark.parametrize(("flag", "interposable"), [("-O1", True), ("-Wl,-Bsymbolic", False)])
def test_own_functions_may_be_interposed(tmp_path, flag, interposable):
    program = opened(with_gcc(tmp_path, "sysv64", PROGRAM, "-shared", "-fPIC", flag))
    (use,) = (symbol for symbol in program.symbols if symbol.name == "use")
    assert (use.exported, use.interposable) == (True, interposable)
    assert (("use", use.address) in program.externals.values()) == interposable


@pytest.mark.parametrize("abi", ["sysv64", "sysv32"])
def test_an_ifunc_in_a_static_executable(tmp_path, abi):
    text = """
        static int body(void) { return 0; }
        static void *choose(void) { return body; }
        int chosen(void) __attribute__((ifunc("choose")));
        int main(void) { return chosen(); }"""
    program = opened(with_gcc(tmp_path, abi, text, "-static"))
    assert address_of(program, "choose") in program.initializers
    bound = [program.externals.get(target) for target in program.bound_slots.values()]
    assert ("chosen", None) in bound


@pytest.mark.parametrize("style", ["gnu", "sysv"])
@pytest.mark.parametrize("abi", ["sysv64", "sysv32"])
def test_a_library_without_section_headers(tmp_path, abi, style):
    path = with_gcc(tmp_path, abi, PROGRAM, "-shared", "-fPIC", "-s", f"-Wl,--hash-style={style}")
    whole = opened(path)
    data = bytearray(whole.image)
    offset, counts = (0x28, 0x3C) if abi == "sysv64" else (0x20, 0x30)
    data[offset : offset + 4] = data[counts : counts + 4] = bytes(4)
    path.write_bytes(data)
    bare = opened(path)
    assert bare.symbols == whole.symbols
    assert bare.pointers.keys() == whole.pointers.keys()
    assert [entry.rows() for entry in bare.unwind] == [entry.rows() for entry in whole.unwind] != []
    assert not any(bare.section_at(address).writable for address in (bare.got - 1, address_of(bare, "pick")))
    assert bare.section_at(address_of(bare, "hook")).writable


@pytest.mark.parametrize(
    ("abi", "name"), [("win64", "t64.exe"), ("win32", "t32.exe"), ("win64", ""), ("win32", "")]
)
def test_pe_tables_match_objdump(abi, name):
    path = launcher(name) if name else installed(LIBSTDCXX[abi])
    program = opened(path)
    listing = binutil(abi, "objdump", "-p", path)
    base = int(re.search(r"^ImageBase\s+(\w+)", listing, re.M)[1], 16)
    assert (program.abi.name, program.image_base) == (abi, base)
    assert program.entry == base + int(re.search(r"^AddressOfEntryPoint\s+(\w+)", listing, re.M)[1], 16)
    imports = "".join(re.findall(r"DLL Name:.*?\n\n", listing, re.S))
    names = re.findall(r"^\t[0-9a-f]+\t +\d+ +(\S+)", imports, re.M)
    assert len(names) > 50
    assert [program.externals[target].name for target in program.bound_slots.values()] == names
    places = {base + int(place, 16) for place in re.findall(r"\[ *(\w+)\] (?:HIGHLOW|DIR64)", listing)}
    assert program.pointers.keys() - program.bound_slots.keys() == places
    exports = re.findall(r"\] (\w+) Export RVA", listing)
    assert {s.address for s in program.symbols if s.exported} == {
        base + int(offset, 16) for offset in exports
    }


@pytest.mark.parametrize("abi", ["win64", "win32"])
def test_mingw_symbols_and_tls_callbacks(tmp_path, abi):
    path = with_gcc(tmp_path, abi, PROGRAM, "-O2", output="program.exe")
    program = opened(path)
    listed = re.findall(r"^(\w+) [Tt] ([^.]\S*)", binutil(abi, "nm", path), re.M)
    assert {(int(address, 16), name) for address, name in listed if "etext" not in name} <= {
        (symbol.address, symbol.name) for symbol in program.symbols
    }
    assert not any(symbol.name.startswith(".text") for symbol in program.symbols)
    assert set(program.initializers) == {
        symbol.address
        for symbol in program.symbols
        if re.fullmatch(r"_+dyn_tls_(init|dtor)(@12)?", symbol.name)
    }


def test_safe_handlers_of_an_msvc_executable():
    program = opened(launcher("t32.exe"))
    assert program.exception_handlers
    assert set(program.exception_handlers) <= set(program.pointers.values())


def test_delay_imports_ordinals_and_guard_slots(tmp_path):
    text = """
        __declspec(dllimport) int late(void), numbered(void);
        void *__guard_check_icall_fptr, *__guard_dispatch_icall_fptr;
        const struct { unsigned size; char before[0x6c]; void **check, **dispatch; } _load_config_used = {
            0x80, {0}, &__guard_check_icall_fptr, &__guard_dispatch_icall_fptr};
        void __delayLoadHelper2(void) {}
        int entry(void) { return late() + numbered(); }"""
    with_clang(tmp_path, "x86_64-windows-msvc", text, output="a.obj")
    (tmp_path / "other.def").write_text("LIBRARY other.dll\nEXPORTS\nlate\nnumbered @7 NONAME\n")
    link = embedded("lld-link")
    run(*link, "-lib", "-machine:x64", "-def:other.def", "-out:other.lib", cwd=tmp_path)
    exports = (
        "-export:entry,@3,NONAME",
        "-export:__guard_dispatch_icall_fptr,DATA",
        "-export:sent=other.late",
    )
    run(*link, "-dll", "-noentry", "-delayload:other.dll", *exports, "a.obj", "other.lib", cwd=tmp_path)
    program = opened(tmp_path / "a.dll")
    assert {program.externals[target].name for target in program.bound_slots.values()} == {
        "late",
        "other.dll#7",
    }
    assert [(s.name, s.kind) for s in program.symbols] == [
        ("#3", "function"),
        ("__guard_dispatch_icall_fptr", "object"),
    ]
    assert program.special_slots[program.symbols[1].address] == "__guard_dispatch_icall_fptr"


def test_firmware_with_a_heap_laid_over_data(tmp_path):
    (tmp_path / "link.ld").write_text(
        "SECTIONS { .text 0 : { *(.text) } .data 0x100 : { *(.data) } .heap 0x100 (NOLOAD) : { . += 64; } }"
    )
    flags = ("-nostdlib", "-static", "-Tlink.ld", "-Wl,--no-check-sections,--build-id=none")
    program = opened(with_gcc(tmp_path, "ilp32", "nop\n.data\n.word 7\n", *flags, name="input.s"))
    assert (program.entry, number_at(program, 0x100, 4)) == (0, 7)
