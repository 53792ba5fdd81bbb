"""Runs an agent against a collector: once as it stands, or repeatedly at two refs until there is a verdict.

This file imports nothing, because `tasks` is read inside the agent's own environment.
"""
