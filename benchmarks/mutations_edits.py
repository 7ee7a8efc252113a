"""Edits of a compiler's function that surely break a rule, whatever the rest of the function does.

They rest on two things that hold of these sources: each instruction can be reached, and leads to a return.
In a helper, whose callers are all known, an edit counts only if some caller does not make up for it.
"""

import re
from collections.abc import Callable, Iterator
from itertools import pairwise, starmap
from typing import NamedTuple

from benchmarks.mutations_listing import Function, Instruction, Listing

Edit = dict[int, str]
"""New text for some lines."""


class Victim:
    """A function, with the spellings of its target."""

    def __init__(self, listing: Listing, function: Function, source: str) -> None:
        self.listing, self.function, self.code, self.abi = listing, function, function.code, listing.abi
        self.source = source
        self.riscv = bool(self.abi.link_register)
        self.sp = self.register(self.abi.stack_pointer)
        self.scratch = "t2" if self.riscv else "%r11" if self.abi.word == 8 else "%ecx"
        """It is volatile, and carries neither an argument nor a result."""
        self.preserved = [self.register(name) for name, _ in self.abi.preserved]
        self.calls_out = listing.calls_out(function)
        self.returns = [each for each in self.code if each.returns]
        # Labels and prefixes tie some instructions to their neighbours.
        tied = re.compile(r"auipc|pop|_GLOBAL_OFFSET_TABLE_|nop|int3|ud2")
        self.places = [each for each in self.code if not tied.search(str(each))]

    def register(self, name: str) -> str:
        return name if self.riscv else f"%{name}"

    def mentions(self, register: str, text: str) -> bool:
        """At any width."""
        stem = re.sub(r"^%[re]([a-d])x$", r"%[re]?\1[xlh]", register)
        stem = re.sub(r"^%[re](si|di|bp)$", r"%[re]?\1l?", stem).replace("%xmm", "%[xyz]mm")
        return bool(re.search(rf"(?<!\w){stem}[dwb]?\b", text))

    def sets(self, register: str, each: Instruction) -> bool:
        if self.riscv:
            return each.mnemonic in ("mv", "li", "add", "addi") and each.operands[0] == register
        return each.mnemonic.startswith(("mov", "lea")) and self.mentions(register, _plain(each.operands[-1]))

    def reads(self, register: str, each: Instruction) -> bool:
        """As an address, or as the source of a copy, a sum or a comparison."""
        if any(self.mentions(register, operand) for operand in each.operands if "(" in operand):
            return True
        sources = each.operands[1:] if self.riscv else each.operands[:-1]
        plain = re.match(r"mov|mv|add|cmp|test|b(eq|ne|lt|ge)", each.mnemonic)
        return bool(plain) and self.mentions(register, " ".join(sources))

    def restores(self, register: str) -> list[Instruction]:
        if not self.riscv:
            return [each for each in self.code if re.fullmatch(rf"pop[lq] {register}", str(each))]
        first = next((str(each) for each in self.code if self.mentions(register, str(each))), "")
        save = re.fullmatch(rf"s([wd] {register}, \d+\(sp\))", first)
        return [each for each in self.code if save and str(each) == f"l{save[1]}"]

    def store(self, register: str, offset: int) -> str:
        if self.riscv:
            return f"s{'wd'[self.abi.word // 8]} {register}, {offset}(sp)"
        return f"mov {register}, {offset}({self.sp})"

    def load(self, register: str, offset: int, base: str | None = None) -> str:
        if self.riscv:
            return f"l{'wd'[self.abi.word // 8]} {register}, {offset}({base or self.sp})"
        return f"mov {offset}({base or self.sp}), {register}"

    def move_sp(self, amount: int) -> str:
        if not self.riscv:
            return f"lea {amount}({self.sp}), {self.sp}"
        return f"addi sp, sp, {amount}" if abs(amount) < 2048 else f"li t2, {amount}\nadd sp, sp, t2"


def _plain(operand: str) -> str:
    return "" if "(" in operand else operand


def around(each: Instruction, before: str, after: str = "") -> Edit:
    return {each.line: f"{before}\n{each}\n{after}"}


