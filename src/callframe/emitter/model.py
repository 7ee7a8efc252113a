"""What `emit` returns."""

from __future__ import annotations

from dataclasses import dataclass

from callframe.drawable import Drawable
from callframe.frame.model import Frame


@dataclass(frozen=True, slots=True)
class Place:
    """A slot that the body may use, at `offset` bytes from `register`."""

    name: str
    symbol: str
    """The assembler constant that holds `offset`."""
    register: str
    offset: int
    size: int
    operand: str | None
    """The memory operand. None where `offset` is too large for one."""


@dataclass(frozen=True, slots=True)
class EmittedFunction(Drawable):
    """A complete assembly file that defines one function."""

    frame: Frame
    syntax: str
    places: tuple[Place, ...]
    before_body: str
    after_body: str
    comment: str = "#"
    """What starts a comment in this file."""

    @property
    def text(self) -> str:
        """The file, with a comment where the body goes."""
        return self.with_body(f"        {self.comment} BODY: your code goes here")

    def with_body(self, body: str) -> str:
        """The file with `body` between the prologue and the epilogue."""
        return f"{self.before_body}{body.rstrip()}\n{self.after_body}"

    def place(self, name: str) -> Place:
        """The place of the local, stack argument or home called `name`."""
        return {place.name: place for place in self.places}[name]
