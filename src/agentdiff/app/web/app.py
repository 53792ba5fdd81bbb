"""The server: who is let in, and what is shown while a page is being made or cannot be."""

import asyncio
import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial

from aiohttp import web

from agentdiff.app.source import NotFound, Source
from agentdiff.app.web.addresses import Query
from agentdiff.app.web.pages import PAGES, fill
from agentdiff.model.errors import AgentdiffError
from agentdiff.report.html.templating import CONTENT_POLICY
from agentdiff_collector.access import HEALTH_PATH, Access, page_guard
from agentdiff_collector.errors import CollectorError

PATIENCE_SECONDS = 1.5
"""A page that takes longer says so, and the browser asks again."""

_MOST_AT_ONCE = 16
_UNCLAIMED_SECONDS = 10
_HEADERS = {
    "Content-Security-Policy": f"{CONTENT_POLICY}; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}


def application(source: Source, access: Access, *, patience: float = PATIENCE_SECONDS) -> web.Application:
    """Only GET is routed, and no page writes to the store."""
    making: dict[str, asyncio.Future[tuple[int, str]]] = {}

    def forget(key: str, work: asyncio.Future[tuple[int, str]]) -> None:
        if making.get(key) is work:
            del making[key]

    async def page(request: web.Request) -> web.Response:
        key, query = request.raw_path, Query(request.rel_url.raw_query_string)
        if key not in making:
            if sum(not work.done() for work in making.values()) >= _MOST_AT_ONCE:
                return _response(503, fill("loading.html", query), again_in=2)
            making[key] = _in_background(partial(_make, request.path, source, query))
            later = asyncio.get_running_loop().call_later
            making[key].add_done_callback(lambda work: later(_UNCLAIMED_SECONDS, forget, key, work))
        work = making[key]
        await asyncio.wait([work], timeout=patience)
        if not work.done():
            return _response(202, fill("loading.html", query), again_in=0)
        forget(key, work)
        return _response(*work.result())

    async def health(_: web.Request) -> web.Response:
        return web.Response(text="ok")

    app = web.Application(middlewares=[page_guard(access)])
    app.add_routes([web.get(HEALTH_PATH, health), web.get("/{path:.*}", page)])
    return app


def _make(path: str, source: Source, query: Query) -> tuple[int, str]:
    try:
        if path not in PAGES:
            raise NotFound("there is no such page.")
        return 200, PAGES[path](source, query)
    except (AgentdiffError, CollectorError, OSError) as error:
        status = 404 if isinstance(error, NotFound) else 400 if isinstance(error, AgentdiffError) else 500
        message = str(error)
    except Exception as error:
        logging.getLogger(__name__).exception("cannot make %s", path)
        status, message = 500, f"{error!r}. This is a bug in agentdiff, and its terminal shows where."
    return status, fill("error.html", query, message=message, path=path)


def _in_background(make: Callable[[], tuple[int, str]]) -> asyncio.Future[tuple[int, str]]:
    """On a daemon thread, since a pool's threads would keep Ctrl-C waiting for a long comparison."""
    result: Future[tuple[int, str]] = Future()
    threading.Thread(target=lambda: result.set_result(make()), daemon=True).start()
    return asyncio.wrap_future(result)


def _response(status: int, page: str, *, again_in: int | None = None) -> web.Response:
    headers = _HEADERS | ({} if again_in is None else {"Refresh": str(again_in)})
    return web.Response(status=status, text=page, content_type="text/html", headers=headers)
