"""Codex only takes streamed responses, so a relay turns the scripted model's into events."""

import json
import os
import shutil
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.request import urlopen

import shop


class Relay(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.end_headers()
        if self.path.endswith("/logs"):
            with Path("out/codex-otlp.jsonl").open("ab") as file:
                file.write(json.dumps(json.loads(body)).encode() + b"\n")
        if not self.path.endswith("/responses"):
            return
        request = json.dumps(json.loads(body) | {"stream": False}).encode()
        response = json.load(urlopen(os.environ["OPENAI_BASE_URL"] + "/responses", request))
        events = [{"type": "response.output_item.done", "item": item} for item in response["output"]]
        for event in (*events, {"type": "response.completed", "response": response}):
            self.wfile.write(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode())


relay = ThreadingHTTPServer(("127.0.0.1", 0), Relay)
threading.Thread(target=relay.serve_forever, daemon=True).start()
url = f"http://127.0.0.1:{relay.server_port}/v1"
home = Path.home() / ".codex"
home.mkdir()
(home / "config.toml").write_text(f"""
model = "gpt-4o-mini"
model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false
features.plugins = false
model_providers.scripted = {{ name = "scripted", base_url = "{url}", wire_api = "responses" }}
otel.log_user_prompt = true
otel.exporter.otlp-http = {{ endpoint = "{url}/logs", protocol = "json" }}
""")
subprocess.run(
    ["codex", "exec", "--skip-git-repo-check", "Run two commands."], stdin=subprocess.DEVNULL, check=True
)
(rollout,) = (home / "sessions").rglob("*.jsonl")
shutil.copy(rollout, "out/codex.jsonl")
shop.drop_makers_prompts(Path("out/codex.jsonl"))