def _changes(victim: Victim, shows: Callable[[str], bool]) -> Iterator[Edit]:
    for register in victim.preserved:
        if not victim.mentions(register, victim.function.text) and shows(register):
            spellings = {"%x": "pxor {0}, {0}", "fs": "fmv.w.x {0}, zero"}
            text = spellings.get(register[:2], "li {0}, 7" if victim.riscv else "mov $7, {0}")
            yield from (around(each, text.format(register)) for each in victim.places)


def comes_up(victim: Victim, register: str) -> bool:
    """Whether a change goes up, past callers that never save the register, to one that owes it."""

    def passes(caller: Function, call: Instruction) -> bool:
        return not (call.calls and victim.mentions(register, caller.text))

    return not all(each.helper for each in victim.listing.above(victim.function, passes))


def is_kept(victim: Victim, register: str) -> bool:
    """Whether the first thing that some caller does with the register after the call is to read it."""
    for caller, call in victim.function.callers:
        later = caller.straight_after(call) if call.calls else ()
        use = next((each for each in later if victim.mentions(register, str(each))), None)
        if use and victim.reads(register, use):
            return True
    return False


def change_an_unsaved_register(victim: Victim) -> Iterator[Edit]:
    return _changes(victim, lambda register: comes_up(victim, register))


def change_what_a_caller_keeps(victim: Victim) -> Iterator[Edit]:
    """The callers save the register for their own, so that only the loss of their value is at fault."""
    return _changes(victim, lambda register: not comes_up(victim, register) and is_kept(victim, register))


def drop_the_restores(victim: Victim) -> Iterator[Edit]:
    for register in victim.preserved:
        restores = victim.restores(register)
        if restores and any(victim.sets(register, each) for each in victim.code):
            yield {each.line: "" if victim.riscv else victim.move_sp(victim.abi.word) for each in restores}


def swap_two_restores(victim: Victim) -> Iterator[Edit]:
    restores = {each for register in victim.preserved for each in victim.restores(register)}
    for first, second in pairwise(victim.code):
        if {first, second} <= restores and any(
            each.returns for each in victim.function.straight_after(first)
        ):
            yield {
                first.line: str(first._replace(operands=(second.operands[0], *first.operands[1:]))),
                second.line: str(second._replace(operands=(first.operands[0], *second.operands[1:]))),
            }


def restore_half(victim: Victim) -> Iterator[Edit]:
    for register in victim.preserved if victim.riscv else ():
        for each in victim.restores(register):
            yield {each.line: str(each._replace(mnemonic="lw" if each.mnemonic == "ld" else "lh"))}


def drop_the_reloads_of_ra(victim: Victim) -> Iterator[Edit]:
    if victim.riscv and victim.calls_out and victim.restores("ra"):
        yield {each.line: "" for each in victim.restores("ra")}


def overwrite_the_return_address(victim: Victim) -> Iterator[Edit]:
    if not victim.riscv:
        yield around(victim.code[0], f"movl $0, ({victim.sp})")
    for call in victim.calls_out:
        depth, slot = call.unwind.depth, call.unwind.link_offset if victim.riscv else -victim.abi.word
        if depth is not None and slot is not None and depth < 2048:
            offset = depth + slot
            yield around(
                call, f"sw zero, {offset}(sp)" if victim.riscv else f"movl $0, {offset}({victim.sp})"
            )


def _frees(victim: Victim) -> Iterator[tuple[Instruction, str]]:
    """Each last addition of a constant to sp before a return, with that constant."""
    for each in victim.code:
        if found := re.fullmatch(r"addi? sp, sp, (\d+)|add[lq] \$(\d+), %[re]sp", str(each)):
            rest = list(victim.function.straight_after(each))
            if rest and rest[-1].returns and all(re.match("pop|ret|jr", later.mnemonic) for later in rest):
                yield each, found[1] or found[2]


def free_another_size(victim: Victim) -> Iterator[Edit]:
    for each, size in _frees(victim):
        for wrong in (0, int(size) - 16, int(size) + 16):
            if 0 <= wrong < 2048:
                yield {each.line: victim.move_sp(wrong)}


def leak_before_a_return(victim: Victim) -> Iterator[Edit]:
    for each in victim.returns:
        yield around(each, victim.move_sp(-16) if victim.riscv else f"push {victim.scratch}")


def remove_arguments(victim: Victim) -> Iterator[Edit]:
    def notices(caller: Function, call: Instruction) -> bool:
        resets_sp = re.search(r"leave|(mov|lea)[lq] .*%[re]bp\)?, %[re]sp", caller.text)
        return call.calls and not resets_sp

    if not victim.riscv and (not victim.function.helper or any(starmap(notices, victim.function.callers))):
        yield from ({each.line: "ret $8"} for each in victim.returns if not each.operands)


