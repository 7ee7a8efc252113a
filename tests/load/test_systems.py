"""The variants of a convention that a file's system, or its use of the platform register, calls for."""

import re
import subprocess

import pytest

from callframe.abi import find_abi
from callframe.inputs import open_program
from callframe.prototype import parse_signatures
from callframe.toolchain import tools
from callframe.toolchain.target import include_flags
from tests.judges import gcc
from tests.prototype.test_attributes import assembly, clang, verdicts

TRIPLES = [
    f"i386-{each}" for each in ("linux-gnu", "unknown-freebsd14", "openbsd", "netbsd", "none-elf", "elf")
]
RECORDS = [
    "char a;",
    "char a[3];",
    "int a, b;",
    "float a;",
    "double a;",
    "float a, b;",
    "char a[3], b;",
    "int a[3];",
]
SOURCE = """
#include <stdlib.h>
struct pair { int a, b; }; struct big { int a[5]; }; struct real { double a; };
struct pair far_pair(int); struct big far_big(int); struct real far_real(void); void use(void *);
struct pair pair(int a) { struct pair p = far_pair(a); p.a += far_big(a).a[2]; return p; }
struct real real(void) { struct real r = far_real(); r.a += 1; return r; }
struct big big(int a) { use(&a); return far_big(div(a, 3).rem); }
void twice(void) { use(0); use(0); }
"""
MISALIGNED = ".globl f\nf: call g\nxor %eax, %eax\nret\n"


def clang_for(triple):
    return [*tools.embedded("clang"), f"--target={triple}"]


@pytest.mark.parametrize("triple", TRIPLES)
def test_the_alignment_is_what_clang_keeps(triple):
    listing = assembly(
        clang_for(triple), "void g(void); int f(void) { g(); return 0; }", "-fomit-frame-pointer"
    )
    padding = re.search(r"subl\s+\$(\d+), %esp", listing)
    assert find_abi(triple).call_alignment == 4 + int(padding[1] if padding else 0)


def result_places(listing):
    bodies = re.findall(r"(?ms)^f\d:.*?\tretl?\b[^\n]*", listing)
    return ["memory" if body.endswith("$4") else "st0" if "fld" in body else "eax" for body in bodies]


@pytest.mark.parametrize("triple", TRIPLES)
def test_small_structs_come_back_as_from_the_compilers(triple):
    source = "".join(
        f"struct s{n} {{ {members} }}; struct s{n} f{n}(struct s{n} *p) {{ return *p; }}\n"
        for n, members in enumerate(RECORDS)
    )
    ours = [each.result.pieces[0].register or "memory" for each in parse_signatures(source, triple)]
    assert ours == result_places(assembly(clang_for(triple), source))
    if "eax" in ours:  # GCC's configurations for these systems differ from Linux's by this switch.
        assert ours == result_places(assembly(gcc("sysv32"), source, "-freg-struct-return"))


@pytest.mark.parametrize("triple", TRIPLES[1:5])
def test_a_source_is_built_and_judged_for_its_system(tmp_path, triple):
    path = tmp_path / "f.c"
    path.write_text(SOURCE)
    for options in ({"abi": triple}, {"flags": [f"--target={triple.replace('i386', 'x86_64')}", "-m32"]}):
        assert set(verdicts(path, **options).values()) == {"ok"}


@pytest.mark.parametrize("system", ["freebsd", "openbsd"])
@pytest.mark.parametrize("flags", [["-O0"], ["-O2"], ["-O2", "-g"]])
def test_an_object_names_its_system(tmp_path, system, flags):
    abi, output = find_abi(f"{system}32"), tmp_path / "f.o"
    command = [*clang(abi), *include_flags(abi), *flags, "-c", "-xc", "-", "-o", output]
    subprocess.run(command, input=SOURCE, text=True, check=True)
    assert open_program(output).abi.system == system
    assert set(verdicts(output).values()) == {"ok"}


