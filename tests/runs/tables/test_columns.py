import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import agentdiff
from agentdiff.model.summaries import STORED, passed_values
from agentdiff.model.table import RunTable
from agentdiff.runs.scan import Reader, runs_from_records
from agentdiff.runs.tables.columns import RUN_FIELDS, STEP_FIELDS
from agentdiff_collector.files import read_file
from tests.support.places import FRAMEWORKS, RECORDINGS, needs_shared
from tests.support.runs import fill, run_spans

JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("abc"), inner, max_size=3),
    max_leaves=6,
)


def assert_same_columns(stored, runs):
    memory = RunTable.of(runs)
    assert list(stored) == runs
    for field in (*RUN_FIELDS, *STORED, lambda run: len(run.steps)):
        assert stored.column(field).tolist() == memory.column(field).tolist(), field
        assert stored.known(field).tolist() == memory.known(field).tolist(), field
    for field in STEP_FIELDS:
        assert stored.steps().column(field).tolist() == memory.steps().column(field).tolist(), field
    for field in ("tool", "path", "type", "value"):
        ours, theirs = (table.items(passed_values).column(field).tolist() for table in (stored, memory))
        assert ours == theirs


@settings(max_examples=15)
@given(st.lists(JSON, min_size=1, max_size=4))
def test_stored_columns_are_those_of_the_runs_in_memory(tmp_path_factory, arguments):
    texts = [json.dumps({"value": value}) for value in arguments]
    batches = [run_spans(at=at, tool={"gen_ai.tool.call.arguments": text}) for at, text in enumerate(texts)]
    store = fill(tmp_path_factory.mktemp("store"), *batches)

    assert_same_columns(
        Reader(store.location).table("main"), runs_from_records([span for spans in batches for span in spans])
    )


@pytest.mark.parametrize("count", [2**53 + 1, 2**63 - 1, "9" * 30, 1e300, -5])
def test_an_absurd_count_does_not_stop_a_ref_from_being_read(tmp_path, count):
    usage = {"gen_ai.usage.input_tokens": count, "gen_ai.usage.output_tokens": count}
    fill(tmp_path, *(run_spans(at=at, chat=usage, root={"session.id": "s"}) for at in range(3)))

    [cohort] = Reader(tmp_path).cohorts("main")

    assert agentdiff.compare(cohort, cohort).base.runs == 1


@needs_shared
@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_a_report_from_the_tables_is_the_report_from_memory(tmp_path, framework):
    files = sorted((RECORDINGS / framework).glob("*.*.*"))
    fill(tmp_path, *(batch for file in files for batch in read_file(file)))
    reader, refs = Reader(tmp_path), ("1" * 40, "2" * 40)

    from_tables = agentdiff.compare(*reader.cohorts(*refs))

    assert from_tables.findings
    assert from_tables == agentdiff.compare(*map(reader.cohort, refs))
    assert_same_columns(reader.table(refs[0]), reader.runs(refs[0]))


def test_runs_are_built_from_whichever_row_groups_hold_them(tmp_path, monkeypatch):
    monkeypatch.setattr("agentdiff.runs.tables.derive._STEPS_PER_GROUP", 6)
    spans = [span for at in range(8) for span in run_spans(at=at, amount=at)]
    fill(tmp_path, spans)
    reader, runs = Reader(tmp_path), runs_from_records(spans)

    assert_same_columns(reader.table("main")[::-2], runs[::-2])
    assert reader.records(runs[7]) == spans[21:]
