"""Outcomes that were decided outside the traces: reading them from files, and joining them to runs."""
