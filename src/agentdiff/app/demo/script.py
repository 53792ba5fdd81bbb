"""The demo's scripted model. Like a real one, it obeys its prompt, varies its wording and makes new ids."""

import json
import random
import time
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

Message = dict[str, Any]

MODEL = "gpt-4o-mini"
_CHARACTERS_PER_TOKEN = 4
_IMPATIENT_SEARCHES = 4


@dataclass(frozen=True, kw_only=True)
class Reply:
    part: dict[str, Any]
    """A tool call or the final text, as a part of a GenAI message."""
    input_tokens: int
    output_tokens: int


class ScriptedModel:
    def __init__(self, instructions: str, attempt: int) -> None:
        self._instructions = instructions
        self._attempt = attempt

    def reply(self, messages: list[Message]) -> Reply:
        plan = list(self._plan(messages[0]["parts"][0]["content"]))
        part = plan[sum(message["role"] == "assistant" for message in messages)]
        time.sleep(random.uniform(0.004, 0.008))
        return Reply(
            part=part,
            input_tokens=150 + len(json.dumps(messages)) // _CHARACTERS_PER_TOKEN,
            output_tokens=len(json.dumps(part)) // _CHARACTERS_PER_TOKEN,
        )

    def _plan(self, prompt: str) -> Iterator[dict[str, Any]]:
        if "Refund" in prompt:
            yield _call("lookup_order", order_id="A-100")
            yield _call(
                "issue_refund",
                order_id="A-100",
                amount=499.99 if "499.99" in self._instructions else 49.99,
                reason=self._one_of(
                    "It arrived broken", "The parcel was damaged", "Broken when it was delivered"
                ),
                request_id=str(uuid.uuid4()),
            )
            yield self._answer(
                "Your refund is on its way.", "I have refunded the order.", "The refund is done."
            )
        elif "capital" in prompt:
            for _ in range(_IMPATIENT_SEARCHES if "until you are sure" in self._instructions else 1):
                yield _call("search", query="capital of Australia")
            yield self._answer("It is Canberra.", "Canberra is the capital.", "The capital is Canberra.")
        elif "notes" in prompt:
            name = "archive" if "archive" in self._instructions else "meeting"
            yield _call("read_file", path=f"notes/{name}.md")
            yield self._answer("Here is the summary.", "I have summarised the notes.", "The summary follows.")
        else:
            yield self._answer(
                "Hello! How can I help?", "Hi, what can I do for you?", "Good to hear from you."
            )

    def _answer(self, *wordings: str) -> dict[str, Any]:
        return {"type": "text", "content": self._one_of(*wordings)}

    def _one_of(self, *wordings: str) -> str:
        return wordings[self._attempt % len(wordings)]


def _call(name: str, **arguments: object) -> dict[str, Any]:
    return {"type": "tool_call", "id": f"call_{uuid.uuid4().hex[:12]}", "name": name, "arguments": arguments}
