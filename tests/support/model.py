"""A scripted model on a real socket, behind the APIs of OpenAI, Anthropic and Gemini.

    with scripted_model(by_prompt({"capital": [[("search", {"query": "x"})], "Canberra."]})) as model:
        OpenAI(base_url=model.url, api_key="unused")    # or pass model.environment to a process
        model.served                                    # every exchange, with the tokens that it reported

A script is any function from a Request to a reply: a text, or a list of (tool, arguments) issued together.
"""

import json
import re
import threading
import uuid
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.providers import encoded


@dataclass
class Request:
    system: str
    prompt: str
    """The latest user message that is not a tool's result."""
    step: int
    """How many times the model has spoken since that message."""
    tools: dict
    """The schema of each tool on offer, by name."""
    body: dict


@dataclass
class Exchange:
    request: Request
    text: str | None
    calls: list
    input_tokens: int
    cached_tokens: int
    output_tokens: int
    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    reports_streamed_usage: bool = True


@dataclass
class Model:
    url: str
    served: list

    @property
    def environment(self):
        return {
            "OPENAI_BASE_URL": self.url,
            "OPENAI_API_BASE": self.url,
            "OPENAI_API_KEY": "unused",
            "ANTHROPIC_BASE_URL": self.url.removesuffix("/v1"),
            "ANTHROPIC_API_KEY": "unused",
            "GOOGLE_GEMINI_BASE_URL": self.url.removesuffix("/v1"),
            "GEMINI_API_BASE": f"{self.url}beta",
            "GEMINI_API_KEY": "unused",
        }


def by_prompt(replies):
    """The script that gives, one after another, the replies of the first key found in the prompt."""

    def script(request):
        steps = next(steps for key, steps in replies.items() if key in request.prompt)
        return steps[min(request.step, len(steps) - 1)]

    return script


@contextmanager
def scripted_model(script, *, usage_on_request=False):
    """With `usage_on_request`, a Chat Completions stream has usage only if it asks, as at OpenAI."""
    served, stored = [], {}

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if model := re.search(r"models/(.+):", self.path):
                body["model"] = model[1]
            exchange = _exchange(_request(body, stored), script)
            options = body.get("stream_options") or {}
            exchange.reports_streamed_usage = not usage_on_request or bool(options.get("include_usage"))
            served.append(exchange)
            stored[f"resp_{exchange.id}"] = exchange.request
            kind, pieces = encoded(self.path, exchange)
            payload = "".join(pieces).encode()
            self.send_response(200)
            self.send_header("Content-Type", kind)
            self.send_header("Request-Id", f"req_{exchange.id}")
            self.send_header("Content-Length", str(len(payload)))
            self.end_headers()
            self.wfile.write(payload)

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield Model(f"http://127.0.0.1:{server.server_port}/v1", served)
        finally:
            server.shutdown()


def _request(body, stored):
    messages = body.get("messages") or body.get("contents") or body["input"]
    if isinstance(messages, str):
        messages = [{"role": "user", "content": messages}]
    system, prompt, step, speaking = body.get("instructions") or "", "", 0, False
    if previous := stored.get(body.get("previous_response_id")):
        prompt, step = previous.prompt, previous.step + 1
    for message in messages:
        role, content = message.get("role"), message.get("content") or message.get("parts") or ""
        text = content if isinstance(content, str) else "".join(part.get("text", "") for part in content)
        speaks = role in ("assistant", "model") or message.get("type") in ("function_call", "item_reference")
        if role in ("system", "developer"):
            system += text
        elif role == "user" and text:
            prompt, step = text, 0
        step += speaks and not speaking
        speaking = speaks
    tools = [tool.get("function", tool) for tool in body.get("tools") or ()]
    return Request(system, prompt, step, {tool.get("name"): tool.get("parameters") for tool in tools}, body)


def _exchange(request, script):
    reply = script(request)
    text, calls = (reply, []) if isinstance(reply, str) else (None, reply)
    input_tokens = 200 + 60 * request.step + len(request.prompt) // 4
    return Exchange(request, text, calls, input_tokens, 128 if request.step else 0, 8 + len(str(reply)) // 4)


@contextmanager
def raw_server(answer, tls=None):
    """A server on loopback whose every request is answered by `answer(handler, body)`. Gives its address."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_POST(self):
            answer(self, self.rfile.read(int(self.headers.get("Content-Length", 0))))

        do_GET = do_POST

        def reply(self, body, status=200, headers=()):
            data = body if isinstance(body, bytes) else json.dumps(body).encode()
            self.send_response_only(status)
            for name, value in (*headers, ("Content-Length", len(data))):
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(data)

        def begin_stream(self):
            self.send_response_only(200)
            self.send_header("Content-Type", "text/event-stream")
            self.send_header("Transfer-Encoding", "chunked")
            self.end_headers()

        def chunk(self, data):
            self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
