"""Findings and errors inside macros and includes. The expected lines are those of the texts here."""

import subprocess
from pathlib import Path

import pytest

from callframe.toolchain import tools
from tests.judges import need

NASM = {
    "inc/macros.inc": "%macro LOAD 2\n  mov %1, %2 ; copy\n%endmacro\n",
    "body.inc": "nop\nLOAD R, rdi\nret\n",
    "k.asm": """%include "macros.inc"
%macro TWICE 1
%rep 2
  LOAD %1, rdi
%endrep
%endmacro
global f, g, h, i
section .text
f: TWICE rbx
  ret
g:
%define R r12
%include "body.inc"
h:
%define R r13
%include "body.inc"
section .other exec
i: TWICE rbx
  ret
""",
}
GNU = {
    "inc/macros.h": ".macro LOAD r\n  mov %rdi, \\r\n.endm\n",
    "body.h": "nop\nLOAD R\nret\n",
    "last.s": "nop\nLOAD %r13\nret\n",
    "k.S": """#include "macros.h"
.macro TWICE r
.rept 2
  LOAD \\r
.endr
.endm
.globl f, g, h, i
.text
f: TWICE %rbx
  ret
g:
#define R %r12
#include "body.h"
h:

.include "last.s"
.section .text.other,"ax"
i: TWICE %rbx
  ret
""",
}


def write(files, **edits):
    for name, text in files.items():
        Path(name).parent.mkdir(exist_ok=True)
        for old, comment in edits.items():
            text = "\n".join(f"{line} {comment}" if old in line else line for line in text.split("\n"))
        Path(name).write_text(text)


def chains(result):
    return {
        function["name"]: [f"{each['file']}:{each['line']}" for each in (finding, *finding["expansion"])]
        for function in result.json["files"][0]["functions"]
        for finding in function["findings"]
    }


@pytest.mark.parametrize("form", ["elf64", "win64", "macho64"])
def test_nasm_findings_stand_at_the_line_of_the_input(check, form):
    need("nasm")
    section = {"elf64": ".other exec", "win64": ".other code", "macho64": "__TEXT,other code"}[form]
    write({name: text.replace(".other exec", section) for name, text in NASM.items()})
    assert chains(check("k.asm", "--format", "json", "--", "-Iinc", "-f", form)) == {
        "f": ["k.asm:9", "k.asm:4", "inc/macros.inc:2"],
        "g": ["k.asm:13", "body.inc:2", "inc/macros.inc:2"],
        "h": ["k.asm:16", "body.inc:2", "inc/macros.inc:2"],
        "i": ["k.asm:18", "k.asm:4", "inc/macros.inc:2"],
    }


@pytest.mark.parametrize("compiler", [[], ["--cc", "gcc"]])
def test_gnu_findings_stand_at_the_line_of_the_input(check, compiler):
    write(GNU)
    assert chains(check("k.S", "--format", "json", *compiler, "--", "-Iinc")) == {
        "f": ["k.S:9", "k.S:4", "inc/macros.h:2"],
        "g": ["k.S:13", "body.h:2", "inc/macros.h:2"],
        "h": ["k.S:16", "last.s:2", "inc/macros.h:2"],
        "i": ["k.S:18", "k.S:4", "inc/macros.h:2"],
    }


def test_every_format_has_the_chain(check):
    write(NASM)
    text, github, sarif = (
        check("k.asm", "--function", "g", "--format", form, "--", "-Iinc")
        for form in ("text", "github", "sarif")
    )
    assert "--> k.asm:13 in g" in text.out
    assert "from inc/macros.inc:2: mov %1, %2" in text.out
    assert github.out.startswith("::error file=k.asm,line=13,")
    assert "from body.inc:2" in github.out
    (result,) = sarif.json["runs"][0]["results"]
    places = [each["physicalLocation"] for each in (*result["locations"], *result["relatedLocations"])]
    assert [(each["artifactLocation"]["uri"], each["region"]["startLine"]) for each in places] == [
        ("k.asm", 13),
        ("body.inc", 2),
        ("inc/macros.inc", 2),
    ]


@pytest.mark.parametrize(("files", "name", "start"), [(NASM, "k.asm", ";"), (GNU, "k.S", "//")])
@pytest.mark.parametrize(("line", "left"), [("f: TWICE", "ghi"), ("mov ", "")])
def test_a_comment_works_on_any_line_of_the_chain(check, files, name, start, line, left):
    write(files, **{line: f"{start} callframe: ignore[callee-saved]"})
    assert "".join(chains(check(name, "--format", "json", "--", "-Iinc"))) == left


def test_a_comment_on_the_macro_that_opens_a_function_covers_it(check):
    opening = "%macro cglobal 1\nglobal lib_%1_sse\nlib_%1_sse:\n%endmacro\nsection .text\n"
    body = "nop\nxor ebx, ebx\nret\n"
    write({"k.asm": f"{opening}cglobal one ; callframe: ignore[callee-saved]\n{body}cglobal two\n{body}"})
    assert list(chains(check("k.asm", "--format", "json"))) == ["lib_two_sse"]


