"""An agent that tests commit to their repositories. `plan.json` beside it says what it does at that commit.

It posts OTLP/JSON by hand, so that a pass costs milliseconds. The examples cover the real SDKs.
"""

import json
import os
import random
import signal
import socket
import subprocess
import sys
import time

with open("plan.json") as file:  # noqa: PTH123
    PLAN = json.load(file)
TAGS = dict(
    pair.split("=", 1) for pair in os.environ["OTEL_RESOURCE_ATTRIBUTES"].replace("%3D", "=").split(",")
)
FILTER = None if PLAN.get("ignores_filter") else os.environ.get("AGENTDIFF_TASKS")


def attributes(values):
    kinds = {bool: "boolValue", int: "intValue", float: "doubleValue", str: "stringValue"}
    return [{"key": key, "value": {kinds[type(value)]: value}} for key, value in values.items()]


def export(task, tool, passed):
    model = {"gen_ai.request.model": "scripted", "gen_ai.usage.input_tokens": 100}
    if "cost" in PLAN:
        model["gen_ai.usage.cost"] = PLAN["cost"]
    outcome = {} if passed is None else {"agentdiff.passed": passed}
    steps = [
        ("invoke_agent", {"gen_ai.agent.name": "agent", "agentdiff.task": task, **outcome}),
        ("chat", {**model, "gen_ai.usage.output_tokens": 10}),
        ("execute_tool", {"gen_ai.tool.name": tool, "gen_ai.tool.call.arguments": "{}"}),
    ]
    trace, now = random.randbytes(16).hex(), time.time_ns()
    spans = [
        {
            "traceId": trace,
            "spanId": f"{number:016x}",
            "parentSpanId": f"{1:016x}" if number > 1 else "",
            "name": operation,
            "startTimeUnixNano": now + number * 1000,
            "endTimeUnixNano": now + (number * 1000 + 500 if number > 1 else 10**6),
            "attributes": attributes({"gen_ai.operation.name": operation, **values}),
        }
        for number, (operation, values) in enumerate(steps, 1)
    ]
    batch = {"resource": {"attributes": attributes(TAGS)}, "scopeSpans": [{"spans": spans}]}
    body = json.dumps({"resourceSpans": [batch]})
    host, port = os.environ["OTEL_EXPORTER_OTLP_ENDPOINT"].removeprefix("http://").split(":")
    with socket.create_connection((host, int(port))) as connection:
        head = f"POST /v1/traces HTTP/1.0\r\nHost: {host}\r\nContent-Type: application/json\r\n"
        connection.sendall(f"{head}Content-Length: {len(body)}\r\n\r\n{body}".encode())
        assert b" 200 " in connection.recv(100)


def journal(**entry):
    """Appends to the test's record of passes, and returns how many of this side's came before."""
    with open(os.environ["JOURNAL"], "a+") as file:  # noqa: PTH123
        file.seek(0)
        earlier = sum(json.loads(line)["name"] == PLAN["name"] for line in file)
        print(json.dumps({"name": PLAN["name"], **entry}), file=file)
    return earlier


def hang():
    child = subprocess.Popen(["sh", "-c", "trap '' INT TERM; sleep 600"])
    with open(os.environ["JOURNAL"] + ".pid", "w") as file:  # noqa: PTH123
        print(child.pid, file=file)
    time.sleep(600)


ENDINGS = {
    "raise": lambda: 1 / 0,
    "exit": lambda: os._exit(1),
    "kill": lambda: os.kill(os.getpid(), signal.SIGKILL),
    "hang": hang,
}

number = journal(cwd=os.getcwd(), files=sorted(os.listdir()), env=dict(os.environ), started=time.time())  # noqa: PTH109, PTH208
exec(PLAN.get("code", ""))
failed = False
for task, outcomes in PLAN["tasks"].items():
    if FILTER is None or task in FILTER.split(","):
        outcome = outcomes[number % len(outcomes)]
        if outcome in ENDINGS:
            ENDINGS[outcome]()
        export(task, os.environ.get("TOOL", PLAN.get("tool", "search")), outcome)
        failed |= outcome is False
sys.exit(PLAN.get("status", int(failed)))
