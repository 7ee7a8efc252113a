"""Rows against `readelf -wF`, and landing pads against the labels in the compiler's listing."""

import re

import pytest

from callframe.errors import CallframeError
from callframe.unwind.model import RETURN_ADDRESS, Location
from tests.load.building import (
    LIBC,
    LIBSTDCXX,
    SWITCH,
    address_of,
    assembled,
    binutil,
    installed,
    opened,
    with_clang,
    with_gcc,
)
from tests.unwind.tables import row_at, standard_tables

_FDE = ".globl f\nf: .cfi_startproc\n{}\nret\n.cfi_endproc"


def assert_agrees(entry, expected):
    rows = entry.rows()
    for address, cfa, columns in expected:
        row = row_at(rows, address)
        assert cfa in ("exp", f"{row.cfa.register}{row.cfa.offset:+}"), hex(address)
        assert row.saved.keys() <= {*columns, RETURN_ADDRESS}
        for name, rule in columns.items():
            ours = row.saved.get(name)
            if rule in ("u", "s"):  # readelf prints `u` for no rule as well as for an undefined one
                assert ours in (None, Location("undefined"), Location("value", "ra")), hex(address)
            elif rule[0] == "c":
                assert ours == Location("at", None, int(rule[1:])), hex(address)
            elif rule[0] == "r":
                assert ours == Location("value", rule.partition("(")[2][:-1]), hex(address)
            else:
                assert ours is not None


@pytest.mark.parametrize("abi", [*LIBC, "win32"])
def test_whole_libraries(abi):
    path = installed(LIBC.get(abi) or LIBSTDCXX[abi])
    program = opened(path)
    tables = standard_tables(abi, path)
    tables = [table for table in tables if table.start < table.end and program.section_at(table.start)]
    assert len(tables) > 500
    assert {(entry.start, entry.end) for entry in program.unwind} == {table[:2] for table in tables}
    for table in tables[::3]:
        assert_agrees(program.unwind_at(table.start), table.rows)


@pytest.mark.parametrize("flag", ["-fasynchronous-unwind-tables", "-fno-asynchronous-unwind-tables"])
@pytest.mark.parametrize("abi", ["sysv64", "sysv32", "lp64d", "ilp32"])
def test_objects_with_eh_frame_or_debug_frame(tmp_path, abi, flag):
    path = with_gcc(tmp_path, abi, SWITCH, "-c", "-O1", "-g", "-fno-pic", flag)
    program = opened(path)
    base = program.section_at(address_of(program, "pick")).address
    tables = standard_tables(abi, path)
    assert [(entry.start - base, entry.end - base) for entry in program.unwind] == [t[:2] for t in tables]
    assert len(tables[-1].rows) > 2
    for entry, table in zip(program.unwind, tables, strict=True):
        assert_agrees(entry, [(base + address, *rest) for address, *rest in table.rows])


@pytest.mark.parametrize(
    ("directive", "key", "location"),
    [
        (".cfi_val_offset %rbx, -24", "rbx", Location("value", None, -24)),
        (".cfi_val_offset %rbx, 24", "rbx", Location("value", None, 24)),
        (".cfi_offset %rbx, 16", "rbx", Location("at", None, 16)),
        (".cfi_offset %xmm6, -32", "xmm6", Location("at", None, -32)),
        (".cfi_register %rip, %rdi", RETURN_ADDRESS, Location("value", "rdi")),
        (".cfi_undefined %rip", RETURN_ADDRESS, Location("undefined")),
        (".cfi_undefined %rip\n.cfi_restore %rip", RETURN_ADDRESS, Location("at", None, -8)),
        (".cfi_offset %rbx, -16\n.cfi_same_value %rbx", "rbx", None),
        (".cfi_escape 0x12, 6, 0x7e", "cfa", Location("value", "rbp", 16)),  # def_cfa_sf
        (".cfi_escape 0x10, 3, 2, 0x76, 0x70", "rbx", Location("at", "rbp", -16)),  # breg6 -16
        (".cfi_escape 0x10, 3, 2, 0x38, 0x1c", "rbx", Location("at", None, -8)),  # lit8; minus
        (".cfi_escape 0x0f, 3, 0x76, 0x78, 0x06", "cfa", Location("at", "rbp", -8)),  # breg6 -8; deref
        (".cfi_escape 0x0f, 5, 0x77, 40, 0x06, 0x23, 8", "cfa", Location("opaque", "rsp", 40, 8)),
        (".cfi_escape 0x0f, 5, 0x77, 0, 0x76, 0, 0x22", "cfa", Location("opaque")),  # rsp + rbp
    ],
)
def test_rules(tmp_path, directive, key, location):
    (entry,) = assembled(tmp_path, "x86_64-linux-gnu", _FDE.format(directive)).unwind
    (row,) = entry.rows()
    assert {"cfa": row.cfa, **row.saved}.get(key) == location


