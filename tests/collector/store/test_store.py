import os
import shutil
import stat
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import duckdb
import pytest

from agentdiff_collector.errors import StoreError
from agentdiff_collector.store import Store, partition_of
from agentdiff_collector.store.importer import Importer
from tests.collector.store.samples import filled, flip_a_bit, live, on_disk, ordered, run, span, stored


def test_a_missing_store_reads_as_empty_and_is_not_created(tmp_path):
    store = Store.open(tmp_path / "store")
    assert (store.exists, store.files(), store.compact().files_after) == (False, [], 0)
    assert not (tmp_path / "store").exists()


def test_each_ref_has_a_partition_and_the_rest_is_unassigned(tmp_path):
    records = [span(1, ref="../../a b"), span(2, ref="b"), span(3)]
    store = filled(tmp_path, records)
    assert {file.partition for file in store.files()} == set(map(partition_of, ["../../a b", "b", None]))
    assert stored(Store.open(tmp_path)) == ordered(records)


def test_any_parquet_engine_reads_the_store(tmp_path):
    filled(tmp_path, [span(1, ref="a", city="Oslo")], [span(2, ref="a", city="Lima")]).compact()
    query = "select ref, attributes->>'city' from read_parquet(?) order by all"
    rows = duckdb.connect().execute(query, [f"{tmp_path}/records/**/*.parquet"]).fetchall()
    assert rows == [("a", "Lima"), ("a", "Oslo")]


def test_a_file_is_synced_before_it_is_visible_and_its_folder_before_append_returns(tmp_path, monkeypatch):
    store, synced, fsync = filled(tmp_path, [span(1, ref="a")]), [], os.fsync

    def watch(descriptor):
        synced.append((os.fstat(descriptor).st_ino, len(live(store))))
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", watch)
    old = live(store)
    store.append([span(2, ref="a")])
    (new,) = (Path(file.path) for file in live(store) if file not in old)
    assert synced == [(new.stat().st_ino, 1), (new.parent.stat().st_ino, 2)]


def test_the_store_is_private_whatever_the_umask(tmp_path):
    umask = os.umask(0)
    try:
        store = filled(tmp_path / "store", run(1, "a"), run(2, "a"))
        store.compact()
        paths = [store.cache_dir, Path(store.location), *Path(store.location).rglob("*")]
    finally:
        os.umask(umask)
    assert {stat.S_IMODE(path.stat().st_mode) for path in paths} == {0o600, 0o700}


def test_git_ignores_the_store_and_nothing_of_the_users(tmp_path):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    (tmp_path / "shared").mkdir()
    (tmp_path / "shared/notes.txt").write_text("mine")
    filled(tmp_path / "own", run(1, "a"))
    filled(tmp_path / "shared", run(1, "a"))
    status = subprocess.check_output(["git", "status", "--porcelain", "-uall"], cwd=tmp_path, text=True)
    assert status == "?? shared/notes.txt\n"


def test_a_directory_whose_folders_the_store_would_wipe_is_refused(tmp_path):
    (tmp_path / "cache").mkdir()
    with pytest.raises(StoreError, match=r"not an agentdiff store.*cache/"):
        Store.open(tmp_path, create=True)


def test_a_store_that_is_removed_while_open_is_made_again(tmp_path):
    store = filled(tmp_path / "store", [span(1)])
    shutil.rmtree(tmp_path / "store")
    store.append([span(2)])
    assert Store.open(tmp_path / "store").files() == live(store)
    assert stored(store) == [span(2)]


def test_many_can_create_a_store_at_once(tmp_path):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda number: filled(tmp_path / "new", [span(number, ref="a")]), range(1, 9)))
    assert len(stored(Store.open(tmp_path / "new"))) == 8


@pytest.mark.parametrize(
    ("marker", "message"),
    [('{"format": 7, "more": 1}', "store format 7, from a newer agentdiff"), ("", "is damaged")],
)
def test_a_newer_or_unknown_format_is_refused_by_name(tmp_path, marker, message):
    (tmp_path / "agentdiff-store.json").write_text(marker)
    with pytest.raises(StoreError, match=message):
        Store.open(tmp_path, create=True)


@pytest.mark.parametrize(
    ("location", "message"),
    [(__file__, "is a file"), ("gs://bucket", "give a directory or s3"), ("s3://", "s3://bucket/prefix")],
)
def test_a_place_that_cannot_hold_a_store_is_named(location, message):
    with pytest.raises(StoreError, match=message):
        Store.open(location, create=True)


def test_importing_twice_changes_no_file(tmp_path):
    store, records = filled(tmp_path), run(1, "a") + run(2, "b")
    assert Importer(store).append(records) == 0
    store.compact()
    before = on_disk(store)
    assert Importer(store).append(records) == len(records)
    store.compact()
    assert on_disk(store) == before


def test_importing_again_restores_what_a_damaged_file_held(tmp_path):
    store = filled(tmp_path, [span(1, ref="a")])
    flip_a_bit(live(store)[0])
    assert Importer(store).append([span(1, ref="a")]) == 0
    assert len(live(store)) == 2
