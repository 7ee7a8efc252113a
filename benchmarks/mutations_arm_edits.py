"""The edits for AArch64 and 32-bit Arm. They rest on the same two things as those of `mutations_edits`."""

import re
from collections.abc import Callable, Iterator

from benchmarks import mutations_edits as shared
from benchmarks.mutations_arm_victim import ArmVictim
from benchmarks.mutations_edits import Edit, Mutation, around, comes_up, is_kept, shifted
from benchmarks.mutations_listing import Instruction


def _writes(victim: ArmVictim, register: str) -> list[str]:
    """Ways to change it, most of them not as the first operand or not as a whole."""
    n = int(register[1:])
    if register[0] == "x":
        plain = [f"mov w{n}, w{n}", f"movk x{n}, #7, lsl #48", f"ldp xzr, x{n}, [sp]"]
        return [*plain, f"mov x{n}, sp\nldr xzr, [x{n}], #8", f"fmov x{n}, d0"]
    if register[0] == "v":
        return [f"movi v{n}.16b, #7", f"mov v{n}.s[1], wzr", f"fmov s{n}, s{n}", f"ld1 {{v{n}.b}}[3], [sp]"]
    if register[0] == "d":
        return [f"vmov s{2 * n + 1}, r0", f"vldr d{n}, [sp]", f"vldmia sp, {{s{2 * n}}}"]
    if victim.listing.narrow:
        return [f"mov r{n}, sp", f"add r{n}, sp"]
    guarded = victim.guarded("ne", f"mov r{n}, #7")
    return [f"movt r{n}, #7", f"ldm sp, {{r{n}, r12}}", f"umull r12, r{n}, r0, r0", guarded]


def _unnamed(victim: ArmVictim, shows: Callable[[str], bool]) -> list[str]:
    named = victim.named(victim.function.text)
    return [each for each in victim.preserved if each not in named and shows(each)]


def _changes(victim: ArmVictim, shows: Callable[[str], bool]) -> Iterator[Edit]:
    for turn, register in enumerate(_unnamed(victim, shows)):
        for step, text in enumerate(_writes(victim, register)):
            yield from (around(each, text) for each in victim.places[(turn + step) % 7 :: 7])


def change_an_unsaved_register(victim: ArmVictim) -> Iterator[Edit]:
    return _changes(victim, lambda register: comes_up(victim, register))


def change_what_a_caller_keeps(victim: ArmVictim) -> Iterator[Edit]:
    return _changes(victim, lambda register: not comes_up(victim, register) and is_kept(victim, register))


def save_too_little_of_a_float(victim: ArmVictim) -> Iterator[Edit]:
    for register in _unnamed(victim, lambda name: name[0] in "vd" and comes_up(victim, name)):
        n = int(register[1:])
        texts = [
            f"vpush {{s{2 * n}}}\nvmov d{n}, r0, r0\nvpop {{s{2 * n}}}",
            f"vpush {{d{n - 1}-d{n}}}\nvmov d{n}, r0, r0\nvpop {{d{n - 1}}}\nadd sp, sp, #8",
            f"vpush {{d{n}}}\nvpop {{s{2 * n + 1}}}\nvpop {{s{2 * n}}}",
        ]
        if victim.wide:
            texts = [
                f"str s{n}, [sp, #-16]!\nmovi v{n}.16b, #7\nldr s{n}, [sp], #16",
                f"str q{n}, [sp, #-16]!\nldr d{n}, [sp, #8]\nadd sp, sp, #16",
            ]
        yield from (around(each, text) for text in texts for each in victim.places[n % 7 :: 7])


def _with(each: Instruction, *operands: str) -> str:
    return str(each._replace(operands=(*operands, *each.operands[len(operands) :])))


def _listing(each: Instruction, names: list[str]) -> str:
    return str(each._replace(operands=(*each.operands[:-1], f"{{{', '.join(names)}}}")))


