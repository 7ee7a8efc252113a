"""`callframe show` as people use it."""

import io
import json
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

import callframe
from callframe.abi import ABIS
from callframe.cli import main
from callframe.frame.model import FileFrames
from callframe.report.shared.terminal import Terminal, cells
from callframe.report.show.text import show_text
from tests.emitter.assemblers import output_of
from tests.emitter.requests import random_request
from tests.judges import gcc, need

EXAMPLES = Path(__file__).parents[2] / "examples" / "frames"
PAINT = re.compile(r"\x1b\[[0-9;]*m")


def show(capsys, *words):
    assert main(["show", *map(str, words)]) == 0
    return capsys.readouterr().out


def drawn(frames, terminal):
    return show_text([FileFrames("f.s", frame.abi, (frame,)) for frame in frames], terminal)


def test_json_has_the_promised_fields(capsys):
    document = json.loads(show(capsys, EXAMPLES / "factorial.s", "--abi", "ilp32", "--format", "json"))
    (function,) = document["files"][0]["functions"]
    expected = {"name": "factorial", "address": 0, "frame_size": 16, "dynamic": False, "red_zone": 0}
    expected |= {"leaf": False, "variadic": False, "frame_pointer": None, "probe": None}
    assert document["schema"] == 1
    assert expected.items() <= function.items()
    saved = {"offset": -8, "size": 4, "kind": "saved-register", "register": "s0", "name": None}
    assert saved.items() <= function["slots"][1].items()
    assert "base" not in function["slots"][1]


def test_the_listing_gives_the_depth_and_the_slot_in_either_syntax(capsys):
    for syntax, register in (("att", "%rbx"), ("intel", "rbx")):
        text = show(capsys, EXAMPLES / "checksum.c", "--abi", "sysv64", "--listing", "--syntax", syntax)
        assert re.search(rf" \d+  pushq? +{register} +saved rbx$", text, re.MULTILINE)
        assert re.search(r" 8  retq?\b", text)
        assert "address of block" in text
        assert "sum = mix(sum, block, length);" in text


def test_several_abis_stand_side_by_side_even_from_stdin(capsys, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO((EXAMPLES / "checksum.c").read_bytes())))
    text = show(capsys, "-", "checksum", "--language", "c", "--abi", "sysv64", "--abi", "win32")
    assert re.search(r"sysv64: \d+ bytes +win32: \d+ bytes", text)
    assert re.search(r"return address.*return address", text)


@pytest.mark.parametrize(
    ("wanted", "names"), [("log_line", ["_log_line"]), ("*matrix", ["_log_matrix"]), ("0x0", ["_log_line"])]
)
def test_a_function_is_found_by_c_name_glob_or_address(wanted, names):
    report = callframe.frames(EXAMPLES / "logging.c", wanted, abi="win32")
    assert [frame.name for frame in report.functions] == names


def test_a_function_is_found_in_an_archive_and_in_a_shared_library(tmp_path):
    objects = [tmp_path / "checksum.o", tmp_path / "logging.o"]
    for path in objects:
        output_of(*gcc("sysv64"), "-O2", "-fPIC", "-c", EXAMPLES / f"{path.stem}.c", "-o", path)
    subprocess.run([need("ar"), "rcs", tmp_path / "all.a", *objects], check=True)
    output_of(*gcc("sysv64"), "-shared", "-s", *objects, "-o", tmp_path / "all.so")
    (archived,), (linked,) = (
        callframe.frames(tmp_path / name, "log_line").functions for name in ("all.a", "all.so")
    )
    assert archived.frame_size == linked.frame_size > 176
    assert linked.variadic


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ([EXAMPLES / "checksum.c", "chksum"], "did you mean 'checksum'"),
        ([EXAMPLES / "factorial.s", "base_case"], "not the start of one"),
        ([EXAMPLES / "missing.s"], "missing.s"),
        ([EXAMPLES / "checksum.c", "--abi", "vax"], "unknown ABI"),
    ],
)
def test_a_job_that_cannot_be_done_names_the_cause(words, cause, capsys):
    assert main(["show", *map(str, words)]) == 2
    printed = capsys.readouterr()
    assert (printed.out, cause in printed.err) == ("", True)


def test_a_file_with_no_function_is_an_error():
    with pytest.raises(callframe.CallframeError, match="no function"):
        callframe.frames(text="int data = 1;", language="c")


@pytest.mark.parametrize("width", [40, 60, 80, 132])
def test_figures_fit_the_terminal_and_colour_adds_nothing_else(width):
    for seed in range(4):
        frames = [callframe.emit(**random_request(abi, seed)).frame for abi in list(ABIS)[:6]]
        for chosen in (frames, *([frame] for frame in frames)):
            plain = drawn(chosen, Terminal(width))
            assert [line for line in plain.splitlines() if len(line) > width] == []
            assert PAINT.sub("", drawn(chosen, Terminal(width, color=True))) == plain
            assert drawn(chosen, Terminal(width, unicode=False)).isascii()


def test_names_stay_text_and_the_box_stays_straight():
    frame = callframe.emit("f", locals={"a": 8, "b": 8}, calls="g").frame
    names = {"a": "\x1b[2J\u202e", "b": "\u7de9\u885d" * 40}
    slots = tuple(replace(slot, name=names.get(slot.name)) for slot in frame.slots)
    text = drawn([replace(frame, name="f\x1b]0;x\x07", slots=slots)], Terminal(60))
    assert "\\x1b[2J\\u202e" in text
    assert all(line.isprintable() for line in text.splitlines())
    assert len({cells(line[: line.rindex("│")]) for line in text.splitlines() if "│" in line}) == 1


def test_a_slot_that_reaches_into_the_red_zone_is_drawn_on_both_sides():
    text = drawn([callframe.emit("f", locals={"table": 200}).frame], Terminal())
    assert re.search(r"rsp\+0 +72 │ table.*red zone.*rsp-128 +128 ┆ table", text, re.DOTALL)
    assert "8 (return address) + 72 (locals) = 80 bytes" in text


@pytest.mark.parametrize(
    ("abi", "syntax", "written"),
    [
        ("sysv32", "att", "movl $table+4, %eax"),
        ("win32", "att", "movl $table, absent"),
        ("sysv64", "att", "movq table(,%rdi,8), %rax"),
        ("sysv32", "intel", "mov eax, offset table"),
        ("sysv32", "intel", "mov eax, dword ptr [table+8]"),
    ],
)
def test_a_listing_names_an_address_as_the_source_does(abi, syntax, written):
    text = f"f: {written}\n ret\n.data\ntable: .zero 16\n"
    (frame,) = callframe.frames(text=text, abi=abi, listing=True).functions
    assert getattr(frame.listing[0], syntax) == written


def test_a_listing_names_an_address_that_is_built_in_halves():
    text = "f: lla a0, table\n lui a1, %hi(absent)\n ret\n.data\ntable: .zero 16\n"
    (frame,) = callframe.frames(text=text, abi="ilp32", listing=True).functions
    high, low, absolute, _ = (line.att for line in frame.listing)
    assert (high, absolute) == ("auipc a0, %pcrel_hi(table)", "lui a1, %hi(absent)")
    # The low half names the place of the auipc.
    assert low == "addi a0, a0, %pcrel_lo(f)"
