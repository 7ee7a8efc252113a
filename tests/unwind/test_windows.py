"""Windows unwind codes, against the DWARF that GCC writes beside them and against hand-made tables."""

import re

import pytest

from callframe.errors import CallframeError
from callframe.unwind.model import RETURN_ADDRESS, Location
from tests.load.building import (
    LIBSTDCXX,
    address_of,
    assembled,
    binutil,
    installed,
    launcher,
    opened,
    with_clang,
)
from tests.unwind.tables import row_at, standard_tables

TRIPLE = "x86_64-windows-msvc"


def at(offset):
    return Location("at", None, offset)


def by_hand(folder, functions, xdata):
    """Functions of 32 bytes each, whose unwind information is at the labels `<name>_info`."""
    code = "".join(f"{name}: .zero 32\n" for name in functions)
    table = "".join(f".rva {name}, {name}+32, {name}_info\n" for name in functions)
    return assembled(folder, TRIPLE, f'{code}.section .pdata,"dr"\n{table}.section .xdata,"dr"\n{xdata}')


def test_prologs_agree_with_the_dwarf_beside_them():
    path = installed(LIBSTDCXX["win64"])
    program = opened(path)
    compared = 0
    for table in standard_tables("win64", path):
        entry = program.unwind_at(table.start)
        prolog = [row for row in table.rows if entry and entry.start < row[0] <= entry.prologue_end]
        for address, cfa, columns in prolog:
            row = row_at(entry.rows(), address)
            assert entry.format == "windows"
            assert f"{row.cfa.register}{row.cfa.offset:+}" == cfa, hex(address)
            assert row.saved == {name: at(int(rule[1:])) for name, rule in columns.items() if rule != "u"}
            compared += 1
    assert compared > 5000


def test_an_msvc_executable_matches_objdump():
    path = launcher("t64.exe")
    program = opened(path)
    blocks = re.findall(
        r"\(rva: \w+\): (\w+) - (\w+)\n((?:\t.*\n)+)", binutil("win64", "objdump", "-p", path)
    )
    assert len(blocks) > 100
    for start, end, codes in blocks:
        entry = program.unwind_at(int(start, 16))
        assert (entry.start, entry.end) == (int(start, 16), int(end, 16))
        last = entry.rows()[-1]
        pushed = re.findall(r": push (\w+)", codes)[::-1]
        depth = 8 + 8 * len(pushed) + sum(int(size, 16) for size in re.findall(r"rsp = rsp - (\w+)", codes))
        expected = {name: at(-8 * n) for n, name in enumerate([RETURN_ADDRESS, *pushed], 1)}
        expected |= {
            name: at(int(o, 16) - depth) for name, o in re.findall(r"save (\w+) at rsp \+ (\w+)", codes)
        }
        assert last.saved == expected
        register, offset = next(iter(re.findall(r"FPReg: (\w+) = rsp \+ (\w+)", codes)), ("rsp", "0"))
        assert last.cfa == Location("value", register, depth - int(offset, 16))


def test_large_and_far_codes(tmp_path):
    text = """
        f: .seh_proc f
        nop; .seh_pushframe @code
        nop; .seh_stackalloc 0x200000
        nop; .seh_savereg %rsi, 0x100000
        nop; .seh_savexmm %xmm15, 0x180000
        .seh_endprologue
        ret; .seh_endproc"""
    (entry,) = assembled(tmp_path, TRIPLE, text).unwind
    row, depth = entry.rows()[-1], 0x200000 + 16
    assert entry.system_frame
    assert row.cfa == Location("value", "rsp", depth)
    assert (row.saved["rsi"], row.saved["xmm15"]) == (at(0x100000 - depth), at(0x180000 - depth))


