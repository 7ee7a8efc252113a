"""Lines against addr2line, and variables against the addresses that a real run prints."""

import re

import pytest

from callframe.load.debug import dwarf_info
from callframe.load.demangle import demangle
from tests.judges import need
from tests.load.building import (
    SWITCH,
    TARGETS,
    address_of,
    assembled,
    binutil,
    build,
    opened,
    run,
    with_clang,
    with_gcc,
)


def lines_of(program, addresses):
    return [(line.line if (line := program.line_at(address)) else 0) for address in addresses]


@pytest.mark.parametrize(
    ("abi", "flags"),
    [
        *((abi, f"-gdwarf-{version}") for abi in TARGETS for version in (4, 5)),
        ("sysv64", "-gdwarf-2"),
        ("sysv32", "-g -gz"),
    ],
)
def test_lines_of_an_object_match_addr2line(tmp_path, abi, flags):
    path = with_gcc(tmp_path, abi, SWITCH, "-c", "-O0", *flags.split())
    program = opened(path)
    code = next(section for section in program.sections if section.name == ".text")
    offsets = range(0, code.size - 16, 2)
    listing = binutil(abi, "addr2line", "-e", path, "-j", ".text", *map(hex, offsets))
    expected = [int(line) for line in re.findall(r":(\d+)", listing)]
    assert len(set(expected)) > 8
    assert lines_of(program, [code.address + offset for offset in offsets]) == expected
    assert program.line_at(code.address).file == str(tmp_path / "input.c")


@pytest.mark.parametrize("version", [4, 5])
def test_lines_in_a_header_of_a_linked_file(tmp_path, monkeypatch, version):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "include").mkdir()
    (tmp_path / "include" / "part.h").write_text("\n\nint part(void) { return 0; }\n")
    text = '#include "part.h"\nint dropped(void) { return 1; }\nint main(void) { return part(); }\n'
    flags = (f"-gdwarf-{version}", "-Iinclude", "-ffunction-sections", "-Wl,--gc-sections")
    program = opened(with_gcc(tmp_path, "sysv64", text, *flags))
    assert program.line_at(address_of(program, "part")) == ("include/part.h", 3)
    assert program.line_at(address_of(program, "main")) == ("input.c", 3)
    assert program.line_at(1) is None


@pytest.mark.parametrize(
    "triple", ["x86_64-linux-gnu", "i686-windows-msvc", "x86_64-windows-msvc", "riscv32"]
)
def test_lines_of_assembly(tmp_path, triple):
    program = assembled(tmp_path, triple, "a: nop\n\nb: call far\n# comment\nc: ret", "-gdwarf-4")
    assert lines_of(program, [address_of(program, name) for name in "abc"]) == [1, 3, 5]


@pytest.mark.parametrize("form", ["elf64", "elf32", "win64", "win32"])
def test_lines_of_nasm_objects(tmp_path, form):
    text = "global a, b\nextern far_away\nsection .text\na: nop\n\nb: call far_away\nret\n"
    program = opened(build(tmp_path, [need("nasm"), "-f", form, "-g"], text, name="input.asm"))
    assert lines_of(program, [address_of(program, name) for name in "ab"]) == [4, 6]


@pytest.mark.parametrize("triple", ["x86_64-windows-msvc", "i686-windows-msvc"])
def test_codeview_lines_agree_with_dwarf(tmp_path, triple):
    found = []
    for flag in ("-gcodeview", "-gdwarf-4"):
        program = opened(with_clang(tmp_path, triple, SWITCH, "-g", flag, "-ffunction-sections"))
        start = address_of(program, "pick")
        found.append(lines_of(program, [address_of(program, "hidden"), *range(start, start + 150)]))
    # Only DWARF marks code that has no line.
    assert [ours for ours, line in zip(*found, strict=True) if line] == list(filter(None, found[1]))
    assert len(set(found[0])) > 5