def test_pushed_arguments_and_signal_frames(tmp_path):
    text = _FDE.format(".cfi_signal_frame\nnop\n.cfi_escape 0x2e, 16")
    (entry,) = assembled(tmp_path, "i686-linux-gnu", text).unwind
    assert entry.system_frame
    assert [row.pushed_arguments for row in entry.rows()] == [0, 16]


def test_another_return_column(tmp_path):
    text = _FDE.format(".cfi_return_column t0\n.cfi_offset ra, -8")
    (row,) = assembled(tmp_path, "riscv64-linux-gnu", text).unwind[0].rows()
    assert row.saved == {RETURN_ADDRESS: Location("value", "t0"), "ra": Location("at", None, -8)}


@pytest.mark.parametrize("escape", ["0x0b", "0x3f, 0", "0x0f, 99"])
def test_a_corrupt_entry_fails_alone(tmp_path, escape):
    text = _FDE.format(f".cfi_escape {escape}") + "\ng: .cfi_startproc\nret\n.cfi_endproc"
    broken, sound = assembled(tmp_path, "x86_64-linux-gnu", text).unwind
    with pytest.raises(CallframeError, match="corrupt"):
        broken.rows()
    assert sound.rows()[0].cfa == Location("value", "rsp", 8)


@pytest.mark.parametrize("abi", ["sysv64", "sysv32"])
def test_plt_rows_follow_each_push(tmp_path, abi):
    path = with_gcc(tmp_path, abi, SWITCH, "-shared", "-fPIC", "-Wl,-z,lazy")
    program = opened(path)
    listing = binutil(abi, "objdump", "-d", "-j", ".plt", "--no-show-raw-insn", path).partition("@plt>:")[2]
    instructions = re.findall(r"^ +(\w+):\t(\w+)", listing, re.M)
    assert [name for _, name in instructions[:3]] == ["jmp", "push", "jmp"]
    rows = program.unwind_at(int(instructions[0][0], 16)).rows()
    words = [row_at(rows, int(address, 16)).cfa.offset // program.abi.word for address, _ in instructions[:3]]
    assert words == [1, 1, 2]


@pytest.mark.parametrize(
    "triple",
    ["x86_64-linux-gnu", "i686-linux-gnu", "riscv64-linux-gnu", "x86_64-windows-gnu", "i686-windows-gnu"],
)
def test_landing_pads(tmp_path, triple):
    text = (
        "struct G { ~G(); }; void use(int); void f() { G g; use(1); try { use(2); } catch (int) { use(3); } }"
    )
    listing = with_clang(tmp_path, triple, text, "-O1", "-S", "-fverbose-asm", name="input.cpp").read_text()
    listing = re.sub(r"\.?L(tmp|func_begin)", r"own_\1", listing)  # the assembler has such labels too
    sites = re.findall(r"Call between (\S+) and (\S+)\n.*jumps to (\S+)", listing)
    program = assembled(tmp_path, triple, listing, "-Wa,-L")
    assert len(sites) >= 3
    expected = [tuple(address_of(program, label) for label in site) for site in sites]
    assert [pad[:3] for entry in program.unwind for pad in entry.landing_pads()] == expected