@pytest.mark.parametrize(("files", "name"), [(NASM, "k.asm"), (GNU, "k.S")])
def test_good_code_is_assembled_only_once(check, monkeypatch, files, name):
    write(
        {
            file: text.replace("rbx", "rax").replace("r12", "r8").replace("r13", "r9")
            for file, text in files.items()
        }
    )
    commands, run = [], tools.run
    monkeypatch.setattr(tools, "run", lambda words, *a, **k: commands.append(words) or run(words, *a, **k))
    assert check(name, "--jobs", "1", "--", "-Iinc").status == 0
    assert sum("-o" in each for each in commands) == 1


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.asm", '%include "bad.inc"'),
        ("a.s", '.include "bad.inc"'),
        ("a.S", '#include "bad.inc"'),
        ("a.c", '#include "bad.inc"'),
    ],
)
def test_an_error_names_the_input_and_the_included_file(check, name, text):
    write({name: f"\n{text}\n", "bad.inc": "\n\nmov 1, 2, 3, 4\n"})
    error = check(name, "--format", "json").json["errors"][0]
    assert (error["path"], error["line"]) == ("bad.inc", 3)
    assert name in error["message"]


def test_code_before_any_section_is_checked_for_windows_too(check):
    write({"k.asm": "global f\nf: xor ebx, ebx\nret\n"})
    assert chains(check("k.asm", "--format", "json", "--abi", "win64")) == {"f": ["k.asm:2"]}


def test_one_list_of_flags_serves_every_language(check):
    write(
        {
            "a.asm": "global a\nsection .text\na: mov R, N\nret\n",
            "pre.inc": "%define R eax\n",
            "macros.asm": "%define WIDTH 2\n",
            "b.S": ".globl b\nb: mov $N + M, %eax\nret\n",
            "c.c": "int c(void) { return N; }\n",
            "d.cpp": "#include <array>\nint d(std::array<int, N> &v) { return v[0]; }\n",
        }
    )
    flags = (
        "-DN=3 -f win64 -Ppre.inc --prefix _ -w+all -Os -fPIC -std=c11 -std=c++17 -Wa,--defsym,M=1 -isystem ."
    )
    result = check("a.asm", "macros.asm", "b.S", "c.c", "d.cpp", "--format", "json", "--", *flags.split())
    assert (result.status, result.json["errors"]) == (0, [])
    assert [each["functions"][0]["name"][:3] for each in result.json["files"]] == ["_a", "b", "c", "_Z1"]
    assert check("a.asm", "--", "--misspelled").status == 2


@pytest.mark.parametrize("version", ["-gdwarf-4", "-gdwarf-5"])
def test_an_object_finds_its_source_from_where_it_was_built(check, project, version, monkeypatch):
    loses = ".globl {0}\n{0}: xor %ebx, %ebx {1}\nret\n"
    accepted = "// callframe: ignore[callee-saved]"
    write(
        {"lib/k.S": loses.format("f", "") + loses.format("g", accepted), "k.S": loses.format("f", accepted)}
    )
    subprocess.run([need("gcc"), version, "-c", "k.S"], cwd="lib", check=True)
    assert chains(check("lib/k.o", "--format", "json")) == {"f": ["lib/k.S:2"]}
    monkeypatch.chdir(project.rename(project.with_name("moved")))
    assert chains(check("lib/k.o", "--format", "json")) == {"f": ["lib/k.S:2"]}


@pytest.mark.parametrize("first_has_lines", [True, False])
def test_lines_of_dropped_code_are_not_taken_for_those_at_address_zero(check, first_has_lines):
    function = '.section .text.{0},"ax"\n.globl {0}\n.type {0},@function\n{0}:\n{1}\nret\n.size {0},.-{0}\n'
    write(
        {
            "dead.s": function.format("short", "nop") + function.format("long", "nop\n" * 40),
            "first.s": function.format("first", "xor %ebx, %ebx\ncall second"),
            "second.s": function.format("second", "xor %ebp, %ebp"),
        }
    )
    subprocess.run([need("gcc"), *["-g"] * first_has_lines, "-c", "first.s"], check=True)
    link = "-g -nostdlib -static -Wl,--gc-sections,-Ttext=0,-efirst,--build-id=none dead.s first.o second.s"
    # Some code of the first file must stay, or its lines go as a whole.
    Path("dead.s").write_text(Path("dead.s").read_text() + '.section .kept,"axR"\nret\n')
    subprocess.run(["gcc", *link.split()], check=True)
    functions = check("a.out", "--format", "json").json["files"][0]["functions"]
    places = {each["name"]: (each["file"], each["line"]) for each in functions}
    assert places["first"] == (("first.s", 5) if first_has_lines else (None, None))
    assert places["second"] == ("second.s", 5)
