"""Reads the store: assembles its records into runs, keeps those as tables, and offers them to SQL.

`assemble` has the rules, `tables` derives and caches, `scan` is the reader that the rest of agentdiff uses,
and `sql` has the views. This package is given its settings, and never reads `agentdiff.toml`.
"""
