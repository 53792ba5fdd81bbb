"""An agent that calls its model with the standard library alone, and exports spans if `TRACED` is true."""

import json
import os
import time
import uuid
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

BASE = urlsplit(os.environ.get("FIXED_URL") or os.environ["OPENAI_BASE_URL"])
TRACED = False
RESULT = "49.99"


def post(address, path, body):
    connection = HTTPConnection(address.netloc)
    connection.request(
        "POST", address.path + path, json.dumps(body).encode(), {"Content-Type": "application/json"}
    )
    return json.load(connection.getresponse())


def export(trace, start, task, reply):
    tags = dict(pair.split("=") for pair in os.environ["OTEL_RESOURCE_ATTRIBUTES"].split(","))
    tags |= {"gen_ai.operation.name": "chat", "gen_ai.response.id": reply["id"], "agentdiff.task": task}
    span = {"traceId": trace, "spanId": uuid.uuid4().hex[:16], "name": "chat own", "startTimeUnixNano": start}
    span |= {"endTimeUnixNano": time.time_ns()}
    resource = {"attributes": [{"key": k, "value": {"stringValue": v}} for k, v in tags.items()]}
    span["attributes"] = resource["attributes"]
    body = {
        "resourceSpans": [{"resource": resource, "scopeSpans": [{"scope": {"name": "own"}, "spans": [span]}]}]
    }
    post(urlsplit(os.environ["OTEL_EXPORTER_OTLP_ENDPOINT"]), "/v1/traces", body)


def ask(question):
    messages, trace = [{"role": "user", "content": question}], uuid.uuid4().hex
    while True:
        start = time.time_ns()
        reply = post(
            BASE, "/chat/completions", {"model": "gpt-4o", "messages": messages, "user": str(Path.cwd())}
        )
        if TRACED:
            export(trace, start, "own " + question, reply)
        messages.append(message := reply["choices"][0]["message"])
        if "tool_calls" not in message:
            return message["content"]
        result = RESULT if question == "refund" else "Found."
        messages.append({"role": "tool", "tool_call_id": message["tool_calls"][0]["id"], "content": result})


if __name__ == "__main__":
    with Path(os.environ["JOURNAL"]).open("a") as journal:
        print(os.environ["OPENAI_BASE_URL"], file=journal)
    ask("refund")
    ask("search")
