"""Programs under --simulator. What RARS and Venus make of them was recorded from RARS and Venus."""

import json
import tomllib
from pathlib import Path

import pytest

import callframe
from callframe.cli.program import main

RECORDED = tomllib.loads(Path(__file__).with_name("simulated.toml").read_text())
PRINT = {
    "rars": "li a7, 1; ecall; li a0, 32; li a7, 11; ecall",
    "venus": "li a0 1; ecall; li a1 32; li a0 11; ecall",
}
EXIT = "li a7, 10; ecall"
WRITE = (
    '.data; n: .asciz "{}"; .text; la a0, n; li a1, {}; li a7, 1024; ecall; mv s0, a0; la a1, n; li a2, 2; '
    "li a7, 64; ecall; mv a0, s0; li a7, 93; ecall"
)


def lines(code):
    return code.replace("; ", "\n") + "\n"


def run(code, simulator="rars", **options):
    return callframe.run(text=lines(code), simulator=simulator, **options)


@pytest.mark.parametrize(
    ("simulator", "name"), [(each, name) for each in RECORDED for name in RECORDED[each]]
)
def test_a_program_ends_as_in_its_simulator(simulator, name):
    case = dict(RECORDED[simulator][name])
    code, ends, stdout = case.pop("code"), case.pop("ends"), case.pop("stdout", "")
    code = code.replace("@print", PRINT[simulator])
    if ends == "refused":
        with pytest.raises(callframe.CallframeError) as refusal:
            run(code, simulator, **case)
        assert refusal.value.line
        return
    result = run(code, simulator, ignore=["all"], files={"in.txt": b"one\ntwo\n"}, **case)
    assert (result.value if result.passed else result.outcome, result.stdout) == (ends, stdout), (
        result.message
    )


@pytest.mark.parametrize(
    ("code", "printed"),
    [
        ("li a0, 0x3fc00000; li a7, 2", "1.5"),
        ("li a0, 0x40490fdb; li a7, 2", "3.14159"),
        ("li a0, 10; li a7, 34", "0x000a"),
        ("li a0, 5; li a7, 35", "0b" + "0" * 29 + "101"),
        ("addi sp sp -16; li t0 9; sw t0 4 sp; lw a0 4 sp; li a7 1", "9"),
        (".data; .byte 1; w: .word 2; .text; la a0, w; li a7, 34", "0x10000001"),
        (".data; .byte 1; .align 4; w: .word 2; .text; la a0, w; li a7, 34", "0x10000004"),
        (r'.data; s: .string "a\tb\n"; .text; la a0, s; li a7, 4', "a\\tb\n"),
        (".globl main; top: li a0, 1; li a7, 1; ecall; main: li a0, 2", "12"),
    ],
)
def test_ripes_as_its_source_has_it(code, printed):
    assert run(f"{code}; ecall", "ripes", ignore=["control-flow"]).stdout == printed


@pytest.mark.parametrize(
    ("code", "printed"),
    [
        ("fadd.s fa0, ft0, ft0", "3.0"),
        ("fneg.s fa0, ft0", "-1.5"),
        ("fcvt.s.w fa0, zero", "0.0"),
        ("fsub.s ft1, ft0, ft0; fmin.s fa0, ft0, ft1", "0.0"),
        ("fmul.s ft1, ft0, ft0; fmax.s fa0, ft1, ft0", "2.25"),
    ],
)
def test_a_computed_single_is_a_number(code, printed):
    start = ".data; x: .float 1.5; .text; main: la t0, x; flw ft0, 0(t0)"
    assert run(f"{start}; {code}; li a7, 2; ecall; {EXIT}", "rars").stdout == printed


def test_a_float_that_only_ripes_would_find_gets_a_note():
    assert "--simulator ripes" in run(f"main: li a0, 1; li a7, 2; ecall; {EXIT}", None).notes[-1]
    assert "fa0" not in str(run(f"main: fmv.s.x fa0, zero; li a7, 2; ecall; {EXIT}", None).notes)


@pytest.mark.parametrize(
    ("simulator", "code", "reason"),
    [
        ("rars", "li t0, 0xffff0000; lw a0, 0(t0)", "memory-mapped device"),
        ("rars", "li a7, 50; ecall", "dialog"),
        ("rars", "li a7, 17; ecall", "working directory"),
        ("ripes", "li a0, LED_MATRIX_0_BASE", "memory-mapped device"),
    ],
)
def test_what_needs_the_host_is_refused_with_its_reason(simulator, code, reason):
    with pytest.raises(callframe.CallframeError, match=reason):
        run(code, simulator)


def test_with_no_simulator_named_a_function_above_a_local_main_still_runs_first():
    result = run(f"f: ret; main: jal f; {EXIT}", None)
    assert (result.outcome, result.stopped_in) == ("fault", "f")
    assert "move main to the top" in result.message
    assert run(f".globl main; f: ret; main: jal f; {EXIT}", None).outcome == "exited"


