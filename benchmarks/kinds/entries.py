"""Code that is entered in another way than by a direct call: interrupts, indirect branches, switches."""

from collections.abc import Iterator
from random import Random

from benchmarks.kinds.cases import OUT, Case, Frame, function
from benchmarks.kinds.targets import Target, part


def _interrupt(t: Target, error_code: bool) -> str:
    """Does what the CPU does, to code that had the direction flag set."""
    enter = f"{'push 0' * error_code}; jmp $; 1:; cld; xor eax, eax; ret"
    if t.word == 4:
        return f"std; pushfd; push cs; push offset 1f; {enter}"
    stack = "mov rax, rsp; and rsp, -16; mov ecx, ss; push rcx; push rax"
    return f"{stack}; std; pushfq; mov ecx, cs; push rcx; push offset 1f; {enter}"


def interrupt_entry(t: Target, rng: Random) -> Iterator[Case]:
    flags = "q" if t.word == 8 else "d"
    for fault in (
        "no cld",
        "too late",
        "one path",
        "undone by popf",
        "through a register",
        "helper",
        "no call",
    ):
        error_code = rng.random() < 0.3
        volatile = sorted({*t.temps, *t.arguments})
        saves = [
            *rng.sample(volatile, len(volatile)),
            *rng.sample([each for each in t.saved if each != t.fp], rng.randrange(3)),
        ]
        if t.word == 4:
            save, load = rng.choice(
                [("pushad", "popad"), ("push eax; push ecx; push edx", "pop edx; pop ecx; pop eax")]
            )
            enter, leave = f"{save}; push ebp; mov ebp, esp; and esp, -16", f"leave; {load}"
        else:
            pad = t.shadow + 8 * ((5 + error_code + len(saves)) % 2)
            enter = "; ".join(f"push {each}; {t.seh(f'pushreg {each}')}" for each in saves)
            enter = f"{t.seh('pushframe' + ' code' * error_code)}; {enter}"
            leave = "; ".join(f"pop {each}" for each in reversed(saves))
            if pad:
                enter, leave = (
                    f"{enter}; sub rsp, {pad}; {t.seh(f'stackalloc {pad}')}",
                    f"add rsp, {pad}; {leave}",
                )
        body = {
            "no cld": "<<cld|>>; call ^hook",
            "too late": "<<cld; call ^hook|call ^hook; cld>>; call ^tick",
            "one path": "<<cld|>>; cmp eax, 14; jne .L$_call; cld; .L$_call:; call ^hook",
            "undone by popf": f"pushf{flags}; cld; popf{flags}; <<cld|>>; call ^hook",
            "through a register": f"{t.address(t.result, '$_serve')}; <<cld|>>; call {t.result}",
            "helper": "<<cld|>>; call $_serve",
            "no call": "mov al, 0x20; out 0x20, al",
        }[fault]
        text = (
            f"{enter}; {t.seh('endprologue')}; {body}; {leave}; "
            f"{t.add(t.sp, t.word) * error_code}; iret{flags}"
        )
        text = function(t, text, unwind=True)
        if "$_serve" in body:
            size = 16 + t.shadow - t.word
            serve = f"sub {t.sp}, {size}; {t.seh(f'stackalloc {size}')}; {t.seh('endprologue')}; call ^hook"
            text += function(t, f"{serve}; add {t.sp}, {size}; ret", "$_serve", unwind=True)
        yield Case(fault, text, run="PLAIN" * (fault != "no call"), caller=_interrupt(t, error_code))


