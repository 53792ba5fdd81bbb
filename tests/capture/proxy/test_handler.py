"""What the agent and the provider each see with the proxy between them."""

import asyncio
import gzip
import http.client
import json
import socket
import ssl
import threading
import zlib
from dataclasses import replace

import aiohttp
import pyarrow as pa
import pytest
import trustme
from aiohttp import web

from tests.support.model import raw_server, scripted_model

ASK = {"model": "gpt-4o", "messages": [{"role": "user", "content": "Hello"}]}
USAGE = {"prompt_tokens": 11, "completion_tokens": 2}
REPLY = {
    "choices": [{"message": {"role": "assistant", "content": "Hi"}, "finish_reason": "stop"}],
    "usage": USAGE,
}
KEY = "not-a-real-key-0123456789"


def event(text, finish=None):
    chunk = {"choices": [{"delta": {"content": text}, "finish_reason": finish}]}
    return f"data: {json.dumps(chunk)}\n\n".encode()


def test_both_ends_see_the_same_status_headers_and_bytes(through):
    seen, sent = (
        [],
        [("Set-Cookie", "a=1"), ("Set-Cookie", "b=2"), ("Retry-After", "7"), ("Location", "/moved")],
    )

    def answer(handler, body):
        seen.append((handler.path, dict(handler.headers), body))
        handler.reply(b"\xff not JSON", 307, sent)

    with raw_server(answer) as url:
        agent = through(f"{url}/v1")
        for _ in range(2):
            response = agent.send(
                "/chat/completions?a=%2F+b", b'{ "model" : 1', {"X-Own": "1", "X-Agentdiff-Task": "t"}
            )
            assert (response.status, response.read()) == (307, b"\xff not JSON")
            assert response.getheaders() == [*sent, ("Content-Length", "10")]
    own = {
        "Host": url.removeprefix("http://"),
        "Accept-Encoding": "identity",
        "X-Own": "1",
        "Content-Length": "13",
    }
    assert seen == [("/v1/chat/completions?a=%2F+b", own, b'{ "model" : 1')] * 2
    assert [(run.task, run.llm_calls, run.input_tokens) for run in agent.runs()] == [("t", 1, None)] * 2


def test_a_chunk_reaches_the_agent_before_the_next_is_written(through):
    received = threading.Event()

    def answer(handler, body):
        handler.begin_stream()
        handler.chunk(event("One "))
        assert received.wait(60)
        for data in (event("two", "stop")[:20], event("two", "stop")[20:], b""):
            handler.chunk(data)

    with raw_server(answer) as url:
        agent = through(url)
        response = agent.send("/chat/completions", ASK | {"stream": True})
        assert response.read1() == event("One ")
        received.set()
        assert response.read() == event("two", "stop")
    [run] = agent.runs()
    assert (run.output, run.input_tokens, run.steps[0].is_error) == ("One two", None, False)


def test_a_stream_that_breaks_off_breaks_for_the_agent_too_and_is_an_error(through):
    def answer(handler, body):
        handler.begin_stream()
        handler.chunk(event("One "))
        handler.close_connection = True

    with raw_server(answer) as url, pytest.raises(http.client.IncompleteRead):
        agent = through(url)
        agent.send("/chat/completions", ASK | {"stream": True}).read()
    assert agent.runs()[0].steps[0].is_error


@pytest.mark.parametrize(
    ("encoding", "compress"),
    [
        ("gzip", gzip.compress),
        ("deflate", zlib.compress),
        ("br", lambda data: pa.compress(data, "brotli", asbytes=True)),
        ("zstd", lambda data: pa.compress(data, "zstd", asbytes=True)),
    ],
)
def test_compressed_bodies_pass_as_they_are_and_are_read(through, encoding, compress):
    request, reply, seen = compress(json.dumps(ASK).encode()), compress(json.dumps(REPLY).encode()), []

    def answer(handler, body):
        seen.append(body)
        handler.reply(reply, headers=[("Content-Encoding", encoding)])

    with raw_server(answer) as url:
        agent = through(url)
        assert agent.send("/chat/completions", request, {"Content-Encoding": encoding}).read() == reply
    assert seen == [request] and [(run.task, run.input_tokens) for run in agent.runs()] == [("Hello", 11)]


def test_an_unreachable_provider_gives_a_502_that_names_the_cause(through):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        agent = through(f"http://user:{KEY}@127.0.0.1:{closed.getsockname()[1]}/v1")
        response = agent.send(f"/chat/completions?key={KEY}", ASK)
        message = json.load(response)["error"]["message"]
        assert (
            response.status == 502 and f"cannot reach http://127.0.0.1:{closed.getsockname()[1]}:" in message
        )
    assert "Connect call failed" in message and KEY not in message + repr(agent.spans())


