"""OTLP over HTTP, with /healthz and /metrics beside it."""

import asyncio
import logging
import socket
import threading
import time
import zlib
from collections.abc import Coroutine, Iterator
from contextlib import nullcontext
from typing import Any

from aiohttp import web
from google.protobuf.json_format import MessageToJson
from google.protobuf.message import Message
from prometheus_client import CONTENT_TYPE_LATEST

from agentdiff_collector import limits
from agentdiff_collector.access import HEALTH_PATH, Access
from agentdiff_collector.errors import InvalidInput
from agentdiff_collector.otlp import Signal, json_items, protobuf_items
from agentdiff_collector.server.answers import Failure, failure_of, overloaded, response_of, too_large
from agentdiff_collector.server.batch import Decoder
from agentdiff_collector.server.budget import Share
from agentdiff_collector.server.connections import Connection, Connections
from agentdiff_collector.server.intake import Intake
from agentdiff_collector.server.monitor import Monitor

_JSON, _PROTOBUF = "application/json", "application/x-protobuf"
_DECODERS: dict[str, Decoder] = {
    _PROTOBUF: protobuf_items,
    "application/protobuf": protobuf_items,
    _JSON: json_items,
}
_SIGNALS = {f"/v1/{signal.value}": signal for signal in Signal}
_GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS

# aiohttp logs a traceback for every request that is not HTTP. It has answered 400, which is enough.
_PARSER_LOG = logging.Logger("agentdiff.http", logging.CRITICAL)


class HttpServer:
    """Runs on an event loop in a thread of its own."""

    def __init__(self, listener: socket.socket, access: Access, intake: Intake, monitor: Monitor) -> None:
        self._access, self._intake, self._monitor = access, intake, monitor
        self._listener, self._tls = listener, access.ssl_context()
        self._connections = Connections()
        self._under_way = 0
        self._draining = False

    def start(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="agentdiff-http", daemon=True)
        self._thread.start()
        self._call(self._listen())

    def stop(self, grace: float) -> None:
        """Take no more requests, and give those under way `grace` seconds to be answered."""
        self._call(self._drain(grace))
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def _call(self, work: Coroutine[Any, Any, None]) -> None:
        asyncio.run_coroutine_threadsafe(work, self._loop).result()

    async def _listen(self) -> None:
        self._handlers = web.Server(self._handle, auto_decompress=False, access_log=None, logger=_PARSER_LOG)
        self._server = await self._loop.create_server(
            lambda: Connection(self._handlers(), self._connections),
            sock=self._listener,
            backlog=limits.CONNECTIONS,
            ssl=self._tls,
            ssl_handshake_timeout=limits.HEADER_SECONDS if self._tls else None,
        )

    async def _drain(self, grace: float) -> None:
        self._draining = True
        self._server.close()
        # aiohttp's own shutdown stops reading, which would cut off a body that is still arriving.
        deadline = time.monotonic() + grace
        while self._under_way and time.monotonic() < deadline:
            await asyncio.sleep(0.01)
        self._handlers.pre_shutdown()
        await self._handlers.shutdown(1)
        await asyncio.sleep(0)

    async def _handle(self, request: web.BaseRequest) -> web.Response:
        connection = request.transport and request.transport.get_protocol()
        signal = _SIGNALS.get("/" + request.path.strip("/"))
        with connection.busy() if isinstance(connection, Connection) else nullcontext():
            self._under_way += 1
            try:
                return await self._route(request, signal)
            except Exception as error:
                failure = failure_of(error)
                self._monitor.refused("http", signal, failure)
                return _refusal(request, failure)
            finally:
                self._under_way -= 1

    async def _route(self, request: web.BaseRequest, signal: Signal | None) -> web.Response:
        if self._draining:
            raise Failure(503, "the collector is shutting down")
        if request.path == HEALTH_PATH:
            return web.Response(text="ok\n")
        if refusal := self._access.refusal(request.headers):
            raise Failure(refusal.status, refusal.message)
        if request.path == "/metrics":
            return web.Response(
                body=self._monitor.exposition(), headers={"Content-Type": CONTENT_TYPE_LATEST}
            )
        if signal is None:
            raise Failure(
                404, "there is nothing at this path. Post spans to /v1/traces, and logs to /v1/logs."
            )
        if request.method != "POST":
            raise Failure(405, "export requests use POST")
        return await self._export(request, signal)

    async def _export(self, request: web.BaseRequest, signal: Signal) -> web.Response:
        started, body = time.monotonic(), bytearray()
        try:
            if (decoder := _DECODERS.get(request.content_type)) is None:
                raise Failure(415, f"the Content-Type must be {_PROTOBUF} or {_JSON}")
            with self._intake.budget.share() as share:
                await _read_into(body, request, share)
                receipt = await asyncio.wrap_future(
                    self._intake.export(signal, body, decoder, request.headers)
                )
        except Exception as error:
            if not (failure := failure_of(error)).retryable:
                status = failure.http_status
                await asyncio.to_thread(
                    self._monitor.lost, signal, status, str(failure), request.headers, body
                )
            raise
        if receipt.rejected:
            await asyncio.to_thread(self._monitor.lost, signal, 200, receipt.message, request.headers, body)
        self._monitor.acknowledged("http", signal, receipt, started)
        return _response(request, 200, response_of(signal, receipt))


