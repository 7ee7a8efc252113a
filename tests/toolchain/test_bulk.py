"""A few lines that ask for too much are refused by a limit of their own, not by that on time or memory."""

import os
import signal
import subprocess
import sys

import pytest

from tests.toolchain.building import build, gnu_code, refusal, section


@pytest.mark.parametrize(
    ("name", "text", "line", "limit"),
    [
        ("a.s", ".rept 100000000\nnop\n.endr", 2, "2 MiB"),
        ("a.s", "N = 10000\n.rept N\n.rept N\nnop\n.endr\n.endr", 3, "2 MiB"),
        ("a.s", ".macro m n\n.rept \\n\nnop\n.endr\n.endm\nm 1<<30", 7, "2 MiB"),
        ("a.s", ".data\n.fill 1<<28, 8, 1", 3, "128 MiB"),
        ("a.s", ".macro m\nm\nm\n.endm\nm", 6, "100 levels"),
        ("a.s", '.incbin "/dev/zero"', 2, "32 MiB"),
        ("a.s", '.include "pipe"', 2, "32 MiB"),
        ("a.S", '#define F "pipe"\n#include F', 3, "32 MiB"),
        ("a.c", '#include "outer.h"', 1, "32 MiB"),
        ("a.nasm", "times 1000000000 nop", 2, "8,388,608"),
        ("a.nasm", "N equ 100000\n%rep N\n%rep N\nnop\n%endrep\n%endrep", 4, "8,388,608"),
        ("a.nasm", "%macro PAD 1\ntimes %1 nop\n%endmacro\nPAD 1000000000", None, "8,388,608"),
        ("a.nasm", "incbin 'pipe'", 2, "32 MiB"),
    ],
)
def test_too_much_is_refused(name, text, line, limit, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    os.mkfifo("pipe")
    (tmp_path / "outer.h").write_text("#include </dev/zero>\n")
    error = refusal(f"f:\n{text}\nret\n", name)
    assert error.line == line
    assert f"limit of {limit}" in error.message


def test_what_is_not_reached_or_takes_no_room_is_let_through(tmp_path):
    text = (
        ".macro down n\n.if \\n\nnop\ndown (\\n-1)\n.endif\n.endm\n.globl f\nf: down 40\n"
        ".if 0\n.fill 1<<40\n.rept 1<<40\nnop\n.endr\n.endif\n"
        "1: nop\n2:\n.rept 2b-1b\nret\n.endr\n.bss\n.space 1<<28\n"
    )
    assert section(build(text)).data == gnu_code(text, "sysv64", tmp_path)
    assert section(build("f:\n%if 0\ntimes 1<<30 nop\n%endif\nret\n", "a.nasm")).data == b"\xc3"
    assert build('const char *f(void) { return "/dev/zero"; }', "a.c").symbols


def test_ctrl_c_while_the_program_loads_is_quiet():
    script = (
        "import os, signal, sys\nfrom callframe.cli import start\n"
        "def hook(event, args):\n"
        "    if event == 'import' and args[0] == 'callframe.errors': os.kill(os.getpid(), signal.SIGINT)\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\nsys.addaudithook(hook)\nsys.exit(start())"
    )
    done = subprocess.run([sys.executable, "-c", script, "--version"], capture_output=True, check=False)
    assert (done.returncode, done.stderr) == (128 + signal.SIGINT, b"")
