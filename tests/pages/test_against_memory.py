"""The frame that a page draws at each instruction, held against the emulator's registers and memory."""

import re
from pathlib import Path
from typing import NamedTuple

import pytest

import callframe
from callframe.report.run.page import run_page
from callframe.report.show.html import show_html

unicorn = pytest.importorskip("unicorn")

SHAPES = Path(__file__).with_name("shapes.c")
BUILDS = [("sysv64", "-O0"), ("win64", "-O2"), ("win32", "-O1"), ("ilp32", "-Os")]
REACH = 2048
"""No call goes further down than this."""
# By function and address, each row of the frame as it is drawn when that instruction is clicked.
DRAWN = """() => Object.fromEntries([...document.querySelectorAll("#rows .function")].map((_, index) => {
  document.querySelectorAll("#rows .function")[index].click();
  const texts = (node, selector) => [...node.querySelectorAll(selector)].map((each) => each.textContent);
  return [byId("name").textContent, Object.fromEntries([...byId("listing").querySelectorAll(".instruction")]
    .map((line) => {
      line.click();
      return [line.firstChild.textContent, [...document.querySelectorAll(".slot")].map((row) => ({
        label: texts(row, ".name")[0] ?? "",
        size: row.querySelector(".box").lastChild.textContent,
        classes: [...row.classList, ...row.querySelector(".box").classList],
        addresses: texts(row, ".addresses span").filter(Boolean),
        arrows: texts(row, ".pointers span").join(", "),
      }))];
    }))];
}))"""
# At each step, the address, tooltip, value and pointers of each cell of the player's stack.
PLAYED = """() => Array.from({ length: Number(byId("time").max) }, () => {
  const cells = [...document.querySelectorAll(".cell")].map((row) =>
    [row.title, ...[".address", ".value", ".pointer"].map((part) => row.querySelector(part).textContent)]);
  byId("step").click();
  return cells;
})"""


class Truth(NamedTuple):
    """The machine just before one instruction."""

    function: str
    address: int
    registers: dict
    at_entry: dict
    cfa: int
    return_address: int
    written: frozenset
    """The bytes of the stack that have been stored to since they were last given up."""
    bottom: int
    stack: bytes

    def number(self, address, size):
        return int.from_bytes(self.stack[address - self.bottom :][:size], "little")


def watch(plan):
    """Steps through the run again, with nothing of the recorder or the analysis."""
    from callframe.machine.engine import Machine
    from callframe.machine.guest.calls import Observer

    machine = Machine(plan)
    guest, truths, written = machine.guest, [], set()
    cpu, bottom = guest.cpu, guest.stack.top - REACH

    class Witness(Observer):
        depth, sp = 0, cpu.sp

        def stepping(self, instruction):
            call, depth = guest.calls.top, len(guest.calls.frames)
            written.difference_update(range(bottom if depth != self.depth else self.sp, cpu.sp))
            self.depth, self.sp = depth, cpu.sp
            registers = {name: cpu.get(name) for name in cpu.integers}
            at_entry = {name: cpu.value_in(call.entry, name) for name in cpu.integers}
            place = call.function.name, guest.image.printed(instruction.address)
            stack = bytes(cpu.uc.mem_read(bottom, REACH + 64))
            memory = frozenset(written), bottom, stack
            truths.append(Truth(*place, registers, at_entry, call.cfa, call.return_address, *memory))

    def stored(uc, kind, address, size, *_):
        written.update(range(address, address + size))

    guest.observer = Witness()
    cpu.uc.hook_add(unicorn.UC_HOOK_MEM_WRITE, stored)
    machine.single_step()
    machine.run(plan.limits.steps)
    return truths


@pytest.fixture(scope="module", params=BUILDS, ids="".join)
def build(request):
    from callframe.machine import session

    plans, execute = [], session.execute
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(session, "execute", lambda plan, *rest: plans.append(plan) or execute(plan, *rest))
        run = callframe.run(SHAPES, abi=request.param[0], flags=request.param[1:], record=True)
    assert run.outcome == "returned"
    return run, plans[0].image, watch(plans[0])


