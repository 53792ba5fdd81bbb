"""In a burst the collector leaves the facts to whoever reads the records."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from agentdiff.runs.scan import Reader, runs_from_records
from agentdiff_collector import normalize
from agentdiff_collector.rows.schema import NO_FACTS
from agentdiff_collector.store import Store
from tests.collector.store.samples import table
from tests.support.collector import post, serialized, serving
from tests.support.runs import run_spans


@pytest.mark.parametrize("senders", [1, 6])
def test_overlapping_batches_are_stored_without_facts_and_give_the_same_runs(tmp_path, senders):
    batches = [[span for at in range(300) for span in run_spans(at=300 * batch + at)] for batch in range(6)]
    bodies = [serialized(*batch) for batch in batches]
    with serving(tmp_path / "store") as collector, ThreadPoolExecutor(senders) as pool:
        assert {answer.status for answer in pool.map(lambda body: post(collector, body), bodies)} == {200}

    versions = set(table(Store.open(tmp_path / "store"))["facts_version"].to_pylist())
    assert versions == {normalize.VERSION} if senders == 1 else NO_FACTS in versions
    expected = runs_from_records([span for batch in batches for span in batch])
    assert Reader(tmp_path / "store").runs("main") == expected
