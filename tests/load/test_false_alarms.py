"""What tools leave in a file that must not be taken at its word."""

import pytest

import callframe
from callframe.errors import CallframeError
from callframe.inputs import program_from_text
from callframe.toolchain.tools import embedded
from tests.judges import need
from tests.load.building import SWITCH, build, opened, run, with_clang

CHAINED = """
.intel_syntax noprefix
.globl f
.seh_proc f
f:  push rbx
    .seh_pushreg rbx
    sub rsp, 48
    .seh_stackalloc 48
    .seh_endprologue
    test ecx, ecx
    je 1f
    .seh_startchained
    mov [rsp+40], rsi
    .seh_savereg rsi, {slot}
    .seh_endprologue
    mov esi, ecx
    call g
    mov rsi, [rsp+40]
    .seh_endchained
1:  mov ebx, 1
    call g
    add rsp, 48
    pop rbx
    ret
.seh_endproc
"""


@pytest.mark.parametrize(("slot", "rules"), [(40, []), (32, ["unwind-info"])])
def test_a_chained_entry_inside_its_parent(tmp_path, slot, rules):
    assembler = [need("llvm-mc-19"), "-triple=x86_64-windows-msvc", "-filetype=obj"]
    (function,) = callframe.check(build(tmp_path, assembler, CHAINED.format(slot=slot), name="a.s")).functions
    assert [each.rule for each in function.findings] == rules


def test_coffs_rodata_is_no_code(tmp_path):
    text = "section .rodata\nglobal table\ntable: db 255, 255, 255, 255\nsection .text\nglobal f\nf: ret\n"
    report = callframe.check(build(tmp_path, [need("nasm"), "-fwin64"], text, name="a.asm"))
    assert [(each.name, each.verdict) for each in report.functions] == [("f", "ok")]


FIRMWARE = """
void use(volatile char *p) { *p = 0; }
void dropped(void) { volatile char a[400]; use(a); use(a + 1); use(a + 2); use(a + 3); use(a + 4); }
__attribute__((section(".text.first"))) void reset(void) { volatile char a[8]; use(a); }
void also_dropped(void) { volatile char a[80]; use(a); use(a + 1); }
__attribute__((section(".vectors"))) void *const vectors[] = {(void *)0x20001000, reset};
"""


@pytest.mark.parametrize("triple", ["thumbv7m-none-eabi", "x86_64-none-elf"])
@pytest.mark.parametrize("first", ["KEEP(*(.vectors))", ""])
def test_only_real_code_has_an_entry_at_address_0(tmp_path, triple, first):
    flags = ("-O0", "-g", "-ffunction-sections", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables")
    path = with_clang(tmp_path, triple, FIRMWARE, *flags, output="a.o")
    text = f".text 0 : {{ {first} *(.text.first) *(.text*) }}"
    (tmp_path / "a.ld").write_text(f"SECTIONS {{ {text} /DISCARD/ : {{ *(.ARM.exidx*) }} }}")
    run(*embedded("ld.lld"), "--gc-sections", "-Ta.ld", "-ureset", "-e0x9000", path, "-oa.elf", cwd=tmp_path)
    program = opened(tmp_path / "a.elf")
    functions = {
        (each.address, each.address + each.size) for each in program.symbols if each.kind == "function"
    }
    assert {(each.start, each.end) for each in program.unwind if each.format == "dwarf"} == functions
    report = callframe.check(tmp_path / "a.elf")
    assert {each.name: each.verdict for each in report.functions} == {"reset": "ok", "use": "ok"}


@pytest.mark.parametrize(
    ("triple", "name"),
    [
        ("powerpc-linux-gnu", "PowerPC"),
        ("powerpc64le-linux-gnu", "PowerPC"),
        ("mipsel-linux-gnu", "MIPS"),
        ("loongarch64-linux-gnu", "LoongArch"),
        ("s390x-linux-gnu", "IBM Z"),
        ("sparcv9-linux-gnu", "SPARC"),
        ("avr", "AVR"),
        ("msp430", "MSP430"),
        ("hexagon", "Hexagon"),
        ("wasm32", "WebAssembly"),
    ],
)
def test_other_cpus_are_named_in_text_and_in_objects(tmp_path, triple, name):
    with pytest.raises(CallframeError, match=f"looks like {name}"):
        program_from_text(with_clang(tmp_path, triple, SWITCH, "-O1", "-S").read_text())
    with pytest.raises(CallframeError, match=name):
        opened(with_clang(tmp_path, triple, SWITCH, "-O1"))
