"""Spark as the engine: its workers read the store's files in place, and send back the derived tables.

Workers need the same agentdiff installed, and the store at the same address. They open it themselves, since
Spark's own reader would need Hadoop's S3 libraries downloaded.
"""

import os
import sys
from collections.abc import Iterator, Sequence
from functools import partial

from pyspark import StorageLevel
from pyspark.sql import SparkSession

from agentdiff.model.errors import AgentdiffError
from agentdiff.runs.tables.derive import Job, derive
from agentdiff.runs.tables.version import code_version
from agentdiff_collector.errors import CollectorError


def on_spark(jobs: Sequence[Job], master: str | None) -> Iterator[tuple[Job, dict[str, bytes]]]:
    context = _session(master).sparkContext
    results = context.parallelize(jobs, len(jobs)).map(partial(_attempt, code_version()))
    # Asked for one at a time, the results would also be worked out one at a time.
    results.persist(StorageLevel.DISK_ONLY).count()
    try:
        for job, result in zip(jobs, results.toLocalIterator(prefetchPartitions=True), strict=True):
            if isinstance(result, Exception):
                raise result
            yield job, result
    finally:
        results.unpersist()


def _attempt(version: str, job: Job) -> dict[str, bytes] | Exception:
    """An error that the driver can act on is returned, since Spark would retry it and then wrap it."""
    if version != code_version():
        return AgentdiffError("Spark's workers have another version of agentdiff or genai-prices.")
    try:
        return derive(job)
    except (CollectorError, OSError) as error:
        return error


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
