"""From what the analysis found out about a function to its `Frame`."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from callframe.analysis.code.operand_names import instruction_text
from callframe.analysis.code.view import is_assembler_label
from callframe.analysis.domain import facts as found
from callframe.analysis.domain.facts import Facts
from callframe.analysis.domain.values import misalignment
from callframe.arch.cpu import Syntax
from callframe.frame import convention
from callframe.frame.contents import Actions, Contents, contents
from callframe.frame.geometry import Geometry
from callframe.frame.layout import FrameLayout
from callframe.frame.model import Action, CallSite, Frame, ListingLine, Slot, SlotUse
from callframe.frame.moments import FrameProgress, moments
from callframe.frame.tiling import Tiling
from callframe.frame.touches import Touches
from callframe.graphs import reachable
from callframe.load.program import Program

if TYPE_CHECKING:
    from callframe.analysis import Analysis


class Recovery:
    """Recovers the frames of one program. Without a `syntax`, x86 is spelled as in its source."""

    def __init__(self, program: Program, analysis: Analysis, syntax: Syntax | None = None) -> None:
        self._program, self._analysis = program, analysis
        self.syntax: Syntax = syntax or (program.source and program.source.syntax) or "att"

    def frame(self, entry: int, name: str, *, listing: bool = False) -> Frame:
        return self._frame(self._analysis.facts(entry, keep=False), name, listing)

    def survey(
        self, *, listing: bool, jobs: int, only: Container[int | None] | None = None
    ) -> tuple[Frame, ...]:
        """The frames of all functions, or of those at the printed addresses in `only`.

        Each is recovered while its facts are at hand: those of a whole library are too many to keep.
        """

        def digest(facts: Facts) -> Frame | None:
            wanted = only is None or self._program.printed_address(facts.entry) in only
            return self._frame(facts, "", listing) if wanted else None

        discovered, frames = self._analysis.survey(digest, jobs)
        return tuple(
            replace(frame, name=each.name) for each in discovered.functions if (frame := frames[each.entry])
        )

    def _frame(self, facts: Facts, name: str, listing: bool) -> Frame:
        program, entry = self._program, facts.entry
        geometry = Geometry(facts)
        origin = program.line_at(entry)
        calls = tuple(self._calls(facts))
        pops = [each.pops for each in facts.events(found.Exit) if each.pops is not None]
        frame = Frame(
            name=name,
            address=program.printed_address(entry),
            abi=facts.abi.name,
            frame_size=None,
            leaf=not any(call.kind == "call" for call in calls),
            variadic=bool(facts.signature and facts.signature.variadic),
            calls=calls,
            callee_pops=max(pops, default=facts.signature.callee_pops if facts.signature else 0),
            signature=convention.trusted(facts.signature),
            file=origin and origin.file,
            line=origin and origin.line,
        )
        touched: Actions = {}
        if gaps := facts.events(found.Gap):
            reason = f"At {program.printed_address(gaps[0].address):#x}: {gaps[0].reason}"
            frame = replace(frame, reason=reason, undecided_at=gaps[0].address)
        else:
            frame, touched = self._filled(frame, facts, geometry)
        if listing:
            names = (each.name for each in self._analysis.code.symbols.get(entry, ()))
            aliases = tuple(name for name in names if not is_assembler_label(name))
            frame = replace(
                frame, listing=tuple(self._listing(frame, facts, geometry, touched)), aliases=aliases
            )
        return frame

    def _filled(self, frame: Frame, facts: Facts, geometry: Geometry) -> tuple[Frame, Actions]:
        """Also the slots that each instruction touches."""
        program, touches = self._program, Touches(facts, self._analysis.cpu, geometry)
        layout = FrameLayout(program, touches)
        actions = _actions(layout, touches)
        touched: dict[int, dict[int, Action]] = defaultdict(dict)
        slots = []
        for index, slot in enumerate(layout.slots):
            for address, action in actions[index].items():
                touched[address][index] = action
            slots.append(
                replace(slot, uses=tuple(self._use(*entry) for entry in sorted(actions[index].items())))
            )
        helpers = (call.callee.name for call in facts.events(found.Call) if call.callee.summary.probe)
        return replace(
            frame,
            frame_size=geometry.frame_size,
            slots=tuple(slots),
            dynamic=geometry.dynamic,
            red_zone=layout.red_zone,
            variadic=layout.variadic.found,
            frame_pointer=layout.fp.register if layout.fp else None,
            probe=next(filter(None, helpers), "inline" if touches.probes else None),
            bases=tuple(
                replace(base, address=base.address and program.printed_address(base.address))
                for base in geometry.bases.values()
            ),
            pointers=tuple(layout.pointers),
            shrink_wrapped=_is_shrink_wrapped(facts),
        ), touched

    def _use(self, address: int, action: Action) -> SlotUse:
        line = self._program.line_at(address)
        text = instruction_text(self._analysis.code, address, self.syntax)
        return SlotUse(self._program.printed_address(address), action, text, line and line.line)

    def _calls(self, facts: Facts) -> Iterator[CallSite]:
        for call in {call.address: call for call in facts.events(found.Call)}.values():
            alignment = call.callee.abi.call_alignment
            while alignment > 1 and misalignment(call.sp, alignment) is None:
                alignment //= 2
            excess = misalignment(call.sp, alignment) or 0
            known = excess or alignment == call.callee.abi.call_alignment
            yield CallSite(
                self._program.printed_address(call.address),
                call.callee.name
                or (self._analysis.code.label(call.callee.entry) if call.callee.entry else None),
                "helper" if call.callee.helper else "tail" if call.tail else "call",
                -call.sp[1] if call.sp[0] is facts.cfa else None,
                (excess & -excess or alignment) if known and not call.tail else None,
                call.address,
            )

    def _listing(
        self, frame: Frame, facts: Facts, geometry: Geometry, touched: Actions
    ) -> Iterator[ListingLine]:
        program, code = self._program, self._analysis.code
        sps, in_place = facts.stack_pointers(), moments(frame, facts, self._analysis.cpu, geometry)
        stored, section = contents(frame, facts, geometry, touched), program.section_at(facts.entry)
        for address in sorted(sps, key=lambda address: (address < facts.entry, address)):
            spot, origin = geometry.measure(sps[address]), program.line_at(address)
            previous, section = section, program.section_at(address)
            yield ListingLine(
                program.printed_address(address),
                instruction_text(code, address, "att"),
                instruction_text(code, address, "intel"),
                -spot.offset if spot else None,
                spot.base if spot else None,
                tuple(touched.get(address, ())),
                code.name_at(address),
                origin and origin.file,
                origin and origin.line,
                self._source_lines.get(origin) if origin else None,
                *in_place.get(address, FrameProgress()),
                loaded=address,
                section=section.name if section and section is not previous else None,
                stored=stored.get(address, Contents(0, -1))[:2],
            )

    @cached_property
    def _source_lines(self) -> dict[tuple[str, int], str]:
        source = self._program.source
        if source is None or source.language != "c":
            return {}
        return {(source.path, number): text for number, text in enumerate(source.text.split("\n"), 1)}


def _actions(layout: FrameLayout, touches: Touches) -> Sequence[dict[int, Action]]:
    """For each slot, what each instruction does to it."""
    tilings: dict[str | None, Tiling] = defaultdict(Tiling)
    indexes = {}
    for index, slot in enumerate(layout.slots):
        tilings[slot.base].claim(Slot(slot.offset, slot.size, slot.kind))
        indexes[slot.base, slot.offset] = index
    actions: list[dict[int, Action]] = [{} for _ in layout.slots]
    for touch in touches.all:
        if touch.action == "address" and not layout.holds_data(touch):
            continue
        base, offset = layout.place(touch.spot)
        tiling = tilings[base]
        for position in tiling.overlapping(offset, offset + max(touch.size, 1)):
            slot = tiling.slots[position]
            # The end of an array is also the start of whatever lies above it.
            if touch.action == "address" and slot.kind in ("saved-register", "return-address", "padding"):
                continue
            own = actions[indexes[base, slot.offset]]
            action: Action = "read" if touch.action == "discard" else touch.action
            own[touch.address] = "update" if own.get(touch.address, action) != action else action
    return actions


def _is_shrink_wrapped(facts: Facts) -> bool:
    exits = {block: each.address for block, each in facts.located(found.Exit)}
    building = {block for block, move in facts.located(found.Move) if exits.get(block) != move.address}
    frameless = reachable(facts.blocks[:1], lambda block: () if block in building else block.successors)
    return bool(building) and any(block in exits and block not in building for block in frameless)
