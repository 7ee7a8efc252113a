"""Floating-point control and the x87 stack."""

from collections.abc import Iterator
from random import Random
from typing import NamedTuple

from benchmarks.kinds.cases import DOUBLES, FLOATS, OUT, PLAIN, Case, Frame, function
from benchmarks.kinds.targets import Target


class Control(NamedTuple):
    save: str
    change: str
    work: str
    restore: str
    restore_changed: str


def _control(f: Frame, register: str) -> Control:
    rng, old, new = f.rng, f.slot(0), f.slot(4)
    x, y, out = f.data(DOUBLES + 8 * rng.randrange(8)), f.data(DOUBLES + 64), f.data(OUT)
    if register == "frm":
        read, write, shift = rng.choice(
            [("frrm", "fsrm", 0), ("frcsr", "fscsr", 5), ("csrr", "csrw frm,", 0)]
        )
        save = f"{read} t1{', frm' * (read == 'csrr')}; sw t1, {old}"
        work = rng.choice(
            [f"fcvt.w.d t3, ft0; sw t3, {out}", f"fld ft1, {y}; fdiv.d ft0, ft0, ft1; fsd ft0, {out}"]
        )
        change = f"li t4, {rng.randint(1, 3) << shift}; sw t4, {new}; {write} t4"
        return Control(
            save, change, f"fld ft0, {x}; {work}", *(f"lw t5, {at}; {write} t5" for at in (old, new))
        )
    if register == "mxcsr":
        v = rng.choice(["", "v"])
        edit = rng.choice(["or eax, 0x6000", "or eax, 0x8040", "and eax, 0xffff9fff; or eax, 0x2000"])
        change = f"mov eax, {old}; {edit}; mov {new}, eax; {v}ldmxcsr {new}"
        works = [
            f"cvtsd2si eax, qword ptr {x}; mov {out}, eax",
            f"movups xmm1, {f.data(FLOATS)}; mulps xmm1, xmm1; movups {out}, xmm1",
            f"movsd xmm2, {x}; divsd xmm2, {y}; movsd {out}, xmm2",
        ]
        return Control(
            f"{v}stmxcsr {old}", change, rng.choice(works), f"{v}ldmxcsr {old}", f"{v}ldmxcsr {new}"
        )
    edit = rng.choice(["or ah, 12", "or eax, 0x400", "and eax, 0xfcff", "mov eax, 0xf7f"])
    work = rng.choice(
        [f"fistp dword ptr {out}", f"frndint; fstp qword ptr {out}", f"fsqrt; fstp dword ptr {out}"]
    )
    change = f"movzx eax, word ptr {old}; {edit}; mov {new}, ax; fldcw {new}"
    return Control(f"fnstcw {old}", change, f"fld qword ptr {x}; {work}", f"fldcw {old}", f"fldcw {new}")


def float_control(t: Target, rng: Random) -> Iterator[Case]:
    for register in ["frm"] if t.riscv else ["mxcsr", "x87"]:
        for fault in ("never restored", "wrong slot", "one exit", "saved late", "helper works", "innocent"):
            f = Frame(t, rng, leaf=fault != "helper works")
            c = _control(f, register)
            start, body, end, helper = f"{c.save}; {c.change}", c.work, f"<<{c.restore}|>>", ""
            if fault == "wrong slot":
                end = f"<<{c.restore}|{c.restore_changed}>>"
            elif fault == "one exit":
                end = f"{f.if_data('<<.L$_put|.L$_out>>')}; {c.work}; .L$_put:; {c.restore}; .L$_out:"
            elif fault == "saved late":
                start, end = f"{start}; <<|{c.save}>>", c.restore
            elif fault == "helper works":
                body, helper = "call $_step", function(t, f"{c.work}; ret", "$_step")
            elif fault == "innocent":
                start, body, end = "", f"{start}; {c.work}; {c.restore}; {c.work}", ""
            yield Case(f"{register}: {fault}", f.around(body, start, end) + helper)
        f = Frame(t, rng, leaf=True)
        c = _control(f, register)
        yield Case(f"{register}: only set", f.around(f"{c.save}; {c.change}"), run="")
    if t.riscv:
        f = Frame(t, rng, leaf=True)
        work = _control(f, "frm").work
        yield Case(
            "frm: swapped", f.around(work, f"fsrmi {f.kept}, {rng.randint(1, 4)}", f"<<fsrm {f.kept}|>>")
        )
        yield Case("frm: fesetround", function(t, "fsrm a0; li a0, 0; ret"), run="")
    else:
        f = Frame(t, rng, leaf=True)
        c = _control(f, "mxcsr")
        force = f"or dword ptr {f.slot(4)}, 0x8040; ldmxcsr {f.slot(4)}"
        end = f"<<{c.restore}|and dword ptr {f.slot(4)}, 0xffff7fff; {c.restore_changed}>>"
        yield Case("mxcsr: one bit stays", f.around(c.work, f"{c.save}; stmxcsr {f.slot(4)}; {force}", end))


