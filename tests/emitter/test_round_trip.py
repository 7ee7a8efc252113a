"""Every emitted function, given a body, passes `check`, and `show` recovers the frame that was planned."""

import pytest

import callframe
from callframe.abi import ABIS, find_abi
from tests.emitter.assemblers import assemble
from tests.emitter.requests import BIG, emitted_with_body, random_request

SEEDS = 16
FIXED_KINDS = ("return-address", "saved-register", "register-save-area", "home", "shadow-space")


def layout(frame):
    return {
        "size": (frame.frame_size, frame.dynamic, frame.red_zone),
        "shape": (frame.leaf, frame.frame_pointer, frame.probe, frame.variadic),
        "pointers": frame.pointers,
        "bases": [(base.kind, base.parent_offset, base.largest_gap) for base in frame.bases],
        "slots": [
            (slot.base, slot.offset, slot.size, slot.kind, slot.register)
            for slot in frame.slots
            if slot.kind in FIXED_KINDS and slot.note != "not stored"
        ],
    }


def covers(frame, planned):
    """Whether recovered slots of the same kind hold every byte of a planned one."""
    start, end = planned.offset, planned.offset + planned.size
    alike = [slot for slot in frame.slots if (slot.base, slot.kind) == (planned.base, planned.kind)]
    return sum(max(min(end, s.offset + s.size) - max(start, s.offset), 0) for s in alike) == planned.size


def round_trip(abi, seed, folder):
    request = random_request(abi, seed)
    syntaxes = ["att"] if find_abi(abi).link_register else ["att", "intel", "nasm"]
    syntax = syntaxes[seed % len(syntaxes)]
    assembler = "nasm" if syntax == "nasm" else ("gas", "clang")[seed % 2]
    function, text = emitted_with_body(request, syntax)
    path = assemble(assembler, abi, text, folder / "f.o")
    declarations = [request.get("prototype", ""), *request["calls"]]
    header = folder / f"{abi}_{seed}.h"
    header.write_text(BIG + "".join(f"{each.removeprefix(BIG)};\n" for each in declarations if each))

    # The bodies compute no result.
    report = callframe.check(path, abi=abi, headers=[header], ignore=["result-pointer", "x87-stack"])
    assert [finding.message for finding in report.findings] == [], text
    assert [(each.verdict, each.reason) for each in report.functions] == [("ok", None)], text
    (recovered,) = callframe.frames(path, abi=abi, headers=[header]).functions
    assert layout(recovered) == layout(function.frame), text
    for slot in function.frame.slots:
        if slot.kind in ("local", "stack-argument", "outgoing-argument"):
            assert covers(recovered, slot), (slot, text)
        if slot.kind == "local":
            assert (slot.base, slot.offset) in {(each.base, each.offset) for each in recovered.slots}, text


@pytest.mark.parametrize("abi", ABIS)
def test_check_accepts_it_and_show_recovers_the_plan(abi, tmp_path):
    for seed in range(SEEDS // 2 if ABIS[abi].veneer_registers else SEEDS):
        round_trip(abi, seed, tmp_path)
