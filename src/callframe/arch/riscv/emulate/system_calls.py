"""Chooses whose ecalls a program gets."""

from __future__ import annotations

from callframe.arch.riscv.emulate import rars, venus
from callframe.arch.riscv.emulate.ripes import RipesServices
from callframe.machine.guest.instruction import Decoded
from callframe.machine.runtime.host import Host
from callframe.machine.runtime.system_calls import System, SystemCalls

_NAMED = {"rars": rars.RarsServices, "venus": venus.VenusServices, "ripes": RipesServices}


class _RarsAndLinux(rars.RarsServices):
    """The two number their services alike. Outside a course, reading and writing are as in Linux."""

    GATE = rars.RarsServices.GATE._replace(services=rars.SERVICES | {94: "exit", 214: "brk"})

    def _is_linux(self) -> bool:
        return not (self._host.guest.plan.course or self._int() in self._open)

    def _read_service(self) -> int:
        return SystemCalls._read_service(self) if self._is_linux() else super()._read_service()

    def _write_service(self) -> int:
        return SystemCalls._write_service(self) if self._is_linux() else super()._write_service()


class _Undecided:
    """Settled by the first ecall: whether its own function chose a service in a7, or else in a0."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._chosen: SystemCalls | None = None

    def serve(self, instruction: Decoded) -> None:
        if self._chosen is None:
            self._chosen = (venus.VenusServices if self._is_venus() else _RarsAndLinux)(self._host)
        self._chosen.serve(instruction)

    def status_at_end(self) -> int:
        return 0

    def _is_venus(self) -> bool:
        frame, cpu = self._host.guest.calls.top, self._host.cpu
        a7, a0_fits = cpu.get("a7"), cpu.get("a0") in venus.SERVICES
        if frame.last_writer(cpu.bit["a7"]):
            return a7 == 0 and a0_fits
        in_a0 = a7 not in _RarsAndLinux.GATE.services or bool(frame.last_writer(cpu.bit["a0"]))
        return a7 == 0 or (a0_fits and in_a0)


def system_for(host: Host) -> System:
    simulator = host.guest.image.simulator
    return _NAMED[simulator.name](host) if simulator and simulator.name else _Undecided(host)
