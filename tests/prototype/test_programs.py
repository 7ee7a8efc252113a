"""Prototypes of a program's functions: from headers, from its C source and from DWARF."""

import subprocess
import sys
from random import Random

import pytest

from benchmarks.signatures import classify
from benchmarks.signatures_generate import Generator, program
from callframe import CallframeError
from callframe.abi import find_abi
from callframe.inputs import open_program, program_from_text
from callframe.load import load
from callframe.prototype import prototypes_for, signatures_for
from callframe.toolchain import tools
from callframe.toolchain.options import BuildOptions
from callframe.toolchain.target import target_flags
from tests.judges import gcc

ASSEMBLY = ".globl f\nf: call g\nret\n"


def places(signature):
    return [[piece.register or piece.stack for piece in each.pieces] for each in signature.parameters]


@pytest.fixture
def compiled(tmp_path):
    def build(source, *flags, abi="sysv64", compiler="gcc", language="c"):
        abi = find_abi(abi)
        command = gcc(abi.name) if compiler == "gcc" else [*tools.embedded("clang"), *target_flags(abi)]
        output = tmp_path / "built.exe"
        arguments = [*command, "-w", "-gdwarf", *flags, f"-x{language}", "-", "-o", output]
        subprocess.run(arguments, input=source, text=True, check=True)
        return open_program(output)

    return build


@pytest.fixture
def header(tmp_path):
    def write(text):
        (tmp_path / "api.h").write_text(text)
        return [str(tmp_path / "api.h")]

    return write


