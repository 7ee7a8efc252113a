"""Small RV32 programs whose depths can be added up by eye."""

from callframe import depth


def function(name, frame, *body, last="ret", binding="globl"):
    """It takes `frame` bytes, runs `body`, gives them back and ends with `last`."""
    opening = [f"addi sp, sp, -{frame}", "sw ra, 0(sp)"] if frame else []
    closing = ["lw ra, 0(sp)", f"addi sp, sp, {frame}"] if frame else []
    head = [".text", f".{binding} {name}", f".type {name}, @function", f"{name}:"]
    return "\n".join([*head, *opening, *body, *closing, last, f".size {name}, .-{name}", ""])


def report_of(*parts, entries=(), abi="ilp32", **options):
    return depth(text="".join(parts), entries=entries, abi=abi, language="assembly", **options)


def entry_of(*parts, name="main", **options):
    (entry,) = report_of(*parts, entries=[name], **options).entries
    return entry
