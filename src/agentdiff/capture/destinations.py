"""The OTLP endpoint that the user's own environment names, read as the agent's exporter would read it."""

from collections.abc import Mapping
from urllib.parse import unquote

from agentdiff_collector.otlp import Signal
from agentdiff_collector.server.forwarding import Destination

# Each SDK's variables for its address, its headers and its key.
_VENDORS = (
    ("PHOENIX_COLLECTOR_ENDPOINT", "PHOENIX_CLIENT_HEADERS", "PHOENIX_API_KEY"),
    ("TRACELOOP_BASE_URL", "TRACELOOP_HEADERS", "TRACELOOP_API_KEY"),
)
ENDPOINT_VARIABLES = (
    "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT",
    "OTEL_EXPORTER_OTLP_ENDPOINT",
    *(names[0] for names in _VENDORS),
)

_GRPC_PORT = ":4317"
_SCHEMES = {"grpc": "http", "grpcs": "https"}


def destinations_in(env: Mapping[str, str]) -> dict[Signal, Destination]:
    """Where each signal would have gone. Empty if the environment names no endpoint."""
    found = {}
    for signal in Signal:
        name = signal.name.upper()
        own, general = env.get(f"OTEL_EXPORTER_OTLP_{name}_ENDPOINT"), env.get("OTEL_EXPORTER_OTLP_ENDPOINT")
        protocol, headers, certificate = (
            env.get(f"OTEL_EXPORTER_OTLP_{name}_{setting}") or env.get(f"OTEL_EXPORTER_OTLP_{setting}")
            for setting in ("PROTOCOL", "HEADERS", "CERTIFICATE")
        )
        if url := own or general:
            url, is_grpc = _transport(url, protocol)
            path = "" if own or is_grpc else f"/v1/{name.lower()}"
            url = url.rstrip("/") + path if path else url
            found[signal] = Destination(url, is_grpc, _headers(headers), certificate)
    for address, headers_name, key in _VENDORS:
        if url := env.get(address):
            url, is_grpc = _transport(url, None)
            url = url if is_grpc else url.rstrip("/").removesuffix("/v1/traces") + "/v1/traces"
            bearer = {"authorization": f"Bearer {env[key]}"} if env.get(key) else {}
            found.setdefault(
                Signal.TRACES, Destination(url, is_grpc, bearer | _headers(env.get(headers_name)))
            )
    return found


def destinations_at(url: str, env: Mapping[str, str]) -> dict[Signal, Destination]:
    """Every signal goes to `url`, with the headers and the certificate that the environment names."""
    settings = {name: value for name, value in env.items() if name.endswith(("_HEADERS", "_CERTIFICATE"))}
    return destinations_in(
        settings | {"OTEL_EXPORTER_OTLP_ENDPOINT": url.rstrip("/").removesuffix("/v1/traces")}
    )


def pairs_in(text: str) -> dict[str, str]:
    """The `key=value,...` of OpenTelemetry's variables, with the values still percent-encoded."""
    parts = (pair.partition("=") for pair in text.split(","))
    return {key.strip(): value.strip() for key, equals, value in parts if equals}


def _headers(text: str | None) -> dict[str, str]:
    return {key.lower(): unquote(value) for key, value in pairs_in(text or "").items()}


def _transport(url: str, protocol: str | None) -> tuple[str, bool]:
    """The address with an HTTP scheme, and whether it takes gRPC. Without a protocol, the port decides."""
    scheme, separator, rest = url.strip().rpartition("://")
    is_grpc = protocol == "grpc" if protocol else rest.rstrip("/").endswith(_GRPC_PORT)
    if not separator and is_grpc:
        scheme = "grpcs"
    return f"{_SCHEMES.get(scheme, scheme)}://{rest}", is_grpc or scheme in _SCHEMES
