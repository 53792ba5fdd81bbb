"""Two runs compared from Python, by the calls that agent-trajectory-diff's and agentdelta's users know."""

import os
from typing import Literal

from agentdiff.api.embedding import semantic_similarity
from agentdiff.api.sources import load_trace
from agentdiff.diff.align import Alignment, Options, PairComparison, align, compare_runs
from agentdiff.diff.align.similarity import LEXICAL
from agentdiff.model.run import Run
from agentdiff.project.config import current_project
from agentdiff.project.config.arguments import read_argument_rules


class PairReport(PairComparison):
    """How a candidate run differs from a baseline. The field names are agent-trajectory-diff's."""

    @classmethod
    def of(cls, baseline: Run, candidate: Run, options: Options) -> "PairReport":
        return cls(**vars(compare_runs(baseline, candidate, options)))

    def summary(self) -> str:
        """The fork point, the steps that differ and the metrics, as plain text."""
        return summary_of(self)


def summary_of(comparison: PairComparison) -> str:
    from agentdiff.report.pair_view import PairView
    from agentdiff.report.text.pair import render

    return render(PairView(comparison, show_values=True), with_verdict=False)


def diff_traces(
    trace_a: Run | str | os.PathLike[str],
    trace_b: Run | str | os.PathLike[str],
    fork_threshold: float = 0.70,
    match_threshold: float = 0.85,
    *,
    similarity: Literal["lexical", "semantic"] = "lexical",
) -> Alignment:
    """Align two runs, or the runs in two files, and find where they fork."""
    a, b = (trace if isinstance(trace, Run) else load_trace(trace) for trace in (trace_a, trace_b))
    options = Options(
        fork_threshold=fork_threshold,
        match_threshold=match_threshold,
        measure=semantic_similarity(similarity) or LEXICAL,
        rules=read_argument_rules(current_project().config),
    )
    return align(a, b, options)
