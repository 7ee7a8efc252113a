"""x86 in the emulator."""

from callframe.arch.x86.emulate.helpers import find_helper
from callframe.arch.x86.emulate.processor import X86Processor
from callframe.arch.x86.emulate.system_calls import X86SystemCalls
from callframe.machine.runtime.emulation import Emulation

EMULATION = Emulation(X86Processor, X86SystemCalls, find_helper)
