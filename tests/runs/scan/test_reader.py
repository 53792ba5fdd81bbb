from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from agentdiff.api.cohorts import compare
from agentdiff.api.reading import open_reader
from agentdiff.model.errors import AgentdiffError
from agentdiff.runs.scan import Reader, runs_from_records
from agentdiff.runs.tables.derivation import Derivation
from agentdiff_collector import normalize
from agentdiff_collector.records import Log, Origin
from agentdiff_collector.store import Store
from tests.support.runs import START_NS, fill, run_spans


def test_children_without_a_ref_join_their_root_from_another_file(tmp_path):
    root, *children = run_spans(None, root={"agentdiff.ref": "main"})
    fill(tmp_path, children, [root])

    [run] = Reader(tmp_path).runs("main")

    assert (run.llm_calls, len(run.tool_calls)) == (1, 1)
    assert Reader(tmp_path).runs(None) == []


def test_a_service_built_from_another_commit_stays_in_its_callers_run(tmp_path):
    root, chat, tool = run_spans("agent-commit")
    fill(tmp_path, [root, chat, replace(tool, origin=Origin(resource={"agentdiff.ref": "server-commit"}))])

    [run] = Reader(tmp_path).runs("agent-commit")

    assert [call.name for call in run.tool_calls] == ["issue_refund"]
    assert Reader(tmp_path).runs("server-commit") == []


def test_the_same_spans_under_two_refs_are_a_run_in_each(tmp_path):
    spans = run_spans("a")
    fill(tmp_path, spans, [replace(span, origin=Origin(resource={"agentdiff.ref": "b"})) for span in spans])

    runs = Reader(tmp_path).all_runs()

    assert sorted((run.ref, run.input_tokens) for run in runs) == [("a", 100), ("b", 100)]
    assert runs[0].key != runs[1].key


def test_an_evaluation_with_no_ref_and_no_trace_finds_its_response(tmp_path):
    said = {
        "gen_ai.response.id": "r1",
        "gen_ai.evaluation.name": "tone",
        "gen_ai.evaluation.score.value": 0.25,
    }
    evaluation = Log(
        origin=Origin(), event_name="gen_ai.evaluation.result", time_ns=START_NS, attributes=said
    )
    fill(tmp_path, run_spans(chat={"gen_ai.response.id": "r1"}), [evaluation])

    assert [run.scores for run in Reader(tmp_path).runs("main")] == [{"tone": 0.25}]


@settings(max_examples=10)
@given(st.data())
def test_runs_do_not_depend_on_order_batching_resends_or_compaction(tmp_path_factory, data):
    spans = [span for at in range(3) for span in run_spans(None, at=at, root={"agentdiff.ref": "main"})]
    sent = data.draw(st.permutations(spans + data.draw(st.lists(st.sampled_from(spans), max_size=4))))
    size = data.draw(st.integers(1, len(sent)))
    store = fill(tmp_path_factory.mktemp("store"), *(sent[i : i + size] for i in range(0, len(sent), size)))
    if data.draw(st.booleans()):
        store.compact()

    assert Reader(store.location).runs("main") == runs_from_records(spans)


def test_a_late_span_without_a_ref_is_not_hidden_by_the_cache(tmp_path):
    root, chat, tool = run_spans(None, root={"agentdiff.ref": "main"})
    store = fill(tmp_path, [root, chat])
    assert Reader(tmp_path).runs("main")[0].tool_calls == []

    store.append([tool])

    assert len(Reader(tmp_path).runs("main")[0].tool_calls) == 1


def test_a_new_price_applies_to_runs_already_read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fill(tmp_path / "store", run_spans(chat={"gen_ai.request.model": "in-house"}))
    assert open_reader("store").runs("main")[0].cost_usd is None

    Path("agentdiff.toml").write_text('[prices."in-house"]\ninput = 1\noutput = 5\n')

    assert open_reader("store").runs("main")[0].cost_usd == pytest.approx(200e-6)


def test_facts_from_another_version_are_worked_out_again(tmp_path, monkeypatch):
    with monkeypatch.context() as older:
        older.setattr(normalize, "VERSION", 0)
        older.setattr(normalize, "facts_of", lambda *_: normalize.Facts())
        fill(tmp_path, run_spans())

    assert [run.input_tokens for run in Reader(tmp_path).runs("main")] == [100]


