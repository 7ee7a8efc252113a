"""Whom the server answers, what it reads, and how it survives a job."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import pytest

from callframe.cli import main
from callframe.workbench.limits import REQUEST_BYTES, TEXT_BYTES
from tests.workbench.serving import serving, started

GOOD = ".globl f\nf:\n  li a0, 1\n  ret\n"
linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


def verdicts(build):
    return [each["verdict"] for each in build["functions"]]


def children(pid):
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    return [int(child) for each in lists for child in each.read_text().split()]


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def eventually(condition):
    deadline = time.monotonic() + 30
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


@linux
def test_it_listens_on_loopback_only(server):
    rows = [
        row.split() for name in ("tcp", "tcp6") for row in Path("/proc/net", name).read_text().splitlines()
    ]
    listening = [row[1] for row in rows if row[3] == "0A" and row[1].endswith(f":{server.url.port:04X}")]
    assert listening == [f"0100007F:{server.url.port:04X}"]


@pytest.mark.parametrize(
    "path", ["/", "/check", "/wrong/", "/wrong/pane", "/%C3%A9/", "{start}/", "{whole}x/"]
)
def test_it_wants_its_token(server, path):
    whole = server.url.path.rstrip("/")
    status, text = server.request(path.format(whole=whole, start=whole[:-1]))
    assert status == 403
    assert whole[1:] not in text


@pytest.mark.parametrize(
    ("headers", "expected"),
    [
        ({}, 200),
        ({"Origin": "http://127.0.0.1:{port}"}, 200),
        ({"Host": "localhost:{port}", "Origin": "http://localhost:{port}"}, 200),
        ({"Host": "other.invalid:{port}"}, 403),
        ({"Host": "other.invalid:{port}", "Origin": "http://other.invalid:{port}"}, 403),
        ({"Host": "127.0.0.1:1"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_it_wants_its_own_host_and_origin(server, headers, expected):
    headers = {name: value.format(port=server.url.port) for name, value in headers.items()}
    assert server.request("", None, headers)[0] == expected
    assert server.request("highlight", "{}", headers)[0] == expected


@pytest.mark.parametrize(
    "body",
    [
        '{"cc": "gcc"}',
        '{"flags": "-O1"}',
        '{"path": "other.s"}',
        '{"level": "-O1 -v"}',
        '{"abi": "-v"}',
        '{"language": "c++"}',
        '{"simulator": "spim"}',
        '{"text": 1}',
        "[]",
        "{",
        pytest.param("[" * 100_000, id="deep"),
        pytest.param(json.dumps({"text": " " * (TEXT_BYTES + 1)}), id="long"),
    ],
)
def test_it_takes_only_a_text_and_the_choices_of_its_menus(server, body):
    assert server.request("check", body)[0] == 400


def test_a_large_request_is_refused(server):
    assert server.request("check", " " * (REQUEST_BYTES + 1))[0] == 413


def test_with_no_file_nothing_can_be_included(server, tmp_path):
    (tmp_path / "other.s").write_text(GOOD)
    for path in (tmp_path / "other.s", "examples/frames/factorial.s"):
        assert "functions" not in server.check(f'.include "{path}"\n')


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("followed")
    (root / "outside.h").write_text("private_words\n")
    (root / "own").mkdir()
    (root / "own" / "main.s").write_text(GOOD)
    (root / "own" / "link.h").symlink_to(root / "outside.h")
    (root / "own" / "part.s").write_text(".globl g\ng:\n  li s1, 1\n  ret\n")
    (root / "own" / "json.py").write_text("raise SystemExit('a worker imported this')")
    (root / "own" / "callframe.toml").write_text('abi = "lp64"\n')
    # A compiler that reads this has 2**40 terms to add up.
    doubled = "".join(f"#define A{n + 1} A{n} A{n}\n" for n in range(40))
    (root / "own" / "stuck.h").write_text(f"#define A0 {'0+' * 1000}\n{doubled}#if A40 0\n#endif\n")
    return root / "own"


@pytest.fixture(scope="module")
def hasty(folder):
    """Follows a file, and has little patience."""
    script = (
        "from callframe.workbench.server import Seconds, serve;"
        "serve('main.s', 0, lambda address: print(address, flush=True), Seconds(upload=0.2, check=3))"
    )
    with started([sys.executable, "-P", "-c", script], cwd=folder) as running:
        eventually(lambda: "functions" in running.check(GOOD))
        yield running


def test_a_file_is_read_with_its_configuration_and_its_neighbours(hasty):
    build = hasty.check('.include "part.s"\n')
    assert build["abi"] == "lp64"
    assert [(each["line"], each["place"]) for each in build["problems"]] == [(1, "line 1")]
    assert not any(build["functions"][0]["sourceLines"])


@pytest.mark.parametrize("job", ["check", "run"])
@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("", '.include "../outside.h"'),
        ("", '.incbin "link.h"'),
        ("c", '#include "../outside.h"'),
        ("c", '__asm__(".include \\"../outside.h\\"");'),
    ],
)
def test_includes_stay_in_the_folder_of_the_file(hasty, job, language, text):
    answer = json.dumps(hasty.ask(job, text=text, language=language))
    assert "the workbench" in answer
    assert "private_words" not in answer


def test_running_a_changed_text_writes_nothing(hasty, folder):
    pytest.importorskip("unicorn")
    before = {each: each.lstat().st_mtime_ns for each in (folder, *folder.iterdir())}
    page = hasty.request(hasty.ask("run", text=GOOD.replace("1", "4321"), call="f()")["player"])[1]
    assert "4321" in page
    assert {each: each.lstat().st_mtime_ns for each in before} == before


def test_a_request_that_stalls_is_ended(hasty):
    assert hasty.request("check", "{", {"Content-Length": "100"})[0] == 408


def stuck_compiler(server):
    """The worker that waits for one, and the compiler."""
    pairs = ((worker, child) for worker in children(server.process.pid) for child in children(worker))
    return next((pair for pair in pairs if b" -H " in b" ".join(arguments(pair[1]))), None)


def arguments(pid):
    try:
        return Path(f"/proc/{pid}/cmdline").read_bytes().split(b"\0") if stays(pid) else []
    except OSError:
        return []


def stays(pid):
    """Unlike the compilers of a worker that is warming up."""
    time.sleep(0.5)
    return is_running(pid)


@linux
@pytest.mark.parametrize(
    ("fate", "message"), [("stuck", "limit of 3 s"), ("killed", "crashed or was killed")]
)
def test_a_job_that_fails_takes_only_its_own_processes_along(hasty, fate, message):
    with ThreadPoolExecutor() as threads:
        job = threads.submit(hasty.check, '#include "stuck.h"', language="c")
        processes = eventually(lambda: stuck_compiler(hasty))
        assert hasty.ask("highlight", text=GOOD)["lines"]
        if fate == "killed":
            os.kill(processes[0], signal.SIGKILL)
        assert message in job.result()["problems"][0]["message"]
    eventually(lambda: not any(map(is_running, processes)))
    assert verdicts(eventually(lambda: "functions" in (build := hasty.check(GOOD)) and build)) == ["ok"]


@linux
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_stopping_leaves_no_process_file_or_traceback(folder, tmp_path, number):
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    heard = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # A background job inherits it as ignored.
    with serving(folder / "main.s", env=environment, stderr=subprocess.PIPE, preexec_fn=heard) as server:
        connection = server.connect()
        connection.request(
            "POST", f"{server.url.path}check", '{"language":"c","text":"#include \\"stuck.h\\""}'
        )
        processes = [*eventually(lambda: stuck_compiler(server)), *children(server.process.pid)]
        server.process.send_signal(number)
        _, errors = server.process.communicate(timeout=30)
        connection.close()
    assert server.process.returncode == 128 + number
    assert "Traceback" not in errors
    eventually(lambda: not any(map(is_running, processes)))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("word", "message"),
    [
        ("missing.s", "missing.s: cannot read it"),
        (".", "no regular file"),
        (sys.executable, "this is not source"),
        ("--port=65536", "from 0 to 65535"),
    ],
)
def test_what_cannot_be_served_is_an_error(capsys, word, message):
    assert main(["serve", "--no-browser", word]) == 2
    assert message in capsys.readouterr().err


@linux
def test_the_browser_is_given_the_address(tmp_path):
    opener, opened = tmp_path / "browser", tmp_path / "opened"
    opener.write_text(f'#!/bin/sh\necho "$1" > {opened}\n')
    opener.chmod(0o755)
    command = [sys.executable, "-m", "callframe", "serve", "--port=0"]
    with started(command, env=os.environ | {"BROWSER": str(opener)}) as server:
        assert eventually(lambda: opened.exists() and opened.read_text()).strip() == server.address
        assert server.request()[0] == 200


def test_a_port_in_use_is_an_error(capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert main(["serve", "--no-browser", f"--port={taken.getsockname()[1]}"]) == 2
    assert "--port 0 takes a free one" in capsys.readouterr().err
