"""What the emitter asks of a CPU's `emit` part: a subclass of `Writer`, under the name `WRITER`."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import ClassVar

from callframe.abi import Abi
from callframe.emitter.assembler import Assembler
from callframe.emitter.plan import Plan, plan_frame
from callframe.emitter.request import Request, Syntax
from callframe.emitter.steps import Cfi, Emitted, FrameCode, Seh, Step

_LONGEST_UNROLLED_PROBE = 3


class Writer(ABC):
    """Chooses the instructions for a planned frame, and keeps the unwind directives in step with sp."""

    syntaxes: ClassVar[tuple[Syntax, ...]] = ("att",)
    """The first is the default."""
    instruction_sets: ClassVar[tuple[str, ...]] = ()
    """Those to choose from, where the CPU has several."""
    protections: ClassVar[tuple[str, ...]] = ()
    """The kinds of branch protection that it can write."""
    assembler: Assembler

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.request = plan.request
        self.abi = plan.request.abi
        self.depth = self.abi.return_address_size
        self.cfa_follows_sp = True
        self.probe: str | None = None
        self.steps: list[Step] = []

    @classmethod
    def for_request(cls, request: Request) -> "Writer":
        """Plans the frame. A CPU may add what its own instructions need, and order the saves."""
        return cls(plan_frame(request))

    @staticmethod
    @abstractmethod
    def register_aliases(abi: Abi) -> dict[str, str]:
        """The ABI's name for each other way to name a register that may be saved; or several names."""

    @abstractmethod
    def prologue(self) -> None: ...
    @abstractmethod
    def epilogue(self) -> None: ...
    @abstractmethod
    def adjustment(self, down: int) -> Iterable[Emitted]:
        """What moves sp down by this many bytes, or up by a negative number."""

    @abstractmethod
    def touch(self) -> None:
        """Touches the page at sp."""

    @abstractmethod
    def probe_loop(self, size: int) -> None:
        """Lowers sp by a whole number of pages, and touches each."""

    def write(self) -> FrameCode:
        self.prologue()
        prologue, self.steps = self.steps, []
        self.epilogue()
        return FrameCode(prologue, self.steps, self.probe)

    def add(self, mnemonic: str, operands: str = "", comment: str = "") -> None:
        self.steps.append(Emitted(mnemonic, operands, comment))

    def lower(self, down: int, *, touch: bool = False) -> None:
        if down:
            self.steps += self.adjustment(down)
            self.moved(down)
            if touch:
                self.touch()

    def probe_pages(self, size: int, alignment: int) -> int:
        """Allocates and touches page by page, and returns the bytes that are left to allocate."""
        self.probe = "inline"
        page, unprobed = self.abi.page_size, self.plan.unprobed
        # Where sp already lies below the last touched byte, a short first step makes up for it.
        first = min((page - unprobed) // alignment * alignment, size) if unprobed else 0
        pages, rest = divmod(size - first, page)
        self.lower(first, touch=True)
        if pages <= _LONGEST_UNROLLED_PROBE:
            for _ in range(pages):
                self.lower(page, touch=True)
        else:
            self.depth += pages * page
            self.probe_loop(pages * page)
        return rest

    def moved(self, down: int) -> None:
        self.depth += down
        self.follow_sp(Cfi("def_cfa_offset", offset=self.depth))

    def follow_sp(self, directive: Cfi) -> None:
        if self.cfa_follows_sp:
            self.describe(directive)

    def describe(self, *directives: Cfi | Seh) -> None:
        """Keeps the directives of the kind that this ABI unwinds by."""
        kind = self.request.unwind_format if self.request.unwind else None
        self.steps += [each for each in directives if kind == ("cfi" if isinstance(each, Cfi) else "seh")]
