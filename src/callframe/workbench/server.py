"""Listens on loopback, and serves the workbench until it is stopped."""

from __future__ import annotations

import os
import secrets
import socket
from collections.abc import Callable
from contextlib import suppress

import uvicorn

from callframe.errors import CallframeError
from callframe.project.configuration import find_configuration, read_configuration
from callframe.toolchain.tools import scratch_folder
from callframe.workbench.app import Workbench
from callframe.workbench.followed import read_source
from callframe.workbench.guard import HEADERS, LOOPBACK, Guard
from callframe.workbench.limits import Seconds

USUAL_PORT = 8642
"""A browser keeps what was typed for each port, so the same one brings it back after a restart."""
_USUAL_SECONDS = Seconds()


def serve(
    path: str | None, port: int | None, announce: Callable[[str], None], seconds: Seconds = _USUAL_SECONDS
) -> None:
    """`announce` is given the page's address once a browser can connect."""
    config = None
    if path is not None:
        read_source(path)
        path = os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path))
        if found := find_configuration():
            read_configuration(found)
            config = os.path.abspath(found)
    with _listen(port) as listener, scratch_folder() as scratch:
        port, token = listener.getsockname()[1], secrets.token_urlsafe(24)
        settings = uvicorn.Config(
            Guard(Workbench(path, config, scratch, seconds).application(token), port, token),
            loop="asyncio",
            ws="none",
            lifespan="on",
            log_level="critical",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            headers=HEADERS,
            timeout_graceful_shutdown=1,
        )
        announce(f"http://{LOOPBACK}:{port}/{token}/")
        uvicorn.Server(settings).run([listener])


def _listen(port: int | None) -> socket.socket:
    if port is None:
        with suppress(CallframeError):
            return _listen(USUAL_PORT)
    try:
        listener = socket.create_server((LOOPBACK, port or 0))
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno else error
        raise CallframeError(f"cannot listen on port {port}: {reason}; --port 0 takes a free one") from error
    # Otherwise the body of each answer waits 40 ms for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
