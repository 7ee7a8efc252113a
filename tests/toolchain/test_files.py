"""Paths, includes, NASM, compile commands, and the limits on a build."""

import io
import json
import pickle
import subprocess
import sys
import tempfile
import zipfile

import pytest

from callframe.errors import CallframeError
from callframe.inputs import expand, open_program
from callframe.toolchain import text, tools
from callframe.toolchain.options import BuildOptions
from tests.judges import gcc, need
from tests.toolchain.building import address, build, externals, instructions, mnemonics, refusal, section


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / next(iter(files))


def failure(path, **options):
    with pytest.raises(CallframeError) as caught:
        open_program(path, BuildOptions(**options))
    return caught.value


@pytest.fixture
def an_object():
    return build(".globl f\nf: ret\n").image


def outcomes(inputs):
    result = {}
    for each in pickle.loads(pickle.dumps(list(inputs))):
        try:
            result[each.name] = mnemonics(each.open())
        except CallframeError:
            result[each.name] = "error"
    return result


def test_a_folder_gives_each_source_binary_and_member_once(tmp_path, an_object, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = {
        "a.s": "f: nop",
        "bad.s": "f: mvo %rax",
        "lib/x.so.1": an_object,
        "README": "hi",
        ".git/b.s": "?",
    }
    write(tmp_path / "d", files)
    (tmp_path / "d/lib/x.so").symlink_to("x.so.1")
    (tmp_path / "d/lib/loop").symlink_to("..")
    with zipfile.ZipFile("d/w.whl", "w") as wheel:
        for name, data in {"p/cut.so": an_object[:80], "p/x.py": b"pass", "p/y.so": an_object}.items():
            wheel.writestr(name, data)
    assert outcomes(expand(["d", "absent.s"])) == {
        "d/a.s": "nop",
        "d/bad.s": "error",
        "d/w.whl(p/cut.so)": "error",
        "d/w.whl(p/y.so)": "ret",
        "d/lib/x.so.1": "ret",
        "absent.s": "error",
    }


def test_an_archive_gives_its_members(tmp_path, an_object, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path, {"a.o": an_object, "b.o": an_object})
    subprocess.run([need("ar"), "rc", "lib.a", "a.o", "b.o"], check=True)
    assert outcomes(expand(["lib.a"])) == {"lib.a(a.o)": "ret", "lib.a(b.o)": "ret"}
    assert "several" in failure("lib.a").message


@pytest.mark.parametrize("given", [b"f: ret", b"void f(void)\n{\n}", b"void f(void) {}", None])
def test_standard_input_is_told_by_its_content(given, an_object, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(given or an_object)))
    assert [mnemonics(open_program("-")) for _ in range(2)] == ["ret", "ret"]


@pytest.mark.parametrize(
    "files",
    [
        {"m.s": '\nf: nop\n.include "inc/i.s"\n ret', "inc/i.s": "\n\n\n\ncld"},
        {"m.S": '\nf: nop\n#include "inc/i.s"\n DONE', "inc/i.s": "#define DONE ret\n/* a\nb */\n\ncld"},
        {"m.asm": '\nf: nop\n%include "inc/i.s"\n ret', "inc/i.s": "\n\n\n\ncld"},
    ],
    ids=["assembler", "preprocessor", "nasm"],
)
def test_included_code_and_errors_keep_their_own_file_and_line(files, tmp_path):
    if "m.asm" in files:
        need("nasm")
    main = write(tmp_path / "a b", files)
    included = tmp_path / "a b/inc/i.s"
    program = open_program(main)
    assert [program.line_at(at) for at, _ in instructions(program)] == [
        (str(main), 2),
        (str(included), 5),
        (str(main), 4),
    ]
    included.write_text(included.read_text().replace("cld", "mov 1, 2, 3"))
    error = failure(main)
    assert (error.path, error.line) == (str(included), 5)


def test_the_preprocessor_knows_the_target():
    source = "f:\n#ifdef _WIN64\n mov %rcx, %rax\n#else\n xchg %rdi, %rax\n#endif\n"
    assert [mnemonics(build(source, "f.S", abi=abi)) for abi in ("win64", None)] == ["mov", "xchg"]


@pytest.mark.parametrize("cc", [None, "sysv64"])
def test_a_c_error_names_the_users_file(cc, tmp_path):
    main = write(tmp_path, {"m.c": '\n#include "h.h"\n', "h.h": "\n\nint x = y;\n"})
    error = failure(main, cc=cc and gcc(cc)[0])
    assert (error.path, error.line) == (str(tmp_path / "h.h"), 3)


