"""The outside tools that supply expected values."""

import shutil

import pytest

GCC = {
    "sysv64": ["x86_64-linux-gnu-gcc"],
    "sysv32": ["i686-linux-gnu-gcc"],
    "win64": ["x86_64-w64-mingw32-gcc"],
    "win32": ["i686-w64-mingw32-gcc"],
    "ilp32": ["riscv64-linux-gnu-gcc", "-march=rv32imac", "-mabi=ilp32"],
    "ilp32e": ["riscv64-linux-gnu-gcc", "-march=rv32ec", "-mabi=ilp32e"],
    "ilp32f": ["riscv64-linux-gnu-gcc", "-march=rv32imafc", "-mabi=ilp32f"],
    "ilp32d": ["riscv64-linux-gnu-gcc", "-march=rv32gc", "-mabi=ilp32d"],
    "lp64": ["riscv64-linux-gnu-gcc", "-march=rv64imac", "-mabi=lp64"],
    "lp64f": ["riscv64-linux-gnu-gcc", "-march=rv64imafc", "-mabi=lp64f"],
    "lp64d": ["riscv64-linux-gnu-gcc", "-march=rv64gc", "-mabi=lp64d"],
    "aapcs64": ["aarch64-linux-gnu-gcc"],
    "aapcs32": ["arm-none-eabi-gcc", "-march=armv7-a", "-mfloat-abi=soft"],
    "aapcs32-vfp": ["arm-linux-gnueabihf-gcc"],
}


def need(program):
    """The path of `program`; skips the test where it is not installed."""
    path = shutil.which(program)
    if path is None:
        pytest.skip(f"{program} is not installed")
    return path


def gcc(abi):
    """The command that runs GCC for `abi`."""
    program, *flags = GCC[abi]
    return [need(program), *flags]
