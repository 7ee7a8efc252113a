"""The cache gives what a fresh run would, and spares the work where nothing has changed."""

import os
import shutil
import subprocess
import zlib
from pathlib import Path

import pytest

from callframe.api import judging
from callframe.cache import installation
from callframe.cache.store import Store
from tests.check.sources import CALLFRAME, build, function, loses, right, switches_stack, write
from tests.judges import gcc, need

NASM = "global f\nsection .text\nf: mov REGISTER, 1\nret\n"
GNU = function("f", "mov $1, %REGISTER")


@pytest.fixture(autouse=True)
def entries(tmp_path, monkeypatch):
    monkeypatch.delenv("CALLFRAME_NO_CACHE")
    monkeypatch.setenv("CALLFRAME_CACHE_DIR", str(tmp_path / "cache"))
    return lambda: sorted((tmp_path / "cache" / "results").glob("[0-9a-f]*"))


@pytest.fixture
def run(check, monkeypatch):
    """Gives the status, and the inputs that were worked on."""
    worked = []
    check_alone, check_together = judging.check_alone, judging.check_together

    def alone(given, *rest):
        worked.append(given.name)
        return check_alone(given, *rest)

    def together(inputs, *rest):
        worked.append("+".join(each.name for each in inputs))
        return check_together(inputs, *rest)

    def counted(*words):
        worked.clear()
        return check("-j1", *words).status, list(worked)

    monkeypatch.setattr(judging, "check_alone", alone)
    monkeypatch.setattr(judging, "check_together", together)
    return counted


def test_a_second_run_says_the_same_and_one_edit_costs_one_file(check, run):
    write("a.s", loses(), switches_stack(), function("g", "mov $1, %r12 # callframe: ignore[callee-saved]"))
    write("b.s", right())
    build("c.o", loses("r13"), "-c")
    for form in ("json", "text", "sarif"):
        assert check(".", "--format", form, "-v") == check(".", "--format", form, "-v", "--no-cache")
    assert run(".") == (1, [])
    write("b.s", loses("r14"))
    assert run(".") == (1, ["./b.s"])
    assert run(".", "--write-baseline", "b.json") == (0, [])
    assert run(".", "--baseline", "b.json", "--no-cache")[0] == 0


DEFINE = "#define REGISTER {}\n"
# The name of a source, its text, that of outer.inc, and that of r.inc with a place for a register.
INCLUDES = {
    "nasm": ("k.asm", '%include "outer.inc"\n' + NASM, '%include "r.inc"\n', "%define REGISTER {}\n"),
    "computed": ("k.S", "#include <outer.inc>\n" + GNU, "#define S(x) #x\n#include S(r.inc)\n", DEFINE),
    "gas": (
        "k.s",
        '.include "outer.inc"\n' + function("f", "set"),
        '.include "r.inc"\n',
        ".macro set\nmov $1, %{}\n.endm\n",
    ),
    "c": (
        "k.c",
        '#include "outer.inc"\nvoid f(void) { __asm__("mov $1, %" R); }\n',
        "#include <r.inc>\n",
        '#define R "{}"\n',
    ),
}


@pytest.mark.parametrize("kind", [*INCLUDES, "gcc"])
def test_a_changed_or_newly_hidden_include_is_seen(run, kind):
    name, source, outer, inner = INCLUDES.get(kind, INCLUDES["c"])
    need("nasm")
    write(name, source)
    write("far/outer.inc", outer)
    write("farther/r.inc", inner.format("eax"))
    words = [
        name,
        "--abi",
        "sysv64",
        *(["--cc", gcc("sysv64")[0]] * (kind == "gcc")),
        "--",
        "-Inear",
        "-Ifar",
        "-Ifarther",
    ]
    assert [run(*words), run(*words)] == [(0, [name]), (0, [])]
    before = os.stat("farther/r.inc")
    write("farther/r.inc", inner.format("ebx"))
    os.utime("farther/r.inc", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert run(*words)[0] == 1
    write("near/r.inc", inner.format("eax"))
    assert run(*words)[0] == 0
    os.remove("near/r.inc")
    assert run(*words)[0] == 1


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("k.s", function("f", '.incbin "code.bin"')),
        ("k.s", '.macro embed name\n.incbin "\\name\\().bin"\n.endm\n' + function("f", "embed code")),
        ("k.asm", 'global f\nsection .text\nf: incbin "code.bin"\nret\n'),
        ("k.asm", '%strcat FILE "code", ".bin"\nglobal f\nsection .text\nf: incbin FILE\nret\n'),
    ],
)
def test_embedded_bytes_are_seen(run, name, text):
    write(name, text)
    for code, status in (("31c0", 0), ("31db", 1)):  # xor eax, eax and xor ebx, ebx
        Path("code.bin").write_bytes(bytes.fromhex(code))
        assert run(name, "--abi", "sysv64")[0] == status


