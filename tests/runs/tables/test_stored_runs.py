import random

import numpy as np
import pytest

from agentdiff.model.table import RunTable
from agentdiff.runs.scan import Reader
from agentdiff.runs.tables import derive
from tests.support.runs import fill, run_spans


@pytest.mark.parametrize("share", [0.03, 0.5, 1])
def test_any_rows_of_a_column_are_those_of_the_runs_in_memory(tmp_path, monkeypatch, share):
    monkeypatch.setattr(derive, "_MOST_RUNS_PER_GROUP", 16)
    rng = random.Random(0)
    results = [rng.choice([None, rng.randbytes(40).hex()]) for _ in range(100)]
    runs = [
        # Each row group has one task, which does not make it the task of all.
        run_spans(task=f"task {at // 16}", at=at, tool={"gen_ai.tool.call.result": result})
        for at, result in enumerate(results)
    ]
    stored = Reader(fill(tmp_path, [span for spans in runs for span in spans]).location).table("main")
    chosen = np.array(rng.sample(range(100), int(100 * share)))
    ours, theirs = stored.take(chosen), RunTable.of(list(stored)).take(chosen)

    for one, other, fields in (
        (ours, theirs, ["task", "agent", "passed", "output", "instrumentation", "key"]),
        (ours.steps(), theirs.steps(), ["name", "output", "arguments", "is_error", "input_tokens"]),
    ):
        for field in fields:
            assert one.column(field).tolist() == other.column(field).tolist()
            assert one.known(field).tolist() == other.known(field).tolist()


def test_a_run_s_records_include_those_stored_since_it_was_read(tmp_path):
    root, *inside = run_spans()
    store, reader = fill(tmp_path, [root]), Reader(tmp_path)
    [run] = reader.runs("main")
    assert len(reader.records(run)) == 1

    store.append(inside)

    assert len(reader.records(run)) == 3
