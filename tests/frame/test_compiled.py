"""Frames of compiled C, judged by the compiler's own -fstack-usage and CFI, and by the source."""

from pathlib import Path

import pytest

import callframe
from callframe.abi import find_abi
from callframe.frame.names import undecorated
from tests.emitter.assemblers import output_of
from tests.frame.judge import assert_whole, stack_usage, unwind_saves
from tests.judges import gcc

SHAPES = Path(__file__).with_name("shapes.c")
ABIS = ["sysv64", "win64", "sysv32", "win32", "lp64d", "ilp32e"]
STYLES = ["-O0", "-O2 -fomit-frame-pointer", "-Os -fno-omit-frame-pointer", "-O2 -fstack-clash-protection"]
DYNAMIC = {"sized", "aligned_and_sized"}
LEAVES = {"nothing", "global", "scratch", "receives"}


def by_name(report):
    own = (frame for frame in report.functions if "get_pc_thunk" not in frame.name)
    return {undecorated(frame.name, find_abi(frame.abi)): frame for frame in own}


def built_by_gcc(abi, flags, folder):
    output_of(*gcc(abi), *flags.split(), "-fstack-usage", "-w", "-c", SHAPES, "-o", folder / "shapes.o")
    return by_name(callframe.frames(folder / "shapes.o"))


def bytes_of(frame, kind):
    return sum(slot.size for slot in frame.slots if slot.kind == kind)


def assert_fits_source(frames, abi):
    convention = find_abi(abi)
    long = 4 if convention.system == "windows" else convention.word
    on_stack = (10 - len(convention.integer_arguments)) * convention.word
    for name, frame in frames.items():
        assert frame.frame_size is not None, (name, frame.reason)
        assert_whole(frame)
        assert frame.dynamic == (name in DYNAMIC), name
        assert frame.leaf == (name in LEAVES) or name == "tail", name
        assert not frame.variadic or name == "formats", name
    assert frames["formats"].variadic or not convention.integer_arguments
    for name in ("passes", "passes_unknown", "sized"):
        assert bytes_of(frames[name], "outgoing-argument") == on_stack, name
    if convention.integer_arguments:
        for name in ("keeps", "buffer", "early", "stops", "formats", "large"):
            assert bytes_of(frames[name], "outgoing-argument") == 0, name
    assert bytes_of(frames["receives"], "stack-argument") == on_stack
    assert bytes_of(frames["keeps"], "shadow-space") == convention.shadow_space
    assert bytes_of(frames["buffer"], "local") >= 100 + long
    assert bytes_of(frames["large"], "local") >= 40000


@pytest.mark.parametrize("flags", STYLES)
@pytest.mark.parametrize("abi", ABIS)
def test_gcc_agrees_on_sizes_and_the_source_on_contents(abi, flags, tmp_path):
    if abi.startswith("win") and "clash" in flags:
        flags = "-O3"  # Windows always probes, and the flag crashes GCC 12 there.
    frames = built_by_gcc(abi, flags, tmp_path)
    usage = stack_usage(tmp_path / "shapes.su")
    assert frames.keys() == usage.keys()
    for name, (size, kind) in usage.items():
        assert (kind == "dynamic") == frames[name].dynamic, name
        if not frames[name].bases:
            assert frames[name].frame_size == size, name
    assert_fits_source(frames, abi)
    if "frame-pointer" in flags:
        expected = find_abi(abi).frame_pointer if "no-omit" in flags else None
        assert {frames[name].frame_pointer for name in ("keeps", "buffer", "formats", "passes")} == {expected}
    if abi.startswith("win"):
        assert frames["large"].probe == "___chkstk_ms"
    else:
        probed = "clash" in flags and abi.startswith("sysv")
        for name in ("large", "two_pages"):
            assert frames[name].probe == ("inline" if probed else None)
    assert frames["buffer"].probe is None