@pytest.mark.parametrize(
    ("note", "loader", "system"),
    [
        ("NetBSD", None, "netbsd"),
        ("OpenBSD", None, "openbsd"),
        ("Other", "/libexec/ld-elf.so.1", "freebsd"),
        ("Other", "/lib/ld-linux.so.2", "linux"),
    ],
)
def test_a_binary_names_its_system_or_is_held_to_linux(tmp_path, note, loader, system):
    text = f""".globl _start\n_start: hlt\n.type f, @function\n{MISALIGNED}
    .section .note.ident, "a", @note\n.long {len(note) + 1}, 4, 1\n.asciz "{note}"\n.balign 4\n.long 0\n"""
    link = ["-nostdlib", "-pie", "-rdynamic", "-Wl,--unresolved-symbols=ignore-all"]
    link += [f"-Wl,--dynamic-linker={loader}"] if loader else []
    command = [*gcc("sysv32"), *link, "-xassembler", "-", "-o", tmp_path / "a"]
    subprocess.run(command, input=text.replace("call g", "call *%eax"), text=True, check=True)
    assert open_program(tmp_path / "a").abi.system == system
    assert verdicts(tmp_path / "a")["f"] == ("violation" if system == "linux" else "ok")
    assert verdicts(tmp_path / "a", abi="bare32")["f"] == "ok"
    assert verdicts(tmp_path / "a", abi="sysv32")["f"] == "violation"


SHADOWED = (
    "int g(int); int f(int a) { while (g(a)) a++; return a ? g(a) + 1 : 0; } int t(void) { return g(g(1)); }"
)


@pytest.mark.parametrize("abi", ["lp64d", "ilp32"])
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_clangs_shadow_call_stack_is_ok(tmp_path, abi, level):
    source, flags = tmp_path / "f.c", [level, "-fsanitize=shadow-call-stack"]
    source.write_text(SHADOWED)
    subprocess.run([*clang(abi), *flags, "-c", source, "-o", tmp_path / "f.o"], check=True)
    assert verdicts(source, abi=abi, flags=flags) == verdicts(tmp_path / "f.o") == {"f": "ok", "t": "ok"}


PUSH, POP = "addi gp, gp, 8\nsd ra, -8(gp)\n", "ld ra, -8(gp)\naddi gp, gp, -8\n"
BODIES = {
    "balanced": f"{PUSH}call g\n{POP}ret",
    "early": f"{PUSH}beqz a0, 1f\ncall g\n{POP}ret\n1: ret",
    "joined": f"{PUSH}beqz a0, 1f\ncall g\n{POP}1: ret",
    "twice": f"{PUSH}call g\n{POP}addi gp, gp, -8\nret",
    "slot": f"{PUSH}call g\nld ra, -16(gp)\naddi gp, gp, -8\nret",
    "scratch": "add gp, a0, a1\nadd a0, gp, a2\nret",
    "stale": "addi sp, sp, -16\nsd ra, 8(sp)\nmv gp, a0\ncall g\nld a0, 0(gp)\n"
    "ld ra, 8(sp)\naddi sp, sp, 16\nret",
    "thread": "add tp, a0, a1\nret",
}


def riscv_verdicts(tmp_path, usage):
    text = f".attribute 16, {usage}\n" * bool(usage)
    text += "".join(f".globl {name}\n{name}:\n{body}\n" for name, body in BODIES.items())
    (tmp_path / "f.s").write_text(text)
    subprocess.run([*gcc("lp64d"), "-c", tmp_path / "f.s", "-o", tmp_path / "f.o"], check=True)
    found = verdicts(tmp_path / "f.o")
    assert verdicts(tmp_path / "f.s", abi="lp64d") == found
    return found


@pytest.mark.parametrize("usage", [0, 1])
def test_gp_may_not_change_in_an_ordinary_file(tmp_path, usage):
    assert set(riscv_verdicts(tmp_path, usage).values()) == {"violation"}


def test_a_shadow_stack_pointer_must_be_put_back(tmp_path):
    found = riscv_verdicts(tmp_path, 2)
    assert found.pop("balanced") == "ok"
    assert found.pop("slot") != "ok"
    assert set(found.values()) == {"violation"}


def test_gp_as_a_temporary_is_lost_in_calls(tmp_path):
    found = riscv_verdicts(tmp_path, 3)
    assert (found["scratch"], found["stale"], found["thread"]) == ("ok", "violation", "violation")


def test_a_platform_may_have_rules_of_its_own_for_gp(tmp_path):
    found = riscv_verdicts(tmp_path, 1024)
    assert (found["scratch"], found["thread"]) == ("undecided", "violation")
