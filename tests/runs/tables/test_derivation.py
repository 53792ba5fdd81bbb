import os
import random
import shutil

import pyarrow as pa
import pytest
from msgspec.structs import replace

import agentdiff
from agentdiff.runs.scan import Reader, runs_from_records
from agentdiff.runs.tables import derivation, engines
from agentdiff.runs.tables.derive import derive
from agentdiff_collector.files import read_file
from agentdiff_collector.records import Log, Origin
from agentdiff_collector.rows import table_of
from agentdiff_collector.store import Store, partition_of
from agentdiff_collector.store.erase import erase
from agentdiff_collector.store.selection import of_partitions
from tests.support.places import FRAMEWORKS, RECORDINGS, SHARED, needs_shared
from tests.support.runs import START_NS, fill, run_spans


class Counting:
    """An engine that counts the records of the files that it is asked to read."""

    def __init__(self):
        self.rows = 0

    def __call__(self, store, jobs):
        self.rows += sum(job.rows for job in jobs)
        return engines.on_this_machine(store, jobs)


def rows_derived(location, ref="main"):
    Reader(location, engine=(engine := Counting())).table(ref)
    return engine.rows


@pytest.fixture
def a_segment_for_each_file(monkeypatch):
    monkeypatch.setattr(derivation, "SHARED_ROWS", 0)
    monkeypatch.setattr(derivation, "_TINY_ROWS", 0)


def by_key(runs):
    return sorted(runs, key=lambda run: run.key)


def recorded(source):
    files = (SHARED / "cases").glob("*-*.json") if source == "cases" else (RECORDINGS / source).glob("*.*.*")
    return [record for file in sorted(files) for batch in read_file(file) for record in batch]


def test_new_spans_cost_only_their_own_files(tmp_path):
    store = fill(tmp_path, run_spans(at=0), run_spans(at=1), run_spans("other"))
    assert [rows_derived(tmp_path), rows_derived(tmp_path)] == [6, 0]

    store.append(run_spans(at=2))
    store.append(run_spans("other", at=1))

    assert rows_derived(tmp_path) == 3
    assert [run.start_ns - START_NS for run in Reader(tmp_path).runs("main")] == [0, 10**9, 2 * 10**9]


def test_turns_children_and_evaluations_that_come_later_join_their_runs(tmp_path):
    turns = [run_spans(at=at, root={"session.id": "s"}) for at in (0, 1)]
    root, *children = run_spans(None, "split", at=2, root={"agentdiff.ref": "main"})
    said = {"gen_ai.response.id": "r1", "gen_ai.evaluation.name": "tone", "gen_ai.evaluation.score.value": 1}
    evaluation = Log(
        origin=Origin(), event_name="gen_ai.evaluation.result", time_ns=START_NS, attributes=said
    )
    judged = run_spans(task="judged", at=3, chat={"gen_ai.response.id": "r1"})
    store, sent = fill(tmp_path), []

    for batch in (turns[0] + judged, children, turns[1], [root], [evaluation]):
        store.append(batch)
        sent += batch
        assert Reader(tmp_path).all_runs() == runs_from_records(sent)

    totals = "SELECT count(*), sum(llm_calls), (SELECT count(*) FROM llm_calls), count(scores.tone) FROM runs"
    assert agentdiff.connect(tmp_path).sql(totals).fetchall() == [(3, 4, 4, 1)]
    assert rows_derived(tmp_path) == 0


@needs_shared
@pytest.mark.parametrize("source", [*FRAMEWORKS, "cases"])
def test_real_runs_do_not_depend_on_how_their_records_fall_into_files(
    tmp_path, source, a_segment_for_each_file
):
    records = recorded(source)
    expected = runs_from_records(records)
    # Stretches of the recording go to three files, so some traces are whole in one and some are not.
    rng, batches = random.Random(0), [[], [], []]
    for start in range(0, len(records), 7):
        rng.choice(batches).extend(records[start : start + 7])
    fill(tmp_path, *batches)

    assert expected
    assert by_key(Reader(tmp_path).all_runs()) == by_key(expected)


@needs_shared
@pytest.mark.parametrize("source", [*FRAMEWORKS, "cases"])
def test_real_runs_are_the_same_if_some_records_came_in_a_burst(tmp_path, source):
    records, rng, store = recorded(source), random.Random(0), fill(tmp_path)
    batches = [records[start : start + 7] for start in range(0, len(records), 7)]
    store.append_table(pa.concat_tables(table_of(each, with_facts=rng.random() < 0.3) for each in batches))

    assert by_key(Reader(tmp_path).all_runs()) == by_key(runs_from_records(records))


def test_a_file_under_a_second_ref_does_not_redo_the_first(tmp_path):
    spans = run_spans("a")
    store = fill(tmp_path, spans)
    rows_derived(tmp_path, "a")

    store.append([replace(span, origin=Origin(resource={"agentdiff.ref": "b"})) for span in spans])

    assert rows_derived(tmp_path, "b") == 3