def _elsewhere(victim: ArmVictim, each: Instruction, register: str) -> str | None:
    """The same load of the other registers. In a list, only the first can make way."""
    names = list(victim.transferred(each))
    if victim.wide:
        return re.sub(rf"\b([xd]){register[1:]}\b", r"\g<1>17", str(each))
    lower = "d7" if register[0] == "d" else "r3"
    fits = names[0] == register and (register[0] == "r" or len(names) == 1)
    return _listing(each, [lower, *names[1:]]) if fits else None


def drop_the_restores(victim: ArmVictim) -> Iterator[Edit]:
    for register in victim.preserved:
        edit = {each.line: _elsewhere(victim, each, register) for each in victim.restores(register)}
        if edit and all(edit.values()) and any(victim.sets(register, each) for each in victim.code):
            yield edit


def _shuffled(victim: ArmVictim, each: Instruction) -> str | None:
    """The same load, with some preserved register taken from another's slot."""
    names = list(victim.transferred(each))
    if victim.wide:
        return _with(each, *each.operands[1::-1]) if len(names) == 2 and "x30" not in names else None
    kept = [name for name in names if name in victim.preserved]
    if len(kept) < 2 or "r2" in names:
        return None
    return _listing(each, ["d7" if kept[0] == "d8" else "r2", *(name for name in names if name != kept[-1])])


def restore_from_other_slots(victim: ArmVictim) -> Iterator[Edit]:
    for each in victim.last_restores():
        if text := _shuffled(victim, each):
            yield {each.line: text}


def _plain_pops(victim: ArmVictim) -> Iterator[Instruction]:
    pops = (each for each in victim.last_restores() if each.mnemonic in ("pop", "pop.w") and each.returns)
    return (each._replace(mnemonic="pop") for each in pops if each.line not in victim.listing.fixed)


def spoil_one_arm_of_a_conditional_pop(victim: ArmVictim) -> Iterator[Edit]:
    for each in _plain_pops(victim):
        if wrong := _shuffled(victim, each):
            yield {each.line: f"{victim.guarded('ne', wrong)}\n{each}"}
            yield {each.line: f"{victim.guarded('eq', str(each))}\n{wrong}"}


def restore_half(victim: ArmVictim) -> Iterator[Edit]:
    for each in victim.last_restores() if victim.wide else ():
        half = re.sub(r"\bd(?=\d)", "s", re.sub(r"\bx(?=\d)", "w", str(each)))
        if "x30" not in each.operands and all(int(n) < 256 for n in re.findall(r"\d+", half)):
            yield {each.line: half}


def drop_the_reloads_of_the_link(victim: ArmVictim) -> Iterator[Edit]:
    restores = victim.restores(victim.abi.link_register) if victim.calls_out else []
    if victim.wide and restores:
        yield {each.line: _elsewhere(victim, each, "x30") for each in restores}
    elif restores and not victim.listing.narrow and not any(e.line in victim.listing.fixed for e in restores):
        yield {
            each.line: re.sub(r"\b(pc|lr)}", "r12}", str(each))
            + f"\nbx{each.mnemonic[3:].removesuffix('.w')} lr" * each.returns
            for each in restores
        }


def overwrite_the_return_address(victim: ArmVictim) -> Iterator[Edit]:
    if victim.code[0] in victim.places:
        link = victim.abi.link_register
        yield around(victim.code[0], f"mov {link}, sp")
        yield around(victim.code[0], victim.guarded("ne", f"mov {link}, sp"))
    for each in _plain_pops(victim):
        yield around(each, victim.store("r0", 4 * len(victim.transferred(each)) - 4))
    for each in victim.restores("x30") if victim.wide else ():
        if each.line not in victim.listing.fixed and victim.leaves(each):
            offset = re.search(r"\[sp(?:, #?(\d+))?\]", str(each))[1] or 0
            yield around(each, f"strb wzr, [sp, #{int(offset) + 8 * each.operands.index('x30') + 1}]")


