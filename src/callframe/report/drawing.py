"""`callframe.svg`, and a page for one such figure."""

from __future__ import annotations

from callframe.abi.signature import Signature
from callframe.api.args import AbiSignatures, ArgsReport
from callframe.drawable import Drawable
from callframe.emitter.model import EmittedFunction
from callframe.frame.model import FileFrames, Frame, FrameReport
from callframe.report.args.svg import args_svg
from callframe.report.show.svg import show_svg


def svg(result: Drawable) -> str:
    """The figure of what `frames`, `args` or `emit` returned, or of one file, frame or signature in it."""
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
    raise TypeError(f"a {type(result).__name__} has no figure")


def svg_page(command: str, result: Drawable, text: str) -> str:
    """The figure of `result`, above the text that the command prints."""
    from callframe.report.html.page import render_page

    return render_page("figure.html", title=command, styles=["figure.css"], figure=svg(result), text=text)
