"""`callframe serve`."""

from __future__ import annotations

import argparse

from callframe.cli.output import note

_LAST_PORT = 65535


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "path", metavar="PATH", nargs="?", help="assembly or C to follow as you save it; it is never written"
    )
    parser.add_argument("--port", metavar="N", type=_port, help="listen on this port; 0 takes a free one")
    parser.add_argument("--no-browser", action="store_true", help="only print the page's address")


def _port(text: str) -> int:
    if not text.isdecimal() or int(text) > _LAST_PORT:
        raise argparse.ArgumentTypeError(f"expected a number from 0 to {_LAST_PORT}, not '{text}'")
    return int(text)


def run(args: argparse.Namespace) -> int:
    import webbrowser
    from threading import Thread

    from callframe.workbench.server import serve

    def announce(address: str) -> None:
        print(address, flush=True)
        note("the workbench is at this address until you press Ctrl-C")
        if not args.no_browser:
            # Opening some browsers returns only when they are closed.
            Thread(target=webbrowser.open, args=(address,), daemon=True).start()

    serve(args.path, args.port, announce)
    return 0
