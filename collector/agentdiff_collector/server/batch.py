"""From a request's bytes to the records to store: decoded, tagged and redacted."""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from agentdiff_collector import limits
from agentdiff_collector.errors import TooLarge
from agentdiff_collector.normalize import tags_of
from agentdiff_collector.otlp import Decoded, Item, Signal, gather
from agentdiff_collector.records import Record
from agentdiff_collector.redaction import Redaction
from agentdiff_collector.tagging import add_header_tags

Decoder = Callable[[bytes | bytearray, Signal], Iterator[Item]]


class Batch(NamedTuple):
    signal: Signal
    body: bytes | bytearray
    decoder: Decoder
    headers: Mapping[str, str]
    in_burst: bool = False
    """Whether other batches were waiting, so that this one is stored without its facts."""

    def read(self, redaction: Redaction) -> Decoded:
        decoded = gather(self.decoder(self.body, self.signal))
        add_header_tags(decoded.records, self.headers)
        _check_refs(decoded.records)
        return decoded._replace(records=redaction.apply(decoded.records))


def _check_refs(records: list[Record]) -> None:
    if len(records) > limits.REFS and len({tags_of(record).ref for record in records} - {None}) > limits.REFS:
        raise TooLarge(f"the request holds over {limits.REFS} distinct refs. A ref should name a commit.")