def x87_stack(t: Target, rng: Random) -> Iterator[Case]:
    def frame(leaf: bool = True) -> tuple[Frame, str, str, str]:
        f = Frame(t, rng, leaf=leaf)
        x, y = (f"fld qword ptr {f.data(DOUBLES + 8 * each)}" for each in rng.sample(range(16), 2))
        return f, x, y, f"qword ptr {f.data(OUT)}"

    f, x, y, out = frame()
    store = rng.choice([f"<<fstp|fst>> {out}", f"<<fistp|fist>> dword ptr {f.data()}"])
    yield Case("store does not pop", f.around(f"{x}; fsqrt; {store}"), PLAIN)
    f, x, y, out = frame()
    name = rng.choice(["fadd", "fmul"])
    yield Case(
        "operand stays", f.around(f"{x}; <<{name}p st(1), st|{name} st, st(1)>>", y, f"fstp {out}"), PLAIN
    )
    f, x, y, out = frame()
    step = rng.choice(["fprem", "fscale", "fucomi st, st(1)"])
    yield Case("second operand stays", f.around(f"{x}; {y}; {step}; <<fstp st(1)|>>; fstp {out}"), PLAIN)
    f, x, y, out = frame()
    step = rng.choice(["fsincos", "fptan", "fxtract"])
    yield Case("second result stays", f.around(f"{x}; {step}; <<fstp st(0)|>>; fstp {out}"), PLAIN)
    f, x, y, out = frame()
    pick = (
        f"{x}; {y}; {t.if_zero(f.n, '.L$_other')}; <<fstp st(1)|fxch>>; jmp .L$_join; .L$_other:; fstp st(0)"
    )
    yield Case("paths differ", f.around(f"{pick}; .L$_join:; fstp {out}"))
    f, x, y, out = frame()
    yield Case("popped twice", f.around(f"{x}; {y}; fcompp; <<|fstp st(0)>>"), PLAIN)
    f, x, y, out = frame(leaf=False)
    spill = f"tbyte ptr {f.slot()}"
    yield Case(
        "kept across a call", f.around(f"{x}; <<fstp {spill}|>>; call ^hook; <<fld {spill}|>>; fstp {out}")
    )
    f, x, y, out = frame(leaf=False)
    helper = function(t, f"{x}; {y}; fmulp st(1), st; ret", "$_product")
    yield Case("helper's result stays", f.around(f"call $_product; <<fstp|fst>> {out}") + helper, PLAIN)
    if t.shadow:
        return
    returns = "long double $(void *buffer, word count);"
    f, x, y, out = frame()
    text = f.around("", result=f"{x}; {y}; <<fmulp st(1), st|fmul st, st(1)>>")
    yield Case("more than the result", text, returns, run="X87_RESULT")
    f, x, y, out = frame()
    yield Case("no result", f.around("", result=f"{x}; <<fst|fstp>> {out}"), returns, run="X87_RESULT")
    f, x, y, out = frame(leaf=False)
    gives = "long double give(void);"
    yield Case("ignored result stays", f.around("call ^give; <<fstp st(0)|>>"), PLAIN + gives)
    for declares in (returns, ""):
        f, x, y, out = frame(leaf=False)
        yield Case("long double", f.around("call ^hook", result=f"{x}; fabs"), declares, run="X87_RESULT")
    f, x, y, out = frame(leaf=False)
    yield Case("result of an unknown callee", f.around(f"call ^produce; fstp {out}"), run="")
