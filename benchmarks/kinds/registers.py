"""Values in registers: partly set, lost, not handed back, not extended, or too small in AL."""

import re
from collections.abc import Iterator
from random import Random

from benchmarks.kinds.cases import DOUBLES, OUT, PLAIN, Case, Frame, compiled, function
from benchmarks.kinds.targets import Target, part

# With this prototype no register holds a result after the call.
TICK = "void tick(void);"


def _takes(count: int) -> str:
    return f"word take{count}({', '.join(['word'] * count)});"


def partly_set(t: Target, rng: Random) -> Iterator[Case]:
    for fault in ("added", "index", "tested", "passed", "returned", "cleared too early", "innocent"):
        f = Frame(t, rng)
        whole = t.result if fault == "returned" else rng.choice(t.temps)
        may_be_result = whole[1:] in ("ax", "dx")
        call, declares = ("call ^tick", TICK) if may_be_result else ("call ^hook", "")
        low, wide = part(whole, 1), part(whole, 4)
        condition = f"cmp {f.n}, 2; set{rng.choice(['e', 'ne', 'b', 'g'])} {low}"
        write = rng.choice([condition, condition, f"mov {low}, {f.data(5)}", f"mov {low}, 1"])
        start = rng.choice(
            [f"{call}; {write}; <<movzx {wide}, {low}|>>", f"{call}; <<xor {wide}, {wide}|>>; {write}"]
        )
        use = f"add {f.data()}, {wide}"
        if fault == "index":
            use = f"movzx eax, byte ptr [{f.p}+{whole}]; mov {f.data(OUT)}, al"
        elif fault == "tested":
            start = f"{call}; {condition}; test <<{low}, {low}|{wide}, {wide}>>"
            use = f"jz .L$_skip; inc dword ptr {f.data()}; .L$_skip:"
        elif fault == "passed":
            use, declares = f"{t.argument(0, whole)}; call ^take1", declares + _takes(1)
        elif fault == "cleared too early":
            start = f"<<{call}; xor {wide}, {wide}|xor {wide}, {wide}; {call}>>; {write}"
        elif fault == "innocent":
            for narrow in (f"movzx {wide}, {low}; {use}", f"and {wide}, 1; {use}", f"mov {f.data()}, {low}"):
                yield Case(fault, f.around(f"{call}; {condition}; {narrow}"), declares)
            continue
        if fault == "returned":
            yield Case(fault, f.around("call ^hook", result=start), declares + PLAIN)
        else:
            yield Case(fault, f.around(f"{start}; {use}"), declares)


