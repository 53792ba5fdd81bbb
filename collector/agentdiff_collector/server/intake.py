"""The one way in for both protocols: decode, tag, redact, and answer once the store has the batch."""

import logging
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor

from agentdiff_collector import limits
from agentdiff_collector.errors import CollectorError, Unavailable
from agentdiff_collector.otlp import Signal, protobuf_items
from agentdiff_collector.records import Record
from agentdiff_collector.redaction import Redaction
from agentdiff_collector.rows import table_of
from agentdiff_collector.server.answers import Receipt
from agentdiff_collector.server.batch import Batch, Decoder
from agentdiff_collector.server.budget import Budget
from agentdiff_collector.server.forwarding import Forwarder
from agentdiff_collector.server.logs import log
from agentdiff_collector.server.second_core import LARGEST_BATCH, SMALLEST_BATCH, SecondCore
from agentdiff_collector.server.tuning import make_room
from agentdiff_collector.store import Writer
from agentdiff_collector.tagging import tag_headers

_SLICE_BYTES = 4 * limits.MIB


class _Lane:
    """One thread, and the jobs that it has not finished."""

    def __init__(self, name: str) -> None:
        self._thread = ThreadPoolExecutor(1, name)
        self._jobs: set[Future[None]] = set()

    def __len__(self) -> int:
        return len(self._jobs)

    def submit(self, job: Callable[[], None]) -> None:
        try:
            running = self._thread.submit(job)
        except RuntimeError:
            raise Unavailable("the collector is shutting down") from None
        self._jobs.add(running)
        running.add_done_callback(self._jobs.discard)

    def close(self) -> None:
        self._thread.shutdown()


class Intake:
    def __init__(self, writer: Writer, redaction: Redaction, forwarder: Forwarder | None = None) -> None:
        self.budget = Budget(limits.PENDING_BYTES)
        self._writer, self._forwarder = writer, forwarder
        self._redaction = redaction
        # More threads would only contend for the interpreter, each with a decoded request in memory.
        self._here = _Lane("agentdiff-decode")
        self._elsewhere, self._second_core = _Lane("agentdiff-second-core"), SecondCore(redaction)

    def export(
        self, signal: Signal, body: bytes | bytearray, decoder: Decoder, headers: Mapping[str, str]
    ) -> Future[Receipt]:
        answer: Future[Receipt] = Future()
        # A sender that hangs up cannot cancel it: the batch is stored, and its resend counts once.
        answer.set_running_or_notify_cancel()
        in_burst = len(body) >= SMALLEST_BATCH and self.budget.used >= len(body) + SMALLEST_BATCH
        batch = Batch(signal, body, decoder, tag_headers(headers), in_burst)
        if (forwarder := self._forwarder) and body:
            # A batch that is refused will be sent again, or is not valid, so only an accepted one is copied.
            answer.add_done_callback(lambda done: None if done.exception() else forwarder.offer(batch))
        if signal is Signal.METRICS or not body:
            answer.set_result(Receipt())
            return answer
        # For protobuf with no redaction, a second process costs more than it gains.
        is_slow = (self._redaction.digest or decoder is not protobuf_items) and len(body) >= SMALLEST_BATCH
        # This process also serves and writes, so once it is busy the other takes the larger share.
        if is_slow and len(body) <= LARGEST_BATCH and len(self._elsewhere) < 2 * len(self._here):
            self._elsewhere.submit(lambda: self._store(batch, answer, elsewhere=True))
        else:
            self._here.submit(lambda: self._store(batch, answer, elsewhere=False))
        return answer

    def close(self) -> None:
        self._elsewhere.close()
        self._second_core.close()
        self._here.close()
        self._writer.close()

    def _store(self, batch: Batch, answer: Future[Receipt], *, elsewhere: bool) -> None:
        try:
            if elsewhere and (prepared := self._second_core.prepare(batch)):
                receipt = Receipt(len(prepared.rows), prepared.rejected, prepared.message)
                written = self._writer.submit(prepared.rows)
            else:
                make_room(len(batch.body))
                records, rejected, message = batch.read(self._redaction)
                receipt = Receipt(len(records), rejected, message)
                written = self._submit(records, batch)
            written.add_done_callback(lambda done: self._finish(answer, receipt, done.exception()))
        except Exception as error:
            self._finish(answer, Receipt(), error)

    def _submit(self, records: list[Record], batch: Batch) -> Future[None]:
        """A large request goes in slices, or its records and their rows would both be in memory whole."""
        size = len(batch.body)
        step = max(1, len(records) * _SLICE_BYTES // size)
        while True:
            make_room(size)
            rows = table_of(records[:step], with_facts=not batch.in_burst)
            del records[:step]
            make_room(size)
            written = self._writer.submit(rows)
            if not records:
                return written
            written.result()

    def _finish(self, answer: Future[Receipt], receipt: Receipt, error: BaseException | None) -> None:
        if error is None:
            answer.set_result(receipt)
            return
        if not isinstance(error, CollectorError):
            log(logging.ERROR, "unexpected error", error)
        # The traceback's frames hold the batch, in a cycle that only a full collection would free.
        error.__context__ = None
        answer.set_exception(error.with_traceback(None))
