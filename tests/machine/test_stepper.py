"""The stepper, in a real terminal."""

import shlex
import subprocess
import sys
import tempfile
import time

import pytest

from callframe.cli import main
from tests.judges import need


class Tmux:
    def __init__(self, folder):
        self._command = [need("tmux"), "-u", "-f", "/dev/null", "-S", f"{folder}/socket"]

    def __call__(self, *words):
        return subprocess.run([*self._command, *words], capture_output=True, text=True, check=True).stdout

    def start(self, arguments, before=""):
        run = shlex.join([sys.executable, "-m", "callframe", "run", *arguments, "--step"])
        self(
            "new-session",
            "-d",
            "-x",
            "80",
            "-y",
            "24",
            f'{before}{run}; echo "status $?"; stty -a; sleep 100',
        )

    def screen_after(self, keys, wanted):
        if keys:
            self("send-keys", *keys.split())
        deadline = time.monotonic() + 60
        # The last thing drawn is the line of keys; after the end, it is what stty prints.
        while wanted not in (screen := self("capture-pane", "-p")) or not any(
            end in screen for end in ("s step", "icanon")
        ):
            assert time.monotonic() < deadline, screen
            time.sleep(0.05)
        return screen


@pytest.fixture
def tmux():
    with tempfile.TemporaryDirectory() as folder:  # The path of a socket must be short.
        terminal = Tmux(folder)
        yield terminal
        terminal("kill-server")


def test_step_over_out_back_and_breakpoints(tmux):
    tmux.start(["examples/run/recursion.s", "--call", "fact(3)"])
    assert "a0 3" in tmux.screen_after("", "step 0 of 36")
    screen = tmux.screen_after("s s s", "step 3 of")
    assert "return address (the caller)" in screen
    assert "saved s0" in screen
    assert "fact(a0=2) returned 2" in tmux.screen_after("n n n n n", "step 31 of")
    assert "depth 2" in tmux.screen_after("b", "step 30 of")
    screen = tmux.screen_after("g B 1 4 Enter c", "step 22 of")
    assert "depth 3" in screen
    assert screen.count("return address fact, line 13") == 2
    assert "depth 2" in tmux.screen_after("o", "step 26 of")
    tmux.screen_after("r", "step 22 of")
    tmux.screen_after("B nowhere Enter", "no code at nowhere")
    tmux("resize-window", "-x", "120", "-y", "30")
    assert len(tmux.screen_after("", "7ffdfffc").splitlines()) == 30
    screen = tmux.screen_after("q", "status 0")
    assert " icanon" in screen
    assert " echo " in screen


def test_it_stops_at_the_violation_and_takes_input_from_a_pipe(tmux, tmp_path):
    path = tmp_path / "echo.s"
    path.write_text(
        "main: li a7, 5\n ecall\n li a7, 1\n ecall\n jal f\n li a7, 10\n ecall\nf: li s2, 1\n ret\n"
    )
    tmux.start([str(path)], before="echo 4711 | ")
    tmux.screen_after("", "step 0 of")
    screen = tmux.screen_after("c", "callee-saved: s2 must be preserved")
    assert "\n4711" in screen
    tmux.screen_after("q", "icanon")


def test_it_needs_a_terminal(capsys):
    assert main(["run", "examples/run/leaf.s", "--step"]) == 2
    assert "needs a terminal" in capsys.readouterr().err
