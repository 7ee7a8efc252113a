"""Small functions for System V x86-64, whose verdicts follow from the ABI at a glance."""

import subprocess
import sys
from pathlib import Path

from tests.judges import gcc

CALLFRAME = [sys.executable, "-m", "callframe"]


def function(name, *body):
    return "\n".join([f".globl {name}", f".type {name}, @function", f"{name}:", *body, "ret", ""])


def right(name="good"):
    return function(name, "mov %rdi, %rax")


def loses(register="rbx", name="bad"):
    """The register is changed on line 4."""
    return function(name, f"mov $1, %{register}")


def switches_stack(name="jump"):
    return function(name, "mov (%rdi), %rsp")


def write(path, *texts):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text("".join(texts), "utf-8")
    return path


def build(output, text, *flags):
    command = [*gcc("sysv64"), "-nostdlib", *flags, "-x", "assembler", "-", "-o", output]
    subprocess.run(command, input=text.encode(), check=True, capture_output=True)
    return output


def findings(document):
    return [
        (each["name"], finding["rule"], finding["subject"])
        for file in document["files"]
        for each in file["functions"]
        for finding in each["findings"]
    ]
