"""`check` and `run` both name a student's mistake, and neither objects to the program without it."""

import tomllib
from pathlib import Path

import pytest

import callframe

PROGRAMS = tomllib.loads(Path(__file__).with_name("mistakes.toml").read_text())
MISTAKES = [
    pytest.param(program, words, edits, id=f"{name}: {words}")
    for name, program in PROGRAMS.items()
    for words, *edits in program["mistakes"]
]
EXIT = "li a7, 10 | ecall"
PRINT = "li a7, 1 | ecall"
INNOCENT = {
    "zeroed registers": f"main: addi s0, s0, 1 | mv a0, s0 | {PRINT} | {EXIT}",
    "one number for two services": f"main: li a7, 11 | li a0, 65 | ecall | li a0, 10 | ecall | {EXIT}",
    "a pair of results": f"main: li a0, 7 | jal f | mv a0, a1 | {PRINT} | {EXIT}"
    " | f: li t0, 2 | rem a1, a0, t0 | div a0, a0, t0 | ret",
    "a copy": f"main: li a0, 7 | jal f | mv t0, a0 | jal f | {PRINT} | {EXIT} | f: addi a0, a0, 1 | ret",
    "a stored pointer": f".data | v: .word 1 | p: .word v | .text | main: lw t0, p | lw a0, 0(t0) | {EXIT}",
    "an index in a variable": ".data | i: .word 4 | v: .word 1, 2 | .text"
    f" | main: lw t0, i | la t1, v | add t1, t1, t0 | lw a0, 0(t1) | {PRINT} | {EXIT}",
    "a counter in memory": ".data | n: .word 3 | .text"
    f" | main: lw t0, n | addi t0, t0, -1 | sw t0, n, t1 | bnez t0, main | {EXIT}",
    "an address on show": '.data | v: .word 1 | m: .asciz "address: " | .text'
    f" | main: la a0, v | {PRINT} | {EXIT}",
}


def errors(tmp_path, program, edits=()):
    """What `check` and `run` have to say."""
    text = program["source"].replace(" | ", "\n")
    for old, new in zip(edits[::2], edits[1::2], strict=True):
        old, new = (each.replace(" | ", "\n") for each in (old, new))
        assert old in text
        text = text.replace(old, new, 1)
    path = tmp_path / program["file"]
    path.write_text(text)
    try:
        report = callframe.check(path, **program["options"])
        run = callframe.run(path, stdin=program.get("stdin", ""), stack_size=16384, **program["options"])
    except callframe.CallframeError as error:
        return [[each.message for each in error.errors]] * 2
    said = [
        [f"{f.message}; {f.remedy}" for f in each.findings if f.severity == "error"] for each in (report, run)
    ]
    return said[0], said[1] or [run.message] * (not run.passed)


@pytest.mark.parametrize("name", PROGRAMS)
def test_the_correct_program_passes(tmp_path, name):
    assert errors(tmp_path, PROGRAMS[name]) == ([], [])


@pytest.mark.parametrize("name", INNOCENT)
def test_a_look_alike_passes(tmp_path, name):
    program = {"source": INNOCENT[name], "file": "a.s", "options": {"simulator": "rars"}}
    assert errors(tmp_path, program) == ([], [])


@pytest.mark.parametrize(("program", "words", "edits"), MISTAKES)
def test_a_mistake_is_named(tmp_path, program, words, edits):
    for said in errors(tmp_path, program, edits):
        assert any(words in each for each in said), said


def test_a_missing_section_is_one_error(tmp_path):
    assert len(errors(tmp_path, PROGRAMS["factorial"], [".text | ", ""])[0]) == 1


def test_a_run_shows_where_a_recursion_is_heading(tmp_path):
    _, [said] = errors(tmp_path, PROGRAMS["factorial"], ["a0, a0, -1", "a0, a0, 1"])
    assert "a0 = 5, 6, 7" in said


def test_low_memory_is_a_fault_unless_the_simulator_itself_is_asked_for(tmp_path):
    path = tmp_path / "a.s"
    path.write_text("lw t0, 8(zero)\n")
    assert callframe.run(path, simulator="venus").outcome == "fault"
    for text in (path.read_text(), "f: ret\n"):
        with pytest.raises(callframe.CallframeError, match="Venus keeps the code there"):
            callframe.run(text=text, simulator="venus", ignore=["all"])