def landing_pads(t: Target, rng: Random) -> Iterator[Case]:
    # binutils 2.40 has no name for lpad.
    pad = ".p2align 2; auipc zero, 0" if t.riscv else f"endbr{t.word * 8}"
    pointer = ".quad" if t.word == 8 else ".long"
    a, b = ("t1", "t3") if t.riscv else (t.temps[0], t.temps[-1])
    run, missing = "" if t.riscv else "PADS", f"<<{pad}|>>"

    def entered(text: str, first: str = pad) -> str:
        return text.replace("; $:;", f"; $:; {first};")

    def switch(f: Frame, first: list[str], jump: str) -> str:
        if t.riscv:
            pick = (
                f"andi {b}, {f.n}, 3; slli {b}, {b}, 2; lla {a}, .L$_table; add {b}, {b}, {a}; lw {b}, 0({b})"
            )
        else:
            get = f"movsxd {b}, dword ptr [{a}+{b}*4]" if t.word == 8 else f"mov {b}, [{a}+{b}*4]"
            pick = f"mov {b}, {f.n}; and {b}, 3; {t.address(a, '.L$_table')}; {get}"
        arms = [f".L$_{n}:; {each}; {t.move(a, n + 7)}; {t.jump('.L$_end')}" for n, each in enumerate(first)]
        if t.riscv:
            arms = [f".p2align 2; {each}" for each in arms]
        body = f"{pick}; {t.add(b, a)}; {jump}; {'; '.join(arms)}; .L$_end:; {t.store(a, f.data(OUT))}"
        table = ", ".join(f".L$_{each}-.L$_table" for each in range(4))
        return entered(f.around(body)) + f".section .rodata; .p2align 2; .L$_table:; .long {table};"

    wrong = "auipc t1, 0" if t.riscv else f"endbr{96 - t.word * 8}"
    for fault, first in (
        ("exported", missing),
        ("pad comes second", f"<<|nop>>; {pad}"),
        ("not this pad", f"<<{pad}|{wrong}>>"),
    ):
        f = Frame(t, rng, leaf=rng.random() < 0.5)
        yield Case(fault, entered(f.around(t.store(f.n, f.data(OUT))), first), run=run, marked=True)
    for fault in ("callback", "table of functions", "called directly"):
        f = Frame(t, rng)
        first, data = missing, ""
        body = f"{t.address(a, '$_step')}; {t.call_through(a)}"
        if fault == "table of functions":
            body = f"{t.address(a, '.L$_methods')}; {t.load(a, t.at(a))}; {t.call_through(a)}"
            data = f".data; .p2align 3; .L$_methods:; {pointer} $_step;"
        elif fault == "called directly":
            first, body = "", "call $_step"
        step = function(t, f"{first}; {t.move(t.result, rng.randint(1, 99))}; ret", "$_step")
        text = entered(f.around(f"{body}; {t.store(t.result, f.data(OUT))}")) + step + data
        yield Case(fault, text, run=run, marked=True)
    jump = f"jr {b}" if t.riscv else f"jmp {b}"
    first = [pad] * 4
    first[rng.randint(1, 3)] = missing
    yield Case("jump table", switch(Frame(t, rng), first, jump), run=run, marked=True)
    untracked = f"mv t2, {b}; jr t2" if t.riscv else f"notrack jmp {b}"
    yield Case(
        "tracked jump", switch(Frame(t, rng), [""] * 4, f"<<{untracked}|{jump}>>"), run=run, marked=True
    )
    f = Frame(t, rng)
    body = (
        f"{t.address(b, '.L$_next')}; {jump}; .p2align 2; .L$_next:; {missing}; {t.store(f.n, f.data(OUT))}"
    )
    yield Case("computed goto", entered(f.around(body)), run=run, marked=True)
    f = Frame(t, rng)
    yield Case("unmarked", f.around("call ^hook"))
    yield Case("unmarked table", switch(Frame(t, rng), [""] * 4, jump).replace(pad, ""))


def _there_and_back(t: Target) -> str:
    """Switches to a second context, which changes all that is preserved and switches back."""
    a, b = t.temps[0], t.temps[-1]

    def switch(old: int, new: int) -> str:
        passed = (
            f"{t.address(a, f'contexts+{512 * each}')}; {t.argument(index, a)}"
            for index, each in enumerate((old, new))
        )
        return f"{'; '.join(passed)}; call $"

    size, phase, main = 64 - t.return_size, t.at(a, 1024), t.at(a, 1032)
    find, link = t.address(a, "contexts"), t.at(t.sp, 48)
    spoil = [t.move(each, 99) for each in t.saved] + [t.load(each, t.at(a, 1040)) for each in t.saved_floats]
    if not t.riscv:
        spoil.append(
            f"mov dword ptr {phase}, 0x7f80; ldmxcsr {phase}; mov dword ptr {phase}, 0xf7f; fldcw {phase}"
        )
    steps = [
        f"{t.add(t.sp, -size)}; {t.store('ra', link) * t.riscv}",
        f"{find}; {t.store(t.sp, main)}; {t.move(b, 0)}; {t.store(b, phase)}",
        # A switch to itself makes the second context, whatever the layout.
        f"{t.address(t.sp, 'contexts+8192')}; {switch(1, 1)}",
        f"{find}; {t.load(b, phase)}; {t.unless_zero(b, '1f')}; {t.store(a, phase)}; {t.load(t.sp, main)}",
        # That switch may have done harm which the next would undo.
        *(t.load(each, f"[saved_before+{n * t.word}]") for n, each in enumerate(t.saved) if not t.riscv),
        *(f"lla t0, saved_before; ld {each}, {n * 8}(t0)" for n, each in enumerate(t.saved) if t.riscv),
        f"{switch(0, 1)}; {t.load('ra', link) * t.riscv}; {t.add(t.sp, size)}; {t.move(t.result, 0)}; ret",
        f"1:; {'; '.join(spoil)}; {switch(1, 0)}",
    ]
    return "; ".join(steps)


