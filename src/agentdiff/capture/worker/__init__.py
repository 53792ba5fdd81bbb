"""Calls a suite's agent and scorers, in a process of the ref's own Python.

That Python may be another version, from 3.10, with none of agentdiff's dependencies. So this package needs
only the standard library, and uses OpenTelemetry where it can be imported.
"""
