import threading

import pytest
from msgspec.structs import replace

from agentdiff_collector.errors import InvalidInput, Unavailable
from agentdiff_collector.rows import table_of
from agentdiff_collector.store import Writer
from tests.collector.store.samples import filled, live, span, stored


@pytest.fixture
def slow(tmp_path, monkeypatch):
    """A store whose writes wait until `slow.release` is set."""
    store = filled(tmp_path)
    store.writing, store.release, publish = threading.Event(), threading.Event(), store.volume.publish

    def wait_and_publish(*arguments):
        store.writing.set()
        store.release.wait()
        publish(*arguments)

    monkeypatch.setattr(store.volume, "publish", wait_and_publish)
    return store


def test_batches_that_wait_share_one_file_and_none_is_answered_before_it_is_stored(slow):
    with Writer(slow) as writer:
        futures = [writer.submit(table_of([span(1, ref="a")]))]
        slow.writing.wait()
        futures += [writer.submit(table_of([span(number, ref="a")])) for number in range(2, 51)]
        assert not any(future.done() for future in futures)
        slow.release.set()
    assert [future.result(0) for future in futures] == [None] * 50
    assert sorted(file.rows for file in live(slow)) == [1, 49]


def test_a_full_queue_refuses_at_once_and_takes_more_later(slow):
    with Writer(slow, max_pending_bytes=1000) as writer:
        oversized = writer.submit(table_of([span(1, text="x" * 5000)]))
        with pytest.raises(Unavailable, match="faster"):
            writer.submit(table_of([span(2)]))
        slow.release.set()
        oversized.result()
        writer.submit(table_of([span(2)])).result()
    assert len(stored(slow)) == 2


def test_a_failed_write_is_retryable_and_the_writer_goes_on(tmp_path):
    store = filled(tmp_path)
    (tmp_path / "drafts").write_text("in the way")
    with Writer(store) as writer:
        with pytest.raises(Unavailable, match="cannot write to the store"):
            writer.submit(table_of([span(1)])).result()
        (tmp_path / "drafts").unlink()
        writer.submit(table_of([span(1)])).result()
    assert stored(store) == [span(1)]


@pytest.mark.parametrize("fault", [{"name": "\ud83d"}, {"kind": 2**40}, {"start_ns": -(2**70)}])
def test_a_batch_that_cannot_be_stored_fails_alone(tmp_path, fault):
    store = filled(tmp_path)
    with Writer(store) as writer:
        good = writer.submit(table_of([span(1)]))
        with pytest.raises(InvalidInput):
            writer.submit(table_of([replace(span(2), **fault)]))
    assert good.result() is None


def test_a_closed_writer_asks_for_a_retry(tmp_path):
    writer = Writer(filled(tmp_path))
    writer.close()
    with pytest.raises(Unavailable, match="shutting down"):
        writer.submit(table_of([span(1)]))
