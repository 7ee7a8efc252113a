"""What the tests of figures and pages share: hostile text, and a reader of SVG."""

import re
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

ROOT = Path(__file__).parents[2]
FRAMES = ROOT / "examples" / "frames"
GUIDE = ROOT / "examples" / "guide"

MARKUP = "<script>alert(1)<&]]><!--<img src=x onerror=alert(2)>"
ESCAPE = "\x1b[2J"
SPELLED_ESCAPE = "\\x1b[2J"

# Its addresses can be read off the instructions.
BY_HAND = """\
        .globl f
f:      push %rbp
        mov %rsp, %rbp
        push %rbx
        sub $24, %rsp
        mov %rdi, %rbx
        mov %rsi, 8(%rsp)
        call g
        add 8(%rsp), %rax
        add %rbx, %rax
        add $24, %rsp
        pop %rbx
        pop %rbp
        ret
"""


class Shape(NamedTuple):
    tag: str
    x: float
    y: float
    text: str
    attributes: dict

    @property
    def bottom(self):
        return self.y + float(self.attributes["height"])


def shapes(svg):
    """Each text and rectangle, at its place on the sheet."""

    def walk(node, x, y):
        if moved := re.fullmatch(r"translate\((\S+) (\S+)\)", node.get("transform", "")):
            x, y = x + float(moved[1]), y + float(moved[2])
        if "y" in node.attrib:
            tag = node.tag.partition("}")[2]
            yield Shape(tag, x + float(node.get("x")), y + float(node.get("y")), node.text or "", node.attrib)
        for child in node:
            yield from walk(child, x, y)

    return list(walk(ElementTree.fromstring(svg), 0, 0))


def texts(svg):
    return [shape.text for shape in shapes(svg) if shape.tag == "text"]


def row_of(svg, label):
    """The box that holds `label`, and the texts from just under its top to its lower edge's arrows."""
    everything = shapes(svg)
    held = next(shape for shape in everything if shape.text == label)
    box = next(s for s in everything if s.tag == "rect" and s.y < held.y < s.bottom and s.x < held.x)
    return box, {s.text for s in everything if s.tag == "text" and box.y + 5 < s.y <= box.bottom + 5}


def hostile_source(folder):
    """A C file whose name, one symbol and a source line hold markup and a terminal escape. It has a bug."""
    symbol = f"{MARKUP}{ESCAPE}"
    path = folder / f"<b>&{ESCAPE}.c"
    path.write_text(
        f'void callee(char *) __asm__("callee{symbol}");\n'
        f'void bad(void) __asm__("{symbol}");\n'
        "void bad(void) {\n"
        f"    char buffer[8]; callee(buffer); /* </script>{symbol} */\n"
        f'    __asm__ volatile("xor %ebx, %ebx"); /* </script>{symbol} */\n'
        "}\n"
    )
    return path
