"""Whether a span or a tool call failed, and why."""

import re
from typing import Any

from agentdiff_collector.normalize.text import clip
from agentdiff_collector.normalize.values import as_text, count, first, parsed
from agentdiff_collector.records import STATUS_ERROR, Record, Span

# Frameworks raise these to pause for a person or to hand over, and instrumentors record them like any other.
_CONTROL_FLOW = re.compile(
    r"(?:[\w.]+\.)?(?:GraphInterrupt|NodeInterrupt|GraphBubbleUp|ParentCommand|CallDeferred|ApprovalRequired"
    r"|InterruptException|WaitingForEvent|UserInputRequiredException|HumanFeedbackPending)\b"
    r"|\(Interrupt\(|Command\("
)
_STATUS_OK = 1
# How frameworks word an exception for the model, and how tools commonly word their own errors.
_ERROR_TEXT = re.compile(
    r"\s*(?:(?:Error|ERROR)(?::| executing | calling | invoking | running | in | while )|<tool_use_error>"
    r"|An error occurred while |Traceback \(most recent call last\):"
    r"|I encountered an error while trying to use|Tool (?:execution|call) (?:failed|error)|MCP error -?\d+:)"
)
# The header that Codex puts before the output of a command.
_FAILED_COMMAND = re.compile(
    r"(?:Chunk ID: .*\n)?(?:Wall time: .*\n)?(?:Process exited with code|Exit code:) -?[1-9]"
)
_MAY_REPORT_FAILURE = re.compile(r"""["'](?:error|isError|is_error|success|ok)["']""", re.IGNORECASE)

_STATUS_KEYS = (
    "http.response.status_code",
    "http.status_code",
    "status_code",
    "error.code",
    "litellm.provider.error.code",
    "error.type",
)
# A number alone could be a count of tokens, so it needs a word before it or a reason phrase after it.
_WRITTEN_STATUS = re.compile(
    r"""(?:\b(?:status|code|HTTP(?:/[\d.]+)?|API Error)|status_?code|Error:)["']?[ :=(]{0,3}"""
    r"""([45]\d\d)(?![\w.,]\d|\w)"""
    r"""|\b([45]\d\d)[ :(-]{1,3}(?:Too Many|Internal|Bad Gateway|Service Unav|Gateway Time|Overloaded"""
    r"""|RESOURCE_EXH|UNAVAILABLE|Rate limit|status code|Server Error|\{)""",
    re.IGNORECASE,
)
# The exception classes and error types of the providers' SDKs, LiteLLM, boto3 and Google's API client.
_NAMED_STATUS = (
    (re.compile(r"rate.?limit|too.?many.?requests|throttl|resource.?exhausted", re.IGNORECASE), 429),
    (re.compile(r"overloaded", re.IGNORECASE), 529),
    (re.compile(r"service.?unavailable", re.IGNORECASE), 503),
    (re.compile(r"bad.?gateway", re.IGNORECASE), 502),
    (re.compile(r"gateway.?time.?out", re.IGNORECASE), 504),
    (re.compile(r"internal.?server|server_?error", re.IGNORECASE), 500),
)
_PROVIDER = re.compile(
    r"openai|anthropic|litellm|genai|gemini|vertex|bedrock|mistral|groq|cohere|ModelHTTPError|AI_(?:APICall|Retry)"
    r"|RateLimitError|Error code: \d|API Error",
    re.IGNORECASE,
)
_SEARCHED = 2000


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


def reports_failure(result: Any) -> bool:
    """Whether a tool's result says that the call failed, though nothing was raised.

    A status of "failed" does not count, since that is as often the state of the order that was looked up.
    """
    if type(result) is str:
        # The last is the repr of an MCP result.
        if _ERROR_TEXT.match(result) or _FAILED_COMMAND.match(result) or result.endswith(" isError=True"):
            return True
        result = parsed(result) if result[:1] == "{" and _MAY_REPORT_FAILURE.search(result) else None
    if type(result) is not dict:
        return False
    if result.get("success") is True or result.get("ok") is True:
        return False
    if result.get("isError") is True or result.get("is_error") is True:
        return True
    if (
        result.get("success") is False
        or result.get("ok") is False
        or result.get("status") in ("error", "ERROR")
    ):
        return True
    error = result.get("error")
    return (
        bool(error)
        and (error is True or type(error) in (str, dict))
        and error not in ("None", "null", "none")
    )


def status_code_of(record: Record, error: str, *, is_request: bool) -> int | None:
    """The HTTP status of the provider's answer that made a record fail.

    An agent can also fail by the error of a tool's own server, so its error must name a model provider.
    """
    signs = [error, record.attributes.get("error.message"), record.attributes.get("error")]
    if isinstance(record, Span):
        raised = next(
            (event.attributes for event in reversed(record.events) if event.name == "exception"), {}
        )
        signs += [raised.get("exception.type"), raised.get("exception.message"), record.status_message]
    text = "\n".join(sign[:_SEARCHED] for sign in signs if type(sign) is str)
    if not is_request:
        return _status_in(text) if _PROVIDER.search(text) else None
    stated = count(first(record.attributes, _STATUS_KEYS))
    return stated if stated and 400 <= stated < 600 else _status_in(text)


def _status_in(text: str) -> int | None:
    if written := _WRITTEN_STATUS.search(text):
        return int(written[1] or written[2])
    return next((status for name, status in _NAMED_STATUS if name.search(text)), None)
