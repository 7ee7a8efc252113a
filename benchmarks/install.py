"""Installs callframe outside the checkout, and runs every command with nothing else on the path.

Run it from the repository's root: python -m benchmarks.install
It installs the committed HEAD twice: from a wheel, and from a local git URL. For each it prints the
size, and the time of checking a small file as a multiple of `python -c pass`.
"""

import os
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from callframe.cli.commands import COMMANDS

ROOT = Path(__file__).resolve().parents[1]
SMALL_FILES = ("bugs/lost_register.s", "frames/factorial.s")
TIMED_RUNS = 21
# Each command line, its exit status, and something that it must print.
TRIALS = [
    ("check bugs/lost_register.s", 1, "error[callee-saved]"),
    ("check frames/checksum.c --abi win64 --format sarif", 0, '"2.1.0"'),
    ("check bugs/lost_register.s --format html", 1, "</html>"),
    ("show frames/logging.c --abi lp64d", 0, "saved"),
    ("show frames/checksum.c --format svg", 0, "</svg>"),
    ("depth frames/checksum.c --format json", 0, '"entries"'),
    ("args 'size_t f(FILE *file, double x)' --abi win64", 0, "xmm1"),
    ("abi win64", 0, "rcx"),
    ("emit --name f --locals 24 --saves rbx --abi sysv64", 0, "rbx"),
    ("explain stack-probe", 0, "guard page"),
    ("figures figure.md", 0, ""),
    ("serve --help", 0, "--no-browser"),
    ("grade --help", 0, "CASES"),
    ("completion bash", 0, "complete "),
]
EMULATOR = "unicorn>=2.1,<2.2"
WITHOUT_EXTRA = [("run frames/factorial.s --call 'factorial(5)'", 2, f'pip install "{EMULATOR}"')]
WITH_EXTRA = [
    ("run frames/factorial.s --call 'factorial(5)'", 0, "120"),
    ("run frames/factorial.s --call 'factorial(5)' --format html", 0, "</html>"),
]


class Install:
    def __init__(self, folder: Path) -> None:
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        self.folder = folder
        self.python = str(folder / "bin" / "python")
        self.callframe = str(folder / "bin" / "callframe")
        self.empty = self.megabytes()

    def pip(self, *words: object) -> None:
        command = [self.python, "-m", "pip", "--quiet", "--disable-pip-version-check", *map(str, words)]
        subprocess.run(command, check=True, cwd=self.folder)

    def megabytes(self) -> float:
        return sum(path.lstat().st_size for path in self.folder.rglob("*") if path.is_file()) / 1e6

    def run(self, *command: str) -> subprocess.CompletedProcess[str]:
        environment = {"PATH": str(self.folder / "bin"), "CALLFRAME_NO_CACHE": "1"}
        return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)

    def failures(self, trials: list[tuple[str, int, str]]) -> list[str]:
        found = []
        for line, status, expected in trials:
            done = self.run(self.callframe, *shlex.split(line))
            if done.returncode != status or expected not in done.stdout + done.stderr:
                found.append(f"callframe {line}: status {done.returncode}\n{done.stderr}")
        return found

    def seconds(self, *command: str) -> float:
        start = time.perf_counter()
        self.run(*command)
        return time.perf_counter() - start

    def start_up_ratio(self, path: str) -> float:
        """The two take turns, so that a busy machine slows both."""
        return statistics.median(
            self.seconds(self.callframe, "check", path) / self.seconds(self.python, "-c", "pass")
            for _ in range(TIMED_RUNS)
        )


def try_install(title: str, install: Install, requirement: str) -> list[str]:
    install.pip("install", requirement)
    plain = install.megabytes() - install.empty
    failures = install.failures(TRIALS + WITHOUT_EXTRA)
    ratios = ", ".join(f"{path} {install.start_up_ratio(path):.1f}x" for path in SMALL_FILES)
    install.pip("install", EMULATOR)
    failures += install.failures(WITH_EXTRA)
    whole = install.megabytes() - install.empty
    print(
        f"{title}: {plain:.0f} MB, {whole:.0f} MB with [run]; {ratios}; {len(failures)} failures", flush=True
    )
    shutil.rmtree(install.folder)
    return failures


def main() -> int:
    assert {line.split()[0] for line, *_ in TRIALS + WITH_EXTRA} == set(COMMANDS), "a command is not tried"
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        subprocess.run(["git", "clone", "--quiet", ROOT, scratch / "clone"], check=True)
        os.chdir(shutil.copytree(scratch / "clone" / "examples", scratch / "work"))
        Path("figure.md").write_text("<!-- callframe show frames/factorial.s -->\n![A frame](frame.svg)\n")
        first = Install(scratch / "from-wheel")
        first.pip("wheel", "--no-deps", "--wheel-dir", scratch, scratch / "clone")
        (wheel,) = scratch.glob("*.whl")
        print(f"{wheel.name}: {wheel.stat().st_size / 1e6:.2f} MB", flush=True)
        failures = try_install("wheel", first, wheel.as_uri())
        failures += try_install(
            "git URL", Install(scratch / "from-git"), f"git+{(scratch / 'clone').as_uri()}"
        )
        os.chdir(ROOT)
    print(*failures, sep="\n")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