def test_a_file_that_is_only_asked_after_is_seen(run):
    write(
        "k.S", '#if __has_include("opt.h")\n#define REGISTER ebx\n#else\n#define REGISTER eax\n#endif\n', GNU
    )
    assert run("k.S", "--abi", "sysv64")[0] == 0
    write("opt.h", "")
    assert run("k.S", "--abi", "sysv64")[0] == 1


def test_flags_are_seen_wherever_they_come_from(run, monkeypatch):
    write("k.asm", NASM)
    words = ["k.asm", "--abi", "sysv64"]
    for register, status in (("eax", 0), ("ebx", 1)):
        assert run(*words, "--", f"-DREGISTER={register}")[0] == status
        write("pre.inc", f"%define REGISTER {register}\n")
        assert run(*words, "--", "-Ppre.inc")[0] == status
        write("flags", f"-DREGISTER={register}\n")
        assert run(*words, "--", "-@", "flags")[0] == status
        write(
            "db.json",
            f'[{{"directory": ".", "file": "k.asm", "command": "nasm -DREGISTER={register} k.asm"}}]',
        )
        assert [run(*words, "--compile-commands", "db.json")[0] for _ in "12"] == [status] * 2
        write("c.toml", f'[[target]]\npaths = ["k.asm"]\nabi = "sysv64"\nflags = ["-DREGISTER={register}"]\n')
        assert run("--config", "c.toml")[0] == status
        with monkeypatch.context() as within:
            within.setenv("NASMENV", f"-DREGISTER={register}")
            assert run(*words)[0] == status


def test_options_and_the_configuration_are_seen(run):
    write("k.s", loses("rsi"))
    assert run("k.s", "--abi", "sysv64")[0] == 0
    assert run("k.s", "--abi", "win64")[0] == 1
    assert run("k.s", "--abi", "win64", "--ignore", "callee-saved")[0] == 0
    write("callframe.toml", '[conventions]\nbad = "win64"\n')
    assert run("k.s", "--abi", "sysv64")[0] == 1


def test_what_a_header_of_prototypes_includes_is_seen(run):
    for name in "ab":
        write(f"{name}.s", function(name, "mov 4(%esp), %eax"))
    write("api.h", '#include "inner.h"\n')
    for attribute, status in (("", 0), ("__attribute__((stdcall))", 1)):
        write("inner.h", f"int a(int); {attribute} int b(int);\n")
        assert run("a.s", "b.s", "--abi", "sysv32", "--header", "api.h")[0] == status


def test_a_comment_in_the_source_of_an_object_is_seen(run):
    write("k.s", loses())
    subprocess.run([*gcc("sysv64"), "-g", "-c", "k.s"], check=True)
    os.remove("k.s")
    assert run("k.o")[0] == 1
    write("k.s", loses().replace("%rbx", "%rbx # callframe: ignore[callee-saved]"))
    assert run("k.o")[0] == 0
    write("k.s", loses())
    assert run("k.o")[0] == 1


def test_a_caller_is_checked_again_when_its_helper_changes(run):
    write("a.s", function("f", "mov %rdi, %rcx", "push %rax", "call helper", "pop %rdx", "add %rcx, %rax"))
    write("b.s", function("helper", '.include "body.inc"'))
    write("body.inc", "mov $2, %eax\n")
    assert [run("a.s", "b.s"), run("a.s", "b.s")] == [(0, ["a.s", "b.s", "a.s+b.s"]), (0, [])]
    assert run("a.s") == (1, [])
    write("body.inc", "mov $2, %eax\nxor %ecx, %ecx\n")
    assert run("a.s", "b.s") == (1, ["b.s", "a.s+b.s"])