def misalign_a_call(victim: Victim) -> Iterator[Edit]:
    half = victim.abi.call_alignment // 2
    yield from (around(call, victim.move_sp(-half), victim.move_sp(half)) for call in victim.calls_out)


def misalign_a_vector(victim: Victim) -> Iterator[Edit]:
    base = "[sb]p" if re.search(r"mov[lq] %[re]sp, %[re]bp", victim.function.text) else "sp"
    for each in victim.code:
        if found := re.fullmatch(rf"(mov(?:aps|dqa) %xmm\d+, )(-?\d*)(\(%[re]{base}\))", str(each)):
            yield {each.line: f"{found[1]}{int(found[2] or 0) - 8}{found[3]}"}


def spill_below_sp(victim: Victim) -> Iterator[Edit]:
    offset = -victim.abi.red_zone - 8
    spill = f"{victim.store(victim.preserved[1], offset)}\n{victim.load(victim.preserved[1], offset)}"
    yield from (around(each, spill) for each in victim.places)


def _keep_across_calls(victim: Victim, offset: int) -> Iterator[Edit]:
    kept = victim.store(victim.preserved[0], offset), victim.load(victim.preserved[0], offset)
    return (around(call, *kept) for call in victim.calls_out)


def spill_to_the_red_zone_across_a_call(victim: Victim) -> Iterator[Edit]:
    yield from _keep_across_calls(victim, -32) if victim.abi.red_zone else ()


def spill_to_the_shadow_space(victim: Victim) -> Iterator[Edit]:
    for offset in range(0, victim.abi.shadow_space, 8):
        yield from _keep_across_calls(victim, offset)


def drop_the_shadow_space(victim: Victim) -> Iterator[Edit]:
    users = [each for each in victim.code if "%rsp" in str(each)]
    plain = all(re.fullmatch(r"(sub|add)q \$(32|40), %rsp", str(each)) for each in users)
    if victim.abi.shadow_space and victim.calls_out and users and plain:
        yield {each.line: f"{each.mnemonic} ${int(each.operands[0][1:]) - 32}, %rsp" for each in users}


def keep_a_pointer_in_a_volatile_register(victim: Victim) -> Iterator[Edit]:
    for call in victim.calls_out:
        for each in victim.function.straight_after(call):
            if victim.mentions(victim.scratch, str(each)) or each.mnemonic.startswith(("lea", "rep")):
                break
            if base := next((name for name in victim.preserved if f"({name})" in str(each)), None):
                copy = f"mv {victim.scratch}, {base}" if victim.riscv else f"mov {base}, {victim.scratch}"
                yield {**around(call, copy), each.line: str(each).replace(f"({base})", f"({victim.scratch})")}
                break


def drop_the_probe(victim: Victim) -> Iterator[Edit]:
    sizes = map(int, re.findall(r"movl \$(\d+), %eax\n(?:.*\n){0,3}?call.*chkstk", victim.function.text))
    for each in victim.code if max(sizes, default=0) > 2 * victim.abi.page_size else ():
        if each.calls and "chkstk" in each.operands[0]:
            allocates = victim.abi.word == 4 and not each.operands[0].endswith("_ms")
            yield {each.line: "sub %eax, %esp" if allocates else ""}


def _skip_pages(victim: Victim) -> Iterator[Edit]:
    size = (64 if victim.abi.cpu == "aarch64" else 16) * victim.abi.page_size  # Its guard is 64 KiB.
    return (around(call, victim.move_sp(-size), victim.move_sp(size)) for call in victim.calls_out)


def skip_pages_on_windows(victim: Victim) -> Iterator[Edit]:
    yield from _skip_pages(victim) if victim.abi.system == "windows" else ()


def skip_pages_on_linux(victim: Victim) -> Iterator[Edit]:
    yield from () if victim.abi.system == "windows" else _skip_pages(victim)


def set_the_direction_flag(victim: Victim) -> Iterator[Edit]:
    yield from (around(each, "std") for each in victim.places if not victim.riscv)


