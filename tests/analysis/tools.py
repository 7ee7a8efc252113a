"""Builds inputs with GCC, and reads what binutils says of them."""

import re
import subprocess
from typing import NamedTuple

from tests.judges import GCC, gcc, need


class Line(NamedTuple):
    """One instruction as objdump lists it, in Intel syntax on x86."""

    address: int
    size: int
    mnemonic: str
    operands: list[str]


_LINE = re.compile(r"(?m)^ *([0-9a-f]+):\t([0-9a-f ]+)\t(?:(?:lock|rep|repz|cs|data16) )*(\S+)([^#<\n]*)")


def _run(*command):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def tool(abi, name, *arguments):
    """Run another program of the toolchain that `abi`'s GCC belongs to."""
    return _run(need(GCC[abi][0].removesuffix("gcc") + name), *arguments)


def build(abi, output, *arguments):
    _run(*gcc(abi), "-w", "-o", output, *arguments)
    return output


def stripped(abi, path):
    copy = path.with_stem("stripped")
    tool(abi, "strip", "-o", copy, path)
    return copy


def code_symbols(abi, path):
    """Addresses by name, without the underscore that 32-bit Windows adds."""
    found = re.findall(r"(?m)^([0-9a-f]+) [Tt] (\S+)$", tool(abi, "nm", path))
    return {name.removeprefix("_") if abi == "win32" else name: int(address, 16) for address, name in found}


def listing(abi, path):
    style = "no-aliases" if "riscv" in GCC[abi][0] else "intel"
    text = tool(abi, "objdump", "-dz", "-j", ".text", "--insn-width=16", "-M", style, path)
    return [
        Line(int(address, 16), len(bytes.fromhex(code)), mnemonic, operands.strip().split(","))
        for address, code, mnemonic, operands in _LINE.findall(text)
    ]
