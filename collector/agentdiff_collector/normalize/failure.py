"""Whether a span failed, and why."""

import re

from agentdiff_collector.normalize.text import clip
from agentdiff_collector.normalize.values import as_text
from agentdiff_collector.records import STATUS_ERROR, Span

# Frameworks raise these to pause for a person or to hand over, and instrumentors record them like any other.
_CONTROL_FLOW = re.compile(
    r"(?:[\w.]+\.)?(?:GraphInterrupt|NodeInterrupt|GraphBubbleUp|ParentCommand|CallDeferred|ApprovalRequired"
    r"|InterruptException|WaitingForEvent|UserInputRequiredException|HumanFeedbackPending)\b"
    r"|\(Interrupt\(|Command\("
)
_STATUS_OK = 1


def failure_of(span: Span, reported: object) -> str | None:
    """`reported` is the error that a dialect found, in a place of its own."""
    kind = span.attributes.get("error.type")
    if span.status_code != STATUS_ERROR and not reported and (not kind or span.status_code == _STATUS_OK):
        return None
    raised = next((event.attributes for event in reversed(span.events) if event.name == "exception"), {})
    signs = (
        kind,
        raised.get("exception.type"),
        reported,
        span.status_message,
        raised.get("exception.message"),
    )
    texts = [text for sign in signs if type(sign) is str and (text := as_text(sign))]
    if any(_CONTROL_FLOW.match(text) for text in texts):
        return None
    return clip(texts[0]) if texts else "error"
