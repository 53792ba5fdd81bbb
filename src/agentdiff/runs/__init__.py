"""Reads the store: finds the records of a ref, assembles them into runs, prices them and offers them to SQL.

It is given its settings, and never reads `agentdiff.toml`.
"""
