"""Spark as the engine: its workers read the store's Parquet in place and assemble the traces.

Workers need agentdiff installed and the store at the same address. Only fragments come back to this process.
"""

import os
import sys
from collections.abc import Iterator, Sequence
from functools import partial

import msgspec
import pandas  # noqa: F401  Spark asks for it only once a job starts, and then obscurely.
import pyarrow as pa
import pyarrow.fs
import pyarrow.parquet as pq
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as sql
from pyspark.sql.pandas.types import from_arrow_schema

from agentdiff.assemble import Fragment
from agentdiff.errors import AgentdiffError
from agentdiff.scan.engine import STRAY_OUTCOME, UNTAGGED_TRACE
from agentdiff.scan.grouping import Request, fragments_in
from agentdiff_collector import normalize
from agentdiff_collector.store import SCHEMA, DataFile, Store, partition_of

# Calling Python once for each trace costs more than assembling it, so traces travel in buckets of about
# this many stored bytes.
_BUCKET_BYTES = 2 * 2**20
_BATCH_ROWS = 4096


class SparkEngine:
    def __init__(self, store: Store, master: str | None) -> None:
        self._store = store
        self._spark = _session(master)

    def locate(
        self, files: Sequence[DataFile], refs: Sequence[str | None]
    ) -> dict[str | None, list[DataFile]]:
        located = {}
        ids = self._read(files, ["trace_id", "ref", "name"])
        for ref in refs:
            holders = _rows_of_traces(ids, self._traces(files, ref), ref).select("path").distinct()
            paths = {row.path for row in holders.collect()}
            located[ref] = [file for file in files if file.path in paths]
        return located

    def fragments(self, files: Sequence[DataFile], ref: str | None, request: Request) -> Iterator[Fragment]:
        stale = (
            not self._read(files, ["facts_version"]).where(f"facts_version != {normalize.VERSION}").isEmpty()
        )
        rows = _rows_of_traces(self._read(files, request.columns(stale=stale)), self._traces(files, ref), ref)
        buckets = self._spark.sparkContext.defaultParallelism + sum(f.size for f in files) // _BUCKET_BYTES
        grouped = rows.drop("path").withColumn("bucket", sql.pmod(sql.xxhash64("trace_id"), sql.lit(buckets)))

        def assemble(bucket: pa.Table) -> pa.Table:
            fragments = fragments_in(bucket.sort_by("trace_id").to_batches(_BATCH_ROWS), request)
            return pa.table({"fragments": [msgspec.json.encode(list(fragments))]})

        assembled = grouped.groupBy("bucket").applyInArrow(assemble, "fragments binary")
        # Spark would merge the shuffle into a few partitions, each of which must fit the driver whole.
        for row in assembled.repartition(buckets).toLocalIterator(prefetchPartitions=True):
            yield from msgspec.json.decode(row.fragments, type=list[Fragment])

    def _traces(self, files: Sequence[DataFile], ref: str | None) -> DataFrame:
        if ref is not None:
            home = [file for file in files if file.partition == partition_of(ref)]
            return (
                self._read(home, ["trace_id", "ref"])
                .where(sql.col("ref") == ref)
                .select("trace_id")
                .distinct()
            )
        rows = self._read(files, ["trace_id", "ref", "parent_span_id", "is_log"])
        return (
            rows.groupBy("trace_id")
            .agg(sql.expr(UNTAGGED_TRACE).alias("untagged"))
            .where("untagged")
            .drop("untagged")
        )

    def _read(self, files: Sequence[DataFile], columns: list[str]) -> DataFrame:
        """Workers read through the store's own filesystem: Spark's would need Hadoop's S3 jars downloaded."""
        schema = pa.schema([*(SCHEMA.field(name) for name in columns), pa.field("path", pa.string())])
        size = sum(file.size for file in files)
        tasks = max(self._spark.sparkContext.defaultParallelism, size // (16 * _BUCKET_BYTES))
        read = partial(_batches, self._store.filesystem, [file.path for file in files], columns)
        return self._spark.range(len(files), numPartitions=tasks).mapInArrow(read, from_arrow_schema(schema))


def _batches(
    filesystem: pyarrow.fs.FileSystem, paths: list[str], columns: list[str], indices: Iterator[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    for path in (paths[index] for batch in indices for index in batch["id"].to_pylist()):
        with pq.ParquetFile(path, filesystem=filesystem, page_checksum_verification=True) as file:
            for batch in file.iter_batches(_BATCH_ROWS, columns=columns):
                yield batch.select(columns).append_column("path", pa.repeat(path, len(batch)))


def _rows_of_traces(rows: DataFrame, traces: DataFrame, ref: str | None) -> DataFrame:
    """The rows in `traces`, and the ref's log records that are in no trace."""
    marked = rows.join(traces.withColumn("wanted", sql.lit(True)), "trace_id", "left")
    traceless = sql.col("trace_id").isNull() & sql.col("ref").eqNullSafe(ref)
    return marked.where(sql.col("wanted") | traceless | sql.expr(STRAY_OUTCOME)).drop("wanted")


def _session(master: str | None) -> SparkSession:
    """The running session if there is one, as under spark-submit; else one on `master` or on this machine."""
    builder = SparkSession.builder.appName("agentdiff").config("spark.ui.showConsoleProgress", False)
    if master is not None or "PYSPARK_GATEWAY_PORT" not in os.environ:
        builder = builder.master(master or "local[*]").config("spark.log.level", "ERROR")
        if (master or "local").startswith("local"):
            os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
            os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
            builder = builder.config("spark.ui.enabled", False)
    try:
        session: SparkSession = builder.getOrCreate()
    except Exception as error:
        raise AgentdiffError(
            f"Spark did not start. It needs Java 17 or later. {str(error).splitlines()[0]}"
        ) from None
    return session
