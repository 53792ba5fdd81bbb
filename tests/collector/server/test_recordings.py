"""What real frameworks sent, by every way in, read back as the counts that their scripted model served."""

import json
import random
from collections import Counter

import pytest

from agentdiff.runs.scan import Reader
from agentdiff_collector.files import read_file
from agentdiff_collector.otlp.encode import requests_of, to_json
from agentdiff_collector.records import Span
from agentdiff_collector.server import running_collector
from tests.support.collector import JSON, PROTOBUF, call, post, serialized, stored
from tests.support.places import FRAMEWORKS, RECORDINGS, needs_shared

pytestmark = [needs_shared, pytest.mark.parametrize("framework", FRAMEWORKS)]

REFS = {"base": "1" * 40, "head": "2" * 40}
COUNTS = ("llm_calls", "input_tokens", "cache_read_tokens", "output_tokens")


def files_of(framework):
    return sorted(path for path in (RECORDINGS / framework).iterdir() if path.stem.startswith(tuple(REFS)))


def shuffled(framework):
    records = [record for path in files_of(framework) for batch in read_file(path) for record in batch]
    random.Random(framework).shuffle(records)
    return records


def truth(framework):
    absent = RECORDINGS / framework / "absent.txt"
    unknown = dict.fromkeys(absent.read_text().split() if absent.exists() else ())
    sides = json.loads((RECORDINGS / framework / "truth.json").read_text())
    return {side: {task.pop("prompt"): task | unknown for task in sides[side].values()} for side in REFS}


def counted(runs):
    totals = {name: [getattr(run, name) for run in runs] for name in COUNTS}
    return {name: None if set(values) == {None} else sum(values) for name, values in totals.items()} | {
        "runs": len(runs),
        "tool_calls": Counter(step.name for run in runs for step in run.tool_calls),
    }


def measured(store):
    reader = Reader(store)
    sides = {side: reader.runs(ref) for side, ref in REFS.items()}
    return {
        side: {
            prompt: counted([r for r in runs if r.prompt == prompt]) for prompt in {r.prompt for r in runs}
        }
        for side, runs in sides.items()
    }


def test_ingested_whole(cli, store, framework):
    assert cli("ingest", *files_of(framework), "--store", store).returncode == 0
    assert measured(store) == truth(framework)


@pytest.mark.slow
def test_ingested_shuffled(cli, store, tmp_path, framework):
    records = shuffled(framework)
    for index in range(2):
        path = tmp_path / f"{index}.binpb"
        path.write_bytes(b"".join(map(serialized, records[index::2])))
        assert cli("ingest", path, "--store", store).returncode == 0
    assert measured(store) == truth(framework)


def test_sent_whole_and_read_while_serving(collector, store, framework):
    for path in files_of(framework):
        signal, as_json = path.suffixes[0][1:], path.suffix == ".jsonl"
        for body in path.read_bytes().splitlines() if as_json else [path.read_bytes()]:
            assert post(collector, body, JSON if as_json else PROTOBUF, signal=signal).status == 200
    assert measured(store) == truth(framework)


@pytest.mark.parametrize("at_once", [100, pytest.param(1, marks=pytest.mark.slow)])
def test_sent_shuffled_over_every_protocol_with_resends(store, framework, at_once):
    records, chance = shuffled(framework), random.Random(0)
    with running_collector(store) as collector:
        for start in range(0, len(records), at_once):
            batch = records[start : start + at_once]
            kinds = sorted(
                {"traces" if isinstance(record, Span) else "logs" for record in batch}, reverse=True
            )
            for signal, request in zip(kinds, requests_of(batch), strict=True):
                for way in chance.sample(["grpc", "protobuf", "json"], chance.choice([1, 1, 1, 2])):
                    if way == "json":
                        post(collector, to_json(request), JSON, signal=signal)
                    else:
                        (call if way == "grpc" else post)(
                            collector, request.SerializeToString(), signal=signal
                        )
    assert measured(store) == truth(framework)


def test_fingerprints_alone_give_the_same_counts_and_find_the_argument_drift(cli, store, framework):
    key = {"AGENTDIFF_FINGERPRINT_KEY": "0123456789abcdef"}
    cli("ingest", *files_of(framework), "--store", store, "--redact", "content", env=key)
    kept = repr(stored(store))
    assert not [word for word in ("A-100", "49.99", "Australia", "Canberra", "meeting") if word in kept]
    for side, tasks in measured(store).items():
        assert len(tasks) == 4 and all(counts in tasks.values() for counts in truth(framework)[side].values())
    report = cli(
        "cohort", "--base", REFS["base"], "--head", REFS["head"], "--store", store, "--format", "json"
    )
    findings = json.loads(report.stdout)["findings"]
    drift = [(found["subject"], found["evidence"]) for found in findings if found["kind"] == "argument"]
    assert drift == [("issue_refund.amount", "confirmed")]
