"""Where RARS, Venus and Ripes put a program and how they start it, with their default settings."""

from callframe.machine.guest.simulator import Simulator

_RARS_DEVICES = range(0xFFFF_0000, 1 << 32)
_RARS = Simulator(
    "rars",
    "RARS",
    data=0x1001_0000,
    heap=0x1004_0000,
    registers={"gp": 0x1000_8000, "tp": 0},
    arguments_on_stack=("argc", "argv"),
    alignment=4,
    hides_code=True,
    devices=_RARS_DEVICES,
)
_VENUS = Simulator(
    "venus",
    "Venus",
    data=0x1000_0000,
    heap=0x1000_8000,
    registers={"gp": 0x1000_0000, "tp": 0},
    calls_main=True,
    arguments_on_stack=("argv",),
    names_program=True,
    guards_heap=True,
)
_RIPES = Simulator(
    "ripes",
    "Ripes",
    data=0x1000_0000,
    heap=0x1000_0000,
    registers={"gp": 0x1000_0000, "tp": 0},
    starts_at_main=False,
    devices=range(0xF000_0000, 0xF010_0000),
)
# What is not known to be for one of them gets the addresses of RARS, and whatever any of them allows.
_ANY = Simulator(None, "a simulator", _RARS.data, _RARS.heap, calls_main=True, devices=_RARS_DEVICES)

SIMULATORS = {each.name: each for each in (_RARS, _VENUS, _RIPES, _ANY)}
