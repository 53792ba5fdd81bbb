"""The write side of agentdiff: OTLP in, Parquet out.

It owns the stored schema and looks at one record at a time. It never assembles runs and never imports
`agentdiff`. Nothing here is public API.
"""
