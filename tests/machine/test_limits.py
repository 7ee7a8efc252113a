"""Faults, refusals and limits."""

import importlib.util
import signal
import subprocess
import sys

import pytest

import callframe
from callframe.api import run as api


def c(body, **options):
    heads = "#include <stdio.h>\n#include <stdlib.h>\n"
    return callframe.run(text=heads + body, language="c", flags="-O0 -w", **options)


def assembly(abi, code, **options):
    return callframe.run(text="f:\n" + code.replace("; ", "\n") + "\n", call="f()", abi=abi, **options)


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("return *(volatile int *)0;", "main reads 0x0, a null pointer"),
        ('char *s = "text"; s[0] = 1;', "which is read-only"),
        ("void (*f)(void) = 0; f();", "jumps to 0x0"),
        ("volatile int zero = 0; return 5 / zero;", "divides by zero"),
        ("puts((char *)8);", "puts reads 0x8"),
        ("void *p = malloc(1); free(p); free(p);", "freed before"),
        ("abort();", "abort"),
    ],
)
def test_a_fault_names_the_line(body, words):
    run = c(f"int main(void) {{\n{body}\n}}")
    assert (run.outcome, run.place.line) == ("fault", 4)
    assert words in run.message


@pytest.mark.parametrize("abi", ["sysv64", "win32", "ilp32"])
def test_running_off_the_end_is_a_fault(abi):
    run = assembly(abi, "nop; nop")
    assert "a return or an exit is missing" in run.message
    assert (run.instructions, run.place.line) == (2, 3)


@pytest.mark.parametrize("abi", ["sysv64", "win32", "lp64d"])
def test_an_undefined_symbol_is_an_error_only_when_it_is_reached(abi):
    body = 'int main(int argc, char **argv) {\nif (argc > 1)\nfopen("/etc/hostname", "r");\nreturn 0; }'
    assert c(body, abi=abi).outcome == "returned"
    with pytest.raises(callframe.CallframeError, match="'fopen' is called") as refusal:
        c(body, abi=abi, args=["now"])
    assert refusal.value.line == 5


def test_undefined_data_is_an_error_too():
    with pytest.raises(callframe.CallframeError, match="'table' is used"):
        c("extern int table[]; int main(void) { return table[3]; }")


@pytest.mark.parametrize(
    ("abi", "instruction"),
    [
        ("sysv64", "vaddps %xmm1, %xmm2, %xmm0"),
        ("sysv64", "andn %eax, %ebx, %ecx"),
        ("sysv64", "rdtsc"),
        ("sysv32", "fsin"),
        ("lp64d", "vadd.vv v1, v2, v3"),
        ("lp64d", "rdcycle a0"),
        ("lp64d", "c.lbu a0, 0(a0)"),
        ("lp64d", "flh fa0, 0(sp)"),
        ("lp64d", "sh1add a0, a1, a2"),
        ("lp64d", "vsetvli t0, a0, e8, m1, ta, ma"),
    ],
)
def test_an_instruction_that_would_go_wrong_is_refused_by_name(abi, instruction):
    with pytest.raises(
        callframe.CallframeError, match=f"cannot run .*{instruction.split()[0].removeprefix('c.')}"
    ) as refusal:
        assembly(abi, f"nop; {instruction}; ret")
    assert refusal.value.line == 3


def test_a_misaligned_vector_faults_as_on_hardware():
    run = assembly("sysv64", "movaps v+4(%rip), %xmm0; ret; .data; .balign 16; v: .zero 32")
    assert (run.outcome, run.place.line) == ("fault", 2)


@pytest.mark.parametrize("limit", [1, 2, 3, 1000])
def test_the_limit_on_steps_is_exact(limit):
    run = assembly("ilp32", "loop: nop; nop; j loop", max_steps=limit)
    assert (run.outcome, run.instructions, run.place.line) == ("step-limit", limit, 2 + limit % 3)


def test_a_jump_to_itself_is_not_waited_for():
    run = assembly("ilp32", "nop; halt: j halt", max_steps=10**14)
    assert (run.outcome, run.instructions, run.place.line) == ("step-limit", 10**14, 3)


def test_the_work_of_the_runtime_is_limited():
    body = "void *memset(); int main(void) { char *p = malloc(1 << 24); for (;;) memset(p, 0, 1 << 24); }"
    run = c(body)
    assert run.outcome == "step-limit"
    assert run.instructions < 10_000


