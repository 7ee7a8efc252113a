"""`check` and `run` both name a student's mistake, and neither objects to the program without it."""

import tomllib
from pathlib import Path

import pytest

import callframe
from callframe.cli import main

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
    "a remainder that is handed on": f"main: li a1, 50 | li a0, 7 | jal f | li a0, 3 | jal f | {EXIT}"
    " | f: blt a1, a0, r | sub a1, a1, a0 | j f | r: ret",
    "a branch to an exit": f"main: li a7, 41 | ecall | beqz a0, quit | jal quit | {EXIT} | quit: {EXIT}",
    "a pointer that is filled elsewhere": ".data | p: .word 0 | .text"
    f" | main: jal make | lw a0, p | li a7, 4 | ecall | {EXIT}"
    " | make: li a0, 8 | li a7, 9 | ecall | sw a0, p, t0 | ret",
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


def test_a_partial_load_is_the_place_of_the_error():
    text = "f: addi sp, sp, -4\nsw ra, 0(sp)\njal g\nlbu ra, 0(sp)\naddi sp, sp, 4\nret\ng: ret\n"
    [finding] = callframe.check(text=text, simulator="venus").findings
    assert (finding.line, finding.remedy) == (4, "load all of ra, with `lw`")


def test_alignment_does_not_crowd_out_an_error(tmp_path, capsys):
    path = tmp_path / "a.s"
    frame = "addi sp, sp, -4 | sw ra, 0(sp) | jal {} | lw ra, 0(sp) | addi sp, sp, 4"
    text = f"main: jal f | {EXIT} | f: {frame.format('g')} | ret"
    text += f" | g: {frame.format('h')} | li s1, 1 | ret | h: ret"
    path.write_text(text.replace(" | ", "\n"))
    for command in ("check", "run"):
        main([command, str(path), "--simulator", "rars"])
        said = "".join(capsys.readouterr())
        assert "warning" not in said
        assert said.count("note:") == 1
    path.write_text(text.replace(EXIT, "ebreak").replace(" | ", "\n"))
    options = [str(path), "--profile", "course", "--abi", "ilp32"]
    main(["run", *options, "--call", "f()"])
    said = capsys.readouterr().out
    assert said.index("error[callee-saved]") < said.index("warning[stack-alignment]")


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
