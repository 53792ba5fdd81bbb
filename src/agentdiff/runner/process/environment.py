"""The variables that send an unmodified agent's telemetry to a collector, tagged with its ref and repeat."""

import os
import secrets
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

from agentdiff.capture import startup
from agentdiff.capture.announcing.client import ADDRESS_VARIABLE, IN_TASK_VARIABLE
from agentdiff.capture.destinations import pairs_in
from agentdiff.model.tasks import VARIABLE, format_tasks

NO_SPANS_HINT = (
    "To send spans, an agent needs an instrumentor for its framework or client. It has to export OTLP to "
    "$OTEL_EXPORTER_OTLP_ENDPOINT, with no address of its own in the code, and to flush its tracer provider "
    "before it exits."
)

_REPEAT_TIME = "%Y%m%dT%H%M%S.%f"
_SIGNALS = ("TRACES", "LOGS", "METRICS")

_MESSAGE_CONTENT = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"

_REMOVED = (
    # It is not set to "false", which @vercel/otel takes for true.
    "OTEL_SDK_DISABLED",
    # An SDK that is given a configuration file ignores every other variable.
    "OTEL_CONFIG_FILE",
    "OTEL_EXPERIMENTAL_CONFIG_FILE",
    # Without these, Traceloop sends every signal to its base URL.
    "TRACELOOP_METRICS_ENDPOINT",
    "TRACELOOP_LOGGING_ENDPOINT",
    # These would be those of an outer `exec` or `run`.
    ADDRESS_VARIABLE,
    IN_TASK_VARIABLE,
)

# Instrumentors leave out messages and tool arguments unless asked. A value that the user has set wins.
_DEFAULTS = {
    "OTEL_EXPORTER_OTLP_PROTOCOL": "http/protobuf",
    _MESSAGE_CONTENT: "true",
    # Past the SDK's own 128, a long history pushes out the model and its usage.
    "OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT": "10000",
    "OTEL_SPAN_EVENT_COUNT_LIMIT": "10000",
    "TRACELOOP_TRACE_CONTENT": "true",
    "ADK_CAPTURE_MESSAGE_CONTENT_IN_SPANS": "true",
    "AZURE_TRACING_GEN_AI_CONTENT_RECORDING_ENABLED": "true",
    # Microsoft Agent Framework.
    "ENABLE_INSTRUMENTATION": "true",
    "ENABLE_SENSITIVE_DATA": "true",
    # Claude Code and the Claude Agent SDK.
    "CLAUDE_CODE_ENABLE_TELEMETRY": "1",
    "CLAUDE_CODE_ENHANCED_TELEMETRY_BETA": "1",
    "OTEL_LOG_USER_PROMPTS": "1",
    "OTEL_LOG_TOOL_DETAILS": "1",
    "OTEL_LOG_TOOL_CONTENT": "1",
}


def new_repeat() -> str:
    """A name for one process that no other invocation or machine gives out. Names sort by time."""
    return f"{datetime.now(UTC):{_REPEAT_TIME}}-{secrets.token_hex(4)}"


def repeat_start_ns(repeat: str) -> int | None:
    """When the process began, if `new_repeat` named it."""
    try:
        started = datetime.strptime(repeat.partition("-")[0], _REPEAT_TIME)
    except ValueError:
        return None
    return int(started.replace(tzinfo=UTC).timestamp() * 1e9)


def resource_attributes(env: Mapping[str, str]) -> dict[str, str]:
    return {key: unquote(value) for key, value in pairs_in(env.get("OTEL_RESOURCE_ATTRIBUTES", "")).items()}