async def _read_into(body: bytearray, request: web.BaseRequest, share: Share) -> None:
    """The body is decompressed as it arrives, so that no more of it is held than there is room for."""
    encoding = request.headers.get("Content-Encoding", "").strip().lower()
    if encoding not in ("", "identity", "gzip", "deflate"):
        raise Failure(415, "the Content-Encoding must be gzip or deflate, or absent")
    if (request.content_length or 0) > limits.REQUEST_BYTES:
        raise too_large()
    if request.headers.get("Expect", "").lower() == "100-continue" and request.transport:
        request.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
    inflater = _Inflater() if encoding in ("gzip", "deflate") else None
    received, patience = 0, limits.QUEUE_SECONDS
    try:
        async with asyncio.timeout(limits.BODY_SECONDS):
            async for chunk in request.content.iter_any():
                received += len(chunk)
                for piece in inflater.inflate(chunk) if inflater else (chunk,):
                    if max(received, len(body) + len(piece)) > limits.REQUEST_BYTES:
                        raise too_large()
                    patience -= await _wait_for_room(share, len(piece), patience)
                    body += piece
    except TimeoutError:
        raise Failure(408, f"the body did not arrive within {limits.BODY_SECONDS:g} seconds") from None
    except (ConnectionError, web.RequestPayloadError):
        raise InvalidInput("the body was cut short") from None
    if inflater and received and not inflater.finished:
        raise InvalidInput("the compressed body was cut short")


async def _wait_for_room(share: Share, size: int, seconds: float) -> float:
    """How long it took."""
    granted, started = share.grow(size), time.monotonic()
    if not granted.done():
        try:
            await asyncio.wait_for(asyncio.wrap_future(granted), seconds)
        except TimeoutError:
            raise overloaded() from None
    return time.monotonic() - started


class _Inflater:
    def __init__(self) -> None:
        self._stream = zlib.decompressobj(_GZIP_OR_ZLIB)

    @property
    def finished(self) -> bool:
        return self._stream.eof

    def inflate(self, data: bytes) -> Iterator[bytes]:
        while data:
            if self._stream.eof:
                # gzip allows one member after another.
                self._stream = zlib.decompressobj(_GZIP_OR_ZLIB)
            try:
                yield self._stream.decompress(data, limits.MIB)
            except zlib.error:
                raise InvalidInput("the body is not compressed as its Content-Encoding says") from None
            data = self._stream.unused_data if self._stream.eof else self._stream.unconsumed_tail


def _response(request: web.BaseRequest, status: int, message: Message) -> web.Response:
    """Protobuf for a sender of protobuf, and JSON for all others, who may be people."""
    if _DECODERS.get(request.content_type) is protobuf_items:
        return web.Response(status=status, body=message.SerializeToString(), content_type=_PROTOBUF)
    return web.Response(status=status, body=MessageToJson(message, indent=None).encode(), content_type=_JSON)


def _refusal(request: web.BaseRequest, failure: Failure) -> web.Response:
    response = _response(request, failure.http_status, failure.status())
    response.headers.update(
        {
            401: {"WWW-Authenticate": "Bearer"},
            405: {"Allow": "POST"},
            503: {"Retry-After": str(limits.RETRY_SECONDS)},
        }.get(failure.http_status, {})
    )
    if not request.content.is_eof():
        response.force_close()
    return response
