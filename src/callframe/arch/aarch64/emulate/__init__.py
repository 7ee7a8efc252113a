"""AArch64 in the emulator."""

from callframe.arch.aarch64.emulate.helpers import find_helper
from callframe.arch.aarch64.emulate.processor import A64Processor
from callframe.arch.aarch64.emulate.refusals import withhold_fatal
from callframe.arch.aarch64.emulate.system_calls import A64SystemCalls
from callframe.machine.runtime.emulation import Emulation

EMULATION = Emulation(
    A64Processor,
    A64SystemCalls,
    find_helper,
    linker_options=("--no-relax",),
    correct=withhold_fatal,
    data_follows_code=True,
)
