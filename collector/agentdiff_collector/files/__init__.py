"""Reads trace files in every form that exporters write, told apart by content and never by name."""

from agentdiff_collector.files.reader import Progress, read_file

__all__ = ["Progress", "read_file"]
