"""Programs that switch stacks. GCC and a real run say what they print."""

import subprocess

import pytest

import callframe
from tests.judges import gcc, need

TASKS = """\
#include <stdio.h>
void swap(void **old, void *new), set_mode(int);
static void *contexts[3];
static int current;
static long stacks[2][4096] __attribute__((aligned(16)));
__attribute__((noinline)) static void yield(void) {
    int old = current;
    current = (current + 1) % 3;
    swap(&contexts[old], contexts[current]);
}
static void task(void) {
    long a = current, b = 1, c = 2, d = 3, e = 4, f = 5;
    for (;; a += b, b += c, c += d, d += e, e += f, f *= a) {
        printf("%ld\\n", a + b + c + d + e + f);
        MODE;
        yield();
    }
}
int main(void) {
    for (int i = 0; i < 2; i++) {
        long *sp = contexts[i + 1] = stacks[i] + 4000 - PAD;
        sp[RETURN] = (long)task;
        CONTROLS;
    }
    for (int i = 0; i < 4; i++) { printf("main %d\\n", i); yield(); }
    return 3;
}
"""
X86_SAVED = ["rbp", "rbx", "r12", "r13", "r14", "r15"]


def x86_switch(saved=X86_SAVED, leave="ret", controls=True):
    lines = [".intel_syntax noprefix", ".globl swap, set_mode", "swap:", *(f"push {each}" for each in saved)]
    lines += [f"sub rsp, {56 - 8 * len(saved)}", *["stmxcsr [rsp]", "fnstcw [rsp+4]"] * controls]
    lines += ["mov [rdi], rsp", "mov rsp, rsi", *["ldmxcsr [rsp]", "fldcw [rsp+4]"] * controls]
    lines += [f"add rsp, {56 - 8 * len(saved)}", *(f"pop {each}" for each in reversed(saved)), leave]
    return "\n".join([*lines, "set_mode: push rdi", "ldmxcsr [rsp]", "pop rdi", "ret", ""])


def riscv_switch(left_out=None):
    names = ["ra", *(f"s{n}" for n in range(12)), *(f"fs{n}" for n in range(12))]

    def moves(verb):
        places = enumerate(names)
        return [f"{'f' * (n[0] == 'f')}{verb}d {n}, {8 * i}(sp)" for i, n in places if n != left_out]

    switch = ["addi sp, sp, -208", *moves("s"), "sd sp, 0(a0)", "mv sp, a1", *moves("l"), "addi sp, sp, 208"]
    return "\n".join([".globl swap", "swap:", *switch, "ret", ""])


def written(folder, abi, switch, mode=""):
    layout = (
        "#define PAD 0\n#define RETURN 0\n#define CONTROLS\n"
        if abi == "lp64d"
        else "#define PAD 1\n#define RETURN 7\n#define CONTROLS sp[0] = 0x37f00001f80\n"
    )
    (folder / "tasks.c").write_text(f"{layout}#define MODE {mode}\n{TASKS}")
    (folder / "swap.s").write_text(switch)
    return [folder / "tasks.c", folder / "swap.s"]


@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize(
    ("abi", "switch"),
    [("sysv64", x86_switch()), ("sysv64", x86_switch(leave="pop rcx\njmp rcx")), ("lp64d", riscv_switch())],
    ids=["ret", "jmp", "riscv"],
)
def test_a_complete_switch_runs_as_it_does_outside(abi, switch, level, tmp_path):
    paths = written(tmp_path, abi, switch)
    subprocess.run([*gcc(abi), "-static", "-Wl,-z,noexecstack", *paths, "-o", tmp_path / "real"], check=True)
    emulator = need("qemu-riscv64" if abi == "lp64d" else "qemu-x86_64")
    real = subprocess.run(
        [emulator, tmp_path / "real"], capture_output=True, text=True, timeout=20, check=False
    )
    run = callframe.run(paths, abi=abi, flags=level)
    assert (run.stdout, run.value, run.findings) == (real.stdout, real.returncode, ())


def test_a_run_with_switches_can_be_traced_and_recorded(tmp_path):
    paths = written(tmp_path, "sysv64", x86_switch())
    run = callframe.run(paths, abi="sysv64", trace=True, record=True, backtrace="all")
    assert (run.value, run.findings) == (3, ())
    assert "task" in {each.function for each in run.trace}


@pytest.mark.parametrize(
    ("abi", "switch", "name"),
    [("sysv64", x86_switch(X86_SAVED[:-1]), "r15"), ("lp64d", riscv_switch("s2"), "s2")],
    ids=["x86", "riscv"],
)
def test_a_register_that_is_left_behind(abi, switch, name, tmp_path):
    [finding] = callframe.run(written(tmp_path, abi, switch), abi=abi, flags="-O2").findings
    assert (finding.rule, finding.severity) == ("context-switch", "error")
    assert finding.message.startswith(f"{name} is not saved with the old context")


@pytest.mark.parametrize(("controls", "found"), [(True, []), (False, [("context-switch", "warning")])])
def test_a_rounding_mode_that_leaks_is_a_warning(controls, found, tmp_path):
    paths = written(tmp_path, "sysv64", x86_switch(controls=controls), "set_mode(0x7f80)")
    run = callframe.run(paths, abi="sysv64")
    assert (run.value, [(each.rule, each.severity) for each in run.findings]) == (3, found)


def test_a_stack_pointer_that_is_merely_wrong_is_no_switch():
    text = ".globl f\nf: addi t0, sp, -1024\n mv sp, t0\n ret\n"
    assert [each.rule for each in callframe.run(text=text, call="f()", abi="lp64").findings] == [
        "stack-balance"
    ]
