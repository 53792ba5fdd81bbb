"""Passes one request on, and its response back as it comes. A copy is read once the response has ended."""

import asyncio
import time
from urllib.parse import unquote

import aiohttp
import msgspec
from aiohttp import web
from multidict import CIMultiDict, CIMultiDictProxy
from yarl import URL

from agentdiff.capture.proxy.apis import api_at
from agentdiff.capture.proxy.bodies import text_of
from agentdiff.capture.proxy.calls import Call
from agentdiff.capture.proxy.keys import keys_in, without_keys
from agentdiff.capture.proxy.stream_usage import UsageFolder, asking_for_usage, lacks_usage
from agentdiff.capture.proxy.traffic import Traffic
from agentdiff.capture.proxy.upstreams import Upstream
from agentdiff.capture.proxy.websocket import relay_websocket
from agentdiff.model.errors import AgentdiffError

# These describe one connection, and not the message (RFC 9110, section 7.6.1).
_HOP_BY_HOP = frozenset(
    {"connection", "keep-alive", "te", "trailer", "transfer-encoding", "upgrade", "expect", "host"}
    | {"proxy-authenticate", "proxy-authorization", "proxy-connection"}
)
_TAGS = {f"x-agentdiff-{name}": f"agentdiff.{name.replace('-', '_')}" for name in ("task", "run-id", "role")}
_STOP_SECONDS = 5
_UNREACHABLE = (aiohttp.ClientError, OSError, AgentdiffError)


class _ProviderResponse(web.StreamResponse):
    original: CIMultiDictProxy[str]
    """The headers as the provider sent them."""


