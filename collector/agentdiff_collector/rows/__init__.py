"""The lossless way from records to Arrow rows and back. It knows nothing of files."""

from agentdiff_collector.rows.from_records import table_of
from agentdiff_collector.rows.schema import SCHEMA, Key
from agentdiff_collector.rows.to_records import records_of

__all__ = ["SCHEMA", "Key", "records_of", "table_of"]
