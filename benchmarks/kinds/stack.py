"""Stores that land on something: the red zone, the caller's frame and a function's own saves."""

import re
from collections.abc import Iterator
from random import Random

from benchmarks.kinds.cases import OUT, PLAIN, Case, Frame, compiled, function
from benchmarks.kinds.targets import Target


def live_data(t: Target, rng: Random) -> Iterator[Case]:
    pushes = [
        ("pushfq; pop r11", 1),
        ("push rbx; mov rbx, 7; add r10, rbx; pop rbx", 1),
        ("push 64; pop r11", 1),
        ("push r12; push r13; xchg r12, r13; pop r13; pop r12", 2),
    ]
    for fault in ("word", "narrow", "vector", "pointer", "accumulator", "dead"):
        f = Frame(t, rng, leaf=True)
        push, words = rng.choice(pushes)
        push, at = f"xor r10d, r10d; {push}", -8 * rng.randint(1, words)
        if rng.random() < 0.5:
            slot = f"[rsp<<{at - 32}|{at}>>]"
        else:
            slot, push = f"[rsp{at}]", f"<<lea rsp, [rsp-128]|>>; {push}; <<lea rsp, [rsp+128]|>>"
        spill, body = (
            f"mov rax, {f.data(8)}; mov {slot}, rax",
            f"{push}; mov rax, {slot}; add {f.data()}, rax",
        )
        after = ""
        if fault == "narrow":
            slot = slot.replace("]", f"+{rng.choice([0, 4])}]")
            spill, body = (
                f"mov eax, {f.data(8)}; mov {slot}, eax",
                f"{push}; movzx eax, word ptr {slot}; add {f.data()}, eax",
            )
        elif fault == "vector":
            slot = slot.replace("]", "-8]")
            spill = f"movups xmm1, {f.data(16)}; movups {slot}, xmm1"
            body = f"{push}; movups xmm2, {slot}; movups {f.data(OUT)}, xmm2"
        elif fault == "pointer":
            spill = f"lea r8, {slot}; mov rax, {f.data(8)}; mov [r8], rax"
            body = f"{push}; mov rax, [r8]; add {f.data()}, rax"
        elif fault == "accumulator":
            body, after = f"add {slot}, {f.n}; {push}", f"mov rax, {slot}; mov {f.data()}, rax"
        elif fault == "dead":
            use = f"mov rax, {f.data(8)}; mov [rsp-8], rax; mov r8, [rsp-8]; add {f.data()}, r8"
            spill, body = "", f"{use}; xor r10d, r10d; {rng.choice(pushes)[0]}; {rng.choice([use, ''])}"
        yield Case(fault, f.around(body, spill, after))
    push = "push 1; push 2; push 3; pop rax; pop rax; pop rax"
    count = rng.choice([4, 6, 8])
    sum_up = " + ".join(f"v[{each}]" for each in range(count))
    fill = "".join(f"v[{each}] = p[{each}];" for each in range(count))
    statement = f'asm volatile("<<lea rsp, [rsp-128]|>>; {push}; <<lea rsp, [rsp+128]|>>" ::: "rax");'
    guard = rng.choice(["", "if (n)", "while (n--)"])
    source = (
        f"long subject(long *p, long n) {{ volatile long v[{count}]; "
        f"{fill} {guard} {statement} return {sum_up}; }}"
    )
    flags = rng.choice(["-O0", "-O1", "-O2", "-Os", "-O2 -fno-omit-frame-pointer"])
    yield Case("GCC's locals under inline assembly", compiled(t, source, flags))


