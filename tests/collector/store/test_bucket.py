"""The store on a real S3 server."""

import json
import os
import sys
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from agentdiff_collector.errors import StoreError
from agentdiff_collector.store import Store, partition_of
from agentdiff_collector.store.bucket import Bucket
from agentdiff_collector.store.parquet import pieces
from tests.collector.store.samples import DAY, NOW, filled, live, ordered, run, span, stored
from tests.support.collector import serving
from tests.support.faults import Ledger
from tests.support.seaweedfs import BUCKET, ISOLATION, seaweedfs


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        for name, value in ISOLATION.items():
            patch.setenv(name, value)
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        with seaweedfs(tmp_path_factory.mktemp("seaweedfs")) as relay:
            patch.setenv("AWS_ENDPOINT_URL", relay.endpoint)
            yield relay


@pytest.fixture
def location(server):
    server.down = False
    return f"s3://{BUCKET}/team a/{uuid.uuid4().hex}"


def objects(store):
    return store.volume.entries("records")


def test_a_bucket_holds_what_a_directory_does(location):
    assert Store.open(location).files() == []
    store = filled(location + "/", run(1, "a")[:2], run(1, "a")[2:], run(1, "a"))
    store.compact()
    assert stored(Store.open(location)) == ordered(run(1, "a"))
    assert {file.partition: file.rows for file in live(store)} == {
        partition_of("a"): 3,
        partition_of(None): 1,
    }


def test_replaced_objects_stay_for_the_grace_period(location):
    store = filled(location, [span(1)], [span(2)])
    store.compact()
    assert (len(live(store)), len(objects(store))) == (1, 3)
    store.catalog.sweep(grace=0.001)
    assert len(objects(store)) == 1


def test_a_deletion_is_one_request_and_leaves_no_folder_marker(location, server):
    store = filled(location, [span(1)], [span(2)])
    keys = [entry.key for entry in objects(store)]
    server.requests.clear()

    store.volume.remove([*keys, "records/gone already"])

    assert [method for method, _ in server.requests] == [b"DELETE"] * 3
    assert objects(store) == []


def test_a_deletion_that_is_refused_or_cannot_be_sent_is_an_error(location, server, monkeypatch):
    store = filled(location, [span(1)])
    keys = [entry.key for entry in objects(store)]
    with monkeypatch.context() as patch, pytest.raises(OSError, match="SignatureDoesNotMatch"):
        patch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
        Bucket(location).remove(keys)
    server.down = True
    with pytest.raises(OSError, match="while deleting"):
        store.volume.remove(keys)
    server.down = False
    assert stored(store) == [span(1)]


def test_the_endpoint_and_region_can_come_from_an_aws_profile(location, server, tmp_path, monkeypatch):
    filled(location, [span(1)])
    (tmp_path / "config").write_text(f"[profile ci]\nregion = eu-west-1\nendpoint_url = {server.endpoint}\n")
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    monkeypatch.setenv("AWS_PROFILE", "ci")
    monkeypatch.delenv("AWS_ENDPOINT_URL")
    monkeypatch.delenv("AWS_REGION")
    # Checked before any request is made, so that a regression cannot send one anywhere else.
    filesystem = Bucket(location).filesystem
    assert filesystem.__reduce__()[1][0]["endpoint_override"] == server.endpoint
    assert filesystem.region == "eu-west-1"
    assert stored(store := Store.open(location)) == [span(1)]
    assert store.volume._deleting_client.meta.endpoint_url == server.endpoint


