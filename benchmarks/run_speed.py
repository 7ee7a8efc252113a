"""The speed and memory of `run` on recursive fib, with every check on, beside bare Unicorn.

Run it from the repository's root: python -m benchmarks.run_speed
"""

import resource
import subprocess
import sys
import time

import unicorn

import callframe
from callframe.inputs import program_from_text
from callframe.machine.call.start import choose_start
from callframe.machine.engine import Machine
from callframe.machine.guest.code import EXIT
from callframe.machine.guest.console import Keyboard
from callframe.machine.guest.functions import Declarations
from callframe.machine.guest.plan import RunPlan
from callframe.machine.limits import Limits
from callframe.machine.link import link
from callframe.toolchain.options import BuildOptions

FIB = "int fib(int n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }"
FLAGS = ("-O1", "-fno-optimize-sibling-calls")
ABIS = ("ilp32", "lp64d", "sysv64", "win64", "sysv32", "win32")
LEAST_RATE = 300_000


def run(abi, n):
    return callframe.run(text=FIB, call=f"fib({n})", abi=abi, language="c", flags=FLAGS, max_steps=10**9)


def bare_seconds(abi, n, *, empty_hook):
    """The same code and memory, with callframe's own hooks taken out."""
    image = link([program_from_text(FIB, BuildOptions(abi, flags=FLAGS, language="c"))])
    start, _ = choose_start(image, f"fib({n})", course=False)
    machine = Machine(RunPlan(image, start, Declarations(), Limits(), Keyboard.of(b""), (), frozenset()))
    uc = machine.guest.cpu.uc
    for hook in list(uc._callbacks):
        uc.hook_del(hook)
    if empty_hook:
        uc.hook_add(unicorn.UC_HOOK_BLOCK, lambda *_: None)
    began = time.process_time()
    uc.emu_start(start.address, EXIT)
    return time.process_time() - began


def speeds(n=24):
    print("| ABI | instructions | callframe | empty hook | no hook | empty hook / callframe |")
    slowest = float("inf")
    for abi in ABIS:
        run(abi, 1)
        began = time.process_time()
        count = run(abi, n).instructions
        own = time.process_time() - began
        hooked, bare = (bare_seconds(abi, n, empty_hook=hook) for hook in (True, False))
        rates = " | ".join(f"{round(count / seconds, -4):,.0f}" for seconds in (own, hooked, bare))
        print(f"| {abi} | {count:,} | {rates} | {own / hooked:.1f} |", flush=True)
        slowest = min(slowest, count / own)
    return slowest


def peak_memory(n):
    """Of a new process, in KiB."""
    command = [sys.executable, "-m", "benchmarks.run_speed", str(n)]
    return tuple(map(int, subprocess.run(command, capture_output=True, check=True).stdout.split()))


def main():
    if len(sys.argv) > 1:
        print(run("lp64d", sys.argv[1]).instructions, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
        return 0
    # A child starts with its parent's peak, so memory is measured while this process is small.
    (short, small), (long, large) = peak_memory(18), peak_memory(28)
    print(f"peak memory: {small:,} KiB for {short:,} instructions, {large:,} KiB for {long:,}")
    return speeds() < LEAST_RATE or large > 1.02 * small


if __name__ == "__main__":
    sys.exit(main())
