"""Puts runs together from the facts of their spans and logs, whatever order those came in.

Pure functions with no I/O, so that any engine that can group rows by trace can call them.
"""

from agentdiff.runs.assemble.join import join_fragments
from agentdiff.runs.assemble.rows import Assembled, Fragment, Options, Row
from agentdiff.runs.assemble.trace import RUN_KINDS, assemble_trace

__all__ = ["RUN_KINDS", "Assembled", "Fragment", "Options", "Row", "assemble_trace", "join_fragments"]
