"""The assemblers that an emitted file must suit."""

import subprocess

from callframe.abi import find_abi
from callframe.toolchain import tools
from callframe.toolchain.target import target_flags
from tests.judges import GCC, need

_NASM_FORMATS = {"sysv64": "elf64", "sysv32": "elf32", "win64": "win64", "win32": "win32"}


def binutil(abi, name):
    return need(GCC[abi][0].removesuffix("gcc") + name)


def output_of(*command):
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def assemble(assembler, abi, text, target):
    """Write the object `target`, with no warning. `assembler` is gas (where there is one), clang or nasm."""
    source = target.with_suffix(".s")
    source.write_text(text)
    if assembler == "gas" and abi in GCC:
        command = [binutil(abi, "as"), *GCC[abi][1:]]
    elif assembler == "nasm":
        command = [need("nasm"), "-f", _NASM_FORMATS[abi]]
    else:
        command = [*tools.embedded("clang"), *target_flags(find_abi(abi)), "-c"]
    output_of(*command, source, "-o", target)
    return target
