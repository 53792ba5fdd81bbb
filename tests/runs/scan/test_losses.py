import gzip
import os
import shutil
import time

import grpc
import pytest
from msgspec.structs import replace

import agentdiff
from agentdiff.runs.scan import Reader
from agentdiff_collector import limits
from agentdiff_collector.server import running_collector
from agentdiff_collector.store import Store
from agentdiff_collector.store.verify import repair
from tests.support.collector import JSON, call, post, serialized
from tests.support.runs import START_NS, fill, run_spans


def runs_at(ref, **options):
    return [run_spans(ref, f"task {n % 5}", at=n, **options) for n in range(25)]


def flat(runs):
    return [span for spans in runs for span in spans]


def compared(store):
    return agentdiff.compare(*(agentdiff.load_cohort(ref, store) for ref in ("base", "head")))


def damage(location, batch):
    before = set(Store.open(location).files())
    [file] = set(fill(location, batch).files()) - before
    os.truncate(file.path, file.size // 2)


@pytest.mark.filterwarnings("ignore:.*is damaged")
def test_calls_in_a_damaged_file_are_no_change_and_the_loss_outlasts_a_repair(tmp_path):
    head = runs_at("head")
    store = fill(tmp_path, flat(runs_at("base")), flat(spans[:2] for spans in head))
    damage(tmp_path, [spans[2] for spans in head])

    reader = Reader(tmp_path)
    reader.derive()
    first = compared(tmp_path)
    repair(store, *reader.listing.damaged)

    for report in (first, compared(tmp_path)):
        assert (report.verdict, report.findings) == ("inconclusive", ())
        [note] = [note for note in report.validity if note.kind == "lost_data"]
        assert "head" in note.summary
        assert "25 records" in note.summary


@pytest.mark.parametrize("format", ["text", "json", "markdown", "html"])
def test_whole_runs_in_a_damaged_file_are_in_every_report_and_forbid_green(cli, tmp_path, format):
    fill(tmp_path / ".agentdiff", flat(runs_at("base")), flat(runs_at("head")))
    damage(tmp_path / ".agentdiff", run_spans("head", at=1000))

    printed = cli("cohort", "--base", "base", "--head", "head", "--format", format).stdout

    assert "3 records in 1 damaged file" in " ".join(printed.split())
    assert "inconclusive" in printed.lower()


def test_a_loss_of_another_ref_or_another_time_changes_nothing(cli, tmp_path):
    fill(tmp_path / ".agentdiff", flat(runs_at("base")), flat(runs_at("head")))
    damage(tmp_path / ".agentdiff", run_spans("other"))
    damage(tmp_path / ".agentdiff", run_spans("head", at=-(10**8)))

    done = cli("cohort", "--base", "base", "--head", "head", "--since", "2026-01-01")

    assert "GREEN" in done.stdout


@pytest.mark.parametrize("how", ["too large", "too large for gRPC", "cut short", "partly rejected"])
def test_a_refused_batch_is_a_note_and_no_finding(tmp_path, monkeypatch, how):
    monkeypatch.setattr(limits, "REQUEST_BYTES", 2**17)
    shift = time.time_ns() - START_NS - 30 * 10**9
    base, head = (
        [
            [replace(s, start_ns=s.start_ns + shift, end_ns=s.end_ns + shift) for s in spans]
            for spans in runs_at(ref)
        ]
        for ref in ("base", "head")
    )
    calls = [spans[2] for spans in head]
    large = serialized(*calls, replace(calls[0], attributes={"history": "x" * 2**21}))

    with running_collector(str(tmp_path)) as collector:
        post(collector, serialized(*flat(base), *flat(spans[:2] for spans in head)))
        if how == "too large":
            assert post(collector, gzip.compress(large), headers={"Content-Encoding": "gzip"}).status == 413
        elif how == "too large for gRPC":
            with pytest.raises(grpc.RpcError):
                call(collector, large)
        elif how == "cut short":
            assert post(collector, serialized(*calls)[:-3]).status == 400
        else:
            assert post(collector, serialized(*(replace(s, span_id="00" * 8) for s in calls))).status == 200
    report = compared(tmp_path)

    assert (report.verdict, report.findings) == ("inconclusive", ())
    assert any(note.kind == "lost_data" and "head" in note.summary for note in report.validity)
    shutil.rmtree(tmp_path / "refused")
    assert not any(note.kind == "lost_data" for note in compared(tmp_path).validity)


def test_a_stray_request_is_no_loss_and_deleting_a_ref_forgets_its_refusals(cli, tmp_path):
    store = tmp_path / ".agentdiff"
    with running_collector(str(store)) as collector:
        post(collector, b"hello", JSON)
        assert not list(store.glob("refused/*/*"))
        post(collector, serialized(*run_spans()))
        post(collector, serialized(*run_spans())[:-3])
    assert len(list(store.glob("refused/*/*"))) == 1

    cli("store", "delete", "ref", "main")

    assert not list(store.glob("refused/*/*"))