def write_gp_or_tp(victim: Victim) -> Iterator[Edit]:
    for register in victim.abi.reserved:
        for each in victim.code:
            if each.mnemonic in ("li", "mv", "lw", "slli") and each.operands[0].startswith(("a", "t")):
                yield around(each, str(each._replace(operands=(register, *each.operands[1:]))))


def shifted(victim: Victim, line: int, amount: int) -> Edit:
    return {line: re.sub(r"-?\d+$", lambda found: str(int(found[0]) + amount), victim.listing.lines[line])}


def misstate_the_depth(victim: Victim) -> Iterator[Edit]:
    lines = {call.unwind.depth_line for call in victim.calls_out}
    yield from (shifted(victim, line, 16) for line in sorted(filter(None, lines)))


def misstate_a_save(victim: Victim) -> Iterator[Edit]:
    lines = {line for call in victim.calls_out for line in call.unwind.save_lines}
    yield from (shifted(victim, line, -victim.abi.word) for line in sorted(lines))


def parameters(victim: Victim) -> list[str] | None:
    """From the C text, for a definition in prototype form that has a fixed number of them."""
    name = victim.function.name.removeprefix(
        "_" if victim.abi.system == "windows" and victim.abi.word == 4 else ""
    )
    found = re.search(rf"\b{name}\s*\(([^();]*)\)\s*\{{", victim.source)
    return None if found is None or "..." in found[1] else [each.strip() for each in found[1].split(",")]


def use_what_is_no_argument(victim: Victim) -> Iterator[Edit]:
    if parameters(victim) is not None and victim.code[0] in victim.places:
        yield around(victim.code[0], victim.load(victim.scratch, 0, victim.scratch))
        yield around(victim.code[0], victim.store(victim.sp, 512))


def index_by_a_narrow_argument(victim: Victim) -> Iterator[Edit]:
    declared = parameters(victim) if victim.abi.cpu == "x86-64" else None
    if declared and "*" in declared[0]:
        pointer = victim.abi.integer_arguments[0]
        for declaration, index in zip(declared, victim.abi.integer_arguments, strict=False):
            if re.fullmatch(r"(const )?(int|unsigned) \w+", declaration):
                yield around(victim.code[0], f"movzbl (%{pointer},%{index}), %eax")


def miscount_vector_arguments(victim: Victim) -> Iterator[Edit]:
    for call in victim.calls_out if victim.abi.name == "sysv64" else ():
        if "snprintf" in call.operands[0] and "vsnprintf" not in call.operands[0]:
            yield from (around(call, f"movl ${count}, %eax") for count in (9, 255))


class Mutation(NamedTuple):
    rule: str
    edits: Callable[[Victim], Iterator[Edit]]
    also: str | None = None
    """Another rule that is as right."""

    @property
    def right_rules(self) -> set[str]:
        return {self.rule, self.also or self.rule}

    @property
    def needs_prototype(self) -> bool:
        return self.rule in ("argument-access", "argument-width")

    def __str__(self) -> str:
        return self.edits.__name__.replace("_", " ")


_BY_RULE = {
    "callee-saved": (
        change_an_unsaved_register,
        change_what_a_caller_keeps,
        drop_the_restores,
        swap_two_restores,
        restore_half,
    ),
    "return-address": (drop_the_reloads_of_ra, overwrite_the_return_address),
    "stack-balance": (free_another_size, leak_before_a_return, remove_arguments),
    "stack-alignment": (misalign_a_call, misalign_a_vector),
    "below-stack": (spill_below_sp, spill_to_the_red_zone_across_a_call),
    "shadow-space": (spill_to_the_shadow_space, drop_the_shadow_space),
    "stale-register": (keep_a_pointer_in_a_volatile_register,),
    "stack-probe": (drop_the_probe, skip_pages_on_windows),
    "direction-flag": (set_the_direction_flag,),
    "reserved-register": (write_gp_or_tp,),
    "unwind-info": (misstate_the_depth, misstate_a_save),
    "argument-access": (use_what_is_no_argument,),
    "argument-width": (index_by_a_narrow_argument,),
    "variadic-call": (miscount_vector_arguments,),
    "stack-clash": (skip_pages_on_linux,),
}
_ALSO = {change_what_a_caller_keeps: "stale-register"}
"""A value that a caller loses is the fault of either side."""
MUTATIONS = tuple(
    Mutation(rule, edits, _ALSO.get(edits)) for rule, kinds in _BY_RULE.items() for edits in kinds
)
