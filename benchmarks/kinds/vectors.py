"""Vector registers that a call loses, and `vzeroupper`."""

from collections.abc import Iterator
from random import Random

from benchmarks.kinds.cases import FLOATS, OUT, PLAIN, Case, Frame, function
from benchmarks.kinds.targets import Target

WIDE = "typedef float wide __attribute__((vector_size(32)));"


def vector_state(t: Target, rng: Random) -> Iterator[Case]:
    yield from _riscv(t, rng) if t.riscv else _lost(t, rng)
    if not t.riscv:
        yield from _upper_halves(t, rng)


def _lost(t: Target, rng: Random) -> Iterator[Case]:
    call = "vzeroupper; call ^hook"
    a, b = rng.sample(range(2, 16 if t.name == "sysv64" else 6), 2)
    f = Frame(t, rng)
    key = rng.choice([f"vmovdqu ymm{a}, {f.data(32)}", f"vbroadcastss ymm{a}, dword ptr {f.data(FLOATS)}"])
    use = f"{rng.choice(['vpxor', 'vpaddd'])} ymm{b}, ymm{a}, {f.data(64)}; vmovdqu {f.data(OUT)}, ymm{b}"
    yield Case("ymm", f.around(f"{call}; <<{key}|>>; {use}", key, "vzeroupper"))
    f = Frame(t, rng, 32)
    spill = f"vmovdqu ymm{a}, {f.data(32)}; vmovdqu {f.slot()}, ymm{a}"
    back = f"<<vmovdqu ymm{a}|movdqu xmm{a}>>, {f.slot()}"
    use = rng.choice([f"vmovdqu {f.data(OUT)}, ymm{a}", f"vextracti128 {f.data(OUT)}, ymm{a}, 1"])
    yield Case("half of ymm reloaded", f.around(f"{spill}; {call}; {back}; {use}; vzeroupper"))
    f = Frame(t, rng)
    z = rng.randrange(16, 32) if t.word == 8 else a
    key = f"vmovdqu64 zmm{z}, {f.data(64)}"
    use = f"vpaddq zmm{b}, zmm{z}, {f.data(128)}; vmovdqu64 {f.data(OUT)}, zmm{b}"
    yield Case("zmm", f.around(f"{key}; {call}; <<{key}|>>; {use}", after="vzeroupper"), run="")
    f = Frame(t, rng)
    k = f"k{rng.randint(1, 7)}"
    key = f"kmovw {k}, word ptr {f.data(8)}"
    uses = [
        f"vmovdqu32 zmm{b}{{{k}}}{{z}}, {f.data(64)}; vmovdqu32 {f.data(OUT)}, zmm{b}",
        f"vmovdqu32 zmm{b}, {f.data(64)}; vmovdqu32 {f.data(OUT)}{{{k}}}, zmm{b}",
        f"kmovw eax, {k}; add {f.data()}, eax",
    ]
    yield Case("mask", f.around(f"{call}; <<{key}|>>; {rng.choice(uses)}", key, "vzeroupper"), run="")
    if t.shadow:
        n = rng.randrange(6, 16)
        f = Frame(t, rng, xmm=f"xmm{n}")
        key = f"vmovups ymm{n}, {f.data(FLOATS)}"
        use = f"vaddps ymm1, ymm{n}, {f.data(FLOATS + 32)}; vmovups {f.data(OUT)}, ymm1"
        yield Case("upper half of a saved xmm", f.around(f"{call}; <<{key}|>>; {use}", key, "vzeroupper"))
        f = Frame(t, rng, xmm=f"xmm{n}")
        yield Case(
            "saved xmm", f.around(f"{call}; vmovups {f.data(OUT)}, xmm{n}", f"vmovups xmm{n}, {f.data(16)}")
        )
        return
    for declares in (WIDE + "wide $(wide a, wide b);", ""):
        name = rng.choice(["vaddps", "vmulps", "vmaxps"])
        yield Case("wide result", function(t, f"{name} ymm0, ymm0, ymm1; ret"), declares, run="")
    f = Frame(t, rng)
    body = f"vmovups ymm0, {f.data(FLOATS)}; call ^wide_sine; vmovups {f.data(OUT)}, ymm0; vzeroupper"
    yield Case("wide argument", f.around(body), WIDE + "wide wide_sine(wide);", run="")


def _upper_halves(t: Target, rng: Random) -> Iterator[Case]:
    for fault in ("return", "call", "one exit", "tail call", "too early", "helper"):
        f = Frame(t, rng, leaf=fault not in ("call", "helper"))
        y, helper = f"ymm{rng.randrange(1, 6)}", ""
        work = f"vmovdqu {y}, {f.data(32)}; vpaddd {y}, {y}, {f.data(64)}; vmovdqu {f.data(OUT)}, {y}"
        body, after, ret = work, "<<vzeroupper|>>", "ret"
        if fault == "call":
            body, after = f"{work}; <<vzeroupper|>>; call ^hook", "vzeroupper"
        elif fault == "one exit":
            after = f"{work}; {f.if_data('<<.L$_clear|.L$_out>>')}; {work}; .L$_clear:; vzeroupper; .L$_out:"
        elif fault == "tail call":
            ret = "jmp ^finish"
        elif fault == "too early":
            after = f"<<{work}; vzeroupper|vzeroupper; {work}>>"
        elif fault == "helper":
            body, helper = "call $_block", function(t, f"{work}; ret", "$_block")
        text = f.around(body, after=after, ret=ret) + helper
        yield Case(f"vzeroupper: {fault}", text, PLAIN, warning="vzeroupper", run="CLEAN_UPPERS")
    f = Frame(t, rng, leaf=True)
    yield Case(
        "128 bits", f.around(f"vmovdqu xmm1, {f.data(16)}; vmovdqu {f.data(OUT)}, xmm1"), run="CLEAN_UPPERS"
    )


def _riscv(t: Target, rng: Random) -> Iterator[Case]:
    for fault in ("register", "accumulator", "mask", "half of a group", "vl and vtype", "innocent"):
        f = Frame(t, rng)
        a, b = rng.sample(range(8, 32, 2), 2)
        length = "vsetivli zero, 4, e32, m1, ta, mu"
        key, get = f"addi t1, {f.p}, 32; vle32.v v{a}, (t1)", f"vle32.v v{b}, ({f.p})"
        put = f"addi t3, {f.p}, {OUT}; vse32.v v{b}, (t3)"
        use = f"{length}; <<{key}|>>; {get}; {rng.choice(['vxor', 'vadd'])}.vv v{b}, v{b}, v{a}"
        if fault == "accumulator":
            use = f"{length}; <<{key}|>>; {get}; vmacc.vv v{a}, v{b}, v{b}; vmv.v.v v{b}, v{a}"
        elif fault == "mask":
            key = "vmv.v.i v0, 5"
            use = f"{length}; <<{key}|>>; {get}; vadd.vi v{b}, v{b}, 1, v0.t"
        elif fault == "half of a group":
            both = "vsetivli zero, 8, e32, m2, ta, ma"
            use = f"<<{both}|{length}>>; {key}; {both}; vadd.vv v{b}, v{a}, v{a}"
            length = both
        elif fault == "vl and vtype":
            use = f"<<{length}|>>; {get}; vadd.vi v{b}, v{b}, 1"
        elif fault == "innocent":
            use = f"{length}; vmv.v.i v{a}, 3; {get}; vadd.vv v{b}, v{b}, v{a}"
        yield Case(f"RVV {fault}", f.around(f"call ^hook; {use}; {put}", f"{length}; {key}"))