NASM = "section .text\nglobal {0}\nextern g\n{0}:\n push {1}\n.next: call g{2}\n ret\nmessage: db 'hi', 0\n"


@pytest.mark.parametrize(
    ("source", "options", "abi"),
    [
        (NASM.format("f", "rbx", " wrt ..plt"), {}, "sysv64"),
        (NASM.format("f", "rbx", " wrt ..plt"), {"abi": "win64"}, "win64"),
        (NASM.format("f", "rbx", ""), {"flags": ("-f", "win64")}, "win64"),
        (NASM.format("f", "ebx", ""), {}, "sysv32"),
        (NASM.format("_f@4", "ebx", ""), {}, "win32"),
    ],
)
def test_nasm(source, options, abi):
    need("nasm")
    program = build(source, "<stdin>", **options)
    assert (program.abi.name, externals(program)) == (abi, {"g"})
    assert program.line_at(section(program).address) == ("<stdin>", 5)
    assert [each.name for each in program.symbols if each.kind == "object"] == ["message"]


def test_a_missing_nasm_is_named(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "install" in refusal("global f\nf: ret\n", "f.asm").message


@pytest.mark.parametrize("form", ["command", "arguments"])
def test_compile_commands_give_flags_paths_and_the_target(form, tmp_path):
    main = write(
        tmp_path, {"src/m.c": "#include <h.h>\nint NAME(void) { return N; }", "inc/h.h": "#define N 1"}
    )
    words = "i686-linux-gnu-gcc -I ../inc -DNAME=g -Werror -fplugin=p.so -MD -MF m.d -o m.o -c ../src/m.c"
    entry = {"directory": str(tmp_path / "build"), "file": "../src/m.c"}
    entry[form] = words if form == "command" else words.split()
    write(tmp_path, {"build/compile_commands.json": json.dumps([entry])})
    program = open_program(main, BuildOptions(compile_commands=str(tmp_path / "build")))
    assert program.abi.name == "sysv32"
    assert address(program, "g") == section(program).address
    assert mnemonics(program) == "push mov mov pop ret"
    assert len(list((tmp_path / "build").iterdir())) == 1


@pytest.mark.parametrize(
    "content", ["[", "{}", "[1]", '[{"file": "m.c"}]', '[{"file": "m.c", "command": "\'"}]']
)
def test_broken_compile_commands_are_named(content, tmp_path):
    main = write(tmp_path, {"m.c": "int x;", "db.json": content})
    assert failure(main, compile_commands=str(tmp_path / "db.json")).path == str(tmp_path / "db.json")


@pytest.mark.parametrize(
    ("name", "source"),
    [
        ("m.s", 'f: ret\n.include "{}"'),
        ("m.s", 'f: ret\n.incbin "{}"'),
        ("m.s", 'f: ret\n.irp how, bin\n.Inc\\how "{}"\n.endr'),
        ("m.S", 'f: ret\n#include "{}"'),
        ("m.c", '#include <stdio.h>\n#include "{}"'),
        ("m.c", 'char a[] = {{\n#embed "{}"\n}};'),
        ("m.c", 'void f(void) {{ __asm__(".incbin \\"{}\\""); }}'),
        ("m.asm", '%include "{}"'),
    ],
)
def test_confine_keeps_files_outside_the_folder_out(name, source, tmp_path):
    if name == "m.asm":
        need("nasm")
    outside = write(tmp_path, {"other/answer.inc": "\n"})
    main = write(tmp_path, {f"own/{name}": source.format(outside)})
    assert open_program(main).source.path == str(main)
    assert "--confine" in failure(main, confine=True).message


@pytest.mark.parametrize(
    ("name", "source"),
    [
        ("m.s", 'f:\n.include "sub/i.inc"\n.incbin "ret.bin"'),
        ("m.S", 'f:\n#include "sub/i.inc"\n ret'),
        ("m.c", '#include <stdio.h>\n#include "empty h.h"\nvoid f(void) { __asm__("nop"); }'),
        ("m.asm", 'f:\n%include "sub/i.inc"\n ret'),
    ],
)
def test_confine_allows_the_folder_and_the_embedded_headers(name, source, tmp_path):
    if name == "m.asm":
        need("nasm")
    main = write(tmp_path, {name: source, "sub/i.inc": "nop\n", "ret.bin": b"\xc3", "empty h.h": ""})
    assert mnemonics(open_program(main, BuildOptions(confine=True))) == "nop ret"


def test_confine_gives_no_line_of_a_file_outside(tmp_path):
    outside = write(tmp_path, {"answer.c": "\n"})
    main = write(tmp_path, {"own/m.c": f'void f(void) {{}}\n#line 1 "{outside}"\nvoid g(void) {{}}\n'})
    for confine, line in ((False, (str(outside), 1)), (True, None)):
        program = open_program(main, BuildOptions(confine=confine))
        assert [program.line_at(address(program, name)) for name in "fg"] == [(str(main), 1), line]


def test_confine_follows_links(tmp_path):
    main = write(tmp_path, {"own/m.s": '.include "link.inc"', "answer.inc": "f: ret"})
    (tmp_path / "own/link.inc").symlink_to(tmp_path / "answer.inc")
    assert "--confine" in failure(main, confine=True).message


def test_limits_end_a_build(monkeypatch):
    monkeypatch.setattr(tools, "OUTPUT_BYTES", 1 << 20)
    assert "limit of 1 MiB" in refusal("f: ret\n.space 2000000").message
    monkeypatch.setattr(tools, "ASSEMBLER_SECONDS", 0.001)
    assert "limit of 0.001 s" in refusal("f: ret\n.rept 99999\n.text\n.endr").message
    monkeypatch.setattr(text, "SOURCE_BYTES", 1 << 20)
    assert "limit of 1 MiB" in refusal("\n" * 2_000_000).message


def test_a_build_leaves_no_temporary_file(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    build("void f(void) {}", "f.c", confine=True)
    refusal("void f(void) { x }", "f.c", cc=gcc("sysv64")[0])
    assert not list(tmp_path.iterdir())


def test_a_small_source_costs_one_run_of_clang(monkeypatch):
    commands = []
    run = tools.run
    monkeypatch.setattr(
        tools, "run", lambda command, *rest, **more: commands.append(command) or run(command, *rest, **more)
    )
    build("f: push rbx ; save it\n pop rbx\n ret\n")
    assert len(commands) == 1


@pytest.mark.parametrize("cc", [None, "sysv64"])
def test_the_preprocessor_keeps_accents_in_paths(cc, tmp_path):
    main = write(tmp_path / "José", {"m.S": 'f: nop\n#include "é.h"\n', "é.h": "ret\n"})
    program = open_program(main, BuildOptions(cc=cc and gcc(cc)[0]))
    files = [program.line_at(at).file for at, _ in instructions(program)]
    assert files == [str(main), str(main.with_name("é.h"))]


def test_a_non_breaking_space_that_breaks_a_header_is_named(tmp_path):
    error = failure(write(tmp_path, {"m.S": '#include "h.h"\n', "h.h": "\n#define\xa0N\xa03\n"}))
    assert error.line == 2
    assert "non-breaking space" in error.message


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("generate", "#!/usr/bin/perl -w\nif ($x) {\n}\n", "a script for perl,"),
        ("build", "#! /usr/bin/env -S bash -e\necho\n", "a script for bash,"),
        ("libc.so", "/* GNU ld script */\nGROUP ( libc.so.6 )\n", "a linker script"),
        ("x.dll", "version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        ("libx.so.1", bytes(100), "not an ELF"),
    ],
)
def test_a_file_of_another_kind_is_named(name, content, cause, tmp_path):
    assert cause in failure(write(tmp_path, {name: content})).message


def test_a_binary_cut_inside_its_signature_does_not_pass_unseen(tmp_path, an_object, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cut = {"a.o": b"", "b.so.1": an_object[:3], "c.a": b"!<arch", "d.dll": b"MZ"}
    files = {**cut, "whole.o": an_object, "empty.txt": b"", "script.so": b"INPUT(a.o)"}
    write(tmp_path / "d", files)
    with zipfile.ZipFile("w.whl", "w") as wheel:
        for name, data in files.items():
            wheel.writestr(name, data)
    for container, member in (("d", "d/{}"), ("w.whl", "w.whl({})")):
        expected = {member.format(name): "error" for name in cut} | {member.format("whole.o"): "ret"}
        assert outcomes(expand([container])) == expected


def test_space_is_limited_among_instructions_but_not_as_data():
    assert "limit of 2 MiB" in refusal("f: nop\n.space 3000000\nret\n").message
    assert build(".text\nf: ret\nbuffer: .space 3000000\n").data_in_code
    need("nasm")
    assert "limit of 2 MiB" in refusal("global f\nf: resb 3000000\nret\n", "f.asm").message
