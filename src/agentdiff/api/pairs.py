"""Two runs compared from Python, by the calls that agent-trajectory-diff's and agentdelta's users know."""

import os
from typing import Literal

from agentdiff.api.embedding import semantic_judge
from agentdiff.api.sources import load_trace
from agentdiff.diff.align.alignment import Alignment, align
from agentdiff.diff.align.options import Options
from agentdiff.diff.align.similarity import LEXICAL, TextMeasure
from agentdiff.model.errors import AgentdiffError
from agentdiff.model.run import Run
from agentdiff.project.config import current_project
from agentdiff.project.config.arguments import read_argument_rules

Similarity = Literal["lexical", "semantic"]


def judge_named(similarity: str, model: str | None = None) -> TextMeasure:
    if similarity not in ("lexical", "semantic"):
        raise AgentdiffError(f"similarity must be 'lexical' or 'semantic', not {similarity!r}")
    return LEXICAL if similarity == "lexical" else semantic_judge(model)


def diff_traces(
    trace_a: Run | str | os.PathLike[str],
    trace_b: Run | str | os.PathLike[str],
    fork_threshold: float = 0.70,
    match_threshold: float = 0.85,
    *,
    similarity: Similarity = "lexical",
) -> Alignment:
    """Align two runs, or the runs in two files, and find where they fork."""
    a, b = (trace if isinstance(trace, Run) else load_trace(trace) for trace in (trace_a, trace_b))
    options = Options(
        fork_threshold=fork_threshold,
        match_threshold=match_threshold,
        measure=judge_named(similarity),
        rules=read_argument_rules(current_project().config),
    )
    return align(a, b, options)