def test_wrong_credentials_are_an_error_and_never_an_empty_store(location, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    with pytest.raises(StoreError, match=r"cannot open the store at s3://.*ACCESS_DENIED"):
        Store.open(location)


def test_a_missing_bucket_is_named(server):
    with pytest.raises(StoreError, match="there is no bucket 'absent'"):
        Store.open("s3://absent/store")


def test_an_outage_is_never_taken_for_damage_or_for_an_empty_store(location, server, cli):
    store = filled(location, run(1, "a"))
    (file, *_) = live(store)
    server.down = True
    with pytest.raises(OSError, match="AWS Error"):
        list(pieces(store.volume, file))
    result = cli("refs", "--store", location)
    assert (result.returncode, "cannot open the store" in result.stderr) == (2, True)


def test_an_idle_collector_does_not_list_the_bucket_until_it_has_written_again(location, monkeypatch):
    store, listings, entries = filled(location, [span(1)]), [], Bucket.entries
    store.compact(wait=False)
    monkeypatch.setattr(Bucket, "entries", lambda *given: listings.append(given) or entries(*given))

    store.compact(wait=False)
    assert not listings
    store.append([span(2)])
    assert store.compact(wait=False).files_after == 1


def test_compactors_with_no_coordinator_lose_nothing(location):
    records = [record for trace in range(1, 5) for record in run(trace, "a")]
    filled(location, *(records[start : start + 3] for start in range(0, len(records), 3)))
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(Store.compact, [Store.open(location) for _ in range(3)]))
    store = Store.open(location)
    store.compact()
    assert stored(store) == ordered(records)


def test_two_collectors_share_runs_and_ride_out_an_outage(location, server):
    ledger = Ledger(location, seed=0)
    often = ("--compact-every", "0.5")
    with serving(location, *often) as first, serving(location, *often) as second:
        for _ in range(3):
            assert ledger.send(first)
            assert ledger.send(second, over_grpc=True)
        ledger.check()
        server.down = True
        assert not ledger.send(first)
        assert not ledger.send(second, over_grpc=True)
        server.down = False
        ledger.resend(second)
        second.process.kill()
        assert ledger.send(first)
    ledger.check_at_rest()
    assert ledger.refusals == {503: 1, "UNAVAILABLE": 1}


def test_the_commands_work_on_a_bucket(location, cli, tmp_path):
    filled(tmp_path / "local", run(1, "a"), run(2, "b"), run(3, "b"), run(4, "old", start=NOW - 9 * DAY))
    cli("store", "export", "in.jsonl", "--store", "local")

    def output(*arguments):
        result = cli(*arguments, env={"AGENTDIFF_STORE": location})
        assert result.returncode == 0, result.stderr
        return result.stdout

    output("ingest", "in.jsonl")
    assert "old" in output("refs")
    assert "clerk" in output("runs")
    assert "search" in output("show", f"{1:032x}")
    assert json.loads(output("cohort", "--base", "a", "--head", "b", "--format", "json"))["head"]["runs"] == 2
    assert output("doctor")
    assert "No fork" in output("diff", f"{1:032x}", f"{2:032x}")
    assert "Split at random" in output("noise", "b")
    assert "0 damaged" in output("store", "verify")
    output("store", "compact")
    assert "deleted 4 records" in output("store", "prune", "--older-than", "1w")
    assert "deleted 4 records" in output("store", "delete", "run", f"{3:032x}")
    assert json.loads(output("sql", "select count(*) as n from runs", "--format", "json")) == [{"n": 2}]
    assert f"{2:032x}" in output("store", "export", "-", "b")
    store = Store.open(location)
    assert (stored(store), len(objects(store))) == (ordered(run(1, "a") + run(2, "b")), len(live(store)))
    assert not (tmp_path / ".agentdiff").exists()


def test_the_commands_that_run_an_agent_work_on_a_bucket(location, cli, repository):
    repository.commit({"README.md": "An agent."})
    agent = ("--", sys.executable, "-m", "agentdiff.app.demo.agent", "base", "1")

    def output(*arguments):
        result = cli(*arguments, cwd=repository.path, env={"AGENTDIFF_STORE": location})
        assert result.returncode == 0, result.stderr
        return result.stdout + result.stderr

    assert "Captured 4 runs" in output("exec", *agent)
    (repository.path.parent / "scores.csv").write_text("task,tone\ngreeting,0.5\n")
    assert "Joined 1 of 1" in output("score", repository.path.parent / "scores.csv")
    assert "from 4 stored runs" in output("estimate", "--base", "HEAD", *agent)
    assert "matched 4 of 4 tasks" in output("run", "--base", "HEAD", "--runs", 1, "--cache", *agent)
    assert "4 tasks from the runs" in output("init")
    assert not (repository.path / ".agentdiff").exists()
