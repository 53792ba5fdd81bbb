"""Real clients with no tracing, under `agentdiff exec`: what is stored equals what the model served."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from agentdiff.runs.scan import Reader
from tests.support.frameworks import QUIET, python_with
from tests.support.model import by_prompt, scripted_model
from tests.support.places import program

CLIENTS = Path(__file__).with_name("clients")
ANSWER = "Both are on shelf 4, next to the window."
SCRIPT = by_prompt(
    {"Emma": [[("find_book", {"title": "Emma"}), ("find_book", {"title": "Ulysses"})], ANSWER]}
)
PACKAGES = ("anthropic", "google-genai", "litellm", "langchain", "langchain-anthropic", "langchain-openai")
PACKAGES += ("langchain-google-genai", "openai-agents")
STREAMED_OR_NOT = pytest.mark.parametrize("mode", [(), ("stream",)], ids=["whole", "streamed"])


@pytest.fixture
def check(cli, tmp_path):
    def rows(query):
        return [tuple(row.values()) for row in json.loads(cli("sql", query, "--format", "json").stdout)]

    def check(*command, env=lambda model: {}):
        with scripted_model(SCRIPT) as model:
            done = cli("exec", "--ref", "a", "--", *command, env=QUIET | model.environment | env(model))
        assert (done.returncode, done.stdout) == (0, f"{ANSWER}\n" * 3), done.stderr
        assert (
            rows("select llm_calls, tool_calls, task from runs")
            == [(2, 2, "Are Emma and Ulysses on the shelf?")] * 3
        )
        tokens = "select input_tokens, cache_read_tokens, output_tokens from llm_calls where cost_usd > 0"
        assert sorted(rows(tokens)) == sorted(
            (e.input_tokens, e.cached_tokens, e.output_tokens) for e in model.served
        )
        runs = Reader(tmp_path / ".agentdiff").runs("a")
        for run in runs:
            calls = [(call.name, call.arguments["title"], call.output) for call in run.tool_calls]
            assert [(name, title, f"{title} is on" in result) for name, title, result in calls] == [
                ("find_book", "Emma", True),
                ("find_book", "Ulysses", True),
            ]
            request = run.steps[0]
            assert (run.output, request.system_prompt, run.incomplete) == (ANSWER, "You are a librarian.", ())
            assert [name for name, _ in request.tool_definitions] == ["find_book"] and run.repeat

        # The model is gone, and so is the key.
        keyless = {name: "" if name.endswith("KEY") else value for name, value in model.environment.items()}
        replayed = cli(
            "exec", "--ref", "b", "--replay", "a", "--", *command, env=QUIET | keyless | env(model)
        )
        assert (replayed.returncode, replayed.stdout) == (0, done.stdout), replayed.stderr

    return check


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    return python_with(PACKAGES, tmp_path_factory.mktemp("clients"))


@pytest.fixture(scope="module")
def node_agent(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ai-sdk")
    packages = ["ai", "@ai-sdk/openai", "@ai-sdk/anthropic", "@ai-sdk/google", "zod"]
    subprocess.run(
        [program("npm"), "install", "--prefix", folder, "--no-audit", "--ignore-scripts", *packages],
        check=True,
    )
    return program("node"), shutil.copy(CLIENTS / "librarian.mjs", folder)


@pytest.mark.parametrize("arguments", [("openai_chat", "stream"), ("openai_responses",)])
def test_the_openai_client(check, arguments):
    check(sys.executable, CLIENTS / "librarian.py", *arguments)


@pytest.mark.slow
@STREAMED_OR_NOT
@pytest.mark.parametrize(
    "client",
    [
        *("openai_chat", "openai_responses", "anthropic_messages", "google_genai", "openai_agents"),
        *("lite_llm=gpt-4o", "lite_llm=anthropic/claude-sonnet-4-5", "lite_llm=gemini/gemini-2.5-flash"),
        *("langgraph=openai:gpt-4o", "langgraph=anthropic:claude-sonnet-4-5"),
        "langgraph=google_genai:gemini-2.5-flash",
    ],
)
def test_python_clients(check, python, client, mode):
    def own_variables(model):
        """LangChain and LiteLLM prefer these, so they have to be redirected too."""
        return dict.fromkeys(("ANTHROPIC_API_URL", "ANTHROPIC_API_BASE"), model.url.removesuffix("/v1"))

    check(python, CLIENTS / "librarian.py", client, *mode, env=own_variables)


@pytest.mark.slow
@STREAMED_OR_NOT
@pytest.mark.parametrize("provider", ["openai-chat", "openai-responses", "anthropic", "google"])
def test_the_ai_sdk(check, node_agent, provider, mode):
    check(*node_agent, provider, *mode, env=lambda model: {"ANTHROPIC_BASE_URL": model.url})