def test_plain_assembly_loads_no_reader_of_c():
    script = f"""
import sys
from callframe.inputs import program_from_text
from callframe.prototype import signatures_for
assert not signatures_for(program_from_text({ASSEMBLY!r}, name="f.s"))
assert not {{"clang", "elftools.dwarf.dwarfinfo"}} & set(sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_a_header_describes_defined_and_called_functions(header):
    assembled = program_from_text(ASSEMBLY, name="f.s")
    found = signatures_for(
        assembled, header("int f(size_t n); _Noreturn void g(double x); void unused(void);")
    )
    assert {name: places(each) for name, each in found.items()} == {"f": [["rdi"]], "g": [["xmm0"]]}
    assert found["g"].no_return
    assert list(signatures_for(assembled, header("int f(); void g(int, int);"))) == ["g"]
    with pytest.raises(CallframeError, match="unknown type name 'u32'"):
        signatures_for(assembled, header("int f(u32 n);"))


def test_the_imports_of_a_pe_file_match_without_decoration(compiled):
    source = "#include <windows.h>\nint main(void) { return Beep(440, 10); }"
    found = signatures_for(compiled(source, "-s", abi="win32"), ["windows.h"])
    assert (found["Beep"].convention, found["Beep"].callee_pops) == ("stdcall", 8)


def test_c_source_gives_conventions_and_leaves_out_what_is_unsure():
    source = """
        int printf(const char *, ...);
        int old();
        int renamed(int) __asm__("other");
        int older(a) char a; { return a; }
        __attribute__((ms_abi)) int microsoft(int a) { return printf("%d", old(a) + renamed(a)); }
        __attribute__((noinline)) static int changed(int unused, int b) { return old(b); }
        int caller(int a) { return changed(a, a) + changed(a, 2); }
    """
    found = signatures_for(program_from_text(source, BuildOptions(flags=("-O2", "-w")), "a.c"))
    assert sorted(found) == ["caller", "microsoft", "other", "printf"]
    assert (found["microsoft"].abi, found["printf"].variadic) == ("win64", True)
    assert not any(each.presumed for each in found.values())


@pytest.mark.parametrize("abi", ["sysv64", "sysv32", "mingw64", "mingw32", "lp64d", "ilp32f"])
@pytest.mark.parametrize(("compiler", "flags"), [("gcc", "-O0 -gdwarf-4"), ("gcc", "-O1"), ("clang", "-O1")])
def test_dwarf_agrees_with_the_source(compiled, abi, compiler, flags):
    """The signatures that the source gives are themselves judged by compiled code."""
    convention = find_abi(abi)
    generator = Generator(convention, seed=0)
    cases = [generator.case(f"f{number}") for number in range(40)]
    options = [*flags.split(), "-c", *["-msse2"] * (convention.cpu == "x86")]
    found = signatures_for(compiled(program(cases), *options, abi=abi, compiler=compiler))
    compared = 0
    for case, expected in zip(cases, classify(cases, convention), strict=True):
        actual = found.get(expected.symbol)
        if actual and not actual.disputed_by and not (actual.presumed and case.attribute):
            compared += 1
            assert (actual.abi, actual.callee_pops) == (expected.abi, expected.callee_pops)
            assert places(actual) == places(expected)[: len(case.named)]
            assert (actual.result and actual.result.pieces) == (expected.result and expected.result.pieces)
    assert compared >= 5


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_dwarf_shows_ms_abi(compiled, compiler, level):
    source = "__attribute__((ms_abi)) int f(int a, int *b) { return a + *b; } int g(int a) { return a; }"
    found = signatures_for(compiled(source, "-c", level, compiler=compiler))
    assert [(found[name].abi, found[name].presumed) for name in "fg"] == [("win64", False), ("sysv64", False)]
    assert [(each.name, each.type) for each in found["f"].parameters] == [("a", "int"), ("b", "int *")]


def test_dwarf_leaves_out_clones_and_changed_functions(compiled):
    source = """
        int use(int); _Noreturn void die(const char *why); int old();
        __attribute__((noinline)) static int cloned(int unused, int *b) { return use(*b); }
        __attribute__((noinline)) static int in_registers(int a, int b) { return use(a) + b; }
        int f(int a, int *p) {
            if (!a) die("");
            return cloned(a, p) + in_registers(a, old(a)) + in_registers(*p, a);
        }
    """
    built = compiled(source, "-c", "-O2", "-fno-pic", abi="sysv32")
    assert any(symbol.name.startswith("cloned.") for symbol in built.symbols)
    found = signatures_for(built)
    assert sorted(found) == ["die", "f", "use"]
    assert found["die"].no_return


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_dwarf_leaves_out_classes_that_go_by_pointer(compiled, compiler):
    source = """
        struct plain { int a; int get(long by); };
        struct owner { int a; ~owner(); };
        struct wrapper { owner inner; };
        int plain::get(long by) { return a + by; }
        extern "C" int by_value(plain p, int &r) { return p.a + r; }
        extern "C" int by_pointer(owner o) { return o.a; }
        extern "C" int wrapped(wrapper w) { return w.inner.a; }
    """
    found = signatures_for(compiled(source, "-c", compiler=compiler, language="c++"))
    assert {name: places(each) for name, each in found.items()} == {
        "_ZN5plain3getEl": [["rdi"], ["rsi"]],
        "by_value": [["rdi"], ["rsi"]],
    }


def test_dwarf_leaves_out_a_destructor_that_a_dll_exports(compiled):
    source = "struct s { ~s(); int get(); int a; }; s::~s() { a = 0; } int s::get() { return a; }"
    program = compiled(source, "-shared", abi="win32", language="c++")
    assert "_ZN1sD1Ev" in {symbol.name for symbol in program.symbols}
    assert {name.lstrip("_") for name in signatures_for(program) if "ZN1s" in name} == {"ZN1s3getEv"}


@pytest.mark.parametrize("language", ["c", "c++"])
def test_dwarf_without_types_gives_nothing(compiled, language):
    assert not signatures_for(compiled("int f(int a) { return a; }", "-c", "-g1", language=language))


def test_two_static_functions_of_one_name_must_agree(compiled, tmp_path):
    other = tmp_path / "other.c"
    other.write_text("static int f(double x) { return x; } int g(void) { return f(1); }")
    source = "static int f(int x) { return x; } int h(short *p) { return f(*p); }"
    built = compiled(source, "-shared", other)
    assert {"f", "g", "h"} & set(signatures_for(built)) == {"g", "h"}
    assert prototypes_for(built)["h"].parameters[0].type.pointee.size == 2


def test_corrupt_dwarf_is_read_or_refused(compiled):
    built = compiled(
        "struct s { int a; float b[2]; }; int f(struct s x, int y) { return x.a + y; }", "-c", "-O2"
    )
    abbreviations = built.debug.section(".debug_abbrev")
    start, random, outcomes = built.image.index(abbreviations), Random(0), set()
    for _ in range(60):
        image = bytearray(built.image)
        image[random.randrange(start - 150, start + len(abbreviations))] = random.randrange(256)
        try:
            outcomes.add("f" in signatures_for(load(bytes(image), "a.o")))
        except CallframeError:
            outcomes.add("refused")
    assert outcomes == {True, False, "refused"}


@pytest.mark.parametrize("version", [4, 5])
def test_a_type_in_a_unit_of_its_own_is_found(compiled, version):
    source = "struct s { int a; float b[2]; }; int f(struct s x) { return x.a; }"
    built = compiled(source, "-c", f"-gdwarf-{version}", "-fdebug-types-section")
    assert prototypes_for(built)["f"].parameters[0].type.size == 12
