import pytest
from msgspec.structs import replace

from agentdiff.api import compare
from agentdiff.model import Cohort
from agentdiff.scan import Reader
from agentdiff_collector.files import read_file
from agentdiff_collector.records import Origin
from tests.support.places import FRAMEWORKS, RECORDINGS, needs_shared, program
from tests.support.runs import fill, run_spans

BASE, HEAD = "1" * 40, "2" * 40


@pytest.fixture(scope="module")
def spark():
    """Spark runs Python in worker processes of its own, on one machine too."""
    sql = pytest.importorskip("pyspark.sql")
    program("java")
    yield "spark=local[2]"
    if session := sql.SparkSession.getActiveSession():
        session.stop()


@needs_shared
def test_both_engines_give_the_same_report_on_every_recording(tmp_path, spark):
    store, traces = fill(tmp_path), {}
    for framework in FRAMEWORKS:
        files = sorted((RECORDINGS / framework).glob("*.*.*"))
        records = [record for file in files for batch in read_file(file) for record in batch]
        traces[framework] = {record.trace_id for record in records}
        store.append(records)

    def reports(engine):
        runs = {ref: Reader(tmp_path, engine=engine).runs(ref) for ref in (BASE, HEAD)}
        return [
            compare(*(Cohort(ref=ref, runs=[r for r in runs[ref] if r.trace_ids[0] in ids]) for ref in runs))
            for ids in traces.values()
        ]

    from_spark = reports(spark)

    assert from_spark == reports("duckdb")
    assert all(report.findings and report.base.runs == 20 for report in from_spark)


def test_spark_joins_a_run_that_is_spread_over_partitions_and_resent(tmp_path, spark):
    root, chat, tool = run_spans(None, root={"agentdiff.ref": "main", "tier": "gold"})
    elsewhere = replace(tool, origin=Origin(resource={"agentdiff.ref": "server"}))
    fill(tmp_path, [chat], [chat, elsewhere], [root], run_spans("other"))

    [run] = Reader(tmp_path, engine=spark, attributes=["tier"]).runs("main")

    assert [run] == Reader(tmp_path, attributes=["tier"]).runs("main")
    assert (run.input_tokens, len(run.tool_calls), run.attributes) == (100, 1, {"tier": "gold"})
