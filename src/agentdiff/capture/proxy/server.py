"""The proxy's HTTP server.

A path is `/SECRET/LANE/UPSTREAM/...`: the repeat, the process within it, and the variable that the client
read. So a request can reach only a provider that the user's environment names.
"""

import asyncio
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import aiohttp
import msgspec
from aiohttp import web

from agentdiff.capture.proxy.handler import RequestHandler, remove_added_headers
from agentdiff.capture.proxy.traffic import Announcement, Traffic

LARGEST_REQUEST = 256 * 2**20

_LONGEST_HEADER = 2**16
_ADDED_BY_AIOHTTP = ("Accept", "Accept-Encoding", "Content-Type", "User-Agent")


class Proxy:
    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.origin = ""
        self._loop = loop
        self._traffic: dict[str, Traffic] = {}
        self._handlers: dict[asyncio.Task[object] | None, Traffic] = {}

    @contextmanager
    def serving(self, traffic: Traffic) -> Iterator[dict[str, str]]:
        """Accept this traffic during the block. Gives the variables that point an agent at the proxy."""
        self._traffic[traffic.secret] = traffic
        try:
            yield traffic.variables(self.origin)
        finally:
            del self._traffic[traffic.secret]

    def stop_recording(self, traffic: Traffic) -> None:
        """Complete `traffic.calls`. Later requests, such as a scorer's, are passed on but not kept."""
        asyncio.run_coroutine_threadsafe(self._end_requests(traffic), self._loop).result()

    async def _end_requests(self, traffic: Traffic) -> None:
        traffic.is_recording = False
        if open_ := [task for task, owner in self._handlers.items() if task and owner is traffic]:
            # The process has ended, but the last bytes of a response, with its usage, may be on their way.
            for task in (await asyncio.wait(open_, timeout=0.5))[1]:
                task.cancel()
            await asyncio.wait(open_)

    async def _start(self) -> None:
        self._client = aiohttp.ClientSession(
            # Servers close an idle connection after as little as five seconds.
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=4),
            # The agent's own timeout applies, and nothing is remembered between its requests.
            timeout=aiohttp.ClientTimeout(total=None),
            cookie_jar=aiohttp.DummyCookieJar(),
            auto_decompress=False,
            skip_auto_headers=_ADDED_BY_AIOHTTP,
            max_field_size=_LONGEST_HEADER,
        )
        app = web.Application(client_max_size=LARGEST_REQUEST)
        app.router.add_route("*", "/{secret}/{lane}/{rest:.*}", self._handle)
        app.on_response_prepare.append(remove_added_headers)
        self._runner = web.AppRunner(
            app, access_log=None, auto_decompress=False, max_field_size=_LONGEST_HEADER, shutdown_timeout=0.1
        )
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=1024).start()
        self.origin = f"http://127.0.0.1:{self._runner.addresses[0][1]}"

    async def _close(self) -> None:
        await self._runner.cleanup()
        await self._client.close()

    async def _handle(self, request: web.Request) -> web.StreamResponse:
        _, secret, lane, route, *rest = request.rel_url.raw_path.split("/")
        if (traffic := self._traffic.get(secret)) is None:
            raise web.HTTPNotFound
        if route in ("task", "select"):
            return _control(traffic, lane, route, await request.read())
        if not route.isdecimal() or int(route) >= len(traffic.upstreams):
            raise web.HTTPNotFound
        self._handlers[asyncio.current_task()] = traffic
        try:
            handler = RequestHandler(self._client, request, traffic, traffic.upstreams[int(route)], rest)
            return await handler.run(lane)
        finally:
            del self._handlers[asyncio.current_task()]


@contextmanager
def running_proxy() -> Iterator[Proxy]:
    """Serve on a free port of loopback, from a background thread."""
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, name="agentdiff-proxy", daemon=True)
    thread.start()
    proxy = Proxy(loop)
    asyncio.run_coroutine_threadsafe(proxy._start(), loop).result()
    try:
        yield proxy
    finally:
        asyncio.run_coroutine_threadsafe(proxy._close(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


def _control(traffic: Traffic, lane: str, route: str, body: bytes) -> web.Response:
    """Answer `announcing.client`."""
    try:
        if route == "select":
            return web.json_response(traffic.select(msgspec.json.decode(body, type=list[str])))
        return web.json_response(traffic.announce(lane, msgspec.json.decode(body, type=Announcement)))
    except msgspec.DecodeError as error:
        raise web.HTTPBadRequest(text=str(error)) from None