@pytest.mark.parametrize("name", ["runs.parquet", "steps.parquet", "links.parquet", "about.json"])
@pytest.mark.parametrize("harm", ["flip", "cut", "remove"])
def test_a_damaged_or_half_written_table_is_derived_again(tmp_path, name, harm, a_segment_for_each_file):
    cache = fill(tmp_path, run_spans(), run_spans(at=1)).cache_dir
    first = Reader(tmp_path).runs("main")
    victim = next(cache.rglob(name))
    content = bytearray(victim.read_bytes())
    content[len(content) // 3] ^= 1

    victim.unlink() if harm == "remove" else victim.write_bytes(content if harm == "flip" else content[:-9])

    assert Reader(tmp_path).runs("main") == first
    assert rows_derived(tmp_path) == 0
    shutil.rmtree(cache)
    assert Reader(tmp_path).runs("main") == first


def test_many_tiny_segments_become_one(tmp_path, monkeypatch):
    monkeypatch.setattr(derivation, "_MOST_TINY_SEGMENTS", 3)
    store = fill(tmp_path)
    for at in range(5):
        store.append(run_spans(f"ref {at}"))
        Reader(tmp_path).derive()

    reader = Reader(tmp_path)

    assert len(reader.parts(store.files())) == 1
    assert len(reader.all_runs()) == 5


def test_tables_of_files_that_are_gone_are_removed(tmp_path):
    store = fill(tmp_path, run_spans(), run_spans(at=1))
    Reader(tmp_path).derive()
    store.compact(full=True)
    store.catalog.sweep(grace=0)

    Reader(tmp_path).derive()

    assert len(list(store.cache_dir.rglob("runs.parquet"))) == 1


def test_a_reader_does_not_write_back_what_is_deleted_while_it_works(tmp_path):
    fill(tmp_path, run_spans("a"), run_spans("b"))

    def deleting_meanwhile(store, jobs):
        other = Store.open(tmp_path)
        for job in jobs:
            tables = derive(job)
            erase(other, lambda files: of_partitions(other.volume, files, {partition_of("a")}))
            yield job, tables

    assert [run.ref for run in Reader(tmp_path, engine=deleting_meanwhile).all_runs()] == ["b"]
    held = agentdiff.connect(tmp_path).sql(f"SELECT ref FROM '{tmp_path}/cache/**/runs.parquet'")
    assert held.fetchall() == [("b",)]


def test_a_store_whose_cache_cannot_be_made_is_still_read(tmp_path):
    fill(tmp_path, run_spans())
    (tmp_path / "cache").write_text("not a folder")

    assert agentdiff.connect(tmp_path).sql("SELECT task FROM runs").fetchall() == [("refund",)]


def test_worker_processes_derive_the_same_tables_and_name_a_damaged_file(
    tmp_path, monkeypatch, a_segment_for_each_file
):
    monkeypatch.setattr(engines, "_WORTH_A_PROCESS", 1)
    broken = fill(tmp_path, run_spans(at=100)).files()[0]
    os.truncate(broken.path, 100)
    spans = [run_spans(at=0), run_spans(at=1)]
    fill(tmp_path, *spans)
    reader = Reader(tmp_path)

    assert reader.runs("main") == runs_from_records(spans[0] + spans[1])
    assert [file.key for file in reader.listing.damaged] == [broken.key]


def test_a_table_that_is_being_read_outlasts_its_folder(tmp_path):
    store = fill(tmp_path, spans := run_spans())
    table = Reader(tmp_path).table("main")

    store.clear_cache()

    assert list(table) == runs_from_records(spans)


def test_the_tables_are_as_private_as_the_records(tmp_path):
    store = fill(tmp_path / "store", run_spans())

    Reader(store.location).derive()

    made = list(store.cache_dir.rglob("*"))
    assert "steps.parquet" in {path.name for path in made}
    assert [path for path in made if path.stat().st_mode & 0o077] == []


def test_joining_a_few_runs_of_large_files_starts_no_process(tmp_path, monkeypatch, a_segment_for_each_file):
    one, other = run_spans(), run_spans()
    whole = ([span for _ in range(30) for span in run_spans(at=at)] for at in range(3))
    fill(tmp_path, *map(list.__add__, whole, (one[:1], one[1:] + other[:1], other[1:])))
    monkeypatch.setattr(engines, "_WORTH_A_PROCESS", 100)
    monkeypatch.setattr(engines, "_in_processes", lambda *_: pytest.fail("it started processes"))

    def engine(store, jobs):
        return (engines.on_this_machine if jobs[0].units else engines.in_this_process)(store, jobs)

    assert len(Reader(tmp_path, engine=engine).table("main")) == 92
