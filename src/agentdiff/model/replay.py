"""What replay did in a comparison: which requests of head were answered with base's responses."""

from typing import Literal

from msgspec import Struct

DifferenceKind = Literal[
    "model",
    "parameters",
    "prompt",
    "tool_definition",
    "tool_result",
    "message",
    "extra_request",
    "missing_request",
]


class Difference(Struct, kw_only=True, frozen=True):
    """How a request differs from the most similar one that was recorded. It holds no values."""

    request: int
    """The request's number within its task, counted from 1."""
    kind: DifferenceKind
    subject: str | None = None
    """The name of the tool or parameter that differs, or the role of the message."""


class TaskReplay(Struct, kw_only=True, frozen=True):
    task: str
    requests: int
    replayed_requests: int
    first_difference: Difference | None
    """None if every request was identical to one of base's."""


class Replay(Struct, kw_only=True, frozen=True):
    requests: int
    replayed_requests: int
    saved_tokens: int | None
    saved_usd: float | None
    """None if a replayed request has no price."""
    tasks: list[TaskReplay]


def describe_difference(difference: Difference) -> str:
    subject = difference.subject
    return {
        "model": "the model differs",
        "parameters": f"the parameter {subject} differs",
        "prompt": "the system prompt differs",
        "tool_definition": f"the definition of {subject} differs" if subject else "the tools' order differs",
        "tool_result": f"the result of {subject or 'a tool'} differs",
        "message": f"the {subject}'s message differs" if subject else "the messages differ",
        "extra_request": "no such request was recorded",
        "missing_request": "it was recorded but not sent",
    }[difference.kind]
