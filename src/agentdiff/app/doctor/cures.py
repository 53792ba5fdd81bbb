"""The setting that makes each instrumentation send messages and tool arguments."""

from collections.abc import Iterable

from agentdiff.model.run import Run

_SWITCH = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
_BY_MODE = f"set {_SWITCH}=SPAN_ONLY, since true is read as no"
_BY_FLAG = f"set {_SWITCH}=true, and export logs as well as traces"
_STANDARD = f"set {_SWITCH}=SPAN_ONLY (for an older instrumentor, {_SWITCH}=true)"

# By the start of the instrumentation scope's name.
_BY_SCOPE = {
    "openinference": "unset OPENINFERENCE_HIDE_INPUTS, OPENINFERENCE_HIDE_OUTPUTS and their like",
    "opentelemetry.instrumentation.botocore": _BY_FLAG,
    "opentelemetry.instrumentation.openai_v2": _BY_FLAG,
    "@opentelemetry/": _BY_FLAG,
    "opentelemetry.util.genai": _BY_MODE,
    "opentelemetry.instrumentation.google_genai": _BY_MODE,
    "opentelemetry.instrumentation.genai": _BY_MODE,
    "opentelemetry.instrumentation.": f"set TRACELOOP_TRACE_CONTENT=true for OpenLLMetry, else {_STANDARD}",
    "pydantic-ai": "use InstrumentationSettings(include_content=True)",
    "agent_framework": "set ENABLE_SENSITIVE_DATA=true",
    "gcp.vertex.agent": "set ADK_CAPTURE_MESSAGE_CONTENT_IN_SPANS=true",
    "com.anthropic.claude_code": "set OTEL_LOG_USER_PROMPTS=1 and OTEL_LOG_TOOL_DETAILS=1",
    "ai ": "set recordInputs and recordOutputs to true in the call's telemetry settings",
}


def content_cure(runs: Iterable[Run]) -> str:
    scopes = {f"{scope} " for run in runs for scope in run.instrumentation} or {""}
    cures = {
        next((cure for start, cure in _BY_SCOPE.items() if s.startswith(start)), _STANDARD) for s in scopes
    }
    return f"Capture content: {'; '.join(sorted(cures))}. `agentdiff exec` sets most such variables for you."