def test_a_chained_entry_adds_to_its_parent(tmp_path):
    xdata = """
        f_info: .byte 1, 5, 2, 0,  5, 0x32,  1, 0x30  # push rbx; sub 32
        part_info: .byte 0x21, 5, 2, 0,  5, 0x64, 6, 0  # rsi at rsp+48
        .rva f, f+32, f_info"""
    function, part = by_hand(tmp_path, ["f", "part"], xdata).unwind
    assert (function.parent, part.parent) == (None, function.start)
    first, second = part.rows()
    assert first[1:] == function.rows()[-1][1:]
    assert (second.address, second.saved) == (
        part.start + 5,
        {RETURN_ADDRESS: at(-8), "rbx": at(-16), "rsi": at(0)},
    )


def test_version_2_epilog_codes_change_no_row(tmp_path):
    xdata = "f_info: .byte 2, 1, 3, 0,  2, 0x16,  9, 0x06,  1, 0x70,  0, 0"
    (entry,) = by_hand(tmp_path, ["f"], xdata).unwind
    assert [(row.cfa.offset, row.saved.get("rdi")) for row in entry.rows()] == [(8, None), (16, at(-16))]


@pytest.mark.parametrize(
    ("info", "message"),
    [
        (".byte 0x21, 0, 0, 0\n.rva f, f+32, f_info", "no end"),
        (".byte 1, 1, 1, 0,  1, 0x0f", "unknown code 15"),
        (".byte 1, 1, 9, 0", "cut short"),
        (".byte 3, 0, 0, 0", "version 3"),
    ],
)
def test_corrupt_information(tmp_path, info, message):
    (entry,) = by_hand(tmp_path, ["f"], f"f_info: {info}").unwind
    assert (entry.parent, entry.landing_pads()) == (None, [])
    with pytest.raises(CallframeError, match=message):
        entry.rows()


def test_scope_tables(tmp_path):
    text = "int use(int); void f(void) {"
    text += "__try { __try { use(1); } __finally { use(2); } } __except (use(3)) {} }"
    listing = with_clang(tmp_path, TRIPLE, text, "-S", "-fverbose-asm", "-fms-extensions").read_text()
    program = assembled(tmp_path, TRIPLE, listing, "-Wa,-L")

    def labelled(comment):
        names = re.findall(rf'\.long\s+\(?"?([^\s"]+?)"?\)?@IMGREL.*# {comment}', listing)
        return {address_of(program, name) for name in names}

    entry = program.unwind_at(address_of(program, "f"))
    assert {pad.target for pad in entry.landing_pads()} == labelled("ExceptionHandler") != set()
    assert set(entry.funclets()) == labelled("FinallyFunclet") | labelled("FilterFunction")
    assert len(entry.funclets()) == 2


def test_cxx_funclets(tmp_path):
    text = (
        'struct G { ~G(); }; void use(); extern "C" void f() { G g; try { use(); } catch (int) { use(); } }'
    )
    program = opened(with_clang(tmp_path, TRIPLE, text, name="input.cpp"))
    funclets = [symbol.address for symbol in program.symbols if symbol.name.startswith(("?catch$", "?dtor$"))]
    assert len(funclets) == 2
    assert program.unwind_at(address_of(program, "f")).funclets() == funclets


def test_compressed_cxx_tables_and_a_bare_cookie(tmp_path):
    xdata = """
        f_info: .byte 0x19, 0, 0, 0; .rva __CxxFrameHandler4, info
        catch_info: .byte 0x19, 0, 0, 0; .rva __GSHandlerCheck; .long 0x28
        cleanup_info: .byte 1, 0, 0, 0
        info: .byte 0x38; .rva cleanups, tries, states
        cleanups: .byte 2 * 2,  8,  14; .rva cleanup
        tries: .byte 2,  0, 0, 2; .rva catches
        catches: .byte 2,  0x11; .short 0x40 << 2 | 1; .rva catch; .byte 2 * 20
        states: .byte 2 * 2,  2 * 4, 2,  2 * 6, 0"""
    function, catch, cleanup = by_hand(tmp_path, ["f", "catch", "cleanup"], xdata).unwind
    assert function.funclets() == [catch.start, cleanup.start]
    assert function.landing_pads() == [(*(function.start + offset for offset in (4, 10, 20)), False)]
    assert (catch.funclets(), catch.landing_pads()) == ([], [])
