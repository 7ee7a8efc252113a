"""Faults and their innocent look-alikes. The marks are model-labelled from the ABI documents."""

from pathlib import Path

import pytest

from callframe.abi import ABIS
from callframe.rules.engine.catalog import RULES
from tests.rules.marks import cases, disagreements

CASES = [case for path in sorted((Path(__file__).parent / "marked").glob("*.s")) for case in cases(path)]
X86 = {"sysv64", "win64", "sysv32", "win32"}
WINDOWS = {"win64", "win32", "win-arm64"}
A64 = {"aapcs64", "apple-arm64", "win-arm64"}
RISCV = {name for name, abi in ABIS.items() if abi.cpu.startswith("riscv")}
APPLIES_ONLY_TO = {
    "shadow-space": {"win64"},
    "stack-probe": WINDOWS,
    "direction-flag": X86,
    "reserved-register": RISCV | A64,
    "mmx-state": X86,
    "unwind-missing": {"win64", "win-arm64"},
    "argument-width": {"sysv64", "win64"} | A64,
    "variadic-call": {"sysv64", "apple-arm64", "win-arm64"},
    "x87-stack": X86,
    "red-zone": {"sysv64", "apple-arm64"},
    "result-pointer": X86,
    "integer-extension": RISCV | {"apple-arm64"},
    "landing-pad": (X86 - WINDOWS) | RISCV | {"aapcs64"},
    "entry-mode": {"aapcs32", "aapcs32-vfp"},
    "vzeroupper": X86,
    "stack-clash": set(ABIS) - WINDOWS,
}


@pytest.mark.parametrize("case", CASES, ids=str)
def test_findings_are_as_marked(case):
    assert disagreements(case) == []


# A context switch differs for each ABI, so test_switches.py writes them.
@pytest.mark.parametrize("rule", [each for each in RULES if each != "context-switch"])
def test_rule_has_a_fault_on_every_target_where_it_applies(rule):
    covered = {case.target for case in CASES if any(mark.rule == rule for mark in case.marks)}
    assert covered >= APPLIES_ONLY_TO.get(rule, set(ABIS))
