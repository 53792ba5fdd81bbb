from datetime import UTC, datetime

import pytest

import agentdiff
from tests.support.runs import START_NS, fill, run_spans

CONTRACT = {
    "spans": "trace_id span_id parent_span_id name ref run_key run_id start_time duration_ms attributes",
    "runs": "run_key run_id ref task agent passed start_time llm_calls tool_calls input_tokens "
    "cache_read_tokens output_tokens cost_usd duration_ms",
    "tool_calls": "run_key run_id ref task turn position tool arguments fingerprint is_error duration_ms",
    "llm_calls": "run_key run_id ref task turn position model input_tokens cache_read_tokens output_tokens "
    "cost_usd duration_ms",
}


@pytest.mark.parametrize("filled", [True, False])
def test_the_views_have_the_contracts_columns_even_when_empty(tmp_path, filled):
    database = agentdiff.connect(fill(tmp_path, run_spans()).location if filled else tmp_path / "none")

    for view, columns in CONTRACT.items():
        assert set(columns.split()) <= set(database.sql(f"FROM {view}").columns)
        assert bool(database.sql(f"FROM {view}").fetchall()) == filled


def test_a_resent_span_is_one_row_and_takes_the_tags_of_its_run(tmp_path):
    spans = run_spans(None, root={"agentdiff.ref": "main", "agentdiff.run_id": "r1"})
    fill(tmp_path, spans, spans[1:], spans)

    rows = agentdiff.connect(tmp_path).sql(
        """SELECT parent_span_id IS NULL, spans.ref, spans.run_id, task, spans.duration_ms
        FROM spans JOIN runs USING (run_key) ORDER BY spans.start_time"""
    )

    assert rows.fetchall() == [
        (root, "main", "r1", "refund", ms) for root, ms in ((True, 50), (False, 20), (False, 5))
    ]


def test_a_trace_that_is_no_run_still_shows_its_spans(tmp_path):
    fill(tmp_path, run_spans(root={"gen_ai.operation.name": None, "gen_ai.agent.name": None}, task=None)[:1])

    database = agentdiff.connect(tmp_path)

    assert database.sql("SELECT ref, run_key FROM spans").fetchall() == [("main", None)]
    assert database.sql("FROM runs").fetchall() == []


def test_what_was_not_reported_is_null_and_times_are_utc(tmp_path):
    unknown = {"gen_ai.request.model": "in-house", "gen_ai.usage.output_tokens": None}
    fill(tmp_path, run_spans(None, chat=unknown, tool={"gen_ai.tool.call.arguments": None}))
    database = agentdiff.connect(tmp_path)

    runs = database.sql(
        "SELECT ref, input_tokens, cache_read_tokens, output_tokens, cost_usd, start_time FROM runs"
    )

    assert runs.fetchall() == [(None, 100, None, None, None, datetime.fromtimestamp(START_NS / 1e9, UTC))]
    assert database.sql("SELECT arguments, fingerprint FROM tool_calls").fetchall() == [(None, None)]


def test_a_fingerprint_follows_the_arguments_and_not_their_spelling(tmp_path):
    spellings = ['{"a": 1, "b": [2]}', '{"b":[2.0],"a":1}', "{'a': 1, 'b': [2]}", '{"a": 1, "b": [3]}']
    fill(tmp_path, *(run_spans(tool={"gen_ai.tool.call.arguments": text}) for text in spellings))

    groups = agentdiff.connect(tmp_path).sql(
        """SELECT count(*), any_value(arguments ->> '$.b[0]')::DOUBLE FROM tool_calls
        GROUP BY fingerprint ORDER BY 1"""
    )

    assert groups.fetchall() == [(1, 3), (3, 2)]
