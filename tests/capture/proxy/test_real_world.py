"""A real coding agent, and a real server with a small model. Both are slow to install."""

import json
import os
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import suppress
from pathlib import Path

import pytest

from agentdiff.runs.scan import Reader
from tests.support.frameworks import QUIET, python_with
from tests.support.model import scripted_model
from tests.support.places import program

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1200)]

CLIENTS = Path(__file__).with_name("clients")
COMMANDS = [
    "cat add.py",
    "sed -i s/-/+/ add.py",
    "python add.py",
    "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT",
]


def test_mini_swe_agent_is_one_run_with_its_commands_and_replays_offline(cli, tmp_path):
    mini = python_with(["mini-swe-agent"], tmp_path).with_name("mini")
    command = (mini, "-m", "openai/gpt-4o", "-t", "Fix add.py", "-y", "--exit-immediately", "-o", "out.json")
    env = QUIET | {
        "MSWEA_CONFIGURED": "1",
        "MSWEA_COST_TRACKING": "ignore_errors",
        "MSWEA_GLOBAL_CONFIG_DIR": tmp_path / "config",
    }
    (tmp_path / "add.py").write_text("print(2 - 3)\n")
    with scripted_model(lambda request: [("bash", {"command": COMMANDS[request.step]})]) as model:
        done = cli("exec", "--ref", "a", "--", *command, env=env | model.environment)
    [run] = Reader(tmp_path / ".agentdiff").runs("a")
    assert [call.arguments["command"] for call in run.tool_calls] == COMMANDS, done.stderr
    assert (run.llm_calls, run.input_tokens) == (4, sum(each.input_tokens for each in model.served))
    assert "print(2 - 3)" in run.tool_calls[0].output and "5" in run.tool_calls[2].output

    (tmp_path / "add.py").write_text("print(2 - 3)\n")
    replayed = cli("exec", "--replay", "a", "--", *command, env=env | model.environment)
    assert (replayed.returncode, (tmp_path / "add.py").read_text()) == (0, "print(2 + 3)\n")


@pytest.fixture
def llama_server(tmp_path):
    server, python = program("llama-server"), python_with(["gguf", "huggingface-hub"], tmp_path)
    weights = tmp_path / "model.gguf"
    env = os.environ | {"HF_HUB_CACHE": str(tmp_path / "models"), "HF_HUB_DISABLE_TELEMETRY": "1"}
    subprocess.run([python, CLIENTS / "small_model.py", weights], check=True, env=env)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        url = f"http://127.0.0.1:{probe.getsockname()[1]}"
    flags = [
        "--host",
        "127.0.0.1",
        "--port",
        url.rpartition(":")[2],
        "--offline",
        "--threads",
        "1",
        "-c",
        "2048",
    ]
    with subprocess.Popen([server, "-m", weights, *flags]) as process:
        try:
            while process.poll() is None and not _is_up(url):
                time.sleep(0.2)
            yield url
        finally:
            process.terminate()


def _is_up(url):
    with suppress(OSError):
        return urllib.request.urlopen(f"{url}/health").status == 200
    return False


ASK = """
import json, openai
client, messages = openai.OpenAI(), [{"role": "user", "content": "Name a colour."}]
whole = client.chat.completions.create(model="m", messages=messages, max_tokens=12)
messages += [whole.choices[0].message, {"role": "user", "content": "And another?"}]
options = {"stream": True, "stream_options": {"include_usage": True}}
*chunks, last = client.chat.completions.create(model="m", messages=messages, max_tokens=12, **options)
*_, done = client.responses.create(model="m", input="Name a fruit.", max_output_tokens=12, stream=True)
texts = whole.choices[0].message.content, "".join(each.choices[0].delta.content or "" for each in chunks)
said = [(t, each.usage.prompt_tokens, each.usage.completion_tokens) for t, each in zip(texts, (whole, last))]
said += [(done.response.output_text, done.response.usage.input_tokens, done.response.usage.output_tokens)]
print(json.dumps([(text.strip(), *tokens) for text, *tokens in said]))
"""


def test_with_llama_cpp_the_stored_texts_and_tokens_are_those_that_the_client_got(
    cli, tmp_path, llama_server
):
    env = {"OPENAI_BASE_URL": f"{llama_server}/v1", "OPENAI_API_KEY": "unused"}
    done = cli("exec", "--ref", "a", "--", sys.executable, "-c", ASK, env=env)
    runs = Reader(tmp_path / ".agentdiff").runs("a")
    stored = [[step.output, step.input_tokens, step.output_tokens] for run in runs for step in run.steps]
    assert done.returncode == 0, done.stderr
    assert stored == json.loads(done.stdout) and [run.llm_calls for run in runs] == [2, 1]
