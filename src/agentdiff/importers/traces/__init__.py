"""Reads the files of other tools, with one module for each format.

A format only turns a file into spans, and `agentdiff.runs.assemble` makes runs of those like any others. The
exceptions are our own baselines and the files of the tools that we replace, which already list their steps.
"""
