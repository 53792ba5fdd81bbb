"""Spark gets an environment of its own: it needs pandas, which pyarrow would then import in every test."""

import subprocess
import sys

import msgspec
import pytest
from msgspec.structs import replace

from agentdiff.api.cohorts import compare
from agentdiff.model.run import Cohort, Run
from agentdiff.runs.scan import Reader
from agentdiff_collector.files import read_file
from agentdiff_collector.records import Origin
from tests.support.places import FRAMEWORKS, RECORDINGS, ROOT, program
from tests.support.runs import fill, run_spans

BASE, HEAD = "1" * 40, "2" * 40

# Spark runs Python in worker processes of its own, on one machine too.
READ = """
import sys, msgspec, agentdiff
store, *refs = sys.argv[1:]
cohorts = [agentdiff.load_cohort(ref, store, engine="spark=local[2]", attributes=["tier"]) for ref in refs]
sys.stdout.buffer.write(msgspec.json.encode({cohort.ref: cohort.runs for cohort in cohorts}))
"""


@pytest.fixture
def python_with_spark(tmp_path):
    uv, python = program("uv"), tmp_path / "spark" / "bin" / "python"
    program("java")
    subprocess.run([uv, "venv", "--quiet", "--python", sys.executable, tmp_path / "spark"], check=True)
    install = [uv, "pip", "install", "--quiet", "--python", python, "--constraint", "requirements.lock"]
    subprocess.run([*install, "--editable", ".[spark]"], cwd=ROOT, check=True)
    return python


@pytest.mark.timeout(600)
def test_both_engines_give_the_same_runs_and_report_on_every_recording(tmp_path, python_with_spark):
    root, chat, tool = run_spans(None, root={"agentdiff.ref": BASE, "tier": "gold"})
    elsewhere = replace(tool, origin=Origin(resource={"agentdiff.ref": "server"}))
    store, traces = fill(tmp_path / "store", [chat], [chat, elsewhere], [root], run_spans(HEAD)), []
    for framework in FRAMEWORKS:
        files = sorted((RECORDINGS / framework).glob("*.*.*"))
        records = [record for file in files for batch in read_file(file) for record in batch]
        traces.append({record.trace_id for record in records})
        store.append(records)

    printed = subprocess.check_output(
        [python_with_spark, "-c", READ, store.location, BASE, HEAD], cwd=tmp_path
    )
    spark = msgspec.json.decode(printed, type=dict[str, list[Run]])
    duckdb = {ref: Reader(store.location, attributes=["tier"]).runs(ref) for ref in (BASE, HEAD)}

    assert spark == duckdb
    [spread] = [run for run in spark[BASE] if run.attributes]
    assert (spread.input_tokens, len(spread.tool_calls)) == (100, 1)
    for ids in traces:
        ours, theirs = (
            compare(*(Cohort(ref=ref, runs=[r for r in runs[ref] if r.trace_ids[0] in ids]) for ref in runs))
            for runs in (duckdb, spark)
        )
        assert ours == theirs
        assert (ours.base.runs, len(ours.findings)) == (20, 3)


def test_without_the_extra_the_error_names_it(cli, tmp_path, monkeypatch):
    fill(tmp_path / ".agentdiff", run_spans())
    monkeypatch.setitem(sys.modules, "pyspark", None)

    done = cli("runs", "--engine", "spark")

    assert done.returncode == 2
    assert "'spark' extra" in done.stderr
