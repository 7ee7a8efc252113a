"""The system calls of Linux that first programs use, and the spelling of numbers."""

from callframe.arch.teaching import Gate, Service, Teaching


def _services(numbers: tuple[int, int, int], result: str, *names: str) -> dict[int, Service]:
    read, write, leave = numbers
    first, second, third = names
    return {
        read: Service("read", ((first, "any"), (second, "address"), (third, "number")), result),
        write: Service("write", ((first, "any"), (second, "address"), (third, "number")), result),
        leave: Service("exit", ((first, "any"),), exits=True),
    }


def _number_as_address(number: int, syntax: str) -> tuple[str, str]:
    if syntax == "att":
        return f"{number} with no $ is the memory at that address", f"for the number itself, write ${number}"
    return f"[{number}] is the memory at that address", "for the number itself, leave out the brackets"


def teaching(word: int) -> Teaching:
    wide = "r" if word == 8 else "e"
    result, *arguments = (f"{wide}{letter}x" for letter in "abcd")
    gates = [Gate("`int 0x80`", "int 0x80", result, _services((3, 4, 1), result, *arguments))]
    if word == 8:
        gates.insert(
            0, Gate("`syscall`", "syscall", "rax", _services((0, 1, 60), "rax", "rdi", "rsi", "rdx"))
        )
    else:  # Only so that its exit is recognised.
        gates.append(Gate("64-bit code", "", result, {60: Service("exit", exits=True)}))
    return Teaching(tuple(gates), "lea", _number_as_address)