def unseen(viewer, name, html):
    """The page, hidden: laying it out at every instruction would take most of the time."""
    page = viewer.visit(viewer.file(name, html))
    page.evaluate("document.body.hidden = true")
    return page


def evaluated(text, truth):
    register, offset = re.fullmatch(r"(\w+)([+-]\d+)", text).groups()
    return truth.registers[register] + int(offset)


def judge_row(row, truth, abi):
    """Yields what kind of claim it has checked."""
    classes, sp = set(row["classes"]), truth.registers[abi.stack_pointer]
    places = {evaluated(text, truth) for text in row["addresses"]}
    for name, inside in re.findall(r"(\w+)(?: \(([+-]\d+)\))?", row["arrows"]):
        places.add((truth.cfa if name == "CFA" else truth.registers[name]) - int(inside or 0))
    assert len(places) <= 1, "its addresses and arrows disagree"
    if not places or "open" in classes:
        return
    [start], size = places, int(row["size"].replace(",", ""))
    if "loose" not in classes:
        assert ("absent" in classes) == (start + size <= sp)
    if classes & {"absent", "unsure", "slot-padding"}:
        return
    stored = not truth.written.isdisjoint(range(start, start + size))
    saved = re.fullmatch(r"(?:saved|caller's) (\w+)|(\w+) for va_arg", row["label"])
    if "empty" in classes:
        assert not stored
        yield "empty"
    elif row["label"] == "return address":
        assert truth.number(start, size) == truth.return_address
        yield "return address"
    elif saved and saved[saved.lastindex] in truth.at_entry:
        assert truth.number(start, size) == truth.at_entry[saved[saved.lastindex]]
        yield "register"
    else:
        assert stored
        yield "full"


def test_the_frame_of_show_is_the_one_in_memory(viewer, build):
    _, image, truths = build
    (viewer.folder / "shapes.o").write_bytes(image.units[0].image)
    frames = callframe.frames(viewer.folder / "shapes.o", listing=True)
    drawn = unseen(viewer, "show.html", show_html(frames.files)).evaluate(DRAWN)
    checked, sp = set(), image.abi.stack_pointer
    for truth in truths:
        rows = drawn[truth.function][f"{truth.address:x}"]
        where = f"{truth.function} at {truth.address:#x}"
        assert sum(bool(re.search(rf"\b{sp}\b", row["arrows"])) for row in rows) == 1, where
        for row in rows:
            try:
                checked.update(judge_row(row, truth, image.abi))
            except AssertionError as error:
                raise AssertionError(f"{where}: {row}") from error
    assert checked == {"empty", "full", "register", "return address"}
    assert {truth.function for truth in truths} == set(drawn)


def test_the_stack_of_the_player_is_the_one_in_memory(viewer, build):
    run, image, truths = build
    played = unseen(viewer, "run.html", run_page(run)).evaluate(PLAYED)
    compared, name = 0, image.abi.stack_pointer
    for step, (cells, truth) in enumerate(zip(played, truths, strict=True)):
        sp, edge = truth.registers[name], None
        for title, address, value, pointers in cells:
            start, size = int(address, 16), int(re.search(r"\(([\d,]+) bytes?\)", title)[1].replace(",", ""))
            where = f"step {step}, {truth.function} at {truth.address:#x}: {title}"
            assert edge in (None, start + size) or start + size <= min(sp, edge), where
            assert (name in pointers) == (start <= sp < start + size), where
            edge = start
            numbers = re.findall(r"-?(?:0x[0-9a-f]+|\d+)", value)
            if numbers and re.fullmatch(r"\{(\w+=)?-?\d+(, (\w+=)?-?\d+)*\}|-?\d+|0x\w+", value):
                # An argument may be an int in a larger slot, and each array and struct here is of ints.
                for index, text in enumerate(numbers):
                    units = (4,) if "{" in value else (size, 4)
                    held = ((truth.number(start + 4 * index, unit), 1 << 8 * unit) for unit in units)
                    assert any(bits == int(text, 0) % modulus for bits, modulus in held), where
                compared += 1
        assert edge is None or edge <= sp or sp >= truth.cfa
    assert compared > len(truths)
