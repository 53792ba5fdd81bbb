"""Hears every span and log record of this process, whichever provider it belongs to.

The public way to do that is to own the global tracer provider. But it can be set only once, so taking it
would make the user's own `set_tracer_provider` fail, and a provider that is handed straight to a framework
would still go unheard. So the SDK's fan-out to processors is wrapped instead, and tracers that have no
provider yet borrow ours for as long as anyone listens. With no listener, the wrappers change nothing.
"""

import secrets
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import Any, Protocol

from opentelemetry import trace
from opentelemetry.sdk import trace as sdk
from opentelemetry.sdk.trace.id_generator import IdGenerator
from opentelemetry.sdk.trace.sampling import ALWAYS_ON


class Listener(Protocol):
    def on_start(self, span: sdk.Span) -> None: ...
    def on_end(self, span: sdk.ReadableSpan) -> None: ...
    def on_emit(self, log: Any) -> None: ...


_listeners: tuple[Listener, ...] = ()
_lock = threading.Lock()


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    global _listeners
    with _lock:
        _install()
        _listeners += (listener,)
    try:
        yield
    finally:
        with _lock:
            _listeners = tuple(other for other in _listeners if other is not listener)


class _Unseeded(IdGenerator):
    """The SDK's own draws from `random`, and so would both follow and disturb a test's seed."""

    def generate_span_id(self) -> int:
        return secrets.randbelow(2**64 - 1) + 1

    def generate_trace_id(self) -> int:
        return secrets.randbelow(2**128 - 1) + 1


@cache
def own_provider() -> sdk.TracerProvider:
    """A provider with no exporter, so that only listeners hear it."""
    return sdk.TracerProvider(ALWAYS_ON, shutdown_on_exit=False, id_generator=_Unseeded())


def logs_module(pattern: str) -> ModuleType:
    """A module of the logs signal. Their names lost a leading underscore in version 1.46."""
    return import_module(pattern.format(_="" if find_spec("opentelemetry.sdk.logs") else "_"))


@cache
def _install() -> None:
    for spans in (sdk.SynchronousMultiSpanProcessor, sdk.ConcurrentMultiSpanProcessor):
        _overhear(spans, "on_start")
        _overhear(spans, "on_end")
    logs = logs_module("opentelemetry.sdk.{_}logs._internal")
    for records in (logs.SynchronousMultiLogRecordProcessor, logs.ConcurrentMultiLogRecordProcessor):
        # The method was called `emit` before version 1.35.
        _overhear(records, "on_emit" if hasattr(records, "on_emit") else "emit", heard_as="on_emit")

    loggers = logs.LoggerProvider(shutdown_on_exit=False)
    # A provider with no processor skips its records before they can be heard.
    idle = {name: lambda *_, **__: True for name in logs.LogRecordProcessor.__abstractmethods__}
    loggers.add_log_record_processor(type("Idle", (logs.LogRecordProcessor,), idle)())
    _lend(
        trace.ProxyTracer,
        "tracer",
        lambda proxy: own_provider().get_tracer(
            proxy._instrumenting_module_name, proxy._instrumenting_library_version
        ),
    )
    _lend(
        logs_module("opentelemetry.{_}logs._internal").ProxyLogger,
        "logger",
        lambda proxy: loggers.get_logger(proxy._name, proxy._version),
    )


def _overhear(fan_out: type, method: str, heard_as: str | None = None) -> None:
    original = getattr(fan_out, method)

    def overheard(self: Any, item: Any, *arguments: Any, **keywords: Any) -> None:
        # Last, so that what the user's processors add or scrub is what is heard.
        original(self, item, *arguments, **keywords)
        for listener in _listeners:
            getattr(listener, heard_as or method)(item)

    setattr(fan_out, method, overheard)


def _lend(proxy_type: type, noun: str, borrowed: Callable[[Any], Any]) -> None:
    original = getattr(proxy_type, f"_{noun}").fget

    def current(proxy: Any) -> Any:
        real = original(proxy)
        return borrowed(proxy) if _listeners and real is getattr(proxy, f"_noop_{noun}") else real

    setattr(proxy_type, f"_{noun}", property(current))
