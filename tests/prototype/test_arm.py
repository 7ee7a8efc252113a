"""Arm's conventions and their variants, held against the code that Clang and GCC make."""

import re
import subprocess

import pytest

import callframe
from callframe import CallframeError
from callframe.abi import abi_of, find_abi
from callframe.inputs import open_program
from callframe.prototype import parse_signatures, signatures_for
from tests.judges import gcc
from tests.prototype.test_attributes import assembly, clang

X_REGISTERS = [f"x{n}" for n in (*range(18), *range(19, 29))]
V_REGISTERS = [f"v{n}" for n in range(32)]


def bodies(listing):
    return dict(re.findall(r"(?ms)^_?(\w+):(.*?)^\s*(?:ret|bx\s+lr|pop\s+\{[^}]*pc\})", listing))


def clobbering(head, registers):
    listed = ", ".join(f'"{each}"' for each in registers)
    return f'{head} {{ asm volatile("" ::: {listed}); }}\n'


def saved_on_aarch64(body):
    stored = " ".join(re.findall(r"\bst[rp]\s+([^\[]*)", body))
    sizes = {"x": 8, "d": 8, "q": 16, "z": 16}
    return {
        ("x" if bank == "x" else "v") + number: sizes[bank]
        for bank, number in re.findall(r"\b([xdqz])(\d+)", stored)
        if bank + number not in ("x29", "x30")
    }


@pytest.mark.parametrize("abi", ["aapcs64", "apple-arm64", "win-arm64"])
def test_each_variant_preserves_what_clang_saves(abi):
    attributes = ["nothrow", "preserve_most", "preserve_all", "aarch64_vector_pcs"]
    heads = [f"__attribute__(({each})) void f{index}(void)" for index, each in enumerate(attributes)]
    source = "".join(clobbering(head, X_REGISTERS + V_REGISTERS) for head in heads)
    compiled = bodies(assembly(clang(abi), source))
    for signature in parse_signatures(source, abi):
        ours = {name: size for name, size in abi_of(signature).preserved if name != "x29"}
        assert ours == saved_on_aarch64(compiled[signature.name]), signature.attributes


def test_sve_arguments_bring_the_registers_that_gcc_saves():
    scalable = [f"z{n}" for n in range(32)] + [f"p{n}" for n in range(16)]
    source = "#include <arm_sve.h>\n" + clobbering("void f(svbool_t p)", scalable)
    stored = re.findall(r"str\s+([zp]\d+)", assembly(gcc("aapcs64"), source, "-march=armv8-a+sve"))
    (signature,) = parse_signatures(source, "aapcs64")
    assert set(abi_of(signature).scalable_preserved) == set(stored)


def test_sve_values_travel_where_gcc_takes_them_from():
    source = """#include <arm_sve.h>
        svint32_t after(double d, svint32x2_t pair, float f, svint32_t it) { return it; }
        svbool_t third(svbool_t a, svint8_t v, svbool_t b, svbool_t it) { return it; }
        svint8_t spilled(long n, svint8x4_t a, svint8x4_t b, svint8_t it) { return it; }"""
    compiled = bodies(assembly(gcc("aapcs64"), source, "-march=armv8-a+sve"))
    for signature in parse_signatures(source, "aapcs64"):
        named = re.findall(r"\b[zpx]\d+", compiled[signature.name].strip().splitlines()[-1])
        ours = (signature.result, signature.parameters[-1])
        assert [each.pieces[0].register for each in ours] == [named[0], named[-1]]


@pytest.mark.parametrize("abi", ["aapcs32", "aapcs32-vfp"])
def test_32_bit_code_preserves_what_gcc_saves(abi):
    registers = [f"r{n}" for n in range(13)] + [f"d{n}" for n in range(32)]
    flags = ["-marm", "-mfpu=neon", *["-mfloat-abi=softfp"] * (abi == "aapcs32")]
    listing = assembly(gcc(abi), clobbering("void f(void)", registers), *flags).replace(" fp", " r11")
    pushed = re.findall(r"[rd]\d+", " ".join(re.findall(r"push\S*\s+(.*)", listing)))
    assert set(pushed) == set(dict(find_abi(abi).preserved))


