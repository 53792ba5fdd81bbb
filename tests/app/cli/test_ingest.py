import gzip
import subprocess
import sys

import pytest

from agentdiff.runs.scan import Reader
from agentdiff_collector.records import Origin
from tests.collector.payloads import json_request, json_span
from tests.support.collector import serialized, span, stored


@pytest.fixture
def store(tmp_path):
    return tmp_path / ".agentdiff"


def test_ingesting_a_file_twice_changes_nothing(cli, tmp_path, store):
    (tmp_path / "a.pb").write_bytes(serialized(span(1), span(2)))
    first = cli("ingest", "a.pb")
    files = {path: path.read_bytes() for path in store.rglob("*.parquet")}
    second = cli("ingest", "a.pb")
    assert (first.returncode, second.returncode, first.stdout) == (0, 0, "")
    assert "Stored 2 spans" in first.stderr and "Ref: main" in first.stderr
    assert "Nothing new" in second.stderr
    assert {path: path.read_bytes() for path in store.rglob("*.parquet")} == files


def test_ref_overrides_the_files_own_tags_so_one_file_can_be_both_sides(cli, tmp_path, store):
    origin = Origin(resource={"vcs.ref.head.revision": "abc"})
    (tmp_path / "a.pb").write_bytes(
        serialized(span(1, origin=origin), span(2, attributes={"agentdiff.ref": "x"}))
    )
    for ref in ("before", "after"):
        cli("ingest", "a.pb", "--ref", ref)
    assert {summary.ref: summary.records for summary in Reader(store).refs()} == {"before": 2, "after": 2}


def test_a_bad_file_names_its_line_and_the_rest_is_stored(cli, tmp_path, store):
    (tmp_path / "bad.jsonl").write_bytes(json_request(json_span()) + b"\n{oops}\n")
    (tmp_path / "good.pb").write_bytes(serialized(span()))
    result = cli("ingest", "bad.jsonl", "good.pb")
    assert result.returncode == 2
    assert "error: bad.jsonl, line 2: this is not valid JSON" in result.stderr
    assert len(stored(store)) == 2


def test_a_bad_span_among_good_ones_is_a_warning_and_alone_an_error(cli, tmp_path):
    (tmp_path / "some.json").write_bytes(json_request(json_span(), json_span(spanId="1")))
    (tmp_path / "all.json").write_bytes(json_request(json_span(spanId="1")))
    some, every = cli("ingest", "some.json"), cli("ingest", "all.json")
    assert (some.returncode, every.returncode) == (0, 2)
    assert "warning: some.json, line 1: the span id must be" in some.stderr
    assert "--ref REF" in some.stderr


def test_a_folder_stands_for_its_visible_files(cli, tmp_path, store):
    (tmp_path / "out" / "old").mkdir(parents=True)
    (tmp_path / "out" / "traces.json").write_bytes(serialized(span(1)))
    (tmp_path / "out" / "old" / "traces.gz").write_bytes(gzip.compress(serialized(span(2))))
    (tmp_path / "out" / "just-rotated").touch()
    (tmp_path / "out" / ".DS_Store").write_bytes(b"\0\0\0\1Bud1")
    assert cli("ingest", "out").returncode == 0
    assert stored(store) == [span(1), span(2)]


def test_a_dash_reads_standard_input(store):
    command = [sys.executable, "-m", "agentdiff", "ingest", "-", "--store", store]
    subprocess.run(command, input=gzip.compress(serialized(span())), check=True)
    assert stored(store) == [span()]


def test_the_config_files_redaction_applies(cli, tmp_path, store):
    (tmp_path / "agentdiff.toml").write_text("redact = ['key:email', 'pattern:A-\\d{2,3}']")
    (tmp_path / "a.pb").write_bytes(serialized(span(attributes={"user.email": "x", "text": "order A-100"})))
    cli("ingest", "a.pb")
    assert stored(store)[0].attributes == {"user.email": "[REDACTED]", "text": "order [REDACTED]"}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["absent"], "absent: no such file"),
        (["empty"], "holds no spans"),
        (["empty", "--ref", ""], "--ref is empty"),
    ],
)
def test_bad_usage_is_refused_and_makes_no_store(cli, tmp_path, store, arguments, cause):
    (tmp_path / "empty").touch()
    result = cli("ingest", *arguments)
    assert (result.returncode, store.exists()) == (2, False)
    assert cause in result.stderr
