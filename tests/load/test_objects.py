"""Objects are relocated as GNU ld does it."""

import re

import pytest

from callframe.load.program import TLS_DESCRIPTOR
from tests.load.building import (
    SWITCH,
    TARGETS,
    address_of,
    assembled,
    binutil,
    number_at,
    opened,
    with_clang,
    with_gcc,
)


def linked_by_ld(abi, path, program):
    """The bytes of each code and data section, when ld puts everything where we did."""
    sections = [
        s
        for s in program.sections
        if s.name.startswith((".text", ".data", ".rodata", ".rdata", ".sdata", ".srodata"))
    ]
    sections = [s for s in sections if "$" not in s.name]
    rules = [f".s{n} {s.address:#x} : {{ *({s.name}) }}" for n, s in enumerate(sections)]
    symbols = [f'"{external.name}" = {address:#x};' for address, external in program.externals.items()]
    script, output, dump = (path.with_suffix(suffix) for suffix in (".ld", ".out", ".bin"))
    rest = [f".bss {s.address:#x} : {{ *({s.name}) }}" for s in program.sections if s.name == ".bss"]
    script.write_text("\n".join([*symbols, "SECTIONS {", *rules, *rest, "/DISCARD/ : { *(*) } }"]))
    flags = {"ilp32": ["-melf32lriscv"]}.get(abi, [])
    if abi.startswith("win"):
        flags = [f"--image-base={program.image_base:#x}", "--section-alignment=16", "--file-alignment=16"]
        flags.append("--disable-reloc-section")
    binutil(abi, "ld", "--no-relax", *flags, "-T", script, path, "-o", output)
    for number, section in enumerate(sections):
        binutil(abi, "objcopy", f"--dump-section=.s{number}={dump}", output, path.with_suffix(".copy"))
        yield section, dump.read_bytes()[: section.size]


@pytest.mark.parametrize(
    ("abi", "flags"),
    [
        *((abi, "-fno-pic") for abi in TARGETS if abi != "win64"),
        ("sysv64", "-fpie"),
        ("sysv64", "-fno-pic -mcmodel=large"),
        ("lp64d", "-fno-pic -mcmodel=medany -ffunction-sections"),
        ("win64", "-mcmodel=small"),
    ],
)
def test_sections_match_what_ld_makes(tmp_path, abi, flags):
    path = with_gcc(tmp_path, abi, SWITCH, "-O2", "-c", *flags.split())
    program = opened(path)
    assert program.abi.name == abi
    compared = list(linked_by_ld(abi, path, program))
    assert len(compared) >= 3
    for section, expected in compared:
        assert section.data == expected, section.name


def test_every_riscv_branch_field_matches_ld(tmp_path):
    lines = [".text", "start:"]
    for bit in range(2, 12):
        for branch, reach in (("c.beqz a0,", 8), ("c.j", 11), ("beq a1, a2,", 12), ("jal t0,", 20)):
            if bit < reach:
                lines += [f"1: {branch} 2f", f".zero {(1 << bit) - 2}", f"2: {branch} 1b"]
    lines += ["jal start", ".data", ".2byte 2b - 1b", ".4byte 2b - 1b", ".8byte 2b - start"]
    path = with_gcc(tmp_path, "lp64d", "\n".join(lines) + "\n", "-c", name="input.s")
    for section, expected in linked_by_ld("lp64d", path, opened(path)):
        assert section.data == expected


@pytest.mark.parametrize("pic", ["-fno-pic", "-fPIC"])
@pytest.mark.parametrize("abi", TARGETS)
def test_taken_addresses_are_the_cases_and_the_function(tmp_path, abi, pic):
    flags = ("-O2", pic, "-g", "-fasynchronous-unwind-tables")
    listing = with_gcc(tmp_path, abi, SWITCH, *flags, "-S", output="listing.s").read_text()
    cases = re.findall(r"\.(?:long|quad|word)\s+(\.?L\d+)\b", listing.partition(".debug_")[0])
    program = opened(with_gcc(tmp_path, abi, listing, "-c", "-Wa,-L", name="listing.s"))
    assert len(cases) == 6
    assert set(program.taken.values()) == {address_of(program, name) for name in (*cases, "hidden")}


def test_a_table_of_distances_from_each_entry_is_no_jump_table(tmp_path):
    text = """
        .type a, @function; .type b, @function
        a: lea table(%rip), %rax; ret
        b: ret
        .section .rodata; table: .long a - ., b - ."""
    program = assembled(tmp_path, "x86_64-linux-gnu", text)
    assert list(program.taken.values()) == [address_of(program, "a"), address_of(program, "b")]


@pytest.mark.parametrize(
    ("triple", "text", "name"),
    [
        ("x86_64-linux-gnu", "f: call *far@GOTPCREL(%rip)", "far"),
        ("x86_64-linux-gnu", "f: lea x@tlsdesc(%rip), %rax", TLS_DESCRIPTOR),
        ("x86_64-windows-msvc", "f: call *__imp_far(%rip)", "far"),
        ("i686-windows-msvc", 'f: call *"__imp__far@4"', "_far@4"),
        ("i686-linux-gnu", "f: call *far@GOT", "far"),
        ("i686-linux-gnu", "f: call *far@GOT(%ebx)", "far"),
    ],
)
def test_x86_slots_hold_their_external(tmp_path, triple, text, name):
    program = assembled(tmp_path, triple, text + "\nend: ret")
    end = address_of(program, "end")
    origin = end if "%rip" in text else program.got if "%ebx" in text else 0
    slot = origin + number_at(program, end - 4, 4)
    target = program.bound_slots[slot]
    assert program.externals[target].name == name
    assert number_at(program, slot, program.abi.word) == target
    assert not program.section_at(slot).writable
    assert program.section_at(target) is None


