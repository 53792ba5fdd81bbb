"""What the analysis of causes is told from outside: the diff of two refs, and a request's texts in full."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from agentdiff.model.run import Run


@dataclass(frozen=True, kw_only=True)
class Hunk:
    """Neighbouring lines of one file that differ between two refs."""

    path: str
    """From the root of the repository."""
    line: int
    """At head, that of the first added line, or of the one that follows the removed ones."""
    removed: Sequence[str] = ()
    added: Sequence[str] = ()
    context: Sequence[str] = ()
    """Lines from above it, such as the first of the function that it is in."""


@dataclass(frozen=True, kw_only=True)
class RequestSetup:
    """What a model request carried besides the conversation. A `Step` has it only clipped or as digests."""

    system_prompt: str | None = None
    tools: Mapping[str, str] = field(default_factory=dict)
    """By name, each tool's description and schema as lines of text."""
    parameters: Mapping[str, str] = field(default_factory=dict)
    """Such as `temperature`."""


@dataclass(frozen=True, kw_only=True)
class Sources:
    """Both are asked only when a cause needs them."""

    setup: Callable[[Run, int], RequestSetup] = lambda run, step: RequestSetup()
    """Of the request at this index in `Run.steps`."""
    hunks: Callable[[], Sequence[Hunk]] = tuple