def callers_frame(t: Target, rng: Random) -> Iterator[Case]:
    owned = t.return_size + t.shadow + (0 if t.arguments else 8)
    spare = t.temps[-1]

    def leaf(enter: str, register: str, leave: str, first: str = "") -> str:
        work = f"{t.move(register, rng.randint(2, 99))}; {t.move(t.result, register)}"
        loop = (
            f"{t.move(spare, 3)}; .L$_loop:; {t.add(t.result, register)}; "
            f"{t.add(spare, -1)}; {t.unless_zero(spare, '.L$_loop')}"
        )
        return function(t, f"{enter}; {first}; {work}; {rng.choice(['', loop])}; {leave}; ret", unwind=True)

    for leafy in (True, False):
        # The frame did not grow when a save was added.
        f = Frame(t, rng, leaf=leafy)
        unused = [each for each in t.saved if not re.search(rf"\b{each}\b", f.enter)]
        register = rng.choice(unused or [f.kept])
        slot = f"<<{f.slot()}|{t.at(t.sp, f.size + owned + t.word * rng.randrange(3))}>>"
        body = f"{t.move(register, 5)}; {'' if leafy else 'call ^hook'}; {t.store(register, f.data(OUT))}"
        if unused and not t.shadow:
            yield Case("added save", f.around(body, t.store(register, slot), t.load(register, slot)), PLAIN)
    for fault in ("past the end", "signs swapped", "no frame", "released twice"):
        register, size = rng.choice(t.saved), 16 * rng.randint(1, 4) + t.shadow + 16 - t.return_size
        good = t.word * rng.randrange(2)
        bad = {"past the end": size + owned + good, "no frame": owned + good}.get(fault, good)
        slot = f"<<{t.at(t.sp, good)}|{t.at(t.sp, bad)}>>"
        down, up, grown = t.add(t.sp, -size), t.add(t.sp, size), t.seh(f"stackalloc {size}")
        noted = f"<<{t.seh(f'savereg {register}, {good}')}|{t.seh(f'savereg {register}, {bad}')}>>"
        take, give = f"{down}; {grown}", up
        if fault == "signs swapped":
            take, give = f"<<{take}|{up}>>", f"<<{up}|{down}>>"
        elif fault == "no frame":
            take, give = f"<<{take}|>>", f"<<{up}|>>"
        elif fault == "released twice":
            give = f"<<{up}|{up}; {up}; {down}>>"
        enter = f"{take}; {t.store(register, slot)}; {noted}; {t.seh('endprologue')}"
        text = leaf(enter, register, f"{t.load(register, slot)}; {give}")
        declares = PLAIN if fault in ("past the end", "no frame") else ""
        # Only a signal would write under the raised sp.
        yield Case(fault, text, declares, run="" if fault == "released twice" else "PLAIN")
    if t.saved_floats:
        register = rng.choice(t.saved_floats)
        size = 32 - t.return_size
        offset = f"<<0|{size + owned}>>"
        slot = f"{offset}(sp)" if t.riscv else f"[rsp+{offset}]"
        enter = f"{t.add(t.sp, -size)}; {t.seh(f'stackalloc {size}')}; {t.store(register, slot)}"
        enter += f"; {t.seh(f'savexmm {register}, {offset}')}; {t.seh('endprologue')}"
        work = f"{t.load(register, t.at(t.arguments[0]))}; {t.store(register, t.at(t.arguments[0], OUT))}"
        leave = f"{t.move(t.result, 0)}; {t.load(register, slot)}; {t.add(t.sp, size)}; ret"
        yield Case("float save", function(t, f"{enter}; {work}; {leave}", unwind=True), PLAIN)
    if t.shadow:
        register, home = rng.choice(t.saved), 8 * rng.randint(1, 4)
        for offset in (str(home), f"<<{home}|{rng.choice([40, 48])}>>"):
            enter = f"mov [rsp+{offset}], {register}; .seh_savereg {register}, {offset}; .seh_endprologue"
            yield Case("home", leaf(enter, register, f"mov {register}, [rsp+{offset}]"), PLAIN)
    nine = f"({', '.join(['word'] * 9)});"
    last = t.at(t.sp, t.return_size + t.shadow + (8 - len(t.arguments)) * t.word)
    scratch = t.temps[0]
    bump = f"{t.load(scratch, last)}; {t.add(scratch, rng.randint(1, 9))}; {t.store(scratch, last)}"
    for declares in (f"word ${nine} word take9{nine}", ""):
        yield Case("stack argument", function(t, f"{bump}; {t.load(t.result, last)}; ret"), declares, run="")
        yield Case("tail call", function(t, f"{bump}; {t.tail('^take9')}"), declares, run="")


