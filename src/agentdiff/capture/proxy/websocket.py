"""Passes a WebSocket through unread, so that an agent which uses one still works while it is redirected."""

import asyncio

import aiohttp
from aiohttp import web
from multidict import CIMultiDict
from yarl import URL

from agentdiff.capture.proxy.upstreams import Upstream

_Socket = web.WebSocketResponse | aiohttp.ClientWebSocketResponse


async def relay_websocket(
    client: aiohttp.ClientSession,
    request: web.Request,
    url: URL,
    headers: CIMultiDict[str],
    upstream: Upstream,
) -> web.StreamResponse:
    offered = [name.strip() for name in headers.get("Sec-WebSocket-Protocol", "").split(",") if name.strip()]
    others = [
        (name, value) for name, value in headers.items() if not name.lower().startswith("sec-websocket-")
    ]
    async with client.ws_connect(
        url, headers=others, protocols=offered, proxy=upstream.proxy, ssl=upstream.tls(), max_msg_size=0
    ) as provider:
        agent = web.WebSocketResponse(
            protocols=[provider.protocol] if provider.protocol else (), max_msg_size=0
        )
        await agent.prepare(request)
        await asyncio.gather(_copy(agent, provider), _copy(provider, agent), return_exceptions=True)
    return agent


async def _copy(source: _Socket, sink: _Socket) -> None:
    try:
        async for message in source:
            if message.type is aiohttp.WSMsgType.TEXT:
                await sink.send_str(message.data)
            elif message.type is aiohttp.WSMsgType.BINARY:
                await sink.send_bytes(message.data)
    finally:
        await sink.close(code=source.close_code or aiohttp.WSCloseCode.OK)
