"""Notes in the store that a sender's records were refused, since an exporter only logs that and goes on."""

import logging
import re
import threading
import time
from collections.abc import Mapping
from urllib.parse import unquote

from agentdiff_collector.otlp import Signal
from agentdiff_collector.server.logs import log
from agentdiff_collector.store import Store
from agentdiff_collector.store.layout import SECOND_NS
from agentdiff_collector.store.refusals import record_refusal

# An exporter sends a span within this long of its end, retries included.
_EXPORT_DELAY_NS = 60 * SECOND_NS
_LONGEST_QUIET_NS = 600 * SECOND_NS
_MOST_SENDERS = 256
# A request begins with its resource, which holds the tags.
_HEAD_BYTES = 2**16
_AGENT_TELEMETRY = re.compile(rb"agentdiff\.|gen_ai\.|openinference\.|vcs\.ref\.")


class RefusedBatches:
    """A sender that keeps failing is noted less and less often, and each note covers the time to the next."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._lock = threading.Lock()
        self._noted: dict[tuple[str | None, str | None], tuple[int, int]] = {}
        """By ref and repeat: when its refusals began, and the time up to which they are noted."""

    def note(
        self, signal: Signal, status: int, reason: str, headers: Mapping[str, str], body: bytes | bytearray
    ) -> None:
        """`status` is the HTTP status of the answer, which is 200 if only some records were rejected.

        `body` is as much of the request as was read.
        """
        head = bytes(body[:_HEAD_BYTES])
        ref, repeat = (
            _text_in(head, f"agentdiff.{tag}") or unquote(headers.get(f"x-agentdiff-{tag}", "")) or None
            for tag in ("ref", "repeat")
        )
        # Exporters retry a 503. A request that is neither too large nor like an agent's is a stray one.
        is_lost = status in (200, 413) or (
            status in (400, 408, 415) and (ref or _AGENT_TELEMETRY.search(head))
        )
        if signal is Signal.METRICS or not is_lost:
            return
        now = time.time_ns()
        with self._lock:
            self._noted = {key: at for key, at in self._noted.items() if at[1] > now - _EXPORT_DELAY_NS}
            if (ref, repeat) not in self._noted and len(self._noted) >= _MOST_SENDERS:
                ref = repeat = None
            began, noted_until = self._noted.get((ref, repeat), (now, 0))
            if now <= noted_until:
                return
            until = now + min(now - began, _LONGEST_QUIET_NS)
            try:
                record_refusal(
                    self._store.volume,
                    reason,
                    ref=ref,
                    repeat=repeat,
                    first_ns=now - _EXPORT_DELAY_NS,
                    last_ns=until,
                )
            except OSError as error:
                log(logging.WARNING, "refusal not recorded", reason=str(error))
            self._noted[ref, repeat] = began, until


def _text_in(head: bytes, key: str) -> str | None:
    """The first value of an attribute, in a request that is cut short or malformed and cannot be decoded."""
    name = re.escape(key.encode())
    if found := re.search(name + rb'"\s*,\s*"value"\s*:\s*\{\s*"stringValue"\s*:\s*"([^"\\]+)"', head):
        return found[1].decode(errors="replace")
    # In protobuf, the key is followed by field 2 (the value), which holds field 1 (a string) and its length.
    if found := re.search(name + rb"\x12[\x00-\x7f]\x0a([\x01-\x7f])", head):
        return head[found.end() : found.end() + found[1][0]].decode(errors="replace")
    return None
