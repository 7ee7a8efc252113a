"""AArch64 text. GNU's assembler and objdump, and LLVM's tools, say what it means."""

import subprocess
from pathlib import Path

import pytest

import callframe
from callframe.abi import find_abi
from callframe.load import load
from callframe.prototype import libclang, reading
from callframe.toolchain import tools
from callframe.toolchain.assembly import assemble
from callframe.toolchain.options import BuildOptions

SAMPLE = str(Path(__file__).with_name("sample.c"))
TRIPLES = {
    "aapcs64": "aarch64-linux-gnu",
    "apple-arm64": "arm64-apple-macos11",
    "win-arm64": "aarch64-windows-msvc",
}
GNU_ONLY = r"""
# A comment, though 1: is no label here
	.arch armv8.2-a+crypto+fp16
	.macro name alias, letter, number
	\alias .req \letter\number
	.endm
	name wide, x, 3
	name narrow, w, 4
	name vector, v, 5
	.func f
f:	mov ip0, IP1; fcmp d0, #0
	fcmeq v0.4s, v1.4s, 0
	mul v0.4s, v1.4s, v2.4s[1]
	add x0, x1, x2, uxtw #2
	cmp x0, x1, sxtb
	sub x0, x1, wide, sxtw
	add x0, x1, narrow, uxth
	uxtw narrow, narrow
	uxtw w0, w1
	aese vector.16b, v0.16b
	ldr x0, [x1, w2, uxtw #3]
	.inst 0xd503201f
	ret
	.endfunc
	.unreq wide
"""


def output(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def clang(abi, *flags):
    return output(*tools.embedded("clang"), f"--target={TRIPLES[abi]}", "-O0", SAMPLE, *flags)


def code_of(program):
    return next(each.data for each in program.sections if each.name == ".text")


def verdicts(text, **options):
    report = callframe.check(text=text, **options)
    return report.files[0].abi, [each.verdict for each in report.functions]


def test_gnu_spellings_give_the_bytes_that_gnu_gives(tmp_path):
    (tmp_path / "f.s").write_text(GNU_ONLY)
    output("aarch64-linux-gnu-as", tmp_path / "f.s", "-o", tmp_path / "f.o")
    expected = code_of(load((tmp_path / "f.o").read_bytes(), "f.o"))
    assert code_of(assemble(GNU_ONLY, "f.s", BuildOptions())) == expected


@pytest.mark.parametrize("abi", TRIPLES)
def test_what_a_compiler_writes_is_ok_and_tells_its_system(abi):
    assert verdicts(clang(abi, "-g", "-S", "-o", "-")) == (abi, ["ok"] * 8)


@pytest.mark.parametrize(
    ("abi", "lister"),
    [
        ("aapcs64", "aarch64-linux-gnu-objdump -d"),
        ("aapcs64", "llvm-objdump-19 -dr"),
        ("apple-arm64", "llvm-objdump-19 -dr"),
        ("apple-arm64", "llvm-otool-19 -tV"),
    ],
)
def test_a_disassembly_is_read_back(abi, lister, tmp_path):
    clang(abi, "-c", "-o", tmp_path / "sample.o")
    listing = output(*lister.split(), tmp_path / "sample.o")
    assert verdicts(listing) == (abi, ["ok"] * 8)
    assert "violation" in verdicts(listing.replace("ldp\tx29, x30", "ldp\tx30, x29"))[1]


def test_a_listing_of_lldb_is_read_back():
    listing = """a.out`main:
    0x100003f70 <+0>:  stp    x29, x30, [sp, #-0x10]!
->  0x100003f74 <+4>:  cbz    w0, 0x100003f80           ; <+16>
    0x100003f78 <+8>:  bl     0x100003f98               ; symbol stub for: puts
    0x100003f7c <+12>: ldp    x29, x30, [sp], #0x10
    0x100003f80 <+16>: ret
"""
    (function,) = callframe.check(text=listing).functions
    assert (function.name, [each.rule for each in function.findings]) == ("main", ["stack-balance"])


@pytest.mark.parametrize(
    ("text", "abi"),
    [
        ("add:\n add x0, x0, x1\n ret", "aapcs64"),
        ("square(int):\n mul w0, w0, w0\n ret", "aapcs64"),
        ("half:\n fmul d0, d0, d1\n ret", "aapcs64"),
        (".globl _start\n_start:\n mov x8, #93\n svc #0", "aapcs64"),
        (".globl _start\n_start:\n mov X16, #1\n svc #0x80", "apple-arm64"),
        (".globl _twice\n_twice:\n add.4s v0, v0, v0 ; ret\n ret", "apple-arm64"),
        (".macro bump\n add $0, $0, #1\n.endmacro\n.globl _f\n_f: mov w0, w1\n bump w0\n ret", "apple-arm64"),
        (".def f; .scl 2; .type 32; .endef\nf: mov w0, #1\n ret", "win-arm64"),
        ("f:\n addi x10, x10, 1\n add x11, x10, x12\n ret", "lp64d"),
    ],
)
def test_a_few_lines_tell_the_convention(text, abi):
    assert verdicts(text)[0] == abi


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("push x19", "stp x29, x30"),
        ("add x0, w1, w2", "mixes x and w"),
        ("mov x0, #0x12345", "ldr x0, =0x12345"),
    ],
)
def test_a_slip_is_explained(line, words):
    with pytest.raises(callframe.CallframeError, match=words) as caught:
        callframe.check(text=f"f:\n {line}\n ret", abi="aapcs64")
    assert caught.value.line == 2


