"""Compares single runs: aligns their steps, finds where they fork, and measures the difference.

It says where two runs differ. Whether that is more than chance is for `agentdiff.diff` to say.
"""

from agentdiff.diff.align.alignment import MOST_STEPS, Alignment, align
from agentdiff.diff.align.changes import Change
from agentdiff.diff.align.fork import ForkPoint
from agentdiff.diff.align.options import Options
from agentdiff.diff.align.pair import PairComparison, compare_runs
from agentdiff.diff.align.rows import AlignedStep
from agentdiff.diff.align.wording import describe, subject_of, value_text

__all__ = [
    "MOST_STEPS",
    "AlignedStep",
    "Alignment",
    "Change",
    "ForkPoint",
    "Options",
    "PairComparison",
    "align",
    "compare_runs",
    "describe",
    "subject_of",
    "value_text",
]