class RequestHandler:
    """One request of the agent, from its arrival to the end of its response."""

    def __init__(
        self,
        client: aiohttp.ClientSession,
        request: web.Request,
        traffic: Traffic,
        upstream: Upstream,
        path: list[str],
    ) -> None:
        self._client, self._request, self._traffic, self._upstream = client, request, traffic, upstream
        self._path = upstream.path_for("/" + "/".join(path))
        self._headers = _end_to_end(request.headers, also_drop=("content-length", *_TAGS))
        if upstream.authorization:
            self._headers["Authorization"] = upstream.authorization
        self._keys = traffic.keys
        self._keys.update(keys_in(self._headers, request.query))
        self._call: Call | None = None
        self._received: list[bytes] = []
        self._encoding: str | None = None

    async def run(self, lane: str) -> web.StreamResponse:
        request, traffic = self._request, self._traffic
        started, task = time.time_ns(), traffic.running_in(lane)
        body = await request.read()
        if request.method == "POST" and (api := api_at(unquote(self._path))):
            self._call = Call(
                api=api,
                provider=self._upstream.provider or api.provider,
                path=unquote(self._path),
                start_ns=started,
                task=task,
                tags={
                    tag: unquote(request.headers[name])
                    for name, tag in _TAGS.items()
                    if name in request.headers
                },
            )
            self._call.read_request(self._readable(body, request.headers.get("Content-Encoding")))
            if traffic.is_recording:
                traffic.calls.append(self._call)
        elif request.method == "POST" or "Upgrade" in request.headers:
            traffic.unread.add(without_keys(self._path, self._keys))
        try:
            own = await self._own_answer()
            return await self._pass_on(body) if own is None else own
        finally:
            if call := self._call:
                call.end_ns = time.time_ns()
                call.read_response(self._readable(b"".join(self._received), self._encoding))
                if traffic.limit:
                    traffic.limit.charge(traffic.repeat, call)

    def _readable(self, body: bytes, encoding: str | None) -> str:
        return without_keys(text_of(body, encoding), self._keys)

    async def _own_answer(self) -> web.Response | None:
        """A recorded response or a refusal, if the request is not to reach the provider."""
        call, traffic = self._call, self._traffic
        if (player := traffic.player) and traffic.is_recording:
            if call and (recorded := player.answer(call)):
                return self._answer(recorded.status, recorded.content_type, recorded.body.encode())
            if player.is_offline:
                return self._refusal(400, player.explain_miss(call, f"{self._request.method} {self._path}"))
        if call and traffic.limit and traffic.limit.is_crossed:
            call.is_refused = True
            traffic.over_spend.set()
            # The runner now ends the process. An agent that saw an error first would report a failed task.
            await asyncio.sleep(_STOP_SECONDS if traffic.is_recording else 0)
            return self._refusal(402, "this request was not sent, because --max-spend has been reached")
        return None

    async def _pass_on(self, body: bytes) -> web.StreamResponse:
        request, upstream, call = self._request, self._upstream, self._call
        query = request.rel_url.raw_query_string
        url = URL(f"{upstream.origin}{self._path}{query and '?'}{query}", encoded=True)
        folder = None
        if call and lacks_usage(call, upstream) and "Content-Encoding" not in self._headers:
            body, folder = asking_for_usage(body), UsageFolder()
            self._headers["Accept-Encoding"] = "identity"
        if call:
            call.failure = "the process ended before the response did"
        try:
            if upstream.proxy and not upstream.proxy.startswith("http"):
                raise AgentdiffError("only an HTTP or HTTPS proxy can be used. Capture with --capture otlp.")
            if request.headers.get("Upgrade", "").lower() == "websocket":
                return await relay_websocket(self._client, request, url, self._headers, upstream)
            answer = await self._client.request(
                request.method,
                url,
                headers=self._headers,
                data=body or None,
                allow_redirects=False,
                proxy=upstream.proxy,
                ssl=upstream.tls(),
            )
        except _UNREACHABLE as error:
            through = " through the configured proxy" if upstream.proxy else ""
            return self._refusal(502, f"cannot reach {upstream.origin}{through}: {_cause(error)}")
        async with answer:
            return await self._stream(answer, folder if answer.status == 200 else None)

    async def _stream(self, answer: aiohttp.ClientResponse, folder: UsageFolder | None) -> web.StreamResponse:
        call, failure = self._call, None
        headers = _end_to_end(answer.headers, also_drop=("content-length",) if folder else ())
        response = _ProviderResponse(status=answer.status, reason=answer.reason, headers=headers)
        response.original = answer.headers
        self._encoding = answer.headers.get("Content-Encoding")
        if call:
            call.status, call.content_type = answer.status, answer.headers.get("Content-Type", "")
        try:
            await response.prepare(self._request)
            async for chunk in answer.content.iter_any():
                if call:
                    call.answered_ns = call.answered_ns or time.time_ns()
                    self._received.append(chunk)
                await response.write(folder.feed(chunk) if folder else chunk)
            if folder:
                await response.write(folder.flush())
        except _UNREACHABLE as error:
            transport = self._request.transport
            is_listening = transport is not None and not transport.is_closing()
            failure = f"the response broke off: {_cause(error)}" if is_listening else "the agent hung up"
            if transport:
                # Ending the response in good order would pass it off as whole.
                transport.close()
        if call:
            call.failure = None if answer.content.at_eof() and not answer.content.exception() else failure
        return response

    def _refusal(self, status: int, reason: str) -> web.Response:
        """An error in a shape that the clients of all three providers can read."""
        message = f"agentdiff: {without_keys(reason, self._keys)}"
        error = {"type": "error", "error": {"type": "agentdiff_error", "code": status, "message": message}}
        return self._answer(status, "application/json", msgspec.json.encode(error))

    def _answer(self, status: int, content_type: str, body: bytes) -> web.Response:
        if call := self._call:
            call.status, call.content_type, call.answered_ns = status, content_type, time.time_ns()
            call.failure, self._received = None, [body]
        return web.Response(status=status, body=body, headers={"Content-Type": content_type})


def _end_to_end(headers: CIMultiDictProxy[str], also_drop: tuple[str, ...]) -> CIMultiDict[str]:
    dropped = {*_HOP_BY_HOP, *also_drop, *map(str.strip, headers.get("Connection", "").lower().split(","))}
    return CIMultiDict((name, value) for name, value in headers.items() if name.lower() not in dropped)


async def remove_added_headers(request: web.Request, response: web.StreamResponse) -> None:
    """aiohttp fills in some headers that the provider may not have sent."""
    if isinstance(response, _ProviderResponse):
        for name in ("Content-Type", "Date", "Server"):
            if name not in response.original:
                response.headers.popall(name, None)


def _cause(error: Exception) -> str:
    """The text of a response error is left out, because it quotes the address with any key that is in it."""
    if isinstance(error, aiohttp.ClientResponseError):
        return f"status {error.status}, {error.message}"
    if isinstance(error, aiohttp.InvalidURL):
        return "the address is not valid"
    return str(error) or type(error).__name__
