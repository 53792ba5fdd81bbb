"""A scripted model on a real socket, behind OpenAI's two APIs and Anthropic's streamed one.

    with scripted_model(by_prompt({"capital": [[("search", {"query": "x"})], "Canberra."]})) as model:
        OpenAI(base_url=model.url, api_key="unused")    # or pass model.environment to a process
        model.served                                    # every exchange, with the tokens that it reported

A script is any function from a Request to a reply: a text, or a list of (tool, arguments) issued together.
"""

import json
import threading
import uuid
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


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
        }


def by_prompt(replies):
    """The script that gives, one after another, the replies of the first key found in the prompt."""

    def script(request):
        steps = next(steps for key, steps in replies.items() if key in request.prompt)
        return steps[min(request.step, len(steps) - 1)]

    return script


@contextmanager
def scripted_model(script):
    served = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            exchange = _exchange(_request(body), script)
            served.append(exchange)
            if self.path.endswith("/responses"):
                kind, payload = "application/json", json.dumps(_response(exchange))
            elif "/messages" in self.path:
                events = [
                    f"event: {each['type']}\ndata: {json.dumps(each)}\n\n" for each in _events(exchange)
                ]
                kind, payload = "text/event-stream", "".join(events)
            elif body.get("stream"):
                events = [*map(json.dumps, _chunks(exchange)), "[DONE]"]
                kind, payload = "text/event-stream", "".join(f"data: {event}\n\n" for event in events)
            else:
                kind, payload = "application/json", json.dumps(_completion(exchange))
            self.send_response(200)
            self.send_header("Content-Type", kind)
            self.send_header("Request-Id", f"req_{exchange.id}")
            self.send_header("Content-Length", str(len(payload)))
            self.end_headers()
            self.wfile.write(payload.encode())

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield Model(f"http://127.0.0.1:{server.server_port}/v1", served)
        finally:
            server.shutdown()


def _request(body):
    messages = body.get("messages") or body["input"]
    if isinstance(messages, str):
        messages = [{"role": "user", "content": messages}]
    system, prompt, step, speaking = body.get("instructions") or "", "", 0, False
    for message in messages:
        role, content = message.get("role"), message.get("content") or ""
        text = content if isinstance(content, str) else "".join(part.get("text", "") for part in content)
        speaks = role == "assistant" or message.get("type") == "function_call"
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


def _tool_calls(exchange):
    return [
        {
            "id": f"call_{exchange.id[:20]}{index}",
            "type": "function",
            "function": {"name": name, "arguments": json.dumps(arguments)},
        }
        for index, (name, arguments) in enumerate(exchange.calls)
    ]


def _completion(exchange):
    message = {"role": "assistant", "content": exchange.text}
    if exchange.calls:
        message["tool_calls"] = _tool_calls(exchange)
    return {
        "id": f"chatcmpl-{exchange.id}",
        "object": "chat.completion",
        "created": 1_700_000_000,
        "model": exchange.request.body["model"],
        "choices": [
            {"index": 0, "message": message, "finish_reason": "tool_calls" if exchange.calls else "stop"}
        ],
        "usage": {
            "prompt_tokens": exchange.input_tokens,
            "completion_tokens": exchange.output_tokens,
            "total_tokens": exchange.input_tokens + exchange.output_tokens,
            "prompt_tokens_details": {"cached_tokens": exchange.cached_tokens},
        },
    }


def _chunks(exchange):
    whole = _completion(exchange) | {"object": "chat.completion.chunk"}
    (choice,), usage = whole.pop("choices"), whole.pop("usage")
    deltas = [{"role": "assistant", "content": exchange.text}]
    deltas += [{"tool_calls": [call | {"index": index}]} for index, call in enumerate(_tool_calls(exchange))]
    for delta in deltas:
        yield whole | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
    yield whole | {"choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]}
    yield whole | {"choices": [], "usage": usage}


def _response(exchange):
    done = {"status": "completed"}
    output = [
        {"type": "function_call", "id": f"fc_{call['id']}", "call_id": call["id"], **call["function"], **done}
        for call in _tool_calls(exchange)
    ]
    if exchange.text is not None:
        content = [{"type": "output_text", "text": exchange.text, "annotations": []}]
        output = [
            {"type": "message", "id": f"msg_{exchange.id}", "role": "assistant", "content": content, **done}
        ]
    return {
        "id": f"resp_{exchange.id}",
        "object": "response",
        "created_at": 1_700_000_000,
        "model": exchange.request.body["model"],
        "instructions": exchange.request.body.get("instructions"),
        "output": output,
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": exchange.request.body.get("tools") or [],
        "usage": {
            "input_tokens": exchange.input_tokens,
            "input_tokens_details": {"cached_tokens": exchange.cached_tokens, "cache_write_tokens": 0},
            "output_tokens": exchange.output_tokens,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": exchange.input_tokens + exchange.output_tokens,
        },
        **done,
    }


def _events(exchange):
    usage = {
        "input_tokens": exchange.input_tokens - exchange.cached_tokens,
        "cache_read_input_tokens": exchange.cached_tokens,
        "output_tokens": exchange.output_tokens,
    }
    message = {"id": f"msg_{exchange.id}", "type": "message", "role": "assistant", "content": []}
    yield {
        "type": "message_start",
        "message": message | {"model": exchange.request.body["model"], "usage": usage},
    }
    blocks = [
        (
            {"type": "tool_use", "id": call["id"], "name": call["function"]["name"], "input": {}},
            {"type": "input_json_delta", "partial_json": call["function"]["arguments"]},
        )
        for call in _tool_calls(exchange)
    ] or [({"type": "text", "text": ""}, {"type": "text_delta", "text": exchange.text})]
    for index, (block, delta) in enumerate(blocks):
        yield {"type": "content_block_start", "index": index, "content_block": block}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    stop = {"stop_reason": "tool_use" if exchange.calls else "end_turn"}
    yield {"type": "message_delta", "delta": stop, "usage": usage}
    yield {"type": "message_stop"}