def context_switches(t: Target, rng: Random) -> Iterator[Case]:
    faults = ["left out", "not loaded", "not saved", "crossed", "innocent"]
    faults += ["float left out"] * bool(t.saved_floats) + ["half"] * (t.word == 8)
    for fault in faults + ([] if t.riscv else ["mxcsr", "x87", "both control words"]):
        style = rng.choice(["record", "stack"] if t.riscv else ["record", "record and jump", "stack", "push"])
        old, new = t.arguments[:2] or ("eax", "edx")
        order = rng.sample(t.saved, len(t.saved)) if rng.random() < 0.5 else list(t.saved)
        stored = [
            *["ra"] * t.riscv,
            *order * (style != "push"),
            *t.saved_floats,
            *["mxcsr", "x87"] * (not t.riscv),
        ]
        offsets, size = {}, 2 * t.word * style.startswith("record")
        for each in stored:
            width = 16 if each.startswith("xmm") else 8 if each.startswith("fs") else t.word
            offsets[each] = size = -(-size // width) * width
            size += width
        size = -(-size // 16) * 16
        here, there = (old, new) if style.startswith("record") else (t.sp, t.sp)
        saves = {each: t.store(each, t.at(here, at)) for each, at in offsets.items()}
        loads = {each: t.load(each, t.at(there, at)) for each, at in offsets.items()}
        if not t.riscv:
            for each, save, load in (("mxcsr", "stmxcsr", "ldmxcsr"), ("x87", "fnstcw", "fldcw")):
                saves[each], loads[each] = (
                    f"{save} {t.at(here, offsets[each])}",
                    f"{load} {t.at(there, offsets[each])}",
                )
        if style == "push":
            saves = {each: f"push {each}" for each in order} | {"room": t.add(t.sp, -size)} | saves
            loads |= {"room": t.add(t.sp, size)} | {each: f"pop {each}" for each in reversed(order)}
        victim, other = rng.sample(order, 2)
        dropped = {
            "left out": [victim],
            "mxcsr": ["mxcsr"],
            "x87": ["x87"],
            "both control words": ["mxcsr", "x87"],
        }
        dropped["float left out"] = (
            rng.sample(t.saved_floats, rng.choice([1, len(t.saved_floats)])) if t.saved_floats else []
        )
        for each in dropped.get(fault, []):
            saves[each], loads[each] = f"<<{saves[each]}|>>", f"<<{loads[each]}|>>"
        if fault == "not loaded":
            loads[victim] = f"<<{loads[victim]}|{t.add(t.sp, t.word) * (style == 'push')}>>"
        elif fault == "not saved":
            saves[victim] = f"<<{saves[victim]}|{t.add(t.sp, -t.word) * (style == 'push')}>>"
        elif fault == "crossed":
            for first, second in ((victim, other), (other, victim)):
                loads[first] = loads[first].replace(f" {first}", f" <<{first}|{second}>>", 1)
        elif fault == "half":
            narrow = (
                "lw" + loads[victim][2:]
                if t.riscv
                else f"{loads[victim]}; mov {part(victim, 4)}, {part(victim, 4)}"
            )
            loads[victim] = f"<<{loads[victim]}|{narrow}>>"
        save, load = "; ".join(saves.values()), "; ".join(loads.values())
        turn = f"{t.store(t.sp, t.at(old))}; {t.load(t.sp, t.at(new))}"
        spare = t.temps[1] if t.word == 4 else t.temps[-1]
        body = {
            "stack": f"{t.add(t.sp, -size)}; {save}; {turn}; {load}; {t.add(t.sp, size)}; ret",
            "record and jump": (
                f"pop {spare}; mov {t.at(old, t.word)}, {spare}; "
                f"{save}; {turn}; {load}; jmp {t.at(new, t.word)}"
            ),
        }.get(style, f"{save}; {turn}; {load}; ret")
        fetch = "" if t.arguments else "mov eax, [esp+4]; mov edx, [esp+8]"
        warning = "context-switch" if fault in ("mxcsr", "x87", "both control words") else ""
        yield Case(
            f"{style}: {fault}", function(t, f"{fetch}; {body}"), warning=warning, caller=_there_and_back(t)
        )
