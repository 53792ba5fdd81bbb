"""Spark as the engine: its workers read the store's Parquet in place and assemble the traces.

Workers need agentdiff installed and the store at the same address. Only fragments come back to this process.
"""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence

import msgspec
import pandas  # noqa: F401  Spark asks for it only once a job starts, and then obscurely.
import pyarrow as pa
from pyspark import StorageLevel
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as sql
from pyspark.sql.pandas.types import from_arrow_schema

from agentdiff.model.errors import AgentdiffError
from agentdiff.runs.assemble import Fragment
from agentdiff.runs.scan.engine import STRAY_OUTCOME, UNTAGGED_TRACE, neighbourhood
from agentdiff.runs.scan.grouping import Request, fragments_in_table
from agentdiff.runs.scan.rows import SCANNED, scan_file
from agentdiff_collector.rows import SCHEMA
from agentdiff_collector.store import DataFile, Store
from agentdiff_collector.store.parquet import pieces

# Calling Python once for each trace costs more than assembling it, so traces travel in buckets.
_BUCKET_ROWS = 25_000
_TASK_BYTES = 32 * 2**20


class SparkEngine:
    def __init__(self, store: Store, master: str | None) -> None:
        self._store = store
        self._spark = _session(master)

    def locate(
        self, files: Sequence[DataFile], refs: Sequence[str | None]
    ) -> dict[str | None, list[DataFile]]:
        located = {}
        for ref in refs:
            located[ref] = near = list(files) if ref is None else neighbourhood(files, [ref])[1]
            # A job has a price of its own, which a small neighbourhood does not repay.
            if _size(near) > _TASK_BYTES:
                ids = self._ids(near, ["trace_id", "ref", "name"])
                holders = _rows_of_traces(ids, self._traces(near, ref), ref).select("file").distinct()
                located[ref] = [near[index] for index in sorted(row.file for row in holders.collect())]
        return located

    def fragments(self, files: Sequence[DataFile], ref: str | None, request: Request) -> Iterator[Fragment]:
        def assemble(bucket: pa.Table) -> pa.Table:
            fragments = fragments_in_table(bucket, request)
            # Compressed, since the JVM makes several copies of whatever it hands back.
            text = msgspec.json.encode(list(fragments))
            return pa.table({"size": [len(text)], "fragments": [pa.compress(text, "zstd", asbytes=True)]})

        rows = self._read(
            files, SCANNED, lambda store, index: scan_file(store, files[index], request.attributes)
        )
        buckets = (
            self._spark.sparkContext.defaultParallelism + sum(file.rows for file in files) // _BUCKET_ROWS
        )
        assembled = (
            _rows_of_traces(rows, self._traces(files, ref), ref)
            .withColumn("bucket", sql.pmod(sql.xxhash64("trace_id"), sql.lit(buckets)))
            # Left to itself Spark would make a few large partitions, and each must fit the driver whole.
            .repartition(buckets, "bucket")
            .groupBy("bucket")
            .applyInArrow(assemble, "size long, fragments binary")
        )
        # Asked for one at a time, the partitions would also be worked out one at a time.
        assembled.persist(StorageLevel.DISK_ONLY).count()
        try:
            for row in assembled.toLocalIterator(prefetchPartitions=True):
                text = pa.decompress(row.fragments, row.size, "zstd", asbytes=True)
                yield from msgspec.json.decode(text, type=list[Fragment])
        finally:
            assembled.unpersist()

    def _traces(self, files: Sequence[DataFile], ref: str | None) -> DataFrame:
        if ref is not None:
            rows = self._ids(neighbourhood(files, [ref])[0], ["trace_id", "ref"])
            return rows.where(sql.col("ref") == ref).select("trace_id").distinct()
        traces = self._ids(files, ["trace_id", "ref", "parent_span_id", "is_log"]).groupBy("trace_id")
        return traces.agg(sql.expr(UNTAGGED_TRACE).alias("untagged")).where("untagged").drop("untagged")

    def _ids(self, files: Sequence[DataFile], columns: list[str]) -> DataFrame:
        """A few stored columns, and the index of each row's file."""

        def read(store: Store, index: int) -> Iterator[pa.RecordBatch]:
            for piece in pieces(store.volume, files[index], columns):
                yield from (
                    piece.select(columns).append_column("file", pa.repeat(index, len(piece))).to_batches()
                )

        return self._read(files, pa.schema([*map(SCHEMA.field, columns), ("file", pa.int64())]), read)

    def _read(
        self,
        files: Sequence[DataFile],
        schema: pa.Schema,
        read: Callable[[Store, int], Iterator[pa.RecordBatch]],
    ) -> DataFrame:
        """Workers open the store themselves. Spark's own reader would need Hadoop's S3 jars downloaded."""
        location = self._store.location

        def read_each(indices: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            store = Store.open(location)
            for index in (index for batch in indices for index in batch["id"].to_pylist()):
                yield from read(store, index)

        tasks = max(self._spark.sparkContext.defaultParallelism, _size(files) // _TASK_BYTES)
        indices = self._spark.range(len(files), numPartitions=tasks)
        return indices.mapInArrow(read_each, from_arrow_schema(schema))


def _size(files: Sequence[DataFile]) -> int:
    return sum(file.size for file in files)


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
            builder = builder.config("spark.ui.enabled", False).config("spark.sql.shuffle.partitions", 16)
    try:
        session: SparkSession = builder.getOrCreate()
    except Exception as error:
        raise AgentdiffError(
            f"Spark did not start. It needs Java 17 or later. {str(error).splitlines()[0]}"
        ) from None
    return session