def test_a_text_for_another_system_keeps_its_prototypes(tmp_path):
    """Apple packs the tenth int at sp+4, and Linux has it at sp+8."""
    header = tmp_path / "tenth.h"
    header.write_text(f"int tenth({', '.join(['int'] * 10)});")
    for name in ("tenth", "_tenth"):
        text = f".globl {name}\n{name}:\n ldr w0, [sp, #4]\n ret"
        found = [verdicts(text, abi=abi, headers=[header])[1] for abi in ("apple-arm64", "aapcs64")]
        assert found == [["ok"], ["violation"]]


def test_extended_register_of_either_width_without_aliases(tmp_path):
    text = (
        "f: sub x0, x1, w2, uxtx\nadd x0, sp, lr, uxtw\nuxtw w0, wzr\nuxtw x0, w1\n"
        ".irp r, 2, 3\nsub x0, x1, x\\r, uxtw\nuxtw w\\r, w\\r\n.endr\nret\n"
    )
    (tmp_path / "f.s").write_text(text)
    output("aarch64-linux-gnu-as", str(tmp_path / "f.s"), "-o", str(tmp_path / "f.o"))
    expected = code_of(load((tmp_path / "f.o").read_bytes(), "f.o"))
    assert code_of(assemble(text, "f.s", BuildOptions(abi="aapcs64"))) == expected


@pytest.mark.parametrize(
    "address", ["_table+(0)", "_table + 8", "_table+(2*(3+1))", "(_table+8)", "_table+(8)+8"]
)
def test_page_operator_applies_to_a_whole_sum(address):
    text = ".globl _f\n_f: adrp x0, {}\nadd x1, x0, {}\nldr x0, [x0, {}]\nret\n.data\n_table: .zero 64\n"
    apple = text.format(f"{address}@PAGE", *[f"{address}@PAGEOFF"] * 2)
    gnu = text.format(address, *[f":lo12:{address}"] * 2)
    ours, expected = (
        code_of(assemble(each, "f.s", BuildOptions(abi="apple-arm64"))) for each in (apple, gnu)
    )
    assert ours == expected


@pytest.mark.parametrize(
    ("heading", "abi"), [("Contents of (__TEXT,__text) section\n", "apple-arm64"), ("", "aapcs64")]
)
@pytest.mark.parametrize("start", [0xB18, 0xD10])
def test_otool_target_that_is_spelled_like_a_register(heading, abi, start):
    code = [f"cbz\tx0, {start + 8:#x}", "mov\tx0, #0x1", "ret"]
    rows = "".join(f"{start + 4 * n:016x}\t{each}\n" for n, each in enumerate(code))
    assert verdicts(f"{heading}f:\n{rows}") == (abi, ["ok"])


@pytest.mark.parametrize("removed", ["", "#ifdef ABSENT\nf: ldp x0, x1, [x2]\nret\n#endif\n"])
def test_text_without_code_may_have_words_of_four_bytes(removed):
    program = assemble(f"{removed}.data\n.word 0xc0000000\n", "f.S", BuildOptions())
    assert next(each.data for each in program.sections if each.name == ".data") == b"\0\0\0\xc0"
    assert not removed or program.abi.name == "aapcs64"


@pytest.mark.parametrize(
    "processor", ["-march=armv8-a+sve", "-march=armv8-a+sve+unheard", "-mcpu=neoverse-v1"]
)
def test_header_sees_the_macros_of_the_processor(processor):
    text = "#ifdef __ARM_FEATURE_SVE\nint scalable(void);\n#endif\nint plain(void);"
    for abi, expected in (("aapcs64", {"scalable", "plain"}), ("sysv64", {"plain"})):
        names = {
            each.spelling
            for each in libclang.functions(reading.read(text, find_abi(abi), (), [processor]).unit)
        }
        assert names & {"scalable", "plain"} == expected
