"""Record the fixtures in tests/importers/traces/written again, by running each tool against a scripted model.

python -m scripts.capture_formats PYTHON WRITER...

PYTHON is an interpreter that has the writer's tool installed. The `codex` writer needs `codex` on the PATH.
"""

import gzip
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.model import scripted_model
from tests.support.places import ROOT

FOLDER = ROOT / "tests" / "importers" / "traces"
OFFLINE = {
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "CREWAI_DISABLE_TELEMETRY": "true",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MASTRA_TELEMETRY_DISABLED": "1",
    "PHOENIX_ALLOW_EXTERNAL_RESOURCES": "false",
    "PHOENIX_TELEMETRY_ENABLED": "false",
}
HANDED_OVER = {"description": "Look", "prompt": "Try the shell.", "subagent_type": "general-purpose"}
REPLIES = {
    "GRADE": ["GRADE: C"],
    "orders 7 and 8": [[("track", {"order": 7}), ("track", {"order": 8})], "Order 7 has shipped."],
    "Ask the clerk": [[("clerk", {"input": "Where are orders 7 and 8?"})], "Order 7 has shipped."],
    "Use the shell": [
        [("bash", {"command": "echo one"}), ("bash", {"command": "false"})],
        [("bash", {"command": "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"})],
    ],
    "Try the shell": [[("Bash", {"command": "echo one"}), ("Bash", {"command": "false"})], "One worked."],
    "Hand this over": [[("Agent", HANDED_OVER | {"run_in_background": False})], "It is done."],
    "Run two commands": [
        [("exec_command", {"cmd": "echo one"}), ("exec_command", {"cmd": "false"})],
        "Done.",
    ],
    "": ["Done."],
}


def script(request):
    replies = next(replies for key, replies in REPLIES.items() if key in request.prompt)
    return replies[min(request.step, len(replies) - 1)]


def record(python, writer, folder):
    (folder / "out").mkdir()
    with scripted_model(script) as model:
        variables = {"PATH": os.environ["PATH"], "HOME": str(folder), **OFFLINE, **model.environment}
        # Some tools call their maker's servers by default. This sends such calls to the scripted model.
        local = model.url.removesuffix("/v1")
        variables |= {"HTTPS_PROXY": local, "HTTP_PROXY": local, "NO_PROXY": "127.0.0.1"}
        variables["LANGSMITH_ENDPOINT"] = local
        program = FOLDER / "writers" / f"write_{writer}.py"
        subprocess.run([python, program], cwd=folder, env=variables, check=True)
    served = [exchange for exchange in model.served if "GRADE" not in exchange.request.prompt]
    counts = [
        len(served),
        sum(len(exchange.calls) for exchange in served),
        sum(exchange.input_tokens for exchange in served),
        sum(exchange.cached_tokens for exchange in served),
        sum(exchange.output_tokens for exchange in served),
    ]
    index = FOLDER / "written" / "served.json"
    known = json.loads(index.read_text()) if index.exists() else {}
    for path in (folder / "out").iterdir():
        known[path.name] = counts
        for file in [path] if path.is_file() else [each for each in path.rglob("*") if each.is_file()]:
            save(file, folder, [folder, ROOT, Path(python).parents[1], folder.parent])
    lines = [f"  {json.dumps(name)}: {json.dumps(known[name])}" for name in sorted(known)]
    index.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def save(file, folder, private):
    content = file.read_bytes()
    # Each replacement is as long as the path that it hides, which keeps protobuf valid.
    for path in map(os.fsencode, private):
        content = content.replace(path, b"/app".ljust(len(path), b"_"))
    target = FOLDER / "written" / f"{file.relative_to(folder / 'out')}.gz"
    target.parent.mkdir(parents=True, exist_ok=True)
    target.write_bytes(gzip.compress(content, mtime=0))


if __name__ == "__main__":
    for name in sys.argv[2:]:
        with tempfile.TemporaryDirectory() as temporary:
            record(sys.argv[1], name, Path(temporary))
