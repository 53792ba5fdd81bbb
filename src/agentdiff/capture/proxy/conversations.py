"""Joins a process's model requests into conversations.

A request continues the call whose response it repeats as history. That tells apart concurrent conversations
that began with the same message, and it survives a history that is trimmed or a system prompt that changes.
"""

import json
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import pairwise

from agentdiff.capture.proxy.apis import Api
from agentdiff.capture.proxy.apis.api import Message, Part
from agentdiff.capture.proxy.calls import Call, Section, read_message

_SYSTEM_ROLES = ("system", "developer")


@dataclass(eq=False)
class Exchange:
    """A call in its place in a conversation."""

    call: Call
    history: list[Message]
    """The messages that it sent. Equal messages of different calls may be one object."""
    said: tuple[int, ...]
    """A hash of each message that is not a system prompt."""
    last_answered: int | None
    """The hash of the message before the model's latest answer in its history."""
    previous: "Exchange | None" = None
    is_continued: bool = False
    conversation: "list[Exchange]" = field(default_factory=list)


def conversations_of(calls: Sequence[Call]) -> list[list[Exchange]]:
    """The conversations in the order that they began. None spans two tasks."""

    @cache
    def read(api: Api, section: Section) -> tuple[Message, int]:
        message = read_message(api, section)
        return message, hash((message["role"], _content(message["parts"])))

    conversations: list[list[Exchange]] = []
    indexes: dict[Hashable, _Index] = defaultdict(_Index)
    for call in sorted(calls, key=lambda call: call.start_ns):
        messages = [read(call.api, section) for section in call.sections if section.kind == "message"]
        roles = [(message["role"], key) for message, key in messages if message["role"] not in _SYSTEM_ROLES]
        answered = [key for (role, key), (then, _) in pairwise(roles) if role != then == "assistant"]
        said = tuple(key for _, key in roles)
        exchange = Exchange(
            call, _merged([message for message, _ in messages]), said, answered[-1] if answered else None
        )
        index = indexes[call.task and call.task.run_id, *sorted(call.tags.items())]
        if previous := index.continued_by(exchange):
            previous.is_continued = True
            exchange.previous, exchange.conversation = previous, previous.conversation
        else:
            conversations.append(exchange.conversation)
        exchange.conversation.append(exchange)
        index.add(exchange)
    return conversations


class _Index:
    """The exchanges so far, under each key by which a later request could point at them."""

    def __init__(self) -> None:
        self._by_key: dict[Hashable, list[Exchange]] = defaultdict(list)

    def add(self, exchange: Exchange) -> None:
        response = exchange.call.response
        keys: list[Hashable] = [("reference", reference) for reference in response.references]
        keys += [("answer", _answer(message["parts"])) for message in response.messages]
        for key in (*keys, ("request", exchange.said)):
            self._by_key[key].append(exchange)

    def continued_by(self, new: Exchange) -> Exchange | None:
        return next(self._candidates(new), None)

    def _candidates(self, new: Exchange) -> Iterator[Exchange]:
        """The exchanges that `new` may continue, the likeliest first."""
        # A retry.
        for old in self._answered(("request", new.said), new):
            if old.call.error and not old.is_continued and old.call.references == new.call.references:
                yield old
        for reference in reversed(new.call.references):
            yield from reversed(self._answered(("reference", reference), new))
        if spoken := [message for message in new.history if message["role"] == "assistant"]:
            yield from self._repeated(new, spoken[-1]["parts"])
        # The agent has reworded the response, or left it out, but has kept all the messages before it.
        for length in reversed(range(1, len(new.said))):
            earlier = self._answered(("request", new.said[:length]), new)
            yield from (old for old in earlier if not old.is_continued)

    def _repeated(self, new: Exchange, parts: list[Part]) -> list[Exchange]:
        """Those whose response is `parts`. The same words alone could be a coincidence, or an example."""
        ids = _call_ids(parts)
        ranked = []
        for old in self._answered(("answer", _answer(parts)), new):
            same_ids = any(ids and ids == _call_ids(each["parts"]) for each in old.call.response.messages)
            same_history = new.said[: len(old.said)] == old.said
            same_question = old.said[-1:] == (new.last_answered,)
            if same_ids or same_history or (same_question and not old.is_continued):
                ranked.append(((same_ids, same_question, not old.is_continued, same_history), old))
        return [old for _, old in sorted(ranked, key=lambda each: each[0], reverse=True)]

    def _answered(self, key: Hashable, new: Exchange) -> list[Exchange]:
        """A request can only build on a response that had begun when it was sent."""
        found = self._by_key.get(key, ())
        return [old for old in found if (old.call.answered_ns or old.call.start_ns) <= new.call.start_ns]


def _merged(history: list[Message]) -> list[Message]:
    """The Responses API sends each part of what the model said as an item of its own."""
    merged: list[Message] = []
    for message in history:
        if merged and merged[-1]["role"] == message["role"] == "assistant":
            merged[-1] = {"role": "assistant", "parts": merged[-1]["parts"] + message["parts"]}
        else:
            merged.append(message)
    return merged


def _content(parts: list[Part]) -> str:
    return json.dumps([part for part in parts if part["type"] != "reasoning"], sort_keys=True)


def _answer(parts: list[Part]) -> str:
    """What is left of a response after any client has copied it into the next request."""
    if calls := [part for part in parts if part["type"] == "tool_call"]:
        return json.dumps([(call["name"], call["arguments"]) for call in calls], sort_keys=True)
    return "".join("".join(part["content"].split()) for part in parts if part["type"] == "text")


def _call_ids(parts: list[Part]) -> list[str]:
    return [part["id"] for part in parts if part["type"] == "tool_call" and part["id"]]