def call_without_saving_the_link(victim: ArmVictim) -> Iterator[Edit]:
    callees = sorted(
        {each.operands[0] for one in victim.listing.functions for each in victim.listing.calls_out(one)}
    )
    if callees and not victim.mentions(victim.abi.link_register, re.sub("bx.*", "", victim.function.text)):
        yield from (around(each, f"bl {callees[0]}") for each in victim.places[:3])


def spoil_the_authentication(victim: ArmVictim) -> Iterator[Edit]:
    for each in victim.code:
        if re.fullmatch(r"auti[ab]sp |hint #?(29|31)", str(each)) and each.line not in victim.listing.fixed:
            yield {each.line: "nop"}
            yield around(each, victim.move_sp(-16), victim.move_sp(16))
            yield {each.line: "hint #31" if re.search("autia|29", str(each)) else "hint #29"}


def free_another_size(victim: ArmVictim) -> Iterator[Edit]:
    step = victim.abi.call_alignment
    for each in victim.code:
        found = re.fullmatch(r"(add sp, (?:sp, )?#?|ld[pr] .*\[sp\], #?)(\d+)", str(each))
        rest = " ".join(f"{later};" for later in victim.function.straight_after(each))
        if found and victim.leaves(each) and not re.search(r"(mov|sub) sp,", rest) and int(found[2]) < 240:
            yield from (
                {each.line: f"{found[1]}{int(found[2]) + more}"}
                for more in (-step, step)
                if int(found[2]) + more > 0
            )


def pop_another_number(victim: ArmVictim) -> Iterator[Edit]:
    for each in () if victim.wide else victim.last_restores():
        names = list(victim.transferred(each))
        if len(names) > 1:
            yield {each.line: _listing(each, names[1:])}
        if names[0] in ("r4", "d8"):
            yield {each.line: _listing(each, ["r3" if names[0] == "r4" else "d7", *names])}


def leak_before_a_return(victim: ArmVictim) -> Iterator[Edit]:
    for each in victim.returns:
        if each.mnemonic in ("ret", "bx") and each.line not in victim.listing.fixed:
            yield around(each, victim.move_sp(-16))
            yield around(
                each, victim.guarded("ne", "str x0, [sp, #-16]!" if victim.wide else "push {r0, r1}")
            )


def return_early_inside_the_frame(victim: ArmVictim) -> Iterator[Edit]:
    """The test is of the link, since an argument may well equal sp."""
    text = victim.guarded("ne", "ret" if victim.wide else "bx lr", victim.abi.link_register)
    return (around(call, text) for call in victim.calls_out)


def use_a_misaligned_sp(victim: ArmVictim) -> Iterator[Edit]:
    text = "str x0, [sp, #-8]!\nldr x0, [sp], #8"
    yield from (around(each, text) for each in victim.places if victim.wide)


def spill_below_sp(victim: ArmVictim) -> Iterator[Edit]:
    # Windows keeps 16 bytes below sp for itself.
    offset, register = -victim.abi.red_zone - 24, victim.preserved[1]
    spill = f"{victim.store(register, offset)}\n{victim.load(register, offset)}"
    yield from (around(each, spill) for each in victim.places)


def spill_below_sp_across_a_call(victim: ArmVictim) -> Iterator[Edit]:
    register = victim.preserved[0]
    return (
        around(call, victim.store(register, -32), victim.load(register, -32)) for call in victim.calls_out
    )


def keep_a_pointer_in_a_volatile_register(victim: ArmVictim) -> Iterator[Edit]:
    for call in victim.calls_out:
        for each in victim.function.straight_after(call):
            if victim.mentions(victim.scratch, str(each)) or each.line in victim.listing.fixed:
                break
            found = re.search(r"\[(\w+)[^!]*\]$", str(each))
            if found and set(victim.named(found[1])) & set(victim.preserved):
                base, scratch = found[1], victim.scratch
                use = str(each).replace(f"[{base}", f"[{scratch}")
                yield {**around(call, f"mov {scratch}, {base}"), each.line: use}
                if victim.wide:
                    yield {**around(call, f"mov v8.d[1], {base}", f"mov {scratch}, v8.d[1]"), each.line: use}
                break