def lost_arguments(t: Target, rng: Random) -> Iterator[Case]:
    def constants(count: int, but: int) -> str:
        return "; ".join(t.argument(each, 10 + each) for each in range(count) if each != but)

    f = Frame(t, rng)
    lost = rng.choice(t.temps)
    get = t.load(lost, f.data(8))
    body = f"{get}; call ^tick; <<{get}|>>; {t.argument(8, lost)}; {constants(9, 8)}; call ^take9"
    yield Case("stored as an argument", f.around(body), TICK + _takes(9))
    f = Frame(t, rng)
    lost = t.arguments[2] if t.arguments else "ecx"
    get = t.move(lost, 24)
    passed = "" if t.arguments else t.argument(2, lost)
    body = f"{get}; call ^tick; <<{get}|>>; {passed}; {t.argument(0, f.p)}; {t.argument(1, 0)}; call ^memset"
    yield Case("length for memset", f.around(body), TICK)
    if not t.riscv and not t.shadow:
        for _ in range(1 if t.arguments else 3):
            f = Frame(t, rng)
            lost = rng.choice(t.temps)
            get, stacked = t.load(lost, f.data(8)), 9 - len(t.arguments)
            pushes, padding = [str(each) for each in range(stacked)], -stacked * t.word % 16
            pushes[rng.randrange(stacked)] = lost
            rest = f"{constants(len(t.arguments), -1)}; call ^take9; add {t.sp}, {padding + stacked * t.word}"
            body = f"call ^tick; <<{get}|>>; sub {t.sp}, {padding}; push {'; push '.join(pushes)}; {rest}"
            yield Case("pushed", f.around(body, get), TICK + _takes(9))
        pushes = [lost] * (padding // t.word) + [str(each) for each in range(stacked)]
        for declares in (TICK + _takes(9), ""):
            body = f"call ^tick; push {'; push '.join(pushes)}; {rest}"
            yield Case(
                "padding", f.around(body if declares else body.replace("take9", "unknown")), declares, run=""
            )
    if not t.arguments:
        return
    f = Frame(t, rng)
    index = rng.randrange(4)
    get = t.load(t.arguments[index], f.data(8))
    body = f"call ^tick; <<{get}|>>; {constants(4, index)}; call ^take4"
    yield Case("set too early", f.around(body, get), TICK + _takes(4))
    f = Frame(t, rng)
    get = f"fld fa0, {f.data(DOUBLES)}" if t.riscv else f"movsd xmm0, {f.data(DOUBLES)}"
    yield Case(
        "double",
        f.around(f"{get}; call ^tick; <<{get}|>>; call ^take_double"),
        TICK + "void take_double(double);",
    )
    for ending in ("tail call", "call"):
        size = 64 + t.shadow - t.return_size
        kept = [*t.arguments[:4], *["ra"] * t.riscv]
        places = {each: t.at(t.sp, t.shadow + 8 * index) for index, each in enumerate(kept)}
        lost = rng.choice(t.arguments[:4])
        enter = f"{t.add(t.sp, -size)}; {t.seh(f'stackalloc {size}')}; {t.seh('endprologue')}"
        saves = "; ".join(t.store(each, place) for each, place in places.items())
        loads = [t.load(each, places[each]) for each in t.arguments[:4]]
        back = "; ".join(f"<<{each}|>>" if f" {lost}," in each else each for each in loads)
        leave = f"{t.load('ra', places['ra']) if t.riscv else ''}; {t.add(t.sp, size)}"
        end = f"call ^take4; {leave}; ret" if ending == "call" else f"{leave}; {t.tail('^take4')}"
        text = function(t, f"{enter}; {saves}; call ^tick; {back}; {end}", unwind=True)
        yield Case(f"trampoline's {ending}", text, TICK + _takes(4))


def results(t: Target, rng: Random) -> Iterator[Case]:
    big = "struct big $(word count);"
    if t.riscv:
        f = Frame(t, rng)
        yield Case("no pointer to return", f.around(t.store(f.n, f.data()), result="li a0, 0"), big)
        if t.word == 8:
            yield from _extension(t, rng)
        return
    ret = "ret 4" if t.name == "sysv32" else "ret"
    for fault in ("never set", "lost to a call", "advanced", "one path", "field", "from memset", "truncated"):
        f = Frame(t, rng, leaf=fault not in ("lost to a call", "from memset"))
        hand = t.move(t.result, f.p)
        fill = f"lea {t.result}, [{f.n}+1]; mov {f.data(t.word)}, {t.result}"
        field = f"lea {t.result}, {f.data(t.word)}; {t.argument(0, t.result)}"
        result = {
            "never set": f"<<{hand}|>>",
            "lost to a call": f"<<call ^hook; {hand}|{hand}; call ^hook>>",
            "advanced": (
                f"{hand}; mov [{t.result}], {f.n}; add {t.result}, {t.word}; "
                f"mov [{t.result}], {f.n}; <<{hand}|>>"
            ),
            "one path": f"{hand}; cmp byte ptr {f.data(3)}, 0; je 1f; {fill}; <<{hand}|>>; 1:",
            "field": f"<<{hand}|{t.load(t.result, f.data(t.word))}>>",
            "from memset": f"{field}; {t.argument(1, 0)}; {t.argument(2, 8)}; call ^memset; <<{hand}|>>",
            "truncated": f"<<{hand}|mov eax, {part(f.p, 4)}>>",
        }[fault]
        if fault != "truncated" or t.word == 8:
            yield Case(f"result pointer: {fault}", f.around(fill, result=result, ret=ret), big, run="POINTER")
    f = Frame(t, rng)
    clear = f"{t.argument(0, f.p)}; {t.argument(1, 0)}; {t.argument(2, 5 * t.word)}; call ^memset"
    yield Case("memset returns the pointer", f.around("", result=clear, ret=ret), big, run="POINTER")


def _extension(t: Target, rng: Random) -> Iterator[Case]:
    for use in ("result", "argument"):
        for index in range(8):
            f = Frame(t, rng, leaf=use == "result")
            x, y = f.data(4 * rng.randrange(8)), f.data(32 + 4 * rng.randrange(8))
            value = [
                f"<<lw|lwu>> a0, {x}",
                f"lwu a0, {x}; lwu a1, {y}; <<addw|add>> a0, a0, a1",
                f"lw a0, {x}; <<slliw|slli>> a0, a0, {rng.randint(3, 12)}",
                f"lw a0, {x}; lw a1, {y}; <<mulw|mul>> a0, a0, a1",
                f"ld a0, {f.data(8)}; <<srai|srli>> a0, a0, 32",
                f"ld a0, {f.data(16)}; <<sext.w a0, a0|>>",
                "li a0, <<-559038737|0xdeadbeef>>",
                f"lbu a0, {f.data(3)}; lbu a1, {y}; <<slliw|slli>> a0, a0, 24; or a0, a0, a1",
            ][index]
            kind = rng.choice(["int", "unsigned"])
            if use == "result":
                text = f.around(t.store(f.n, f.data(OUT)), result=value)
                yield Case("extension of a result", text, f"{kind} $(void *, word);", run="INT_RESULT")
            else:
                text = f.around(f"{value}; call ^take_{kind}")
                yield Case("extension of an argument", text, f"void take_{kind}({kind});")
    f = Frame(t, rng, leaf=True)
    for value in (
        f"lwu a0, {f.data()}; srli a0, a0, 1",
        f"lhu a0, {f.data()}",
        f"ld a0, {f.data()}; andi a0, a0, 63",
    ):
        yield Case("small enough", f.around("", result=value), "unsigned $(void *, word);", run="INT_RESULT")


def variadic(t: Target, rng: Random) -> Iterator[Case]:
    def call(f: Frame, name: str, count: int, tail: str = "") -> tuple[str, str]:
        first = {
            "sprintf": [f.p],
            "snprintf": [f.p, 200],
            "fprintf": [f.p],
            "dprintf": [2],
            "syslog": [6],
        }.get(name, [])
        setup = [t.argument(index, each) for index, each in enumerate(first)]
        setup.append(t.address(t.arguments[len(first)], ".L$_format"))
        setup += [f"movsd xmm{each}, {f.data(DOUBLES + 8 * each)}" for each in range(count)]
        text = " ".join(rng.choice(["%f", "%.3g", "%8.2e", "x=%lf"]) for _ in range(count)) + tail
        return "; ".join(setup), f'.section .rodata; .L$_format:; .string "{text}";'

    for fault in ("zero", "too small", "not set", "set before a call", "one path", "tail call"):
        f = Frame(t, rng)
        name = rng.choice(
            ["snprintf", "sprintf", "snprintf", "printf", "printf", "fprintf", "dprintf", "syslog"]
        )
        count = rng.randint(1 + (fault == "too small"), 4)
        setup, data = call(f, name, count)
        right, zero = (
            rng.choice([f"mov eax, {count}", f"mov al, {count}"]),
            rng.choice(["xor eax, eax", "mov al, 0"]),
        )
        body = {
            "too small": f"{setup}; <<{right}|mov eax, {count - 1}>>",
            "not set": f"{setup}; <<{right}|>>",
            "set before a call": f"{right}; call ^hook; {setup}; <<{right}|>>",
            "one path": f"{setup}; {right}; {f.if_data('1f')}; jmp 2f; 1:; <<|{zero}>>; 2:",
        }.get(fault, f"{setup}; <<{right}|{zero}>>")
        if fault == "tail call":
            text = f.around("", result=body, ret=f"jmp ^{name}")
        else:
            text = f.around(f"{body}; call ^{name}")
        # glibc only tests AL for zero.
        yield Case(
            f"{name}: {fault}",
            text + data,
            run="PLAIN" * (name.startswith("s") and name != "syslog" and fault != "too small"),
        )
    for count, tail, given in ((0, "100%%f", 0), (2, "", 8)):
        f = Frame(t, rng)
        setup, data = call(f, "snprintf", count, tail)
        before = f"movsd xmm0, {f.data(DOUBLES)}; addsd xmm0, xmm0; movsd {f.data(OUT)}, xmm0"
        yield Case("AL is enough", f.around(f"{before}; {setup}; mov eax, {given}; call ^snprintf") + data)
    count = rng.randint(1, 3)
    values = "".join(f", ((double *)p)[{32 + each}] * n" for each in range(count))
    guard = rng.choice(["", "if (n)", "for (; n > 0; n--)"])
    source = (
        f"long subject(char *p, long n) {{ {guard} "
        f'__builtin_snprintf(p, 99, "{"%g " * count}"{values}); return *p; }}'
    )
    text = compiled(t, source, rng.choice(["-O0", "-O1", "-O2"]))
    yield Case("GCC's call, AL zeroed", re.sub(rf"mov eax, {count};", f"mov eax, <<{count}|0>>;", text))
