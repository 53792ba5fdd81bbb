"""`format-1/` is a store as the first release wrote it. Never write it again: every release must read it."""

import json
import math
import shutil
from pathlib import Path

import pytest

from agentdiff_collector.records import Event, Link, Log, Origin
from agentdiff_collector.store import Store
from agentdiff_collector.store.importer import Importer
from tests.collector.store.samples import SECOND, ordered, run, span, stored

START = 1_790_000_000 * SECOND


def records():
    """What was written to it."""
    odd = span(7, ref="head", start=START, blob=b"\x00\xff", numbers=[1, 1.0, math.inf], nested={"é": [None]})
    odd.origin = Origin(
        resource={"agentdiff.ref": "head", "id": b"r"},
        resource_schema_url="https://opentelemetry.io/schemas/1.30.0",
        scope_name="scope",
        scope_version="1",
        scope_attributes={"on": True},
    )
    odd.kind, odd.status_code, odd.status_message, odd.trace_state, odd.flags = 3, 2, "failed", "k=v", 257
    odd.dropped_attributes, odd.dropped_events, odd.dropped_links = 1, 2, 3
    odd.events = [Event(name="exception", time_ns=START + 1, attributes={"exception.type": "Timeout"})]
    odd.links = [Link(trace_id="a" * 32, span_id="b" * 16, attributes={"why": "retry"})]
    log = Log(origin=Origin(), observed_ns=START, severity_number=9, severity_text="INFO", body={"k": [1]})
    return [*run(1, "base", start=START), *run(2, "head", start=START + 60 * SECOND, secret="x"), odd, log]


@pytest.fixture
def store(tmp_path):
    return Store.open(shutil.copytree(Path(__file__).with_name("format-1"), tmp_path / ".agentdiff"))


def test_it_is_sound_and_its_replaced_files_are_not_live(store, cli):
    assert cli("store", "verify").returncode == 0
    assert store.catalog.listing().replaced
    assert {file.merged for file in store.files()} == {False, True}


def test_every_record_comes_back_whole_after_a_compaction(store):
    store.compact(full=True)
    assert repr(stored(store)) == repr(ordered(records()))


def test_its_records_still_have_the_ids_that_they_were_stored_with(store):
    assert Importer(store).append(records()) == len(records())


def test_its_runs_are_assembled(store, cli):
    query = (
        "select ref, runs.agent, tool, arguments from runs join tool_calls using (run_key, ref) order by ref"
    )
    assert json.loads(cli("sql", query, "--format", "json").stdout) == [
        {"ref": "base", "agent": "clerk", "tool": "search", "arguments": {"query": "nothing"}},
        {"ref": "head", "agent": "clerk", "tool": "search", "arguments": {"query": "x"}},
    ]
