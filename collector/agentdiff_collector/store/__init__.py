"""Keeps records in immutable Parquet files, in a directory or a bucket. docs/store.md has the format.

It never assembles runs or answers queries: a reader takes `Store.files()` to an engine of its choice.
"""

from agentdiff_collector.store.layout import DataFile, partition_of
from agentdiff_collector.store.store import Store
from agentdiff_collector.store.writer import Writer

__all__ = ["DataFile", "Store", "Writer", "partition_of"]
