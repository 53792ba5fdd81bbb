"""Fits OpenTelemetry's variables to the packages of the Python that is starting. It is never imported here.

No one value of these variables suits every environment, and only the agent's own interpreter knows which
packages it has. This file keeps to the standard library of Python 3.8.
"""

from __future__ import annotations

import os
import sys
from importlib.machinery import PathFinder
from importlib.util import module_from_spec

_CONTENT = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"


def _opentelemetry_packages() -> dict[str, str]:
    """The version of each, by name. `importlib.metadata` would take longer to import than Python to start."""
    packages: dict[str, str] = {}
    for entry in sys.path:
        try:
            names = os.listdir(entry or ".")  # noqa: PTH208
        except OSError:
            continue
        for name in names:
            if name.startswith("opentelemetry_") and name.endswith(".dist-info"):
                packages.setdefault(*name.split("-")[:2])
    return packages


def _fit_variables(packages: dict[str, str]) -> None:
    # Since 1.0, instrumentors built on this package want to be told where content goes, and read "true" as
    # no content. All others read only "true" as yes.
    takes_a_place = not packages.get("opentelemetry_util_genai", "0.").startswith("0.")
    if takes_a_place and os.environ.get(_CONTENT, "").lower() == "true":
        os.environ[_CONTENT] = "SPAN_ONLY"
    exporter = "opentelemetry_exporter_otlp_proto_"
    if f"{exporter}grpc" in packages and f"{exporter}http" not in packages:
        for signal in ("", "TRACES_", "LOGS_", "METRICS_"):
            os.environ[f"OTEL_EXPORTER_OTLP_{signal}PROTOCOL"] = "grpc"


def _run_shadowed_sitecustomize() -> None:
    here = os.path.dirname(__file__)  # noqa: PTH120
    later = sys.path[sys.path.index(here) :] if here in sys.path else sys.path
    spec = PathFinder.find_spec("sitecustomize", [entry for entry in later if entry != here])
    if spec and spec.loader:
        spec.loader.exec_module(module_from_spec(spec))


_fit_variables(_opentelemetry_packages())
_run_shadowed_sitecustomize()
