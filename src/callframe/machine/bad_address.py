"""Says where the address of a failed access came from, in assembly that someone wrote."""

from __future__ import annotations

from callframe.arch.effects import NONE, PC, Effect, Op
from callframe.machine.guest import history
from callframe.machine.guest.instruction import FP, Decoded
from callframe.machine.guest.state import Guest
from callframe.machine.guest.stops import BadAccess, Misaligned
from callframe.machine.guest.values import signed

_NEAR = 0x10000
"""A register that is closer than this to an address is its base, and no index."""
_REPORTED = 1 << 52
"""Unicorn may report an address without its higher bits."""
_MANY_CALLS = 50
_ACCESSES = (*history.LOADS, Op.STORE, Op.PUSH, Op.TOUCH)


def explain(guest: Guest, access: BadAccess) -> list[str]:
    """Clauses to follow the fault's message; none if nothing is known."""
    if not _is_written_by_hand(guest):
        return []
    if access.action == "jumps to":
        clauses = (_contents(guest, name, access.address) for name in guest.cpu.names(guest.place.reads))
        found = [each for each in clauses if each]
        is_leaving = guest.place.flow == "jump" and guest.calls.top.return_address is not None
        hint = f"if it is meant to return, use `{guest.cpu.return_instruction}`"
        return found or [hint] * (is_leaving and guest.place.target is None)
    if clause := _read_only(guest, access):
        return [clause]
    if clause := _lost_stack(guest, access.address):
        return [clause]
    if guest.place.flow == "system":
        origin = _origin(guest, access.register, access.address) if access.register else None
        return [each for each in (origin, access.advice) if each]
    if guest.calls.top.function.routine:
        return _argument(guest, access.address)
    operand = _operand(guest)
    if operand is None or operand.left == PC:
        return []
    names = _registers(guest, operand)
    if not names:
        source = guest.code.step(guest.place.address).source or ""
        advice = guest.cpu.number_as_address(operand.constant, source)
        return [advice] if advice and abs(operand.constant) < _NEAR else []
    origin = _reversed(guest, operand, names[0]) or _origin(guest, names[0], access.address)
    return [origin] if origin else []


def _reversed(guest: Guest, store: Effect, base: str) -> str | None:
    """What is stored is a place that could be written, and the base is none, nor a null pointer."""
    if store.op != Op.STORE or store.target < 0:
        return None
    name = guest.cpu.model.names[store.target]
    if name not in guest.cpu.integers or not guest.cpu.get(base) or guest.image.is_code(guest.cpu.get(name)):
        return None
    value, loaded = guest.cpu.get(name), _contents(guest, base, guest.cpu.get(base))
    is_its_home = any(
        f"of {each.symbol.name};" in (loaded or "") for each in guest.image.symbols.get(value, ())
    )
    if guest.memory.region_at(value) and (is_its_home or not loaded):
        return f"{name} holds an address and {base} does not, so the operands of this store may be reversed"
    return None


def _read_only(guest: Guest, access: BadAccess) -> str | None:
    named = guest.image.symbols.get(access.address)
    if access.action != "writes" or not named:
        return None
    where = "among the code" if guest.image.is_code(access.address) else "in a read-only section"
    return f"{named[0].symbol.name} lies {where}; put it in .data"


