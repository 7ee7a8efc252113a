"""Builds texts with callframe, and with the GNU tools to compare."""

import subprocess

import pytest
from iced_x86 import Decoder

from callframe.errors import CallframeError
from callframe.inputs import program_from_text
from callframe.toolchain.options import BuildOptions
from tests.judges import gcc, need


def build(text, name="input.s", **options):
    return program_from_text(text, BuildOptions(**options), name)


def refusal(text, name="input.s", **options):
    with pytest.raises(CallframeError) as caught:
        build(text, name, **options)
    return caught.value


def section(program, name=".text"):
    return next(each for each in program.sections if each.name == name)


def address(program, name):
    return next(each.address for each in program.symbols if each.name == name)


def externals(program):
    return {each.name for each in program.externals.values()}


def instructions(program):
    """The x86 code, as iced prints it, with its addresses."""
    code = section(program)
    return [
        (each.ip, format(each, "fs")) for each in Decoder(program.abi.word * 8, code.data, ip=code.address)
    ]


def mnemonics(program):
    return " ".join(text.split()[0] for _, text in instructions(program))


def lines(program):
    return [program.line_at(at).line for at, _ in instructions(program)]


def gnu_code(text, abi, folder, *flags):
    """The bytes that the GNU assembler makes of a text with no relocation."""
    command = gcc(abi)
    built, raw = folder / "gnu.o", folder / "gnu.bin"
    subprocess.run([*command, *flags, "-c", "-xassembler", "-", "-o", built], input=text.encode(), check=True)
    objcopy = need("riscv64-linux-gnu-objcopy" if "riscv" in command[0] else "objcopy")
    subprocess.run([objcopy, "-Obinary", "-j.text", built, raw], check=True)
    return raw.read_bytes()
