"""Calls the agent on each task of a suite, turn by turn."""

import asyncio
import json
import sys
import time
import traceback
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import Any

from agentdiff.capture.adapters import Entry, Transcript, transcript_of
from agentdiff.capture.adapters.transcript import LLM
from agentdiff.capture.announcing.client import Announcer
from agentdiff.capture.worker.callables import call, describe, load
from agentdiff.capture.worker.jobs import AgentJob, Assignment, Attempt, Turn
from agentdiff.capture.worker.tracing import Tracing
from agentdiff.capture.worker.workspace import workspace_for
from agentdiff.model.conventions import as_text


def attempts(job: AgentJob, scratch: Path) -> Iterator[Attempt]:
    if any(assignment.measures_change for assignment in job.assignments):
        # A module that the agent imports late would leave a .pyc among its changes.
        sys.dont_write_bytecode = True
    with ExitStack() as lifetime:
        tracing, announcer = Tracing(lifetime), Announcer.for_this_process()
        agent, *_ = map(load, [job.agent, *job.scorers])
        for assignment in job.assignments:
            with workspace_for(assignment, scratch, disposable=job.in_disposable_checkout) as (
                folder,
                change,
            ):
                attempt = Attempt(
                    task=assignment.task, run_id=uuid.uuid4().hex, workspace=str(folder), change=change
                )
                _converse(agent, assignment, attempt, tracing, announcer)
            yield attempt


def _converse(
    agent: Callable[..., Any],
    assignment: Assignment,
    attempt: Attempt,
    tracing: Tracing,
    announcer: Announcer | None,
) -> None:
    tags = {"agentdiff.task": attempt.task, "agentdiff.run_id": attempt.run_id}
    if assignment.template is not None:
        tags["agentdiff.workspace"] = attempt.workspace
    history: list[dict[str, Any]] = []
    previous, replies = Transcript(), Transcript()
    for given in assignment.turns:
        offered = {
            "history": deepcopy(history),
            "session_id": attempt.run_id,
            "workspace": Path(attempt.workspace),
        }
        with tracing.turn(tags) as span:
            workspace = tags.get("agentdiff.workspace")
            announced = announcer.begin(attempt.task, attempt.run_id, span, workspace) if announcer else None
            start = time.time_ns()
            try:
                whole = _plain(transcript_of(call(agent, deepcopy(given), **offered)))
            except (Exception, SystemExit, asyncio.CancelledError) as error:
                traceback.print_exc()
                whole, attempt.error = Transcript(), describe(error)
            end = time.time_ns()
            # Where the agent has no OpenTelemetry, the span is the proxy's, and exists only if that was used.
            if announcer and announcer.end():
                span = announced
        new = replace(whole, steps=_new_steps(whole.steps, previous.steps, replies.steps))
        prompt = None if given is None else as_text(given)
        attempt.turns.append(Turn(prompt=prompt, transcript=new, start_ns=start, end_ns=end, span=span))
        if attempt.error:
            return
        previous = whole
        replies.say(whole.final_output or "")
        history += [
            {"role": "user", "content": given},
            {"role": "assistant", "content": whole.final_output or ""},
        ]


def _new_steps(steps: list[Entry], previous: list[Entry], replies: list[Entry]) -> list[Entry]:
    """An agent with a memory returns the whole conversation each time. Only what is new is this turn's."""
    # A list of messages ends in one entry for the usage of its turn, which a later list does not repeat.
    actions = previous[:-1] if previous and previous[-1].kind == LLM else previous
    for told in (previous, actions, replies):
        rest = steps[len(told) :]
        if told and steps[: len(told)] == told and any(step.kind != LLM for step in rest):
            return rest
    return steps


def _plain(transcript: Transcript) -> Transcript:
    """A copy that holds none of a framework's own objects, which only this process can import."""
    steps = [
        Entry(
            str(step.kind),
            str(step.name),
            step.args if isinstance(step.args, str) else _as_json(step.args),
            None if step.result is None else as_text(step.result),
            tokens_in=_maybe(int, step.tokens_in),
            tokens_out=_maybe(int, step.tokens_out),
            cost_usd=_maybe(float, step.cost_usd),
            cache_read_tokens=_maybe(int, step.cache_read_tokens),
            cache_write_tokens=_maybe(int, step.cache_write_tokens),
            is_error=bool(step.is_error),
        )
        for step in transcript.steps
    ]
    return Transcript(steps, _maybe(as_text, transcript.final_output), transcript.uncounted)


def _as_json(value: Any) -> Any:
    text = as_text(value)
    try:
        return json.loads(text)
    except ValueError:
        return text


def _maybe(convert: Callable[[Any], Any], value: Any) -> Any:
    return None if value is None else convert(value)