def test_attributes_come_from_the_span_then_its_resource(tmp_path):
    spans = run_spans(root={"tier": "gold"}, tool={"retries": 2}, resource={"tier": "any", "region": "eu"})
    fill(tmp_path, spans)

    [run] = Reader(tmp_path, attributes=["tier", "region", "retries", "absent"]).runs("main")

    assert run.attributes == {"tier": "gold", "region": "eu", "retries": "2"}


def test_a_damaged_file_is_named_and_the_rest_is_read(tmp_path):
    broken = Path(fill(tmp_path, run_spans(task="lost")).files()[0].path)
    fill(tmp_path, run_spans(task="kept"))
    broken.write_bytes(broken.read_bytes()[:200])
    reader = Reader(tmp_path)

    assert [run.task for run in reader.runs("main")] == ["kept"]
    [warning] = reader.warnings
    assert broken.name in warning


def test_a_file_that_a_compactor_takes_away_is_listed_again(tmp_path, monkeypatch):
    store = fill(tmp_path, run_spans(at=0), run_spans(at=1))
    before, runs_in = store.files(), Derivation.runs_in

    def compact_first(*given):
        if Path(before[0].path).exists():
            Store.open(tmp_path).compact(full=True)
            for file in before:
                Path(file.path).unlink(missing_ok=True)
        return runs_in(*given)

    monkeypatch.setattr(Derivation, "runs_in", compact_first)
    reader = Reader(tmp_path)

    assert len(reader.runs("main")) == 2
    assert reader.warnings == []


def test_quotes_and_wildcards_in_a_path_or_a_ref_stay_text(tmp_path):
    location, ref = tmp_path / "it's [a] *store?", "x'); DROP TABLE whole; --"
    fill(location, run_spans(ref))

    assert [run.ref for run in Reader(location).cohort(ref).runs] == [ref]


def test_a_run_is_found_by_key_trace_id_or_prefix_with_its_records(tmp_path):
    spans = run_spans()
    fill(tmp_path, spans, spans, run_spans(at=1))
    reader = Reader(tmp_path)

    run = reader.find_run(spans[0].trace_id.upper())

    assert run == reader.find_run(run.key) == reader.find_run(run.key[:10])
    assert reader.records(run) == spans
    with pytest.raises(AgentdiffError, match="agentdiff runs"):
        reader.find_run("nothing")


def test_an_unknown_engine_is_refused_with_the_choices(tmp_path):
    fill(tmp_path, run_spans())

    with pytest.raises(AgentdiffError, match="duckdb, spark"):
        Reader(tmp_path, engine="ray").runs("main")


def test_a_sample_keeps_whole_runs_and_the_report_says_that_it_is_one(tmp_path):
    turns = [run_spans(at=2 * n + turn, root={"session.id": f"s{n}"}) for n in range(200) for turn in (0, 1)]
    fill(tmp_path, [span for spans in turns for span in spans])

    cohort = Reader(tmp_path, sample=300).cohort("main")

    assert cohort.one_in == 4
    assert 30 < len(cohort.runs) < 70
    assert {run.llm_calls for run in cohort.runs} == {2}
    assert [note.kind for note in compare(cohort, cohort).validity].count("sampled") == 2
    assert len(Reader(tmp_path, sample=1200).cohort("main").runs) == 200


@pytest.mark.parametrize(("tasks", "repeats", "tasks_kept"), [(120, 1, 30), (4, 30, 4), (30, 4, 10)])
def test_both_sides_of_a_sample_keep_the_same_tasks(tmp_path, tasks, repeats, tasks_kept):
    runs = [run_spans(ref, f"task {n % tasks}", at=n) for ref in "ab" for n in range(tasks * repeats)]
    fill(tmp_path, [span for spans in runs for span in spans])

    base, head = Reader(tmp_path, sample=90).cohorts("a", "b")

    assert {run.task for run in base.runs} == {run.task for run in head.runs}
    assert len({run.task for run in base.runs}) == tasks_kept
    assert 30 <= len(base.runs) == len(head.runs) <= 32
