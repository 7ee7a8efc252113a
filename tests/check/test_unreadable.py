"""Unwind and debug data is read however it is compressed, and what cannot be read never passes for ok."""

import re
import struct
import subprocess
from pathlib import Path

import pytest
import zstandard
from elftools.elf.elffile import ELFFile

from callframe.load.compression import ZSTD, Packed, unpack
from tests.check.sources import build, findings, function, write
from tests.judges import gcc
from tests.load.building import binutil

# The push has no directive. There are enough of them that compression pays, or binutils would leave it out.
WRONG_TABLE = (
    ".cfi_sections .debug_frame\n"
    + "".join(
        f".globl _f{n}\n_f{n}: .cfi_startproc\npush $0; call .Lother; add $WORD, %SP; ret\n.cfi_endproc\n"
        for n in range(20)
    )
    + ".Lother: ret\n"
)
# It has no seventh argument.
WRONG_ARGUMENT = "".join(
    f'long f{n}(long a) {{ __asm__("mov 8(%%rsp), %0" : "=r"(a)); return a; }}\n' for n in range(20)
)


def built(abi, name, text, *flags):
    word, sp = ("4", "esp") if abi.endswith("32") else ("8", "rsp")
    source = write(name, text.replace("WORD", word).replace("SP", sp))
    subprocess.run([*gcc(abi), "-g", "-O2", "-nostdlib", *flags, source, "-o", "plain.bin"], check=True)
    return "plain.bin"


def compressed(abi, path, method):
    option = "--compress-debug-sections" + ("" if abi.startswith("win") else f"={method}")
    binutil(abi, "objcopy", option, path, "packed")
    return "packed"


def found(check, path):
    (file,) = check(path, "--format", "json").json["files"]
    return [
        (each["name"], one["rule"], one["line"]) for each in file["functions"] for one in each["findings"]
    ]


@pytest.mark.parametrize("kind", ["-c", "-shared"])
@pytest.mark.parametrize(
    ("abi", "method"),
    [
        ("sysv64", "zstd"),
        ("sysv32", "zstd"),
        ("sysv64", "zlib"),
        ("sysv32", "zlib-gnu"),
        ("win64", "zlib-gnu"),
        ("win32", "zlib-gnu"),
    ],
)
def test_a_compressed_unwind_table_gives_the_same_findings(check, abi, method, kind):
    plain = built(abi, "a.s", WRONG_TABLE, kind)
    packed = compressed(abi, plain, method)
    if method == "zlib-gnu":
        assert b".zdebug_frame" in Path(packed).read_bytes()
    else:
        assert re.search(r"\.debug_frame .* C ", binutil(abi, "readelf", "-SW", packed))
    assert "unwind-info" in {rule for _, rule, _ in found(check, plain)}
    assert found(check, packed) == found(check, plain)


@pytest.mark.parametrize("method", ["zstd", "zlib-gnu"])
def test_compressed_prototypes_give_the_same_findings(check, method):
    plain = built("sysv64", "a.c", WRONG_ARGUMENT, "-c")
    assert ("f0", "argument-access", 1) in found(check, plain)
    assert found(check, compressed("sysv64", plain, method)) == found(check, plain)


def test_mingw_compresses_as_it_assembles(check):
    expected = found(check, built("win32", "a.s", WRONG_TABLE, "-c"))
    assert b".zdebug_frame" in Path(built("win32", "a.s", WRONG_TABLE, "-c", "-gz")).read_bytes()
    assert found(check, "plain.bin") == expected


def test_zstd_data_may_be_several_frames():
    frames = zstandard.compress(b"a" * 300_000) + zstandard.compress(b"b" * 300_000)
    assert unpack([Packed(ZSTD, 600_000, frames)]) == [b"a" * 300_000 + b"b" * 300_000]


def patch(path, section, offset, data):
    with open(path, "r+b") as file:
        file.seek(ELFFile(file).get_section_by_name(section)["sh_offset"] + offset)
        file.write(data)
    return path


@pytest.mark.parametrize("method", ["zlib", "zstd"])
@pytest.mark.parametrize(
    ("name", "text", "section"),
    [("a.s", WRONG_TABLE, ".debug_frame"), ("a.c", WRONG_ARGUMENT, ".debug_info")],
    ids=["frame", "info"],
)
@pytest.mark.parametrize(
    ("offset", "data", "message"),
    [
        (0, b"\x09", "compressed in an unknown way"),
        (8, struct.pack("<Q", 1 << 40), "more than the limit of 256 MiB"),
        (8, struct.pack("<Q", 24), "compressed data is corrupt"),
        (8, struct.pack("<Q", 1 << 20), "compressed data is corrupt"),
        (24, b"\xff" * 8, "compressed data is corrupt"),
    ],
)
def test_a_section_that_cannot_be_unpacked_is_an_error(
    check, method, name, text, section, offset, data, message
):
    result = check(
        patch(compressed("sysv64", built("sysv64", name, text, "-c"), method), section, offset, data)
    )
    assert (result.status, result.out) == (2, "")
    assert f"packed: cannot read {section}" in result.said
    assert message in result.said


@pytest.mark.parametrize(
    ("section", "offset", "data"),
    [
        (".debug_info", 0, b"\xff" * 16),
        (".debug_info", 0, bytes(16)),
        (".debug_info", 12, b"\x7f"),
        (".debug_abbrev", 0, bytes(8)),
    ],
)
def test_corrupt_prototypes_are_an_error(check, section, offset, data):
    result = check(patch(built("sysv64", "a.c", WRONG_ARGUMENT, "-shared"), section, offset, data))
    assert result.status == 2
    assert "cannot read .debug_info" in result.said


def test_a_line_table_that_cannot_be_unpacked_costs_only_the_lines(check):
    packed = compressed("sysv64", built("sysv64", "a.c", WRONG_ARGUMENT, "-c"), "zstd")
    assert ("f0", "argument-access", None) in found(check, patch(packed, ".debug_line", 0, b"\x09"))


def with_landing_pad(table):
    body = ".cfi_startproc; .cfi_lsda 0x1b, .Ltable; push %rax; .cfi_def_cfa_offset 16; call g; jmp 1f"
    code = function("f", body, ".Lpad: mov $1, %ebx", "1: pop %rcx; .cfi_def_cfa_offset 8")
    return build("a.o", f'{code}.cfi_endproc\n.section .gcc_except_table, "a"\n.Ltable: {table}\n', "-c")


def test_a_function_whose_exception_table_cannot_be_read_is_undecided(check):
    sound = with_landing_pad(".byte 255, 255, 1, 4, 1, 5, .Lpad - f, 0")
    assert ("f", "callee-saved", "rbx") in findings(check(sound, "--format", "json").json)
    for table in (".byte 255, 255, 1, 99, 1, 5", ".byte 255, 255, 1, 4, 1, 5, 127, 0"):
        (function,) = check(with_landing_pad(table), "--format", "json").json["files"][0]["functions"]
        assert (function["verdict"], function["reason_kind"]) == ("undecided", "unreadable-table")
