import math
import os
import random
import stat
from pathlib import Path

import pytest

from agentdiff_collector.records import Event, Link, Log, Origin
from agentdiff_collector.store import Store, parquet
from tests.collector.store.samples import (
    DAY,
    NOW,
    SECOND,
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
from tests.support.places import FRAMEWORKS, RECORDINGS, needs_shared


@pytest.fixture
def store(tmp_path):
    return filled(tmp_path / ".agentdiff")


def fill(store, *batches):
    for batch in batches:
        store.append(batch)
    store.compact()


def noise(seed):
    return random.Random(seed).randbytes(20_000).hex()


def test_verify_passes_a_sound_store_and_notes_a_stray_file(cli, store):
    fill(store, run(1, "a"))
    Path(store.location, "records/notes.parquet").write_text("mine")
    result = cli("store", "verify")
    assert result.returncode == 0
    assert "2 sound files with 4 records" in result.stdout
    assert "notes.parquet was not written by agentdiff" in result.stderr


@pytest.mark.parametrize("damage", [flip_a_bit, lambda file: os.truncate(file.path, 0)])
def test_verify_names_a_damaged_file_and_repair_sets_it_aside(cli, store, damage):
    fill(store, [span(1, ref="a")])
    (bad,) = live(store)
    fill(store, [span(2, ref="b")])
    damage(bad)
    result = cli("store", "verify")
    assert (result.returncode, f"{bad.path} is damaged" in result.stdout) == (1, True)
    assert cli("store", "verify", "--repair").returncode == 0
    assert cli("store", "verify").returncode == 0
    assert stored(store) == [span(2, ref="b")]
    assert [path.name for path in Path(store.location, "damaged").rglob("*.parquet")] == [bad.name]


def test_repair_saves_the_row_groups_that_are_sound(cli, store, monkeypatch):
    monkeypatch.setattr(parquet, "ROW_GROUP_BYTES", 1)
    monkeypatch.setattr("agentdiff_collector.store.merge.PIECE_BYTES", 1)
    records = [span(trace, ref="a") for trace in (1, 2, 3)]
    store.append(records)
    flip_a_bit(live(store)[0])
    assert "2 records saved" in cli("store", "verify", "--repair").stdout
    assert stored(store) == records[1:]


def test_compact_says_what_it_did(cli, store):
    for trace in (1, 2, 3):
        store.append([span(trace, ref="a")])
    assert cli("store", "compact").stdout == "3 files before, 1 now\n"


@pytest.mark.parametrize("compacted", [False, True])
@pytest.mark.parametrize("what", [("ref", "doomed"), ("run", f"{1:032x}")])
def test_what_is_deleted_is_in_no_file_afterwards(cli, store, what, compacted):
    kept = run(2, "kept") + (run(3, "doomed") if what[0] == "run" else [])
    for batch in (run(1, "doomed", secret="hunter2") + kept, kept):
        store.append(batch)
    reader = Store.open(store.location)
    reader.files()  # so that replaced files would linger
    if compacted:
        store.compact()
    assert "hunter2" in cli("sql", "select arguments from tool_calls", "--format", "json").stdout
    Path(store.location, "drafts/draft-abandoned").write_text("hunter2")

    result = cli("store", "delete", *what)

    assert (result.returncode, result.stdout.startswith("deleted 4 records")) == (0, True)
    assert set(map(repr, stored(store))) == set(map(repr, kept))
    others = {path.name for path in on_disk(store)} - {file.name for file in live(store)}
    assert others == {".gitignore", "agentdiff-store.json"}


def test_deleting_a_ref_spares_another_refs_records_with_the_same_seeded_ids(cli, store):
    kept = run(1, "kept", start=NOW + 60 * SECOND)
    store.append(run(1, "doomed") + kept)
    assert cli("store", "delete", "ref", "doomed").returncode == 0
    assert stored(store) == ordered(kept)


def test_a_deletion_that_a_damaged_file_may_defeat_says_so(cli, store):
    store.append([span(9)])
    (bad,) = live(store)
    os.truncate(bad.path, 50)
    store.append(run(1, "a"))
    result = cli("store", "delete", "run", f"{1:032x}")
    assert (result.returncode, f"{bad.path} is damaged, and may hold" in result.stderr) == (1, True)


def test_deleting_a_ref_takes_its_files_that_were_set_aside(cli, store):
    store.append([span(9, ref="a")])
    os.truncate(live(store)[0].path, 50)
    store.append(run(1, "a"))
    cli("store", "verify", "--repair")
    assert cli("store", "delete", "ref", "a").returncode == 0
    assert list(Path(store.location).rglob("*.parquet")) == []


@pytest.mark.parametrize(
    "command",
    [("delete", "ref", "old"), ("prune", "--older-than", "30d"), ("prune", "--keep-refs", "1")],
)
def test_a_dry_run_changes_nothing_and_foretells_the_real_one(cli, store, command):
    fill(store, run(1, "old", start=NOW - 40 * DAY), run(2, "new"))
    before = table(store), live(store)
    dry = cli("store", *command, "--dry-run")
    assert "would delete 4 records" in dry.stdout
    assert (table(store), live(store)) == before
    assert "deleted 4 records" in cli("store", *command).stdout
    assert stored(store) == ordered(run(2, "new"))


def test_pruning_by_age_cuts_inside_a_file_but_never_inside_a_trace(cli, store):
    straddling = [span(2, 2, ref="a", start=NOW - 30 * DAY - 3600 * SECOND)]
    straddling += [span(2, 1, ref="a", start=NOW - 30 * DAY - 3600 * SECOND, length=7200 * SECOND)]
    kept = [*straddling, *run(3, "a"), Log(origin=Origin(), body="no time at all")]
    fill(store, run(1, "a", start=NOW - 31 * DAY) + kept)
    assert cli("store", "prune", "--older-than", "30d").returncode == 0
    assert stored(store) == ordered(kept)


def test_pruning_by_size_takes_the_oldest_and_little_more_than_it_must(cli, store):
    fill(
        store, [span(day, ref="ab"[day % 2], start=NOW - day * DAY, text=noise(day)) for day in range(1, 21)]
    )
    limit = sum(file.size for file in live(store)) // 2
    assert cli("store", "prune", "--max-size", f"{limit}B").returncode == 0
    assert 0.7 * limit < sum(len(content) for content in on_disk(store).values()) <= limit + 100
    days = sorted(int(record.trace_id, 16) for record in stored(store))
    assert days == list(range(1, len(days) + 1))


@pytest.mark.parametrize("limit", [("--older-than", "1d"), ("--max-size", "1kB")])
def test_a_protected_ref_is_kept_whole(cli, store, limit):
    baseline = run(1, "baseline", start=NOW - 9 * DAY)
    store.append(baseline + run(2, "other", start=NOW - 8 * DAY))
    assert cli("store", "prune", *limit, "--protect", "base").returncode == 0
    assert stored(store) == ordered(baseline)


@pytest.mark.parametrize("name", ["all.jsonl", "all.jsonl.gz", "all.jsonl.zst"])
def test_an_export_is_imported_with_nothing_lost(cli, store, tmp_path, name):
    odd = span(7, blob=b"\x00\xff", numbers=[1, 1.0, math.inf, math.nan, 2**63 - 1], nested={"é": [None, {}]})
    odd.origin = Origin(
        resource={"id": b"r"}, scope_name="s", scope_version="1", scope_attributes={"on": True}
    )
    odd.events = [Event(name="e", time_ns=5, attributes={"a": b"1"}, dropped_attributes=1)]
    odd.links = [Link(trace_id="a" * 32, span_id="b" * 16, trace_state="k=v", flags=1)]
    records = [odd, Log(origin=Origin(), body={"k": b"v"}, severity_number=9, observed_ns=NOW), *run(1, "a")]
    store.append(records)
    store.append(records)
    assert "exported 6 records" in cli("store", "export", name).stderr
    assert stat.S_IMODE((tmp_path / name).stat().st_mode) == 0o600
    assert cli("ingest", name, "--store", "copy").returncode == 0
    assert repr(stored(Store.open(tmp_path / "copy"))) == repr(ordered(records))


@needs_shared
@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_a_real_frameworks_records_are_exported_whole_and_deleted_whole(cli, store, tmp_path, framework):
    cli("ingest", *(RECORDINGS / framework).glob("base.*"))
    cli("store", "export", "all.jsonl")
    cli("ingest", "all.jsonl", "--store", "copy")
    assert stored(Store.open(tmp_path / "copy")) == stored(store) != []
    (ref,) = table(store)["ref"].drop_null().unique().to_pylist()
    cli("store", "delete", "ref", ref)
    assert stored(store) == []


def test_one_ref_is_exported_with_its_untagged_records(cli, store, tmp_path):
    store.append(run(1, "a") + run(2, "b"))
    (tmp_path / "a.jsonl").write_text(cli("store", "export", "-", "a").stdout)
    cli("ingest", "a.jsonl", "--store", "copy")
    assert stored(Store.open(tmp_path / "copy")) == ordered(run(1, "a"))


def test_an_export_past_a_damaged_file_has_the_rest_and_fails(cli, store, tmp_path):
    store.append([span(1, ref="a")])
    flip_a_bit(live(store)[0])
    store.append([span(2, ref="b")])
    result = cli("store", "export", "rest.jsonl")
    assert (result.returncode, "the export is incomplete" in result.stderr) == (1, True)
    assert f"{2:032x}" in (tmp_path / "rest.jsonl").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["prune"], "give --older-than"),
        (["prune", "--older-than", "6m"], "not an age"),
        (["prune", "--older-than", "-3d"], "not an age"),
        (["prune", "--max-size", "10"], "not a size"),
        (["prune", "--max-size", "1,500MB"], "not a size"),
        (["prune", "--max-size", "1.2.3MB"], "not a size"),
        (["prune", "--older-than", "0d", "--protect", "nope"], "unknown ref"),
        (["delete", "ref", "nope"], "unknown ref"),
        (["delete", "ref", ""], "unknown ref"),
        (["delete", "run", "nope"], "no run has"),
        (["export", "missing/out.jsonl"], "No such file"),
        (["export", "."], "Is a directory"),
        (["verify", "--store", "elsewhere"], "there is no store at"),
    ],
)
def test_bad_input_is_named_and_deletes_nothing(cli, store, arguments, message):
    store.append(run(1, "a"))
    result = cli("store", *arguments)
    assert (result.returncode, message in result.stderr) == (2, True), result.stderr
    assert stored(store) == ordered(run(1, "a"))
