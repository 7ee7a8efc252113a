"""Turns away every request that does not come from the workbench's own page."""

from __future__ import annotations

from secrets import compare_digest

from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

LOOPBACK = "127.0.0.1"
HEADERS = [
    ("Cache-Control", "no-store"),
    ("Referrer-Policy", "same-origin"),
    ("X-Content-Type-Options", "nosniff"),
    ("Cross-Origin-Resource-Policy", "same-origin"),
    (
        "Content-Security-Policy",
        "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:; "
        "connect-src 'self'; frame-src 'self'; frame-ancestors 'self'; base-uri 'none'; form-action 'none'",
    ),
]
"""On every response."""


class Guard:
    """Host stops DNS rebinding, Origin stops other sites, and the token stops other users of the machine."""

    def __init__(self, app: ASGIApp, port: int, token: str) -> None:
        self._app, self._token = app, token.encode()
        # Browsers leave out the default port.
        ports = [f":{port}", *([""] if port == 80 else [])]
        self._hosts = {name + each for name in (LOOPBACK, "localhost") for each in ports}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = None if scope["type"] == "lifespan" else self._refusal(scope)
        await (PlainTextResponse(refusal, 403) if refusal else self._app)(scope, receive, send)

    def _refusal(self, scope: Scope) -> str | None:
        headers = Headers(scope=scope)
        host = headers.get("host")
        if host not in self._hosts:
            return "The workbench answers only to its own address."
        if any(origin != f"http://{host}" for origin in headers.getlist("origin")):
            return "The workbench answers only to its own page."
        token = scope["path"].removeprefix("/").partition("/")[0]
        if not compare_digest(token.encode(errors="replace"), self._token):
            return "Open the whole address that 'callframe serve' printed. It changes with each start."
        return None