def explain_recursion(guest: Guest) -> list[str]:
    """What the first argument does from one call to the next, where the stack has run out."""
    top, cpu = guest.calls.top.function, guest.cpu
    frames = [each for each in guest.calls.frames if each.function is top]
    read = [name for name in guest.abi.integer_arguments if cpu.bit[name] & frames[len(frames) // 2].inputs]
    if len(frames) < _MANY_CALLS or not read or not guest.is_exercise(top.unit) if top.unit else True:
        return []
    bits = 8 * guest.abi.word
    first = {name: [signed(cpu.value_in(each.entry, name), bits) for each in frames[:3]] for name in read}
    name = next((name for name, values in first.items() if len(set(values)) > 1), read[0])
    trend = ", ".join(map(str, first[name]))
    return [f"{top.name} is called with {name} = {trend} and so on: see that this leads to the base case"]


def explain_misaligned(guest: Guest, access: Misaligned) -> list[str]:
    operand = _operand(guest) if _is_written_by_hand(guest) else None
    if operand is None or not (names := _registers(guest, operand)):
        return []
    if clause := _contents(guest, names[0], access.address):
        return [clause]
    if clause := _reversed(guest, operand, names[0]) if not guest.memory.region_at(access.address) else None:
        return [clause]
    label = guest.image.name_of(access.address).partition("+")[0]
    named = guest.image.find(label)
    stored = history.source_of(guest, operand.target, guest.place_step) if operand.op == Op.STORE else None
    if stored and stored.effect.op in history.LOADS and stored.effect.size == 1:
        return [
            f"it stores the byte that {_where(guest, stored.instruction)} has loaded, so store only a byte"
        ]
    if named and named.address % access.needed:
        clauses = [f"{label} itself is not aligned, so put an .align directive before it"]
        is_direct = (
            operand.op in history.LOADS and operand.left == operand.target and named.address == access.address
        )
        return clauses + [f"if its address is meant, use `{guest.cpu.address_loader}`"] * is_direct
    if names[0] == guest.abi.stack_pointer and not operand.constant % access.needed:
        return [f"the size of a frame counts bytes, so make it a multiple of {access.needed}"]
    text = guest.memory.peek(named.address, access.address - named.address + 2) if named else b""
    if operand.op != Op.STORE and 2 < len(text) < 256 and text.isascii() and text.decode().isprintable():
        return [f"{label} is text, so load one character at a time, as a byte"]
    what = "offset" if operand.constant % access.needed else "index or step"
    return [f"addresses count bytes, so multiply the {what} by {access.size}"]


def _is_written_by_hand(guest: Guest) -> bool:
    placed = guest.image.placed_at(guest.place.address)
    source = placed.unit.source if placed else None
    return source is not None and source.language == "assembly"


def _operand(guest: Guest) -> Effect | None:
    """The one place in memory that the instruction names."""
    found = [each for each in history.effects_of(guest, guest.place) if each.op in _ACCESSES]
    return found[0] if len({(each.left, each.right) for each in found}) == 1 else None


def _registers(guest: Guest, operand: Effect) -> list[str]:
    model = guest.cpu.model
    fixed = (NONE, PC, *dict(model.constants))
    return [model.names[each] for each in (operand.left, operand.right) if each not in fixed]


def _is_near(guest: Guest, value: int, address: int) -> bool:
    space = min(_REPORTED, 1 << 8 * guest.abi.word)
    return min((value - address) % space, (address - value) % space) < _NEAR


def _where(guest: Guest, instruction: Decoded) -> str:
    place, here = guest.image.line_at(instruction.address), guest.image.line_at(guest.place.address)
    if place is None:
        return guest.image.name_of(instruction.address)
    return f"line {place.line}" if here and here.file == place.file else f"{place.file}:{place.line}"


def _lost_stack(guest: Guest, address: int) -> str | None:
    """sp was taken from a frame pointer that this function had not set."""
    frame, cpu = guest.calls.top, guest.cpu
    sp, fp = guest.abi.stack_pointer, cpu.frame_pointer
    inherited = cpu.value_in(frame.entry, fp)
    if not _is_near(guest, inherited, address) or guest.memory.region_at(inherited):
        return None
    for step, move in frame.writers(cpu.bit[sp]):
        is_from_fp = move.sp is not None and move.sp.base == FP and step <= guest.place_step
        if is_from_fp and all(when >= step for when, _ in frame.writers(cpu.bit[fp])):
            fact = f"{_where(guest, move)} sets {sp} from {fp}, which {frame.function.name} has not set"
            if move.access:
                return f"{fact}; copy {sp} to {fp} in the prologue"
            return f"{fact}; if it is meant to copy {sp} to {fp}, its operands are reversed"
    return None


def _argument(guest: Guest, address: int) -> list[str]:
    """A function of the runtime was given the address."""
    names, frames = guest.abi.integer_arguments, guest.calls.frames
    name = next((each for each in names if guest.cpu.get(each) == address), None)
    number = [f"it takes an address there, and is given the number {address}"] * (0 < address < _NEAR)
    if name is None or len(frames) < 2:
        return [] if names else number
    if history.is_never_set(guest, name) and history.has_pushed(frames[-2]):
        order = ", ".join(names)
        return [f"{name} was never set", f"arguments go in {order}, and are pushed only when those run out"]
    origin = _origin(guest, name, address)
    return [origin] if origin else number


def _origin(guest: Guest, name: str, address: int) -> str | None:
    cpu = guest.cpu
    if name not in cpu.integers or name == guest.abi.stack_pointer:
        return None
    if clause := _contents(guest, name, address):
        return clause
    value = cpu.get(name)
    if not _is_near(guest, value, address) or guest.memory.region_at(value):
        return None
    if history.is_never_set(guest, name):
        return f"{name} was never set"
    for source in reversed(list(history.sources_of(guest, cpu.model.number(name), guest.place_step))):
        if source.effect.op == Op.ADD and history.constant_sum(guest, source) == value:
            number = signed(value, 8 * guest.abi.word)
            text = str(number) if abs(number) < _NEAR else hex(value)
            return f"{name} holds the number {text} from {_where(guest, source.instruction)}, not an address"
    return None


def _contents(guest: Guest, name: str, address: int) -> str | None:
    """The address was loaded from a labelled datum. That may be a pointer, so the advice has an `if`."""
    image = guest.image
    for source in history.sources_of(guest, guest.cpu.model.number(name), guest.place_step):
        effect = source.effect
        datum = history.constant_sum(guest, source) if effect.op in history.LOADS else None
        if datum is None or datum not in image.symbols:
            continue
        value = int.from_bytes(
            guest.memory.peek(datum, effect.size), "little", signed=effect.op == Op.LOAD_SIGNED
        )
        if _is_near(guest, value, address) and not guest.memory.region_at(value):
            label = image.symbols[datum][0].symbol.name
            return (
                f"{name} comes from {_where(guest, source.instruction)}, which loads the contents "
                f"of {label}; if its address is meant, use `{guest.cpu.address_loader}`"
            )
    return None
