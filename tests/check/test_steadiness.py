"""Bad files in a batch, interruptions, and any number of processes."""

import os
import signal
import stat
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

import callframe
from callframe.errors import CallframeError
from callframe.files import replace_file
from callframe.workers import pool_of, run_jobs
from tests.check.sources import CALLFRAME, build, function, loses, right, switches_stack, write


def test_bad_files_are_reported_and_the_others_still_checked(check):
    whole = Path(build("cut.o", right(), "-c")).read_bytes()
    Path("cut.o").write_bytes(whole[: len(whole) // 2])
    paths = [write("a.s", right()), "cut.o", write("typo.s", function("f", "mvo %rax, %rbx")), "gone.s"]
    result = check(*paths, write("z.s", loses()), "--format", "json")
    assert (result.status, result.json["passed"]) == (2, False)
    assert [file["path"] for file in result.json["files"]] == ["a.s", "z.s"]
    places = [(error["path"], error["line"]) for error in result.json["errors"]]
    assert places == [("cut.o", None), ("typo.s", 4), ("gone.s", None)]
    assert "error: typo.s:4: " in result.err


def test_the_api_raises_unless_told_to_keep_going():
    paths = ["gone.s", write("a.s", right())]
    with pytest.raises(CallframeError, match=r"gone\.s"):
        callframe.check(paths)
    report = callframe.check(paths, keep_going=True)
    assert (len(report.files), len(report.errors), report.passed) == (1, 1, False)


@pytest.mark.parametrize("text", ["", "# only words\n", ".data\nx: .long 1\n"])
def test_a_file_with_no_function_is_an_error_but_not_inside_a_folder_that_has_some(check, text):
    result = check(write("src/empty.s", text))
    assert (result.status, result.out) == (2, "")
    assert "src/empty.s" in result.err
    assert check("src").status == 2
    write("src/a.s", right())
    assert check("src").status == 0


def test_a_batch_gives_the_same_output_for_any_number_of_jobs(check):
    for number in range(12):
        write(f"{number}.s", right(), [loses(), switches_stack(), "mvo %rax\n"][number % 3])
    alone = check(".", "--format", "json", "--jobs", "1")
    assert (len(alone.json["files"]), len(alone.json["errors"])) == (8, 4)
    assert check(".", "--format", "json", "--jobs", "3") == alone


def test_one_large_file_gives_the_same_output_for_any_number_of_jobs(check):
    bodies = [["mov $1, %rbx"], ["push %rax", "call f0", "pop %rax"], ["mov (%rdi), %rsp"]]
    build("a.o", "".join(function(f"f{n}", *bodies[n % 3]) + ".space 2000, 0xcc\n" for n in range(60)), "-c")
    alone = check("a.o", "--format", "json", "--jobs", "1")
    assert len(alone.json["files"][0]["functions"]) == 60
    assert check("a.o", "--format", "json", "--jobs", "3") == alone


def test_a_job_that_kills_its_process_costs_only_its_own_result():
    results = {}
    run_jobs([lambda: "a", lambda: os._exit(9), lambda: "c", lambda: "d"], 2, results.__setitem__)
    assert results == {0: "a", 1: None, 2: "c", 3: "d"}


def test_a_worker_that_misses_the_request_to_end_is_killed():
    def deaf():
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        write("started", "")
        time.sleep(30)
        write("finished", "")

    with pytest.raises(KeyboardInterrupt), pool_of([deaf], 1) as submit:
        submit(0)
        wait_for(Path("started").exists)
        raise KeyboardInterrupt
    assert not Path("finished").exists()


SLOW_COMPILER = """#!/bin/sh
case "$*" in *-dumpmachine*|*--version*) echo x86_64-linux-gnu; exit;; esac
# As gcc does, it starts another program, and has a temporary file that it removes if it gets the chance.
trap 'trap "" INT TERM HUP; kill $!; rm "$TMPDIR/pass.$$"; exit 1' INT TERM HUP
touch "$TMPDIR/pass.$$"
sleep 60 &
touch "started.$$"
wait
"""


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def living_members(group):
    found = []
    for path in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            state, _, its_group = path.read_text().rpartition(")")[2].split()[:3]
            found += [path] if int(its_group) == group and state != "Z" else []
    return found


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("jobs", [1, 2])
@pytest.mark.parametrize(
    ("send", "number"), [(os.killpg, signal.SIGINT), (os.kill, signal.SIGTERM), (os.killpg, signal.SIGHUP)]
)
def test_an_interrupted_check_leaves_nothing_behind(project, tmp_path, jobs, send, number):
    os.chmod(write("slow-cc", SLOW_COMPILER), 0o755)
    sources = [write(f"{each}.c", "int f(void) { return 0; }\n") for each in range(12)]
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    with subprocess.Popen(
        [*CALLFRAME, "check", *sources, "--cc", "./slow-cc", f"--jobs={jobs}", "-o", write("out.txt", "old")],
        env=os.environ | {"TMPDIR": str(scratch)},
        stderr=subprocess.PIPE,
        start_new_session=True,
        # A shell's background job starts with Ctrl-C ignored.
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
    ) as process:
        try:
            wait_for(lambda: len(list(project.glob("started.*"))) == jobs)
            assert any(scratch.iterdir())
            send(process.pid, number)
            assert (process.communicate(timeout=30)[1], process.returncode) == (b"", 128 + number)
            wait_for(lambda: not living_members(process.pid))
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
    assert (list(scratch.iterdir()), Path("out.txt").read_text()) == ([], "old")


def test_a_closed_pipe_ends_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    command = [*CALLFRAME, "check", write("a.s", loses()), "--abi", "sysv64"]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, check=False)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


@pytest.mark.parametrize("closing", [">&-", "2>&-"])
def test_a_closed_stream_does_not_change_the_status(closing):
    command = ["sh", "-c", f'"$@" {closing}', "sh", *CALLFRAME, "check", write("a.s", right())]
    assert subprocess.run(command, capture_output=True, check=False).returncode == 0


def test_output_is_replaced_whole_and_keeps_its_link_and_mode(check):
    os.chmod(write("real.txt", "old"), 0o640)
    os.symlink("real.txt", "out.txt")
    with open("real.txt") as reader:
        check(write("a.s", right()), "-o", "out.txt")
        assert reader.read() == "old"
    assert Path("real.txt").read_text().startswith("Checked 1 function")
    assert stat.S_IMODE(os.stat("real.txt").st_mode) == 0o640


def test_an_interrupted_write_keeps_the_old_file_and_no_draft(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    write("out.txt", "old")
    monkeypatch.setattr(os, "replace", interrupt)
    with pytest.raises(KeyboardInterrupt):
        replace_file("out.txt", "new")
    assert (sorted(os.listdir()), Path("out.txt").read_text()) == ([".git", "out.txt"], "old")


@pytest.mark.parametrize("words", [["-o", "a.s"], ["-o", "./a.s", "--format", "json"]])
def test_the_output_never_replaces_an_input(check, words):
    result = check(write("a.s", loses()), *words)
    assert (result.status, Path("a.s").read_text()) == (2, loses())


@pytest.mark.parametrize(
    ("words", "text"),
    [
        (["args", "own.h"], "int f(int);\n"),
        (["depth", "a.s", "--facts", "own.h"], "version = 1\n"),
        (["run", "a.s", "--stdin", "own.h"], "5\n"),
    ],
)
def test_no_other_command_replaces_an_input(command, words, text):
    write("a.s", right("main"))
    result = command(*words, "-o", write("own.h", text))
    assert (result.status, Path("own.h").read_text()) == (2, text)
    assert "overwrite" in result.err
