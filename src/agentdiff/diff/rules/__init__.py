"""Checks runs against rules: things that must never happen, however rarely.

`conditions` checks one run, for `[[rules]]`, a suite's `expect` and the limits on a pair of runs. `results`
counts over a ref, `rates` compares the two sides, and `suggest` proposes rules.
A SQL rule's query is run by the caller, which passes in the runs that it returned.
"""
