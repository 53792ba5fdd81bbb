import socket
import time
from pathlib import Path

import pytest

from agentdiff_collector.errors import CollectorError
from agentdiff_collector.redaction import Redaction
from agentdiff_collector.server import announced, find_collector, running_collector
from agentdiff_collector.store import Store
from tests.support.collector import call, post, serialized, span, stored


def test_a_retried_batch_is_counted_once_and_the_store_is_compacted_at_the_end(store):
    with running_collector(store) as collector:
        for send in (post, call, post):
            send(collector, serialized(span(1), span(2)))
    assert stored(store) == [span(1), span(2)]
    assert len(list(Path(store).rglob("*.parquet"))) == 1


def test_small_files_are_merged_while_serving(start, store):
    collector, sent = start(compact_every=0.05), [span(number) for number in range(1, 21)]
    for each in sent:
        post(collector, serialized(each))
    while len(Store.open(store).files()) > 5:
        time.sleep(0.05)
    assert stored(store) == sent


@pytest.mark.parametrize("port", ["grpc_port", "http_port"])
def test_a_port_that_another_collector_has_names_its_flag(collector, start, port):
    with pytest.raises(CollectorError, match=f"in use.*--{port.replace('_', '-')}"):
        start(**{port: getattr(collector, port)})


def test_both_ports_are_free_again_afterwards(store):
    with running_collector(store) as first:
        post(first, b"")
    with running_collector(store, first.grpc_port, first.http_port) as second:
        assert second == first
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", first.http_port))


def test_an_announced_collector_is_found_only_if_it_redacts_as_asked(collector, store):
    assert find_collector(store) is None
    with announced(store, collector, Redaction(["secrets"])):
        assert find_collector(store) == find_collector(store, Redaction(["secrets"])) == collector
        assert find_collector(store, Redaction(["key:email"])) is None
    assert find_collector(store) is None
