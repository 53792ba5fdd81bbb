import itertools
import os
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pytest

from agentdiff_collector import normalize
from agentdiff_collector.errors import Unavailable
from agentdiff_collector.rows import records_of, table_of
from agentdiff_collector.store import Store, compaction, parquet, partition_of
from agentdiff_collector.store.catalog import GRACE_SECONDS
from tests.collector.store.samples import (
    DAY,
    NOW,
    filled,
    flip_a_bit,
    live,
    on_disk,
    ordered,
    run,
    span,
    stored,
    table,
)


def parquet_files(store):
    return sorted(Path(store.location).rglob("*.parquet"))


def rows_by_partition(store):
    return {file.partition: file.rows for file in live(store)}


def test_small_files_become_one_with_each_record_once_and_a_trace_together(tmp_path):
    records = [span(trace, number, ref="a", start=NOW + number) for number in (1, 2) for trace in (3, 1, 2)]
    store = filled(tmp_path, *([record] for record in records), records)
    done = store.compact()
    assert (done.files_before, done.files_after, len(parquet_files(store))) == (7, 1, 1)
    assert records_of(table(store)) == sorted(records, key=lambda record: (record.trace_id, record.start_ns))


def test_compacting_again_changes_nothing(tmp_path):
    store = filled(tmp_path, run(1, "a"), run(2, "b"), [span(3)])
    store.compact()
    before = on_disk(store)
    store.compact(full=True)
    assert on_disk(store) == before


