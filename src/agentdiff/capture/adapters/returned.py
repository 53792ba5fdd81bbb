"""Recognizes whatever an agent returned."""

from collections.abc import Mapping
from typing import Any

from agentdiff.capture.adapters.claude import from_claude_agent_sdk
from agentdiff.capture.adapters.langgraph import from_langgraph
from agentdiff.capture.adapters.openai_agents import from_openai_agents
from agentdiff.capture.adapters.openai_chat import from_openai_messages
from agentdiff.capture.adapters.transcript import LLM, MESSAGE, Entry, Transcript, get
from agentdiff.model.conventions import as_text


def transcript_of(returned: Any) -> Transcript:
    """A value that tells of no steps is just the answer."""
    if isinstance(returned, Transcript):
        return returned
    steps = get(returned, "steps")
    if isinstance(steps, list) and all(get(step, "kind") or get(step, "name") for step in steps):
        return _from_steps(steps, returned)
    if get(returned, "new_items") is not None:
        return from_openai_agents(returned)
    messages = returned if isinstance(returned, list) else get(returned, "messages")
    if isinstance(messages, list):
        if any(type(message).__module__.startswith("claude_agent_sdk") for message in messages):
            return from_claude_agent_sdk(messages)
        if any(get(message, "type") == "ai" for message in messages):
            return from_langgraph(messages)
        if any(get(message, "role") for message in messages):
            return from_openai_messages(messages, get(returned, "usage"))
    return Transcript(final_output=_answer(returned))


def _answer(returned: Any) -> str | None:
    # A framework's result object holds the whole run, whose text would match far more than the answer does.
    if not isinstance(returned, Mapping) or len(returned) == 1:
        inner = (get(returned, name) for name in ("final_output", "output"))
        returned = next((value for value in inner if value is not None), returned)
    return None if returned is None else as_text(returned)


def _from_steps(steps: list[Any], returned: Any) -> Transcript:
    answer = get(returned, "final_output")
    # tracediff writes 0 for what it does not know, so a 0 is real only beside an amount that is not.
    priced = any(get(step, "cost_usd") for step in steps)
    entries = []
    for step in steps:
        kind, name = get(step, "kind") or MESSAGE, str(get(step, "name") or "")
        entries.append(
            Entry(
                kind,
                "" if (kind, name) == (LLM, "llm") else name,
                get(step, "args") or {},
                get(step, "result"),
                tokens_in=get(step, "tokens_in") or None,
                tokens_out=get(step, "tokens_out") or None,
                cost_usd=get(step, "cost_usd") if priced else None,
                cache_read_tokens=get(step, "cache_read_tokens"),
                cache_write_tokens=get(step, "cache_write_tokens"),
                is_error=bool(get(step, "is_error")),
            )
        )
    return Transcript(entries, None if answer is None else as_text(answer), get(returned, "uncounted") or 0)