@pytest.mark.parametrize("flags", ["-O0 -gdwarf-4", "-O2 -gdwarf-5"])
def test_variables_are_where_a_run_finds_them(tmp_path, flags):
    text = r"""
        #include <stdio.h>
        #define SHOW(v) printf(#v " %td %zu\n", (char *)&v - (char *)__builtin_dwarf_cfa(), sizeof v)
        static inline __attribute__((always_inline)) void inlined(void) { char inner[7]; SHOW(inner); }
        int main(int count, char **arguments) {
            struct point { int x, y; } point;
            const char *const names[3] = {0};
            int (*callback)(int, char *);
            SHOW(count); SHOW(point); SHOW(names); SHOW(callback);
            { volatile double matrix[2][3]; SHOW(matrix); }
            inlined();
        }"""
    path = with_gcc(tmp_path, "sysv64", text, *flags.split())
    program = opened(path)
    variables = [v for v in program.debug.variables(address_of(program, "main")) if v.register is None]
    assert set(run(path).splitlines()) <= {f"{v.name} {v.offset} {v.size}" for v in variables}
    assert {
        ("count", "int", True),
        ("point", "struct point", False),
        ("names", "const char *const [3]", False),
        ("callback", "int (*)(int, char *)", False),
        ("matrix", "volatile double[2][3]", False),
    } <= {(v.name, v.type, v.parameter) for v in variables}


@pytest.mark.parametrize(
    ("triple", "register", "operand"),
    [
        ("x86_64-linux-gnu", "rbp", r"\$77, (-?\d+)\(%rbp\)"),
        ("i686-windows-gnu", "ebp", r"\$77, (-?\d+)\(%ebp\)"),
        ("riscv64-linux-gnu", "s0", r"77\s+sw\s+a0, (-?\d+)\(s0\)"),
    ],
)
def test_clang_counts_from_a_frame_base(tmp_path, triple, register, operand):
    text = "void use(int *); void f(void) { int n = 77; use(&n); }"
    listing = with_clang(tmp_path, triple, text, "-S", "-fno-omit-frame-pointer").read_text()
    program = opened(with_clang(tmp_path, triple, text, "-gdwarf-5", "-fno-omit-frame-pointer"))
    (variable,) = program.debug.variables(address_of(program, "f"))
    assert variable[:5] == ("n", "int", 4, register, int(re.search(operand, listing)[1]))
    assert variable.after_prologue


@pytest.mark.parametrize("abi", ["lp64d", "win32"])
def test_dwarf_info_is_relocated(tmp_path, abi):
    program = opened(with_gcc(tmp_path, abi, SWITCH, "-c", "-g", "-ffunction-sections"))
    (unit,) = dwarf_info(program).iter_CUs()
    starts = {
        die.attributes["DW_AT_name"].value.decode(): die.attributes["DW_AT_low_pc"].value
        for die in unit.iter_DIEs()
        if die.tag == "DW_TAG_subprogram" and "DW_AT_low_pc" in die.attributes
    }
    assert starts == {name: address_of(program, name) for name in ("pick", "hidden")}
    assert dwarf_info(opened(with_gcc(tmp_path, abi, SWITCH, "-c"))) is None


@pytest.mark.parametrize(
    ("symbol", "readable"),
    [
        ("_ZN3geo5Shape4areaEPKci", "geo::Shape::area(char const*, int)"),
        ("__Z4drawi", "draw(int)"),
        ("__Z4drawi@4", "draw(int)"),
        ("?draw@@YAXH@Z", "void __cdecl draw(int)"),
        ("_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write"),
        ("_RNvCs1234_5shape4area", "shape::area"),
    ],
)
def test_demangling(symbol, readable):
    assert demangle(symbol) == readable


@pytest.mark.parametrize("name", ["main", "_Reset", "_Zero@4", "_f@8", "?", "_Z1f" + "P" * 50_000])
def test_other_names_stay(name):
    assert demangle(name) == name