def test_a_program_may_bring_its_own_stack():
    text = ".globl _start\n_start: la sp, top\n call f\n li a7, 93\n ecall\n"
    text += "f: addi sp, sp, -32\n addi sp, sp, 32\n ret\n.bss\n.balign 16\n.space 256\ntop:\n"
    run = callframe.run(text=text, abi="ilp32")
    assert (run.outcome, run.peak_stack, run.findings) == ("exited", 32, ())


def test_a_run_may_use_its_last_step():
    assert assembly("ilp32", "nop; ret", max_steps=2).outcome == "returned"


def test_the_limit_on_output():
    run = c('int main(void) { for (;;) puts("again"); }', max_output=20)
    assert (run.outcome, run.stdout) == ("fault", ("again\n" * 4)[:20])
    assert "--max-output" in run.message


def test_the_limit_on_the_heap():
    run = c("int main(void) { int n = 0; while (malloc(1024)) n++; return n; }", heap_size="64K")
    assert run.value == 63
    assert "--heap-size" in run.notes[-1]


def test_the_limit_on_a_trace():
    run = callframe.run("examples/run/recursion.s", "fact(9)", trace=True, max_trace=4)
    assert (run.value, len(run.trace), run.untraced_calls, run.trace[3].result) == (362880, 4, 5, "720")


def test_calls_that_take_no_stack_are_limited_too():
    run = assembly("ilp32", "jal f", stack_size=64)
    assert (run.outcome, len(run.backtrace)) == ("fault", 1)
    assert "nest deeper" in run.message


@pytest.mark.parametrize("abi", ["win64", "win32"])
def test_windows_overflows_in_its_probe(abi):
    run = c("int main(void) { volatile char big[100000]; big[0] = 1; }", abi=abi, stack_size="64K")
    assert (run.outcome, run.overflow.skipped_guard) == ("stack-overflow", False)


def test_mutual_recursion_is_folded_as_one_cycle():
    run = c(
        "int b(int);\nint a(int n) { return b(n) + 1; }\n"
        "int b(int n) { return a(n) + 1; }\nint main(void) { return a(0); }",
        stack_size="8K",
    )
    assert sorted(run.overflow.cycle) == ["a", "b"]
    assert run.overflow.bytes_per_level == 2 * 32
    assert len(run.backtrace) <= 5
    assert sum(entry.repeats for entry in run.backtrace) == run.overflow.depth


@pytest.mark.parametrize(
    "options", [{"stack_size": "lots"}, {"stack_size": "1G"}, {"max_steps": 0}, {"ignore": "typo"}]
)
def test_a_bad_option_is_refused(options):
    with pytest.raises(callframe.CallframeError):
        assembly("ilp32", "ret", **options)


def test_without_unicorn_the_install_command_is_given(monkeypatch):
    monkeypatch.setattr(
        api, "find_spec", lambda name: None if name == "unicorn" else importlib.util.find_spec(name)
    )
    with pytest.raises(callframe.CallframeError, match=r'pip install "unicorn>=2\.1'):
        callframe.run("examples/run/leaf.s")


def test_an_interrupt_ends_an_endless_run_quietly(tmp_path):
    path = tmp_path / "spin.s"
    path.write_text("main: li a0, 10\n li a7, 11\n ecall\nspin: addi t0, t0, 1\n j spin\n")
    command = [sys.executable, "-m", "callframe", "run", path, "--max-steps", "9" * 12]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, preexec_fn=_hear_interrupts
    ) as process:
        try:
            process.stdout.readline()
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 130
            assert b"Traceback" not in process.stderr.read()
        finally:
            process.kill()


def _hear_interrupts():
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def test_a_cpu_without_the_part_is_refused_before_anything_is_built(monkeypatch):
    monkeypatch.setitem(sys.modules, "callframe.arch.riscv.emulate", None)
    with pytest.raises(callframe.CallframeError, match="cannot run code for RISC-V: it has no 'emulate'"):
        callframe.run(text="this would not assemble", abi="lp64d")


def test_a_right_run_does_not_load_the_analysis():
    call = "callframe.run(text='.globl f\\nf: ret', call='f()', abi='ilp32')"
    script = f"import sys, callframe; assert {call}.passed; assert 'callframe.analysis' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True)
