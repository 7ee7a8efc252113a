"""`callframe emit`."""

from __future__ import annotations

import argparse

from callframe.abi import DEFAULT_ABI
from callframe.cli.options import (
    ABI_HELP,
    Once,
    add_output_options,
    add_simulator_option,
    byte_count,
    comma_list,
)
from callframe.cli.output import write_result
from callframe.errors import CallframeError


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--abi", action=Once, help=f"{ABI_HELP} (default: {DEFAULT_ABI})")
    parser.add_argument(
        "--syntax", choices=("att", "intel", "nasm"), help="how x86 is spelled (default: att)"
    )
    parser.add_argument("--isa", help="the instruction set, where the CPU has several: a32, thumb2 or thumb1")
    add_simulator_option(parser, "write only what this simulator takes")
    add_output_options(parser, "svg", "html")

    own = parser.add_argument_group("the function")
    own.add_argument("--name", metavar="F", help="its name")
    own.add_argument("--prototype", metavar="C", help="its C prototype, which names its arguments")
    own.add_argument("--variadic", action="store_true", help="store the registers of unnamed arguments")

    needs = parser.add_argument_group("what its body needs")
    needs.add_argument(
        "--locals",
        metavar="BYTES",
        type=comma_list,
        action="extend",
        default=[],
        help="room for locals: a number of bytes, or NAME:BYTES,... for a named offset each",
    )
    needs.add_argument("--align", metavar="BYTES", type=byte_count, help="the alignment of the locals")
    needs.add_argument(
        "--saves",
        metavar="REG,...",
        type=lambda text: comma_list(text) if text.strip() else [],
        action="extend",
        default=[],
        help="preserved registers that it changes; ranges such as s0-s3, and 'all', are understood",
    )
    needs.add_argument(
        "--calls",
        metavar="PROTOTYPE",
        action="append",
        default=[],
        help="a function that it calls; a bare name stands for one with no stack arguments",
    )
    needs.add_argument("--varargs", metavar="TYPE,...", help="what it passes for a callee's '...'")
    needs.add_argument("--tail-call", metavar="PROTOTYPE", help="end with a jump to this function")
    needs.add_argument("--alloca", action="store_true", help="it lowers the stack pointer at run time")

    style = parser.add_argument_group("how the frame is built")
    style.add_argument("--frame-pointer", action="store_true", help="keep a frame pointer")
    style.add_argument("--no-red-zone", action="store_true", help="keep nothing below the stack pointer")
    style.add_argument(
        "--probe",
        choices=("inline", "msvc", "mingw"),
        help="probe a frame of a page or more: inline, by __chkstk (Windows' default) or by ___chkstk_ms",
    )
    style.add_argument(
        "--branch-protection",
        metavar="KIND",
        help="bti (a landing pad), pac-ret (sign the return address) or standard (both)",
    )
    style.add_argument("--no-unwind", action="store_true", help="leave out the unwind data")


def run(args: argparse.Namespace) -> int:
    from callframe.api.emit import emit
    from callframe.report.emit.json import emit_document

    function = emit(
        args.name,
        abi=args.abi,
        simulator=args.simulator,
        prototype=args.prototype,
        locals=_locals(args.locals),
        align=args.align,
        saves=args.saves,
        calls=args.calls,
        varargs=args.varargs,
        tail_call=args.tail_call,
        frame_pointer=args.frame_pointer,
        variadic=args.variadic,
        alloca=args.alloca,
        red_zone=not args.no_red_zone,
        probe=args.probe,
        unwind=not args.no_unwind,
        syntax=args.syntax,
        isa=args.isa,
        branch_protection=args.branch_protection,
    )
    if args.format in ("svg", "html"):
        from callframe.report.drawing import svg, svg_page

        result = svg(function) if args.format == "svg" else svg_page("emit", function, function.text)
    else:
        result = emit_document(function) if args.format == "json" else function.text
    write_result(args, result)
    return 0


def _locals(items: list[str]) -> int | dict[str, int]:
    sizes: dict[str, int] = {}
    for item in items:
        name, _, size = item.replace("=", ":").rpartition(":")
        name = name.strip()
        if name in sizes or (not name and len(items) > 1):
            raise CallframeError("--locals takes one number, or NAME:BYTES for each local with no name twice")
        try:
            sizes[name] = byte_count(size)
        except argparse.ArgumentTypeError as error:
            raise CallframeError(f"--locals: {error}") from None
    return sizes.get("", sizes)
