import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import shop
from openai import OpenAI
from openinference.instrumentation import TracerProvider
from openinference.instrumentation.openai import OpenAIInstrumentor
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from phoenix.client import Client


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


port = free_port()
url = f"http://127.0.0.1:{port}"
variables = {"PHOENIX_HOST": "127.0.0.1", "PHOENIX_PORT": str(port), "PHOENIX_GRPC_PORT": str(free_port())}
server = subprocess.Popen([sys.executable, "-m", "phoenix.server.main", "serve"], env=os.environ | variables)
try:
    while server.poll() is None and socket.socket().connect_ex(("127.0.0.1", port)):
        time.sleep(1)
    provider = TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(OTLPSpanExporter(f"{url}/v1/traces")))
    OpenAIInstrumentor().instrument(tracer_provider=provider)
    tracer = provider.get_tracer("shop")

    @tracer.agent(name="shop")
    def ask(question):
        return shop.answer(question, OpenAI().chat.completions.create, tracer.tool(shop.track))

    ask(shop.QUESTION)
    spans = Client(base_url=url).spans
    while len(found := spans.get_spans(project_identifier="default")) < 5:
        time.sleep(1)
    Path("out/phoenix.json").write_text(json.dumps(found))
    table = spans.get_spans_dataframe(project_identifier="default")
    table.to_json("out/phoenix-table.jsonl", orient="records", lines=True)
finally:
    server.terminate()