def test_riscv_got_load(tmp_path):
    program = assembled(tmp_path, "riscv64-linux-gnu", ".option pic\n.option norvc\nf: la a0, far")
    start = address_of(program, "f")
    slot = start + (number_at(program, start, 4) & ~0xFFF) + (number_at(program, start + 4, 4) >> 20)
    assert program.externals[program.bound_slots[slot]].name == "far"


def test_branches_that_cannot_reach_keep_their_target(tmp_path):
    text = (
        "f: .reloc ., R_RISCV_BRANCH, far\n.insn 0x00b50063\ng: .reloc ., R_RISCV_RVC_JUMP, far\n.insn 0xa001"
    )
    program = assembled(tmp_path, "riscv64-linux-gnu", text)
    ((far, external),) = program.externals.items()
    assert external.name == "far"
    assert program.branch_targets == {address_of(program, "f"): far, address_of(program, "g"): far}


def test_riscv_uleb128_differences(tmp_path):
    text = "a: call far\n.zero 192\nb: ret\n.data\nlength: .uleb128 b - a"
    program = assembled(tmp_path, "riscv64-linux-gnu", text, "-mrelax")
    assert program.section_at(address_of(program, "length")).data == bytes([200 % 128 + 0x80, 1])


def test_riscv_data_marks_and_extensions(tmp_path):
    text = ".variant_cc f\n.globl f\nf: ret\ntable: .word 1, 2\ng: ret"
    program = assembled(tmp_path, "riscv64-linux-gnu", text, "-march=rv64gcv_zba_zvl256b")
    assert program.data_in_code == [(address_of(program, "table"), address_of(program, "g"))]
    assert {"c", "d", "v", "zba", "zvl256b"} <= program.features
    assert [(s.name, s.variant_convention) for s in program.symbols] == [
        ("f", True),
        ("table", False),
        ("g", False),
    ]


@pytest.mark.parametrize("abi", ["ilp32e", "ilp32f", "ilp32d", "lp64", "lp64f"])
def test_the_riscv_abi_comes_from_the_header(tmp_path, abi):
    assert opened(with_gcc(tmp_path, abi, "void f(void) {}", "-c")).abi.name == abi


@pytest.mark.parametrize("triple", ["x86_64-linux-gnu", "x86_64-windows-gnu", "i686-windows-msvc"])
def test_linkage_of_symbols(tmp_path, triple):
    text = """
        __attribute__((weak)) int replaceable(void) { return 1; }
        static int local(void) { return 2; }
        int a_function_with_a_long_name(void) { return local() + replaceable(); }"""
    program = opened(with_clang(tmp_path, triple, text, "-ffunction-sections"))
    assert {s.name.lstrip("_"): (s.kind, s.exported, s.interposable) for s in program.symbols} == {
        "replaceable": ("function", True, True),
        "local": ("function", False, False),
        "a_function_with_a_long_name": ("function", True, False),
    }
    assert not program.externals


@pytest.mark.parametrize(
    "flag", ["-ftls-model=global-dynamic", "-ftls-model=initial-exec", "-ftls-model=local-exec"]
)
@pytest.mark.parametrize("abi", ["sysv64", "sysv32", "lp64d"])
def test_thread_local_storage_loads(tmp_path, abi, flag):
    text = "extern __thread int a; static __thread int b; int f(void) { return a + b++; }"
    program = opened(with_gcc(tmp_path, abi, text, "-c", "-fPIC", "-O2", flag))
    assert "f" in {symbol.name for symbol in program.symbols}
    assert not program.taken


def test_bigobj_reads_like_the_ordinary_form(tmp_path):
    ordinary = opened(with_gcc(tmp_path, "win64", SWITCH, "-c", "-O2"))
    big = opened(with_gcc(tmp_path, "win64", SWITCH, "-c", "-O2", "-Wa,-mbig-obj"))
    assert big.image != ordinary.image
    assert (big.sections, big.symbols) == (ordinary.sections, ordinary.symbols)


@pytest.mark.parametrize("triple", ["x86_64-linux-gnu", "x86_64-windows-gnu"])
def test_more_sections_and_relocations_than_16_bits_count(tmp_path, triple):
    count = 66_000
    text = "".join(
        f'.section .text.{n},"{"ax" if "linux" in triple else "xr"}"\nf{n}: ret\n' for n in range(count)
    )
    program = assembled(tmp_path, triple, f"{text}.data\n.rept {count}\n.quad f{count - 1}\n.endr")
    last = address_of(program, f"f{count - 1}")
    assert program.section_at(last).name == f".text.{count - 1}"
    assert list(program.pointers.values()) == [last] * count


def test_a_huge_bss_leaves_externals_in_reach(tmp_path):
    program = assembled(
        tmp_path, "x86_64-linux-gnu", "f: call far\nend: ret\n.bss\n.zero 1 << 33\n.comm c, 8"
    )
    end = address_of(program, "end")
    assert program.externals[end + number_at(program, end - 4, 4)].name == "far"
