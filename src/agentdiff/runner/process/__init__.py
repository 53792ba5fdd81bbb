"""Runs one command against a collector. It knows nothing of a second ref, which is the runner's job.

This file imports nothing, because `tasks` is read inside the agent's own environment.
"""
