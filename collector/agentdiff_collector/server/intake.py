"""The one way in for both protocols: decode, tag, redact, and answer once the store has the batch."""

import logging
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor

from agentdiff_collector import limits
from agentdiff_collector.decode import Item, Signal, gather
from agentdiff_collector.errors import CollectorError, TooLarge, Unavailable
from agentdiff_collector.normalize import tags_of
from agentdiff_collector.records import Record
from agentdiff_collector.redaction import Redaction
from agentdiff_collector.server.answers import Receipt
from agentdiff_collector.server.budget import Budget
from agentdiff_collector.server.logs import log
from agentdiff_collector.store import Writer
from agentdiff_collector.tagging import add_header_tags

Decoder = Callable[[bytes | bytearray, Signal], Iterator[Item]]

_SLICE_BYTES = 8 * limits.MIB


class Intake:
    def __init__(self, writer: Writer, redaction: Redaction) -> None:
        self.budget = Budget(limits.PENDING_BYTES)
        self._writer = writer
        self._redaction = redaction
        # More threads would only contend for the interpreter, each with a decoded request in memory.
        self._worker = ThreadPoolExecutor(1, "agentdiff-decode")

    def export(
        self, signal: Signal, body: bytes | bytearray, decoder: Decoder, headers: Mapping[str, str]
    ) -> Future[Receipt]:
        answer: Future[Receipt] = Future()
        # A sender that hangs up cannot cancel it: the batch is stored, and its resend counts once.
        answer.set_running_or_notify_cancel()
        if signal is Signal.METRICS or not body:
            answer.set_result(Receipt())
            return answer
        try:
            self._worker.submit(self._store, decoder(body, signal), len(body), headers, answer)
        except RuntimeError:
            raise Unavailable("the collector is shutting down") from None
        return answer

    def close(self) -> None:
        self._worker.shutdown()
        self._writer.close()

    def _store(
        self, items: Iterator[Item], size: int, headers: Mapping[str, str], answer: Future[Receipt]
    ) -> None:
        try:
            records, rejected, message = gather(items)
            receipt = Receipt(len(records), rejected, message)
            if not records:
                answer.set_result(receipt)
                return
            add_header_tags(records, headers)
            _check_refs(records)
            written = self._submit(self._redaction.apply(records), size)
            written.add_done_callback(lambda done: self._finish(answer, receipt, done.exception()))
        except Exception as error:
            self._finish(answer, Receipt(), error)

    def _submit(self, records: list[Record], size: int) -> Future[None]:
        """A large request goes in slices, or its records and their rows would both be in memory whole."""
        step = max(1, len(records) * _SLICE_BYTES // size)
        while len(records) > step:
            self._writer.submit(records[:step]).result()
            del records[:step]
        return self._writer.submit(records)

    def _finish(self, answer: Future[Receipt], receipt: Receipt, error: BaseException | None) -> None:
        if error is None:
            answer.set_result(receipt)
            return
        if not isinstance(error, CollectorError):
            log(logging.ERROR, "unexpected error", error)
        # The traceback's frames hold the batch, in a cycle that only a full collection would free.
        error.__context__ = None
        answer.set_exception(error.with_traceback(None))


def _check_refs(records: list[Record]) -> None:
    if len(records) > limits.REFS and len({tags_of(record).ref for record in records} - {None}) > limits.REFS:
        raise TooLarge(f"the request holds over {limits.REFS} distinct refs. A ref should name a commit.")