@pytest.mark.parametrize("seed", range(3))
def test_files_larger_than_memory_are_merged_piece_by_piece(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(parquet, "PIECE_BYTES", 2000)
    monkeypatch.setattr(parquet, "ROW_GROUP_BYTES", 10_000)
    monkeypatch.setattr(compaction, "_MEMORY_BYTES", 1)
    chance = random.Random(seed)
    records = [record for trace in range(1, 60) for record in run(trace, chance.choice("ab"))]
    batches = [chance.sample(records, 80) for _ in range(4)]
    store = filled(tmp_path, *batches, records)
    store.compact()
    assert stored(store) == ordered(records)
    for file in live(store):
        traces = pa.concat_tables(parquet.pieces(store.volume, file))["trace_id"].to_pylist()
        assert traces == sorted(traces)


def test_a_steady_trickle_is_rewritten_a_few_times_and_stays_in_few_files(tmp_path):
    (template,) = live(filled(tmp_path, [span(1)]))
    names, files, written, most = itertools.count(), set(), 0, 0
    for _ in range(5000):
        files.add(replace(template, key=next(names), size=50_000))
        while chosen := compaction.worth_merging(files, full=False):
            size = sum(file.size for file in chosen)
            files = files.difference(chosen) | {replace(template, key=next(names), size=size, merged=True)}
            written += size
        most = max(most, len(files))
    assert written / (5000 * 50_000) < 12
    assert most < 20


def test_untagged_children_move_to_their_roots_ref(tmp_path):
    records = run(1, "a")
    store = filled(tmp_path, records[:2])
    store.compact()
    store.append(records[3:])
    store.compact()
    assert rows_by_partition(store) == {partition_of("a"): 3}
    assert len(parquet_files(store)) == 1


def test_children_with_seeded_ids_never_move_to_another_refs_root(tmp_path):
    base, head = run(1, "base"), run(1, "head", start=NOW + 20 * 10**9)
    store = filled(tmp_path, base, head[:2])
    store.compact()
    assert rows_by_partition(store) == {partition_of("base"): 3, partition_of(None): 3}
    store.append(head[3:])
    store.compact()
    assert rows_by_partition(store) == {
        partition_of("base"): 3,
        partition_of("head"): 3,
        partition_of(None): 1,
    }


def test_children_that_come_after_their_root_was_compacted_move_too(tmp_path):
    records = run(1, "a")
    store = filled(tmp_path, records[3:], [span(2, ref="a")])
    store.compact()
    store.append(records[:2])
    store.compact()
    assert rows_by_partition(store) == {partition_of("a"): 4}


def test_an_idle_compaction_opens_no_file(tmp_path, monkeypatch):
    store = filled(tmp_path, run(1, "a"), [span(2, ref="b")], [span(3)])
    store.compact()
    monkeypatch.setattr(parquet, "opened", lambda *_: pytest.fail("a file was opened"))
    assert store.compact().files_after == 3


def test_large_files_wait_out_a_burst(tmp_path, monkeypatch):
    monkeypatch.setattr(compaction, "_EFFICIENT_BYTES", 1)
    monkeypatch.setattr(compaction, "_MEMORY_BYTES", 1)
    store = filled(tmp_path, *([span(trace, ref="a")] for trace in range(1, 9)))
    assert [store.compact().files_after for _ in range(2)] == [4, 1]


def test_stale_facts_are_worked_out_again(tmp_path, monkeypatch):
    records = run(1, "a")[3:]
    with monkeypatch.context() as older:
        older.setattr(normalize, "VERSION", normalize.VERSION - 1)
        older.setattr(normalize, "facts_of", lambda *_: normalize.Facts())
        store = filled(tmp_path, records)
    store.compact(full=True)
    assert table(store) == table_of(records)


def test_rows_of_a_burst_get_their_facts_only_from_a_full_compaction(tmp_path):
    records, store = run(1, "a")[3:] + run(2, "a")[3:], filled(tmp_path)
    for record in records:
        store.append_table(table_of([record], with_facts=False))
    store.compact()
    assert (len(live(store)), table(store)) == (1, table_of(records, with_facts=False))
    store.compact(full=True)
    assert table(store) == table_of(records)


def test_batches_are_merged_with_their_neighbours_in_time_and_not_in_size(tmp_path, monkeypatch):
    monkeypatch.setattr(compaction, "_MEMORY_BYTES", 1)
    monkeypatch.setattr(compaction, "SMALL_BYTES", 0)
    store = filled(tmp_path)
    for minute, size in enumerate((9000, 1, 8000, 20), 1):
        text = random.Random(minute).randbytes(size).hex()
        store.append([span(minute, ref="a", start=NOW - DAY + minute * 60 * 10**9, text=text)])
    store.compact()
    assert [(file.last_ns - file.first_ns) // (60 * 10**9) for file in live(store)] == [1, 1]


@pytest.mark.parametrize("share", [0, 0.01, 0.5, 1])
def test_only_the_wanted_rows_of_a_file_are_given(tmp_path, monkeypatch, share):
    monkeypatch.setattr(parquet, "ROW_GROUP_BYTES", 1)
    store, rng = filled(tmp_path), random.Random(0)
    rows = table_of([span(trace, ref="a") for trace in range(1, 301)])
    with parquet.Draft.open(store.volume, partition_of("a")) as draft:
        for start in range(0, 300, 50):
            draft.write(rows[start : start + 50])
        file = draft.publish()
    only = pa.chunked_array([[rng.random() < share for _ in range(300)]])
    read = parquet.pieces(store.volume, file, piece_bytes=2000, only=only)
    assert pa.concat_tables([rows[:0], *read]) == rows.filter(only)


def test_replaced_files_outlast_compaction_for_a_reader_until_the_grace_period_ends(tmp_path):
    store, reader = filled(tmp_path, [span(1)], [span(2)]), Store.open(tmp_path)
    listed = reader.files()
    store.compact()
    assert all(Path(file.path).exists() for file in listed)
    (merged,) = reader.files()
    os.utime(merged.path, (0, time.time() - GRACE_SECONDS - 1))
    store.compact()
    assert parquet_files(store) == [Path(merged.path)]


def test_a_listing_that_misses_both_a_merged_file_and_those_it_replaced_is_taken_again(tmp_path, monkeypatch):
    store = filled(tmp_path, [span(1)], [span(2)])
    store.compact()
    entries, answers = store.volume.entries, [[]]
    monkeypatch.setattr(store.volume, "entries", lambda folder: answers.pop() if answers else entries(folder))
    assert [file.rows for file in store.files()] == [2]


@pytest.mark.parametrize("damage", [flip_a_bit, lambda file: os.truncate(file.path, 100)])
def test_a_damaged_file_is_named_and_left_and_the_rest_is_compacted(tmp_path, damage):
    store = filled(tmp_path, [span(1, ref="a")])
    (bad,) = live(store)
    damage(bad)
    for records in ([span(2, ref="a")], [span(3, ref="a")], run(4, "a")):
        store.append(records)
    assert [found.file.path for found in store.compact().damaged] == [bad.path]
    assert sorted(file.rows for file in live(store)) == [1, 1, 5]
    assert Path(bad.path).exists()


def test_files_are_live_again_if_the_one_that_replaced_them_is_damaged_in_time(tmp_path):
    store, reader = filled(tmp_path, [span(1)], [span(2)]), Store.open(tmp_path)
    listed = reader.files()
    store.compact()
    os.truncate(live(store)[0].path, 10)
    assert set(listed) < set(Store.open(tmp_path).files())


def test_a_crash_at_any_step_of_compaction_loses_nothing(tmp_path, monkeypatch):
    records = [*run(1, "a"), *run(2, "b"), *run(3, "a", start=NOW + DAY)]
    for crash in itertools.count():
        store, steps = (
            filled(tmp_path / str(crash), records[:5], records[5:9], records[9:]),
            itertools.count(),
        )

        def step(action, *arguments, steps=steps, crash=crash):
            if next(steps) >= crash:
                raise OSError("the process is gone")
            action(*arguments)

        publish, remove = store.volume.publish, store.volume.remove
        store.volume.publish = lambda *arguments, publish=publish: step(publish, *arguments)
        store.volume.remove = lambda keys, remove=remove: [step(remove, [key]) for key in keys]
        with suppress(Unavailable):
            store.compact()
        restarted = Store.open(store.location)
        assert set(map(repr, stored(restarted))) == set(map(repr, records))
        restarted.compact()
        assert stored(restarted) == ordered(records)
        if next(steps) <= crash:
            break
    assert crash > 10


def test_what_a_killed_writer_left_is_removed_and_a_live_writers_draft_is_not(tmp_path):
    store = filled(tmp_path, [span(1)])
    (tmp_path / "drafts/draft-abandoned").write_text("half a file")
    with store.volume.draft() as draft:
        Store.open(tmp_path).compact()
        assert draft.exists()
    store.compact()
    assert list((tmp_path / "drafts").iterdir()) == []


def test_a_stopped_compaction_leaves_the_store_as_it_was(tmp_path):
    store, stop = filled(tmp_path, [span(1)], [span(2)]), threading.Event()
    before = on_disk(store)
    stop.set()
    store.compact(stop=stop)
    assert on_disk(store) == before


def test_a_compactor_without_a_lock_does_not_undo_a_deletion_made_while_it_worked(tmp_path, monkeypatch):
    store, refreshed = filled(tmp_path, [span(1)], [span(2)]), compaction._refreshed

    def delete_meanwhile(piece, **how):
        store.volume.remove([file.key for file in live(store)])
        return refreshed(piece, **how)

    monkeypatch.setattr(compaction, "_refreshed", delete_meanwhile)
    store.compact()
    assert stored(store) == []


def test_compactors_without_locks_beside_writers_and_a_reader_lose_nothing(tmp_path):
    filled(tmp_path)
    acknowledged, finished = [], threading.Event()

    def write(first):
        store = Store.open(tmp_path)
        for trace in range(first, first + 12):
            store.append(records := run(trace, "a"))
            acknowledged.extend(records)

    def compact():
        store = Store.open(tmp_path)
        store.volume.rewriting = lambda wait: nullcontext(True)
        while not finished.is_set():
            store.compact()

    def read():
        store, reads = Store.open(tmp_path), 0
        while not finished.is_set():
            expected = set(map(repr, acknowledged[:]))
            with suppress(FileNotFoundError):
                assert expected <= set(map(repr, stored(store)))
                reads += 1
        return reads

    with ThreadPoolExecutor(5) as pool:
        others = [pool.submit(job) for job in (read, compact, compact)]
        try:
            list(pool.map(write, [1, 101]))
        finally:
            finished.set()
    reads, *_ = [future.result() for future in others]
    assert reads
    store = Store.open(tmp_path)
    store.compact()
    assert stored(store) == ordered(acknowledged)