def test_another_tool_or_other_code_of_ours_is_seen(run, monkeypatch):
    write("k.asm", NASM)
    nasm = need("nasm")
    monkeypatch.setenv("PATH", f"{os.getcwd()}/bin{os.pathsep}{os.environ['PATH']}")
    for register, status in (("eax", 0), ("ebx", 1)):
        os.chmod(write("bin/nasm", f'#!/bin/sh\nexec {nasm} -DREGISTER={register} "$@"\n'), 0o755)
        assert run("k.asm", "--abi", "sysv64")[0] == status
    monkeypatch.setattr(installation, "own_code", lambda: "another release")
    assert run("k.asm", "--abi", "sysv64") == (1, ["k.asm"])


def test_an_edit_during_the_check_is_not_kept(run, monkeypatch):
    write("k.s", right())
    check_program = judging.check_program

    def interrupted(*given, **more):
        report = check_program(*given, **more)
        write("k.s", loses())
        return report

    with monkeypatch.context() as within:
        within.setattr(judging, "check_program", interrupted)
        assert run("k.s")[0] == 0
    assert run("k.s")[0] == 1


def test_an_error_is_not_kept_unless_the_file_is_a_template(run):
    write("part.asm", NASM)
    assert [run("part.asm"), run("part.asm")] == [(2, ["part.asm"])] * 2
    write("k.asm", '%define REGISTER eax\n%include "part.asm"\n')
    assert [run(".")[0], run(".")] == [0, (0, [])]


def test_the_output_may_not_replace_an_include_of_a_kept_result(check):
    write("k.s", '.include "body.inc"\n')
    write("body.inc", right())
    assert [check("k.s").status, check("k.s", "-o", "body.inc").status] == [0, 2]
    assert Path("body.inc").read_text() == right()


def test_a_damaged_entry_is_ignored(run, entries):
    build("good.o", right(), "-c")
    build("bad.o", loses(), "-c")
    run("good.o")
    earlier = set(entries())
    other = max(earlier, key=lambda each: b"good" in zlib.decompress(each.read_bytes()[32:]))
    run("bad.o")
    (entry,) = set(entries()) - earlier
    whole = entry.read_bytes()
    forged = whole[:32] + zlib.compress(zlib.decompress(whole[32:]).replace(b'"violation"', b'"ok"'))
    for damaged in (b"", whole[:-9], forged, other.read_bytes()):
        entry.write_bytes(damaged)
        assert run("bad.o") == (1, ["bad.o"])
    for content in (b"\x80\x04N.", b"[]", b"[0,1,2,3]", b"[999]", b"[" * 10**5):
        Store(str(entry.parent), 1 << 20).write(entry.name, content)
        assert run("bad.o") == (1, ["bad.o"])
    assert run("bad.o") == (1, [])


def test_the_size_is_bounded_and_other_files_are_left(run, entries, monkeypatch):
    monkeypatch.setenv("CALLFRAME_CACHE_SIZE", "12K")
    build("0.o", right(), "-c")
    run("0.o")
    own = entries()[0].with_name("notes.txt")
    own.write_text("x" * 20_000)
    for number in range(1, 7):
        run(shutil.copy("0.o", f"{number}.o"))
    assert (len(entries()), own.exists()) == (3, True)
    assert run("6.o") == (0, [])


def test_where_it_lives_and_how_it_is_turned_off(check, run, entries, monkeypatch, tmp_path):
    build("k.o", right(), "-c")
    run("k.o", "--no-cache")
    with monkeypatch.context() as within:
        within.setenv("CALLFRAME_NO_CACHE", "1")
        run("k.o")
    assert not entries()
    monkeypatch.delenv("CALLFRAME_CACHE_DIR")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "home"))
    run("k.o")
    assert (tmp_path / "home" / "callframe" / "results").is_dir()
    # Even root can make no folder within a file.
    monkeypatch.setenv("XDG_CACHE_HOME", os.path.abspath("k.o"))
    assert check("k.o") == check("k.o", "--no-cache")


def test_runs_at_the_same_time_agree(run):
    build("0.o", loses(), "-c")
    for number in range(1, 12):
        shutil.copy("0.o", f"{number}.o")
    runs = [subprocess.Popen([*CALLFRAME, "check", ".", "-j2"], stdout=subprocess.PIPE) for _ in range(3)]
    assert len({each.communicate()[0] for each in runs}) == 1
    assert {each.returncode for each in runs} == {1}
    assert run(".") == (1, [])
