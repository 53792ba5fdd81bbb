"""What an operator sees: Prometheus metrics, and a line in the log for whatever went wrong."""

import logging
import time
from collections.abc import Callable, Iterable, Mapping

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, generate_latest

from agentdiff_collector.otlp import Signal
from agentdiff_collector.server.answers import Failure, Receipt
from agentdiff_collector.server.logs import log
from agentdiff_collector.server.refused import RefusedBatches
from agentdiff_collector.store import Store

_QUIET_SECONDS = 1.0


class Monitor:
    def __init__(self, pending_bytes: Callable[[], float], store: Store | None = None) -> None:
        self.refused_batches = RefusedBatches(store) if store else None
        self._registry = registry = CollectorRegistry()
        self._logged_at: dict[object, float] = {}
        self._damage_logged: set[str] = set()
        self._requests = Counter(
            "agentdiff_requests", "Export requests.", ["protocol", "signal", "code"], registry=registry
        )
        self._stored = Counter("agentdiff_records_stored", "Durable records.", ["signal"], registry=registry)
        self._rejected = Counter(
            "agentdiff_records_rejected", "Invalid records.", ["signal"], registry=registry
        )
        self._seconds = Histogram(
            "agentdiff_acknowledge_seconds", "From a request's arrival to its success.", registry=registry
        )
        self._compactions = Counter("agentdiff_compactions", "Compactions.", ["outcome"], registry=registry)
        pending = Gauge("agentdiff_pending_bytes", "Requests that are not yet durable.", registry=registry)
        pending.set_function(pending_bytes)
        ProcessCollector(registry=registry)

    def exposition(self) -> bytes:
        return generate_latest(self._registry)

    def acknowledged(self, protocol: str, signal: Signal, receipt: Receipt, started: float) -> None:
        self._requests.labels(protocol, signal.value, "OK").inc()
        self._stored.labels(signal.value).inc(receipt.stored)
        self._rejected.labels(signal.value).inc(receipt.rejected)
        self._seconds.observe(time.monotonic() - started)
        if receipt.rejected:
            self._warn("records rejected", protocol=protocol, count=receipt.rejected, reason=receipt.message)

    def refused(self, protocol: str, signal: Signal | None, failure: Failure) -> None:
        code = failure.grpc_code.name
        self._requests.labels(protocol, signal.value if signal else "none", code).inc()
        self._warn("request refused", protocol=protocol, code=code, reason=str(failure))

    def lost(
        self, signal: Signal, status: int, reason: str, headers: Mapping[str, str], body: bytes | bytearray
    ) -> None:
        """Note in the store that a request was refused, whole or in part. This waits for the disk."""
        if self.refused_batches:
            self.refused_batches.note(signal, status, reason, headers, body)

    def compacted(self, damaged: Iterable[object]) -> None:
        self._compactions.labels("done").inc()
        for reason in set(map(str, damaged)) - self._damage_logged:
            self._damage_logged.add(reason)
            log(logging.WARNING, "damaged file", reason=reason)

    def compaction_failed(self, error: Exception) -> None:
        self._compactions.labels("failed").inc()
        self._warn("compaction failed", reason=str(error))

    def _warn(self, event: str, **fields: object) -> None:
        """At most one line a second of each kind, so that a sender cannot fill the log. Metrics count all."""
        kind, now = (event, fields.get("protocol"), fields.get("code")), time.monotonic()
        if now - self._logged_at.get(kind, -_QUIET_SECONDS) >= _QUIET_SECONDS:
            self._logged_at[kind] = now
            log(logging.WARNING, event, None, **fields)
