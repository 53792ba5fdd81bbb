"""The words that every other package shares: runs and their steps, settings, errors, numbers and text.

It imports nothing else of ours. This file imports nothing at all, because some modules here are loaded inside
the agent's own environment, where only the standard library is certain.
"""
