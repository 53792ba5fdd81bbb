import pytest

from tests.support.faults import Ledger, kill_repeatedly, on_a_small_disk


@pytest.mark.parametrize("company", [False, True], ids=["alone", "beside a collector and a reader"])
def test_a_killed_collector_loses_no_acknowledged_span_and_counts_none_twice(tmp_path, company):
    ledger = Ledger(tmp_path / "store", seed=1)
    moments = kill_repeatedly(ledger, [0, 1], companion=company, reader=company)
    assert moments.total() == 2
    assert ledger.check() == len(ledger.acknowledged) > 0


def test_a_full_disk_gets_retryable_answers_stays_readable_and_recovers(tmp_path):
    outcome = on_a_small_disk(tmp_path)
    if outcome is None:
        pytest.skip("cannot mount a tmpfs in a namespace of its own")
    assert set(outcome["refusals"]) == {"503", "UNAVAILABLE"}
    assert 0 < outcome["read_while_full"] < outcome["stored"]
