"""Stack frames and calling conventions on RISC-V, x86-64 and 32-bit x86."""

from importlib import import_module

from callframe import drawable
from callframe.version import VERSION

__version__ = VERSION
TYPE_CHECKING = False  # As in `cli`, which this is imported before.

# Each public name and its module, which is imported on first use so that commands start quickly.
# A subpackage such as `abi` or `frame` would hide an export of the same name.
_EXPORTS = {
    "Run": "callframe.machine.model",
    "run": "callframe.api.run",
    "CaseGrade": "callframe.grading.model",
    "Grade": "callframe.grading.model",
    "GradeReport": "callframe.grading.model",
    "grade": "callframe.api.grade",
    "CheckReport": "callframe.api.check_report",
    "Explanation": "callframe.api.explain",
    "Suppressed": "callframe.project.suppression",
    "check": "callframe.api.check",
    "explain": "callframe.api.explain",
    "AbiSignatures": "callframe.api.args",
    "ArgsReport": "callframe.api.args",
    "args": "callframe.api.args",
    "Convention": "callframe.api.conventions",
    "conventions": "callframe.api.conventions",
    "Piece": "callframe.abi.signature",
    "Placement": "callframe.abi.signature",
    "Signature": "callframe.abi.signature",
    "CallframeError": "callframe.errors",
    "ExpandedLine": "callframe.findings",
    "FileReport": "callframe.findings",
    "Finding": "callframe.findings",
    "FunctionReport": "callframe.findings",
    "Step": "callframe.findings",
    "EmittedFunction": "callframe.emitter.model",
    "Place": "callframe.emitter.model",
    "emit": "callframe.api.emit",
    "FileFrames": "callframe.frame.model",
    "Frame": "callframe.frame.model",
    "Slot": "callframe.frame.model",
    "FrameReport": "callframe.frame.model",
    "frames": "callframe.api.frames",
    "DepthReport": "callframe.stack_use.model",
    "EntryDepth": "callframe.stack_use.model",
    "depth": "callframe.api.depth",
    "Figure": "callframe.report.figures.documents",
    "figures": "callframe.report.figures.documents",
    "svg": "callframe.report.drawing",
}

__all__ = sorted(_EXPORTS)

if TYPE_CHECKING:
    from callframe.abi.signature import Piece as Piece
    from callframe.abi.signature import Placement as Placement
    from callframe.abi.signature import Signature as Signature
    from callframe.api.args import AbiSignatures as AbiSignatures
    from callframe.api.args import ArgsReport as ArgsReport
    from callframe.api.args import args as args
    from callframe.api.check import check as check
    from callframe.api.check_report import CheckReport as CheckReport
    from callframe.api.conventions import Convention as Convention
    from callframe.api.conventions import conventions as conventions
    from callframe.api.depth import depth as depth
    from callframe.api.emit import emit as emit
    from callframe.api.explain import Explanation as Explanation
    from callframe.api.explain import explain as explain
    from callframe.api.frames import frames as frames
    from callframe.api.grade import grade as grade
    from callframe.api.run import run as run
    from callframe.emitter.model import EmittedFunction as EmittedFunction
    from callframe.emitter.model import Place as Place
    from callframe.errors import CallframeError as CallframeError
    from callframe.findings import ExpandedLine as ExpandedLine
    from callframe.findings import FileReport as FileReport
    from callframe.findings import Finding as Finding
    from callframe.findings import FunctionReport as FunctionReport
    from callframe.findings import Step as Step
    from callframe.frame.model import FileFrames as FileFrames
    from callframe.frame.model import Frame as Frame
    from callframe.frame.model import FrameReport as FrameReport
    from callframe.frame.model import Slot as Slot
    from callframe.grading.model import CaseGrade as CaseGrade
    from callframe.grading.model import Grade as Grade
    from callframe.grading.model import GradeReport as GradeReport
    from callframe.machine.model import Run as Run
    from callframe.project.suppression import Suppressed as Suppressed
    from callframe.report.drawing import svg as svg
    from callframe.report.figures.documents import Figure as Figure
    from callframe.report.figures.documents import figures as figures
    from callframe.stack_use.model import DepthReport as DepthReport
    from callframe.stack_use.model import EntryDepth as EntryDepth
else:

    def __getattr__(name):
        if name not in _EXPORTS:
            raise AttributeError(f"module 'callframe' has no attribute '{name}'")
        return getattr(import_module(_EXPORTS[name]), name)

    def __dir__():
        return [*__all__, "__version__"]

    drawable.Drawable.draw = lambda result: __getattr__("svg")(result)
