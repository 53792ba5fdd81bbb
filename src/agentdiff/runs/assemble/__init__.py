"""Puts runs together from the facts of their spans and logs, whatever order those came in.

Pure functions with no I/O, so that any engine that can group rows by trace can call them. They run
for every span of a store, so their common paths are plain loops: a generator or a comprehension costs more to
start than a short run takes to go through.
"""

from agentdiff.runs.assemble.description import RUN_KINDS
from agentdiff.runs.assemble.join import join_fragments
from agentdiff.runs.assemble.rows import Assembled, Fragment, Options, Row
from agentdiff.runs.assemble.trace import assemble_trace

__all__ = ["RUN_KINDS", "Assembled", "Fragment", "Options", "Row", "assemble_trace", "join_fragments"]
