"""A scripted stand-in for OpenAI's API, so that the example needs no key.

`python model.py` prints its address and goes on serving in the background, until it has been idle for five
minutes. Like a real model, it follows its prompt, and varies its words.
"""

import json
import os
import random
import re
import uuid
from http.server import BaseHTTPRequestHandler, HTTPServer


def next_message(messages):
    prompt, order = messages[0]["content"], re.search(r"[A-Z]-\d+", messages[1]["content"])[0]
    known = {
        k: v for each in messages if each["role"] == "tool" for k, v in json.loads(each["content"]).items()
    }
    if "total" not in known:
        return call("look_up_order", order=order)
    if "check_policy" in prompt and "refundable" not in known:
        return call("check_policy", order=order)
    if known.get("refundable") is False:
        return {"content": random.choice(["Refused: it is too old.", "Refused, as 30 days have passed."])}
    if "refunded" not in known:
        return call("issue_refund", order=order, amount=known["total"])
    return {"content": random.choice(["Refunded in full.", "Refunded to your card."])}


def call(name, **arguments):
    function = {"name": name, "arguments": json.dumps(arguments)}
    return {"tool_calls": [{"id": f"call_{uuid.uuid4().hex}", "type": "function", "function": function}]}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        request = json.loads(body)
        message = {"role": "assistant"} | next_message(request["messages"])
        choice = {"message": message, "finish_reason": "tool_calls" if "tool_calls" in message else "stop"}
        usage = {"prompt_tokens": len(body) // 4, "completion_tokens": random.randint(15, 25)}
        reply = {"id": uuid.uuid4().hex, "model": request["model"], "choices": [choice], "usage": usage}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *arguments):
        pass


class Server(HTTPServer):
    timeout = float(os.environ.get("MODEL_IDLE_SECONDS", 300))

    def handle_timeout(self):
        raise SystemExit


if __name__ == "__main__":
    server = Server(("127.0.0.1", 0), Handler)
    print(f"http://127.0.0.1:{server.server_port}/v1", flush=True)
    if os.fork() == 0:
        os.closerange(0, 3)
        while True:
            server.handle_request()