@pytest.mark.parametrize("abi", ["aapcs64", "aapcs32-vfp"])
def test_neon_types_have_the_layout_that_gcc_gives_them(abi):
    names = [name for name in find_abi(abi).builtin_types if re.fullmatch(r"(u?int\d+|float32)x.*", name)]
    declarations = "".join(f"void f{index}({name});" for index, name in enumerate(names))
    for text in (declarations, f"#include <arm_neon.h>\n{declarations}"):
        values = [each.parameters[0] for each in parse_signatures(text, abi)]
        claims = [
            f"sizeof({each.type}) == {each.size} && _Alignof({each.type}) == {each.alignment}"
            for each in values
        ]
        source = "#include <arm_neon.h>\n" + "".join(f'_Static_assert({each}, "");' for each in claims)
        assembly(gcc(abi), source, *["-mfpu=neon"] * (abi != "aapcs64"))
    assert len(values) == 72


PROGRAM = """
struct three { float x, y, z; };
struct __attribute__((aligned(16))) whole { long a, b; };
struct member { long a __attribute__((aligned(16))), b; };
typedef float four __attribute__((vector_size(16)));
float hfa(int n, struct three t, double d, float f) { return t.x + f; }
long aligned(int n, struct whole w, int m, struct member k) { return w.a + k.b; }
four vectors(char c, four v, long long n) { return v; }
#ifdef __arm__
__attribute__((pcs("aapcs"))) float soft(float a, float b) { return a * b; }
#endif
"""


@pytest.mark.parametrize("abi", ["aapcs64", "aapcs32-vfp"])
@pytest.mark.parametrize("compiler", [gcc, clang])
def test_debug_information_gives_the_places_of_the_source(abi, compiler, tmp_path):
    command = [*compiler(abi), "-g", "-O2", "-w", "-xc", "-c", "-", "-o", tmp_path / "f.o"]
    subprocess.run(command, input=PROGRAM, text=True, capture_output=True, check=True)
    described = signatures_for(open_program(tmp_path / "f.o"))
    for declared in parse_signatures(PROGRAM, abi):
        places = [[each.pieces for each in one.parameters] for one in (declared, described[declared.name])]
        assert places[0] == places[1], declared.name


def test_firmware_has_short_enums_unless_a_flag_says_otherwise():
    source = "enum e { A }; struct s { enum e a, b; }; void f(struct s);"
    assembly(gcc("aapcs32"), source + '_Static_assert(sizeof(struct s) == 2, "");')
    assert parse_signatures(source, "arm-none-eabi")[0].disputed_by == ("gcc",)
    (settled,) = parse_signatures(source, "arm-none-eabi", flags=["-fshort-enums"])
    assert (settled.disputed_by, settled.parameters[0].size) == ((), 2)


@pytest.mark.parametrize(
    ("name", "abi", "system"),
    [
        ("arm64", "aapcs64", "linux"),
        ("aarch64-none-elf", "aapcs64", "none"),
        ("arm64-apple-darwin23.1.0", "apple-arm64", "darwin"),
        ("aarch64-pc-windows-msvc", "win-arm64", "windows"),
        ("x86_64-apple-darwin", "sysv64", "darwin"),
        ("arm-none-eabi", "aapcs32", "none"),
        ("armv7-unknown-linux-gnueabihf", "aapcs32-vfp", "linux"),
        ("thumbv8m.main-none-eabihf", "aapcs32-vfp", "none"),
        ("Cortex-M0+", "aapcs32", "none"),
        ("cortex-m4f", "aapcs32-vfp", "none"),
    ],
)
def test_familiar_names(name, abi, system):
    assert (find_abi(name).name, find_abi(name).system) == (abi, system)


@pytest.mark.parametrize(
    "name", ["aarch64_be-linux-gnu", "armeb-none-eabi", "arm64_32-apple-watchos", "armv7-apple-ios"]
)
def test_relatives_with_other_conventions_are_refused(name):
    with pytest.raises(CallframeError, match="unknown ABI"):
        find_abi(name)


@pytest.mark.parametrize(("abi", "offset"), [("aapcs64", 8), ("apple-arm64", 4)])
def test_check_knows_where_each_system_has_the_tenth_int(abi, offset, tmp_path):
    head = f"int f({', '.join(f'int p{n}' for n in range(10))})"
    assert f"[sp, #{offset}]" in assembly(clang(abi), f"{head} {{ return p9; }}")
    (tmp_path / "f.h").write_text(f"{head};")
    name = find_abi(abi).symbol_prefix + "f"
    for read in (4, 8):
        (tmp_path / "f.s").write_text(f".text\n.globl {name}\n{name}:\n ldr w0, [sp, #{read}]\n ret\n")
        report = callframe.check(tmp_path / "f.s", abi=abi, headers=[tmp_path / "f.h"])
        assert [each.rule for each in report.findings] == ["argument-access"] * (read != offset)