def wide_stores(t: Target, rng: Random) -> Iterator[Case]:
    others = ["memmove", "strncpy"] + ([] if t.windows else ["bzero", "explicit_bzero", "mempcpy"])
    for name in ("memset", "memcpy", *rng.sample(others, 2), "within"):
        f = Frame(t, rng, 32)
        start = 8 * rng.randrange(3)
        fits, reach = f.room - start, f.lowest_save - f.local - start + t.word * rng.randint(1, 2)
        values: list[str | int] = {"memset": [0], "within": [255], "bzero": [], "explicit_bzero": []}.get(
            name, [f.p]
        )
        target = f"{t.offset(f.kept, t.sp, f.local + start)}; {t.argument(0, f.kept)}"
        rest = "; ".join(t.argument(1, each) for each in values)
        size = f"<<{t.argument(1 + len(values), fits)}|{t.argument(1 + len(values), reach)}>>"
        if name == "within":
            name, size = "memset", t.argument(2, fits)
        read = f"{t.load(t.result, f.slot(start))}; {t.store(t.result, f.data(OUT))}"
        yield Case(name, f.around(f"{target}; {rest}; {size}; call ^{name}; {read}"))
    for fault in (
        ("unit", "count in a register", "strided", "masked") if t.riscv else ("AVX", "AVX-512", "bytes")
    ):
        f = Frame(t, rng, 64, leaf=rng.random() < 0.5)
        width = {"unit": 16, "masked": 16, "bytes": 16, "AVX-512": 64}.get(fault, 32)
        offset = f"<<{f.local + f.room - width}|{f.lowest_save + t.word - width}>>"
        slot, run = f"[{t.sp}+{offset}]", "PLAIN"
        if t.riscv:
            length = "vsetivli zero, 4, e32, m1, ta, ma"
            length, store = {
                "unit": (length, "vse32.v v8, (t1)"),
                "count in a register": ("li t3, 32; vsetvli zero, t3, e8, m2, ta, ma", "vse8.v v8, (t1)"),
                "strided": (length, "addi t1, t1, 4; li t3, 8; vsse32.v v8, (t1), t3"),
                "masked": (length, "vmv.v.i v0, 9; vse32.v v8, (t1), v0.t"),
            }[fault]
            body = f"{length}; vmv.v.i v8, 7; addi t1, sp, {offset}; {store}"
        elif fault == "AVX":
            mask = rng.choice(["vpcmpeqd ymm2, ymm2, ymm2", f"vmovdqu ymm2, {f.data(64)}"])
            store = rng.choice(["vmaskmovps", "vpmaskmovd", "vmaskmovpd"])
            body = f"{mask}; vmovdqu ymm1, {f.data(32)}; {store} {slot}, ymm2, ymm1; vzeroupper"
        elif fault == "AVX-512":
            mask = rng.choice(
                ["kxnorw k1, k0, k0", "mov eax, 0xff00; kmovw k1, eax", f"kmovw k1, {f.data()}"]
            )
            body, run = f"{mask}; vmovdqu32 zmm1, {f.data(64)}; vmovdqu32 {slot}{{k1}}, zmm1; vzeroupper", ""
        else:
            di = "edi" if t.word == 4 else "rdi"
            body = f"pcmpeqb xmm2, xmm2; movups xmm1, {f.data(32)}; lea {t.result}, {slot}"
            body += f"; xchg {di}, {t.result}; maskmovdqu xmm1, xmm2; xchg {di}, {t.result}"
        yield Case(f"vector store: {fault}", f.around(body), run=run)
    if not t.riscv:
        f = Frame(t, rng, leaf=True)
        store = f"vmovdqu32 [{t.sp}+{f.room - 16}]{{k1}}, zmm1"
        body = f"mov eax, 15; kmovw k1, eax; vmovdqu32 zmm1, {f.data(64)}; {store}; vzeroupper"
        yield Case("the mask stops short of the saves", f.around(body), run="")