def test_a_retry_stays_in_its_run_and_the_key_in_an_error_is_not_stored(through):
    replies = iter([({"error": {"message": f"Slow down, {KEY}"}}, 429), (REPLY, 200)])
    with raw_server(lambda handler, body: handler.reply(*next(replies))) as url:
        agent = through(url)
        bodies = [
            agent.send("/chat/completions", ASK, {"Authorization": f"Bearer {KEY}"}).read() for _ in "12"
        ]
    [run], spans = agent.runs(), agent.spans()
    assert KEY in bodies[0].decode() and KEY not in repr(spans)
    assert [step.is_error for step in run.steps] == [True, False] and run.error is None
    assert (spans[1].attributes["error.type"], spans[1].status_message) == ("429", "Slow down, [REDACTED]")
    assert spans[2].attributes["http.request.resend_count"] == 1


def test_it_relays_only_to_the_configured_provider_and_only_for_who_has_the_address(through):
    reached = []
    with (
        raw_server(lambda handler, body: (reached.append(handler.headers["Host"]), handler.reply({}))) as url,
        raw_server(lambda handler, body: (reached.append("other"), handler.reply({}))) as other,
    ):
        agent, host = through(url), other.removeprefix("http://")
        assert agent.base.hostname == "127.0.0.1"
        for method, target, status in [
            ("GET", f"{other}/models", 404),
            ("CONNECT", host, 404),
            ("GET", "/unknown/0/0/models", 404),
            ("GET", f"/{agent.traffic.secret}/0/1/models", 404),
            ("GET", f"{agent.base.path}//{host}/models", 200),
            ("GET", f"{agent.base.path}/@{host}/models", 200),
        ]:
            connection = http.client.HTTPConnection(agent.base.netloc)
            connection.request(method, target, headers={"Host": host})
            assert connection.getresponse().status == status, target
    assert reached == [url.removeprefix("http://")] * 2


def test_the_users_certificates_apply_upstream(through, tmp_path):
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with raw_server(lambda handler, body: handler.reply(REPLY), tls) as url:
        assert through(url, {"NODE_EXTRA_CA_CERTS": str(tmp_path / "ca.pem")}).chat([])["content"] == "Hi"
        assert b"CERTIFICATE_VERIFY_FAILED" in through(url).send("/chat/completions", ASK).read()
        missing = through(url, {"SSL_CERT_FILE": str(tmp_path / "gone.pem")})
        assert b"cannot load the certificates in" in missing.send("/chat/completions", ASK).read()


def test_the_users_http_proxy_applies_upstream_unless_the_host_is_exempt(through):
    seen = []

    def answer(handler, body):
        seen.append(handler.path)
        handler.reply(REPLY)

    with raw_server(answer) as url, raw_server(answer) as corporate:
        through(url, {"HTTP_PROXY": corporate}).chat([])
        through(url, {"HTTP_PROXY": corporate, "NO_PROXY": "127.0.0.1"}).chat([])
    assert seen == [f"{url}/chat/completions", "/chat/completions"]


@pytest.mark.parametrize("is_default", [True, False])
def test_streamed_usage_is_asked_for_only_where_the_client_would_have_and_adds_no_event(through, is_default):
    with scripted_model(lambda request: "Hi", usage_on_request=True) as model:
        agent = through(model.url, change=lambda upstream: replace(upstream, is_default=is_default))
        *events, done, _ = (
            agent.send("/chat/completions", ASK | {"stream": True}).read().decode().split("\n\n")
        )
    chunks = [json.loads(each.removeprefix("data: ")) for each in events]
    assert done == "data: [DONE]" and [len(chunk["choices"]) for chunk in chunks] == [1, 1, 1]
    tokens = model.served[0].input_tokens if is_default else None
    assert agent.runs()[0].input_tokens == chunks[-1].get("usage", {}).get("prompt_tokens") == tokens


def test_a_websocket_passes_through_and_is_named_as_unread(through):
    async def echo(request):
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        await socket.send_str(f"{await socket.receive_str()} {request.headers['Authorization']}")
        return socket

    async def talk():
        runner = web.ServerRunner(web.Server(echo))
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        agent = through(f"http://127.0.0.1:{runner.addresses[0][1]}")
        async with (
            aiohttp.ClientSession(headers={"Authorization": "key"}) as client,
            client.ws_connect(f"{agent.base.geturl()}/realtime") as socket,
        ):
            await socket.send_str("hello")
            heard = await socket.receive_str()
        await runner.cleanup()
        return heard, agent.traffic.unread

    assert asyncio.run(talk()) == ("hello key", {"/realtime"})
