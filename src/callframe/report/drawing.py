"""`callframe.svg`, and a page for one such figure."""

from __future__ import annotations

from callframe.abi.signature import Signature
from callframe.api.args import AbiSignatures, ArgsReport
from callframe.api.conventions import Convention
from callframe.drawable import Drawable
from callframe.emitter.model import EmittedFunction
from callframe.frame.model import FileFrames, Frame, FrameReport
from callframe.machine.model import Run
from callframe.report.abi.svg import abi_svg
from callframe.report.args.svg import args_svg
from callframe.report.run.svg import run_svg
from callframe.report.show.svg import show_svg


def svg(result: Drawable | tuple[Convention, ...]) -> str:
    """The figure of what `frames`, `args`, `emit`, `conventions` or `run` returned, or of one item in it.

    A run has one if it was given `at`.
    """
    match result:
        case FrameReport():
            return show_svg(result.files)
        case FileFrames():
            return show_svg([result])
        case Frame():
            return show_svg([FileFrames("", result.abi, (result,))])
        case EmittedFunction():
            return svg(result.frame)
        case ArgsReport():
            return args_svg(result.abis)
        case AbiSignatures():
            return args_svg([result])
        case Signature():
            return args_svg([AbiSignatures(result.abi, False, (result,))])
        case Run():
            return run_svg(result)
        case Convention():
            return abi_svg([result])
        case [Convention(), *_]:
            return abi_svg(result)
    raise TypeError(f"a {type(result).__name__} has no figure")


def svg_page(command: str, result: Drawable, text: str) -> str:
    """The figure of `result`, above the text that the command prints."""
    from callframe.report.html.page import render_page

    return render_page("figure.html", title=command, styles=["figure.css"], figure=svg(result), text=text)
