"""A CPU is one folder and one file of conventions: here a copy of RISC-V under other names."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import callframe
from tests.analysis.tools import build

PACKAGE = Path(callframe.__file__).parent
MACHINE, E_MACHINE = 9001, 18
RENAMED = {
    r"callframe\.arch\.riscv": "zeta",
    r"callframe\.abi\.riscv": "zeta_abi",
    r"(?<!_)riscv(?=32|64|\")": "zeta",
    "RISC-V": "Zeta",
    r"\b(ilp32|lp64)": r"z\1",
    r"\b243\b": str(MACHINE),
}
REGISTER = """
import sys, zeta, zeta_abi
from callframe import abi, arch, cli

arch.ARCHITECTURES.append(zeta.ARCHITECTURE)
abi.ABIS.update({each.name: each for each in zeta_abi.RISCV})
status = cli.main(sys.argv[1:])
assert not [name for name in sys.modules if name.startswith("callframe.arch.riscv.")]
sys.exit(status)
"""
SOURCE = """
    .globl outer, inner
    outer:  addi sp, sp, -32
            sd ra, 24(sp)
            call inner
            ld ra, 24(sp)
            addi sp, sp, 32
            ret
    inner:  addi sp, sp, -16
            li s1, 1
            addi sp, sp, 16
            ret
"""


@pytest.fixture(scope="module")
def zeta(tmp_path_factory):
    folder = tmp_path_factory.mktemp("zeta")
    left_out = shutil.ignore_patterns("__pycache__", "dialect*", "emit*", "emulate*")
    shutil.copytree(PACKAGE / "arch/riscv", folder / "zeta", ignore=left_out)
    shutil.copy(PACKAGE / "abi/riscv.py", folder / "zeta_abi.py")
    for path in folder.rglob("*.py"):
        text = path.read_text("utf-8")
        for old, new in RENAMED.items():
            text = re.sub(old, new, text)
        path.write_text(text, "utf-8")
    (folder / "pair.s").write_text(SOURCE)
    image = bytearray(build("lp64d", folder / "pair.o", "-c", folder / "pair.s").read_bytes())
    image[E_MACHINE : E_MACHINE + 2] = MACHINE.to_bytes(2, "little")
    (folder / "pair.o").write_bytes(image)

    def command(*words):
        paths = os.pathsep.join(map(str, (folder, PACKAGE.parent)))
        return subprocess.run(
            [sys.executable, "-c", REGISTER, *words],
            cwd=folder,
            env=os.environ | {"PYTHONPATH": paths},
            capture_output=True,
            text=True,
        )

    return command


def test_check_finds_the_fault(zeta):
    (file,) = json.loads(zeta("check", "pair.o", "--format", "json").stdout)["files"]
    found = {each["name"]: [finding["subject"] for finding in each["findings"]] for each in file["functions"]}
    assert (file["abi"], found) == ("zlp64d", {"outer": [], "inner": ["s1"]})


def test_show_draws_the_frame(zeta):
    (file,) = json.loads(zeta("show", "pair.o", "outer", "--format", "json").stdout)["files"]
    (frame,) = file["functions"]
    assert frame["frame_size"] == 32
    assert [each["offset"] for each in frame["slots"] if each["kind"] == "return-address"] == [-8]


def test_depth_adds_the_frames_up(zeta):
    (entry,) = json.loads(zeta("depth", "pair.o", "--entry", "outer", "--format", "json").stdout)["entries"]
    assert (entry["bound"], entry["bytes"]) == ("at-most", 48)


@pytest.mark.parametrize(
    ("words", "job"),
    [
        ("emit --abi zlp64d", "write prologues for"),
        ("run pair.o --call outer()", "run code for"),
        ("check pair.s --abi zlp64d", "build source for"),
    ],
)
def test_a_missing_part_is_refused_by_name(zeta, words, job):
    result = zeta(*words.split())
    assert result.returncode == 2
    assert f"cannot {job} Zeta" in result.stderr