def child_environment(
    endpoint: str,
    *,
    ref: str | None,
    repeat: str,
    workspace: Path | None = None,
    tasks: Sequence[str] = (),
    inherited: Mapping[str, str] = os.environ,
) -> dict[str, str]:
    """`inherited`, changed only as far as it takes for every span to reach `endpoint` with these tags."""
    env = {**_DEFAULTS, **inherited}
    # Under the newer conventions the switch names where content goes, and "true" means no content. Python's
    # newer instrumentors follow them without being asked, which `capture/startup` detects.
    if "gen_ai_latest_experimental" in env.get("OTEL_SEMCONV_STABILITY_OPT_IN", ""):
        env[_MESSAGE_CONTENT] = inherited.get(_MESSAGE_CONTENT, "SPAN_ONLY")
    env |= {
        "AGENTDIFF_ACTIVE": "1",
        "OTEL_EXPORTER_OTLP_ENDPOINT": endpoint,
        "OTEL_TRACES_SAMPLER": "always_on",
    }
    env |= _vendor_variables(endpoint)
    for name in _REMOVED:
        env.pop(name, None)
    append_to(env, "PYTHONPATH", startup.__path__[0], os.pathsep)
    if any(name.lower() in ("http_proxy", "https_proxy", "all_proxy", "grpc_proxy") for name in env):
        # Exporters would send even a loopback address to the proxy.
        direct = [env.get("no_proxy") or env.get("NO_PROXY"), urlsplit(endpoint).hostname]
        if direct[0] != "*":
            env["no_proxy"] = env["NO_PROXY"] = ",".join(filter(None, direct))
    if tasks:
        env[VARIABLE] = format_tasks(tasks)
    # MLflow reads only the variables for traces.
    env.setdefault("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", env["OTEL_EXPORTER_OTLP_PROTOCOL"])
    env.setdefault("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", endpoint)
    for signal in _SIGNALS:
        # A signal's own endpoint would win over the general one.
        if (name := f"OTEL_EXPORTER_OTLP_{signal}_ENDPOINT") in env:
            protocol = env.get(f"OTEL_EXPORTER_OTLP_{signal}_PROTOCOL", env["OTEL_EXPORTER_OTLP_PROTOCOL"])
            env[name] = endpoint if protocol == "grpc" else f"{endpoint}/v1/{signal.lower()}"
    for name in ("OTEL_TRACES_EXPORTER", "OTEL_LOGS_EXPORTER"):
        exporters = [
            word for word in map(str.strip, env.get(name, "").split(",")) if word not in ("", "none")
        ]
        env[name] = ",".join(exporters if any("otlp" in word for word in exporters) else [*exporters, "otlp"])

    given = {"ref": ref, "repeat": repeat, "workspace": workspace and str(workspace)}
    tags = {name: str(value) for name, value in given.items() if value}
    _merge(env, "OTEL_RESOURCE_ATTRIBUTES", {f"agentdiff.{name}": value for name, value in tags.items()})
    # The tags go as headers too, for the SDKs that ignore the variable once given a resource in code.
    headers = {
        f"x-agentdiff-{name}": value
        for name, value in tags.items()
        if value.isascii() and value.isprintable()
    }
    _merge(env, "OTEL_EXPORTER_OTLP_HEADERS", headers)
    for signal in _SIGNALS:
        if (name := f"OTEL_EXPORTER_OTLP_{signal}_HEADERS") in env:
            _merge(env, name, headers)
    return env


def append_to(env: dict[str, str], name: str, item: str, separator: str) -> None:
    """Make `item` the last of the list in a variable."""
    others = [each for each in env.get(name, "").split(separator) if each != item] if env.get(name) else []
    env[name] = separator.join([*others, item])


def _vendor_variables(endpoint: str) -> dict[str, str]:
    """Phoenix and Traceloop read variables of their own. Phoenix takes its gRPC port separately."""
    return {
        "PHOENIX_COLLECTOR_ENDPOINT": endpoint,
        "PHOENIX_GRPC_PORT": str(urlsplit(endpoint).port),
        "TRACELOOP_BASE_URL": endpoint,
    }


def _merge(env: dict[str, str], name: str, ours: Mapping[str, str]) -> None:
    theirs = {key: value for key, value in pairs_in(env.get(name, "")).items() if key.lower() not in ours}
    pairs = theirs | {key: quote(os.fsencode(value), safe="/@") for key, value in ours.items()}
    env[name] = ",".join(f"{key}={value}" for key, value in pairs.items())