@pytest.mark.parametrize(
    ("abi", "flags"),
    [
        ("sysv64", "-O2"),
        ("sysv64", "-Os"),
        ("sysv32", "-Os"),
        ("lp64d", "-O2"),
        ("ilp32", "-Os -msave-restore"),
    ],
)
def test_saved_registers_lie_where_the_cfi_says(abi, flags, tmp_path):
    frames = built_by_gcc(
        abi, f"{flags} -fasynchronous-unwind-tables -fno-reorder-blocks-and-partition", tmp_path
    )
    described = unwind_saves(abi, tmp_path / "shapes.o")
    assert sum(map(len, described.values())) > 8
    for name, frame in frames.items():
        if not frame.bases:
            kinds = ("saved-register", "return-address")
            saves = {
                (slot.register, slot.offset) for slot in frame.slots if slot.kind in kinds and slot.register
            }
            # A save routine stores as many registers as fit, which may be more than the function needs.
            assert saves >= described[frame.address], name
            assert saves == described[frame.address] or "save-restore" in flags, name


@pytest.mark.parametrize("flags", STYLES)
@pytest.mark.parametrize("abi", ABIS)
def test_clang_frames_hold_what_the_source_declares(abi, flags):
    frames = by_name(callframe.frames(SHAPES, abi=abi, flags=f"{flags} -w -std=gnu17"))
    assert_fits_source(frames, abi)
    assert frames["formats"].variadic
    named = {name: {slot.name: slot.size for slot in frame.slots} for name, frame in frames.items()}
    assert named["buffer"]["text"] == 100
    assert named["large"]["page"] == 40000
    assert {"i", "j"} <= named["receives"].keys()
    for name in ("aligned", "aligned_and_sized"):
        (lanes,) = (slot for slot in frames[name].slots if slot.name == "lanes")
        assert (lanes.base, lanes.offset % 64, lanes.size) == ("aligned", 0, 64)
    if abi.startswith("win"):
        assert frames["large"].probe == "__chkstk"
    elif abi.startswith("sysv"):
        assert {frames[name].probe for name in ("large", "two_pages")} == {
            "inline" if "clash" in flags else None
        }


@pytest.mark.parametrize("flags", ["-O0", "-O2"])
@pytest.mark.parametrize("abi", ABIS)
def test_a_variable_from_gcc_debug_information_is_where_the_code_points(abi, flags, tmp_path):
    frames = built_by_gcc(abi, f"{flags} -g", tmp_path)
    for function, variable, size in (
        ("buffer", "text", 100),
        ("large", "page", 40000),
        ("chooses", "text", 24),
    ):
        (slot,) = (slot for slot in frames[function].slots if slot.name == variable)
        assert slot.size == size
        assert "address" in {use.action for use in slot.uses}


def test_zcmp_saves_the_highest_register_first():
    (frame,) = callframe.frames(SHAPES, "keeps", abi="ilp32", flags="-Os -w -march=rv32imac_zcmp").functions
    saves = [slot.register for slot in frame.slots if slot.register]
    assert saves[-3:] == ["s1", "s0", "ra"]
    assert frame.slots[0].offset == -4
    assert "cm.push" in frame.slots[0].uses[0].instruction


def test_an_early_exit_is_seen_as_shrink_wrapping():
    frames = by_name(callframe.frames(SHAPES, ["early", "keeps", "nothing"], abi="lp64d", flags="-w"))
    assert [name for name, frame in frames.items() if frame.shrink_wrapped] == ["early"]


def test_locals_under_spilled_vectors_count_from_the_lowered_sp():
    source = """
        #include <riscv_vector.h>
        void use(void *);
        vint32m1_t f(vint32m1_t a) { char text[8]; use(text); return a; }"""
    (frame,) = callframe.frames(
        text=source, language="c", abi="lp64", flags="-march=rv64imac_zve32x"
    ).functions
    (slot,) = (slot for slot in frame.slots if slot.name == "text")
    assert (frame.dynamic, slot.base, [use.action for use in slot.uses]) == (True, "alloca", ["address"])
    assert_whole(frame)
