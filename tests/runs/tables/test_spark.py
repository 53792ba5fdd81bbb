"""Spark is large, so it is installed into an environment of its own."""

import json
import os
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
from tests.support.collector import post, serialized, serving
from tests.support.places import FRAMEWORKS, RECORDINGS, ROOT, program
from tests.support.runs import fill, run_spans
from tests.support.seaweedfs import BUCKET, ISOLATION, seaweedfs
from tests.support.spark import spark_cluster, spark_environment

BASE, HEAD = "1" * 40, "2" * 40

# Spark runs Python in worker processes of its own, on one machine too.
READ = """
import sys, msgspec, agentdiff
store, *refs = sys.argv[1:]
cohorts = [agentdiff.load_cohort(ref, store, engine="spark=local[2]", attributes=["tier"]) for ref in refs]
sys.stdout.buffer.write(msgspec.json.encode({cohort.ref: cohort.runs for cohort in cohorts}))
"""


@pytest.fixture(scope="module")
def python_with_spark(tmp_path_factory):
    tmp_path = tmp_path_factory.mktemp("environment")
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
    store.clear_cache()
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


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_a_cluster_derives_the_same_tables_from_a_bucket_that_two_collectors_wrote(
    tmp_path, python_with_spark, monkeypatch
):
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in ISOLATION.items():
        monkeypatch.setenv(name, value)
    location = f"s3://{BUCKET}/team"
    (tmp_path / "s3").mkdir()

    def compared(engine, cache):
        command = [
            python_with_spark,
            "-m",
            "agentdiff",
            "cohort",
            "--base",
            "base",
            "--head",
            "head",
            "--json",
        ]
        environment = spark_environment(python_with_spark, tmp_path) | {
            "XDG_CACHE_HOME": str(tmp_path / cache)
        }
        report = subprocess.check_output(
            [*command, "--store", location, "--engine", engine], env=environment, cwd=tmp_path
        )
        tables = (tmp_path / cache).rglob("*.parquet")
        return json.loads(report), {(path.parent.name, path.name): path.read_bytes() for path in tables}

    with seaweedfs(tmp_path / "s3") as relay:
        monkeypatch.setenv("AWS_ENDPOINT_URL", relay.endpoint)
        with serving(location) as first, serving(location) as second:
            for ref, amount in (("base", 49.99), ("head", 499.99)):
                tags = {"agentdiff.ref": ref}
                runs = [
                    run_spans(None, f"task {n % 20}", at=n, amount=amount, root=tags) for n in range(6000)
                ]
                # Only the roots say the ref, and they go to another collector than their children.
                for some in (runs[start : start + 1000] for start in range(0, len(runs), 1000)):
                    assert (
                        post(first, serialized(*(span for spans in some for span in spans[1:]))).status == 200
                    )
                    assert post(second, serialized(*(spans[0] for spans in some))).status == 200
        with spark_cluster(python_with_spark, tmp_path) as master:
            report, tables = compared(f"spark={master}", "cache of the cluster")
        assert (report, tables) == compared("duckdb", "cache of one machine")

    assert (report["base"]["runs"], report["head"]["runs"]) == (6000, 6000)
    assert [finding["subject"] for finding in report["findings"]] == ["issue_refund.amount"]
    for worker in ("worker-0", "worker-1"):
        assert any("Finished task" in log.read_text() for log in (tmp_path / worker).rglob("stderr"))


def test_without_the_extra_the_error_names_it(cli, tmp_path, monkeypatch):
    fill(tmp_path / ".agentdiff", run_spans())
    monkeypatch.setitem(sys.modules, "pyspark", None)

    done = cli("runs", "--engine", "spark")

    assert done.returncode == 2
    assert "'spark' extra" in done.stderr
