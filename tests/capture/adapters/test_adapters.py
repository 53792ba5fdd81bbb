import asyncio
import json
import subprocess
import sys

import pytest

from agentdiff.capture.adapters import (
    from_claude_agent_sdk,
    from_langgraph,
    from_openai_agents,
    transcript_of,
)
from tests.support.model import by_prompt, scripted_model

REFUND = {"order": "A-100", "amount": 49.99}


def issue_refund(order: str, amount: float) -> str:
    """Refund an order."""
    return f"refunded {amount}"


@pytest.fixture
def model():
    with scripted_model(by_prompt({"Refund": [[("issue_refund", REFUND)], "Done."]})) as served:
        yield served


def assert_tells_what_was_served(transcript, model):
    assert [step.kind for step in transcript.steps] == ["llm", "tool_call", "llm", "message"]
    call = transcript.steps[1]
    assert (call.name, call.args, call.result) == ("issue_refund", REFUND, "refunded 49.99")
    assert [
        (step.name, step.tokens_in, step.cache_read_tokens, step.tokens_out) for step in transcript.steps[::2]
    ] == [("gpt-4o-mini", each.input_tokens, each.cached_tokens, each.output_tokens) for each in model.served]
    assert transcript.final_output == "Done."


def test_a_real_langgraph_run_is_read(model):
    from langchain.agents import create_agent
    from langchain_openai import ChatOpenAI

    graph = create_agent(
        ChatOpenAI(model="gpt-4o-mini", base_url=model.url, api_key="unused"), [issue_refund]
    )
    state = graph.invoke({"messages": [("user", "Refund A-100.")]})
    transcript = from_langgraph(state)
    assert_tells_what_was_served(transcript, model)
    assert (
        transcript_of(state)
        == transcript
        == from_langgraph([each.model_dump() for each in state["messages"]])
    )
    first = model.served[0]
    assert transcript.steps[0].cost_usd is None
    assert (
        from_langgraph(state, (1, 10)).steps[0].cost_usd
        == (first.input_tokens + 10 * first.output_tokens) / 1e6
    )


@pytest.mark.parametrize("api", ["OpenAIResponsesModel", "OpenAIChatCompletionsModel"])
def test_a_real_openai_agents_run_is_read(model, api):
    import agents
    from openai import AsyncOpenAI

    client = AsyncOpenAI(base_url=model.url, api_key="unused")
    tools = [agents.function_tool(issue_refund)]
    agent = agents.Agent(name="shop", model=getattr(agents, api)("gpt-4o-mini", client), tools=tools)
    result = asyncio.run(
        agents.Runner.run(agent, "Refund A-100.", run_config=agents.RunConfig(tracing_disabled=True))
    )
    assert_tells_what_was_served(from_openai_agents(result), model)
    assert transcript_of(result) == from_openai_agents(result)


def claude_messages(replies):
    """What the real SDK yields when the Claude Code process behind it says `replies`."""
    import claude_agent_sdk

    class Scripted(claude_agent_sdk.Transport):
        def __init__(self):
            self.outbox = asyncio.Queue()

        async def write(self, data):
            sent = json.loads(data)
            if sent["type"] == "control_request":
                answer = {"subtype": "success", "request_id": sent["request_id"], "response": {}}
                self.outbox.put_nowait({"type": "control_response", "response": answer})
            else:
                for reply in [*replies, None]:
                    self.outbox.put_nowait(reply)

        async def read_messages(self):
            while reply := await self.outbox.get():
                yield reply

        async def connect(self):
            pass

        close = end_input = connect

        def is_ready(self):
            return True

    async def collect():
        return [each async for each in claude_agent_sdk.query(prompt="Refund A-100.", transport=Scripted())]

    return asyncio.run(collect())


def test_the_claude_agent_sdks_usage_is_counted_once_with_its_cache():
    def assistant(response, block):
        usage = {"input_tokens": 5, "output_tokens": 1}
        message = {"id": response, "model": "claude-haiku-4-5", "content": [block], "usage": usage}
        return {"type": "assistant", "message": message}

    failed = {"type": "tool_result", "tool_use_id": "t1", "content": "declined", "is_error": True}
    usage = {
        "input_tokens": 10,
        "cache_read_input_tokens": 900,
        "cache_creation_input_tokens": 90,
        "output_tokens": 40,
    }
    totals = {"duration_ms": 9, "duration_api_ms": 8, "is_error": False, "num_turns": 2, "session_id": "s"}
    messages = claude_messages(
        [
            assistant("m1", {"type": "text", "text": "Refunding."}),
            assistant("m1", {"type": "tool_use", "id": "t1", "name": "issue_refund", "input": REFUND}),
            {"type": "user", "message": {"content": [failed, {"type": "text", "text": "A reminder."}]}},
            assistant("m2", {"type": "text", "text": "Declined."}),
            {
                "type": "result",
                "subtype": "success",
                "total_cost_usd": 0.02,
                "usage": usage,
                "result": "Declined.",
                **totals,
            },
        ]
    )
    transcript = from_claude_agent_sdk(messages)
    assert [step.kind for step in transcript.steps] == ["message", "tool_call", "message", "llm"]
    _, call, _, request = transcript.steps
    assert (call.name, call.args, call.result, call.is_error) == ("issue_refund", REFUND, "declined", True)
    assert (request.tokens_in, request.cache_read_tokens, request.tokens_out, request.cost_usd) == (
        1000,
        900,
        40,
        0.02,
    )
    assert (request.name, transcript.final_output) == ("claude-haiku-4-5", "Declined.")
    assert transcript_of(messages) == transcript


@pytest.mark.parametrize(
    ("returned", "answer"),
    [
        ("text", "text"),
        (None, None),
        (42, "42"),
        ({"steps": ["mix", "bake"]}, '{"steps": ["mix", "bake"]}'),
        ({"output": "a"}, "a"),
    ],
)
def test_any_other_value_is_just_the_answer(returned, answer):
    assert (transcript_of(returned).steps, transcript_of(returned).final_output) == ([], answer)


def test_tracediffs_zeros_are_unknown():
    [step] = transcript_of({"steps": [{"kind": "llm", "name": "llm", "tokens_in": 0, "cost_usd": 0.0}]}).steps
    assert (step.name, step.tokens_in, step.cost_usd) == ("", None, None)


def test_the_adapters_import_only_the_standard_library():
    script = (
        "import sys; before = set(sys.modules);"
        "import agentdiff.capture.adapters, agentdiff.capture.worker.__main__;"
        "print(*{name.partition('.')[0] for name in set(sys.modules) - before} - sys.stdlib_module_names)"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout.split() == [
        "agentdiff"
    ]
