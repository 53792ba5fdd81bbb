"""Compares single runs: aligns their steps, finds where they fork, measures and gates the difference.

It says where two runs differ. Whether that is more than chance is for `agentdiff.verdicts` to say.
"""

from agentdiff.trajectory.alignment import MOST_STEPS, Alignment, align
from agentdiff.trajectory.changes import Change
from agentdiff.trajectory.cohorts import explain, options_for, path_of
from agentdiff.trajectory.fork import ForkPoint
from agentdiff.trajectory.options import Options
from agentdiff.trajectory.pair import PairReport, compare_runs
from agentdiff.trajectory.rows import AlignedStep
from agentdiff.trajectory.semantic import semantic_judge, semantic_similarity
from agentdiff.trajectory.wording import describe, subject_of, value_text

__all__ = [
    "MOST_STEPS",
    "AlignedStep",
    "Alignment",
    "Change",
    "ForkPoint",
    "Options",
    "PairReport",
    "align",
    "compare_runs",
    "describe",
    "explain",
    "options_for",
    "path_of",
    "semantic_judge",
    "semantic_similarity",
    "subject_of",
    "value_text",
]