def write_the_platform_register(victim: ArmVictim) -> Iterator[Edit]:
    for register in victim.abi.reserved:
        yield from (around(each, f"mov {register}, #7") for each in victim.places)


def change_the_rounding_mode(victim: ArmVictim) -> Iterator[Edit]:
    """For a conversion of its own, since a function that only sets the mode may be meant to."""
    text = "mrs x17, fpcr\neor x17, x17, #0x400000\nmsr fpcr, x17\nscvtf s17, x17"
    if not victim.wide:
        text = (
            "vmrs r12, fpscr\neor r12, r12, #0x400000\nvmsr fpscr, r12\nvmov s15, r12\nvcvt.f32.s32 s15, s15"
        )
    if victim.has_floats and victim.function.exported:
        yield from (around(each, text) for each in victim.places[:1])


def misstate_the_unwind_data(victim: ArmVictim) -> Iterator[Edit]:
    """The table of a function that calls nothing is never needed, and `.cantunwind` voids one."""
    lines, code = victim.listing.lines, victim.code
    if ".cantunwind" in "".join(lines[code[0].line :]).partition(".fnend")[0]:
        return
    for line in range(code[0].line - 2, victim.calls_out[0].line if victim.calls_out else 0):
        if re.match(r"\s*\.(pad|seh_stackalloc)\s", lines[line]):
            if not re.search(r"\.(setfp|seh_(set|add)_fp)", "".join(lines[code[0].line : code[-1].line])):
                yield shifted(victim, line, 16)
        elif re.match(r"\s*\.seh_save_f?regp?\s", lines[line]):
            yield shifted(victim, line, 8)
        elif re.match(r"\s*\.save\s+\{r4, r5", lines[line]):
            yield {line: lines[line].replace("r4, ", "")}
    yield from shared.misstate_a_save(victim)
    yield from shared.misstate_the_depth(victim) if victim.abi.system != "windows" else ()


def use_what_is_no_argument(victim: ArmVictim) -> Iterator[Edit]:
    if shared.parameters(victim) is not None and victim.code[0] in victim.places:
        yield around(victim.code[0], "ldr x9, [x9]" if victim.wide else "mov r3, r12\nldr r0, [r3]")


_BY_RULE = {
    "callee-saved": (
        change_an_unsaved_register,
        change_what_a_caller_keeps,
        save_too_little_of_a_float,
        drop_the_restores,
        restore_from_other_slots,
        spoil_one_arm_of_a_conditional_pop,
        restore_half,
    ),
    "return-address": (
        drop_the_reloads_of_the_link,
        overwrite_the_return_address,
        call_without_saving_the_link,
        spoil_the_authentication,
    ),
    "stack-balance": (
        free_another_size,
        pop_another_number,
        leak_before_a_return,
        return_early_inside_the_frame,
    ),
    "stack-alignment": (shared.misalign_a_call, use_a_misaligned_sp),
    "below-stack": (spill_below_sp, spill_below_sp_across_a_call),
    "stale-register": (keep_a_pointer_in_a_volatile_register,),
    "stack-probe": (shared.skip_pages_on_windows,),
    "reserved-register": (write_the_platform_register,),
    "float-control": (change_the_rounding_mode,),
    "unwind-info": (misstate_the_unwind_data,),
    "argument-access": (use_what_is_no_argument,),
    "stack-clash": (shared.skip_pages_on_linux,),
}
_ALSO = {
    change_what_a_caller_keeps: "stale-register",
    free_another_size: "return-address",
    pop_another_number: "return-address",
}
"""A return that pops pc from another slot breaks two rules at once."""
ARM_MUTATIONS = tuple(
    Mutation(rule, edits, _ALSO.get(edits)) for rule, kinds in _BY_RULE.items() for edits in kinds
)