def test_unnamed_code_above_a_global_main_is_the_start_in_rars():
    assert run(".globl main; li a0, 4; jal main; li a7, 93; ecall; main: addi a0, a0, 1; ret").value == 5


def test_files_stay_in_memory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("secret").write_text("kept")
    assert run(WRITE.format("secret", 1)).files == {"secret": b"se"}
    assert run(WRITE.format("./log", 9), files={"log": b"1"}).files == {"log": b"1./"}
    unseen = run(WRITE.format("secret", 0))
    assert (unseen.value, unseen.files) == (-1, {})
    assert "--file" in unseen.notes[-1]
    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [("secret", "kept")]


def test_files_cannot_grow_for_ever():
    flood = WRITE.format("f", 1).replace("li a7, 64; ecall", "again: mv a0, s0; li a7, 64; ecall; j again")
    result = run(flood, heap_size=4096)
    assert (result.outcome, len(result.files["f"])) == ("fault", 4096)


def test_venus_loses_what_is_not_flushed():
    result = run(
        '.data; n: .string "f"; .text; la a1 n; li a2 1; li a0 13; ecall; mv a1 a0; la a2 n; li a3 1; '
        "li a4 1; li a0 15; ecall",
        "venus",
    )
    assert result.files == {"f": b""}
    assert "not closed" in result.notes[-1]


def test_the_command_line_names_files_and_reports_them(tmp_path, capsys):
    (tmp_path / "p.s").write_text(lines(WRITE.format("log", 9)))
    (tmp_path / "given").write_bytes(b"\xff")
    (tmp_path / "callframe.toml").write_text('simulator = "rars"\n')
    options = ["--config", str(tmp_path / "callframe.toml"), "--file", f"log={tmp_path / 'given'}"]
    assert main(["run", str(tmp_path / "p.s"), *options, "--format", "json"]) == 0
    document = json.loads(capsys.readouterr().out)
    assert (document["files"], document["profile"]) == ({"log": {"base64": "/2xv"}}, "course")
    assert (tmp_path / "given").read_bytes() == b"\xff"


@pytest.mark.parametrize("options", [{"profile": "course"}, {"simulator": "rars"}, {"simulator": "venus"}])
def test_course_code_has_32_bits_and_is_not_compressed(options):
    table = (
        ".globl pick; pick: la t0, table; slli a0, a0, 2; add t0, t0, a0; jr t0; table: j x; j y; j z; "
        "x: li a0, 10; ret; y: li a0, 11; ret; z: li a0, 12; ret"
    )
    results = [callframe.run(text=lines(table), call=f"pick({n})", **options) for n in range(3)]
    assert [(each.value, each.abi) for each in results] == [(10, "ilp32"), (11, "ilp32"), (12, "ilp32")]


@pytest.mark.parametrize(
    ("code", "value"),
    [
        ("li a0, 2048", 2048),
        ("li a0, 1 << 40", 1 << 40),
        ("li a0, 0xffffffff", 0xFFFFFFFF),
        ("li a0, 0x1234567812345678", 0x1234567812345678),
        ("li a0, 0x180; sext.b a0, a0", -128),
        ("li a0, -1; zext.h a0, a0", 0xFFFF),
        ("li a0, -1; zext.w a0, a0", 0xFFFFFFFF),
    ],
)
def test_no_pseudo_instruction_becomes_one_that_cannot_run(code, value):
    text = lines(f".globl f; f: {code}; ret; g: clz a0, a0; ret")
    assert callframe.run(text=text, call="f()", abi="lp64d").value == value


def test_a_short_jump_reaches_the_runtime_and_what_is_undefined():
    text = lines(".globl f; f: blez a0, bad; bnez a1, lost; ret; .space 65536; bad: j exit; lost: j absent")
    assert callframe.run(text=text, call="f(0, 0)").outcome == "exited"
    with pytest.raises(callframe.CallframeError, match="'absent' is called, but no input defines it"):
        callframe.run(text=text, call="f(1, 1)")


@pytest.mark.parametrize(
    "options", [{"simulator": "mars"}, {"abi": "win64"}, {"profile": "default"}], ids=lambda each: str(*each)
)
def test_options_that_do_not_fit_a_simulator(options):
    with pytest.raises(callframe.CallframeError, match="simulator"):
        callframe.check(text="f: ret", **{"simulator": "rars", **options})


@pytest.mark.parametrize("simulator", ["rars", "venus", "ripes"])
def test_an_emitted_function_has_only_what_its_simulator_takes(simulator):
    function = callframe.emit(
        "f", simulator=simulator, locals={"x": 4, "big": 40000}, saves="s1", calls="g", probe="inline"
    )
    directives = {line.split()[0] for line in function.text.splitlines() if line.lstrip().startswith(".")}
    assert directives == {".text", ".globl", ".eqv" if simulator == "rars" else ".equ"}
    text = function.before_body + "sw a0, f_x(sp)\njal g\nlw a0, f_x(sp)\n" + function.after_body + "g: ret\n"
    result = callframe.run(text=text, call="f(6)", simulator=simulator)
    assert (result.value, result.findings) == (6, ())
