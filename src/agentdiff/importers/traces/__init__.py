"""Reads the trace files of other tools into runs. It never reads OTLP, which is the collector's job."""

from agentdiff.importers.traces.detect import EXPECTED, foreign_records, parse_runs, read_runs

__all__ = ["EXPECTED", "foreign_records", "parse_runs", "read_runs"]
