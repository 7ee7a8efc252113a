"""The server's routes. Whatever depends on a draft's text is done by a worker."""

from __future__ import annotations

import asyncio
import json
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from hashlib import sha256
from itertools import count
from typing import Any

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Mount, Route

from callframe.errors import CallframeError
from callframe.workbench.draft import Draft, read_draft
from callframe.workbench.followed import included_version, read_source
from callframe.workbench.limits import REQUEST_BYTES, TEXT_BYTES, Seconds
from callframe.workbench.page import pane_page, workbench_page
from callframe.workbench.pool import Pool
from callframe.workbench.problems import error_problems, for_page

Answer = dict[str, Any]
_PLAYERS_KEPT = 4


class Workbench:
    """`path` is absolute. The workers keep their files in `scratch`."""

    def __init__(self, path: str | None, config: str | None, scratch: str, seconds: Seconds) -> None:
        self._path, self._seconds = path, seconds
        place = [path or "", config or ""]
        # Two ABIs are checked at once, and neither a check nor a run holds up the colours.
        self._builders = Pool(2, scratch, ["build", *place])
        self._highlighter = Pool(1, scratch, ["highlight", *place])
        self._players: dict[int, str] = {}
        self._numbers = count(1)

    def application(self, token: str) -> Starlette:
        page, pane = workbench_page(self._path), pane_page()
        jobs = {"highlight": self._highlight, "check": self._check, "figure": self._figure, "run": self._run}
        routes = [
            Route("/", lambda _: HTMLResponse(page)),
            Route("/pane", lambda _: HTMLResponse(pane)),
            Route("/file", self._file),
            Route("/player/{number:int}", self._player),
            *(Route(f"/{name}", self._endpoint(job), methods=["POST"]) for name, job in jobs.items()),
        ]
        return Starlette(routes=[Mount(f"/{token}", routes=routes)], lifespan=self._lifespan)

    @asynccontextmanager
    async def _lifespan(self, _: Starlette) -> AsyncIterator[None]:
        async with self._builders, self._highlighter:
            yield

    def _file(self, request: Request) -> Response:
        """The text is left out if the page has seen this version."""
        if self._path is None:
            raise HTTPException(404, "no file is followed")
        try:
            text = read_source(self._path)
        except CallframeError as error:
            return _json({"error": for_page(error.message)})
        version = sha256(text.encode(errors="replace")).hexdigest()
        seen = request.query_params.get("seen") == version
        versions = {"version": version, "included": included_version(self._path, text)}
        return _json(versions | ({} if seen else {"text": text}))

    async def _player(self, request: Request) -> Response:
        if (page := self._players.get(request.path_params["number"])) is None:
            raise HTTPException(404, "This run is no longer kept. Press Run again.")
        return HTMLResponse(page.encode(errors="replace"))

    def _endpoint(
        self, job: Callable[[Draft], Awaitable[Answer]]
    ) -> Callable[[Request], Awaitable[Response]]:
        async def endpoint(request: Request) -> Response:
            work = asyncio.ensure_future(job(await _draft(request, self._seconds.upload)))
            # The page drops a request once the text has changed, and then the work is dropped too.
            gone = asyncio.ensure_future(request.receive())
            try:
                await asyncio.wait([work, gone], return_when=asyncio.FIRST_COMPLETED)
                return _json(work.result()) if work.done() else Response(status_code=204)
            finally:
                work.cancel()
                gone.cancel()

        return endpoint

    async def _highlight(self, draft: Draft) -> Answer:
        return await _attempt(self._highlighter, "highlight", draft, self._seconds.check)

    async def _check(self, draft: Draft) -> Answer:
        builds = (_attempt(self._builders, "check", each, self._seconds.check) for each in draft.per_abi())
        return {"builds": await asyncio.gather(*builds)}

    async def _figure(self, draft: Draft) -> Answer:
        return await _attempt(self._builders, "figure", draft, self._seconds.check)

    async def _run(self, draft: Draft) -> Answer:
        answer = await _attempt(self._builders, "run", draft, self._seconds.run)
        if "page" not in answer:
            return answer
        number = next(self._numbers)
        self._players[number] = answer["page"]
        self._players.pop(number - _PLAYERS_KEPT, None)
        return {"player": f"player/{number}"}


async def _attempt(pool: Pool, job: str, draft: Draft, seconds: float) -> Answer:
    try:
        return await pool.do(job, draft, seconds)
    except CallframeError as error:
        return {"problems": error_problems(error, "")}


async def _draft(request: Request, seconds: float) -> Draft:
    body = bytearray()
    try:
        async with asyncio.timeout(seconds):
            async for chunk in request.stream():
                body += chunk
                if len(body) > REQUEST_BYTES:
                    raise HTTPException(
                        413, f"it is larger than the workbench's limit of {TEXT_BYTES >> 10} KiB"
                    )
        return read_draft(bytes(body))
    except (TimeoutError, ClientDisconnect):
        raise HTTPException(408, "the request did not arrive in time") from None
    except CallframeError as error:
        raise HTTPException(400, for_page(error.message)) from None


def _json(answer: Answer) -> Response:
    """As ASCII, since a message may quote bytes that are no UTF-8."""
    return Response(json.dumps(answer, separators=(",", ":")), media_type="application/json")
