"""32-bit Arm in the emulator."""

from callframe.arch.arm.emulate.helpers import find_helper
from callframe.arch.arm.emulate.processor import ArmProcessor
from callframe.arch.arm.emulate.system_calls import ArmSystemCalls
from callframe.machine.runtime.emulation import Emulation

EMULATION = Emulation(ArmProcessor, ArmSystemCalls, find_helper, discarded=(".ARM.exidx*", ".ARM.extab*"))
