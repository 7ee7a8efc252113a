"""The C programs under programs/, and what they do when GCC builds them and they run outside callframe."""

import platform
import subprocess
from pathlib import Path

from tests.judges import gcc, need

PROGRAMS = sorted((Path(__file__).parent / "programs").glob("*.c"))
INPUT = b"totals 3,0.5\n10 0x10 -010\nmask=fF and more\n"
_EMULATORS = {
    "sysv64": "qemu-x86_64",
    "sysv32": "qemu-i386",
    "lp64d": "qemu-riscv64",
    "aapcs64": "qemu-aarch64",
    "aapcs32-vfp": "qemu-arm",
}
JUDGED_ABIS = tuple(_EMULATORS)


def real_run(source, folder, abi="sysv64", stdin=INPUT):
    """The output and exit status with glibc: natively on x86-64, and else under qemu-user."""
    binary = Path(folder) / f"{Path(source).stem}-{abi}"
    native = abi == "sysv64" and platform.machine() == "x86_64"
    linking = [] if native else ["-static"]
    subprocess.run([*gcc(abi), "-O1", "-w", *linking, source, "-lm", "-o", binary], check=True)
    command = [binary] if native else [need(_EMULATORS[abi]), binary]
    done = subprocess.run(command, input=stdin, capture_output=True, timeout=20, check=False)
    return done.stdout.decode(), done.returncode
