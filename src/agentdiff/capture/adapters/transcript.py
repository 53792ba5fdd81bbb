"""What an agent says that it did. The field names are those of tracediff's `Trace` and `Step`."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

TOOL_CALL, LLM, MESSAGE = "tool_call", "llm", "message"

Pricing = tuple[float, float]
"""US dollars for a million input tokens, and for a million output tokens."""


@dataclass
class Entry:
    kind: str
    name: str = ""
    args: Any = field(default_factory=dict)
    result: Any = None
    tokens_in: int | None = None
    """Cached tokens included."""
    tokens_out: int | None = None
    cost_usd: float | None = None
    cache_read_tokens: int | None = None
    cache_write_tokens: int | None = None
    is_error: bool = False


@dataclass
class Transcript:
    steps: list[Entry] = field(default_factory=list)
    final_output: str | None = None
    uncounted: int = 0
    """Model requests among `steps` that tracediff has no step for, so that `max_steps` means the same."""

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def say(self, text: str) -> None:
        if text:
            self.steps.append(Entry(MESSAGE, "assistant", {"content": text}))
            self.final_output = text

    def call(self, name: Any, arguments: Any) -> Entry:
        self.steps.append(Entry(TOOL_CALL, str(name or ""), _parsed(arguments)))
        return self.steps[-1]


def request(model: Any, tokens_in: Any, tokens_out: Any, pricing: Pricing | None, **more: Any) -> Entry:
    entry = Entry(LLM, str(model or ""), tokens_in=tokens_in, tokens_out=tokens_out, **more)
    if entry.cost_usd is None and pricing and tokens_in is not None and tokens_out is not None:
        entry.cost_usd = (tokens_in * pricing[0] + tokens_out * pricing[1]) / 1e6
    return entry


def get(source: Any, *path: str) -> Any:
    """A field of a framework's object, or of the dict that it was saved as. None if there is none."""
    for name in path:
        source = source.get(name) if isinstance(source, Mapping) else getattr(source, name, None)
    return source


def text_of(content: Any) -> str:
    """The text of a message's content, which is a string or a list of blocks."""
    if isinstance(content, list):
        texts = (block if isinstance(block, str) else get(block, "text") for block in content)
        return "".join(text for text in texts if isinstance(text, str))
    return "" if content is None else str(content)


def _parsed(arguments: Any) -> Any:
    if not isinstance(arguments, str):
        return {} if arguments is None else arguments
    try:
        return json.loads(arguments or "{}")
    except ValueError:
        return arguments
