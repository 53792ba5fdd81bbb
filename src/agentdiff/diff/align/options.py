"""What a user can decide about how two runs are aligned."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from agentdiff.diff.align.similarity import LEXICAL, TextMeasure
from agentdiff.model.errors import AgentdiffError
from agentdiff.model.run import Run
from agentdiff.model.settings import ArgumentRule


def step_named(text: str) -> tuple[int | None, int | None]:
    """`Options.fork_at` for `7`, the candidate's seventh step, or for `base:7`, the baseline's."""
    found = re.fullmatch(r"(base:)?([1-9][0-9]{0,8})", text)
    if found is None:
        raise AgentdiffError(
            f"'{text}' is not a step. Give the candidate's as 7, or the baseline's as base:7"
        )
    return (int(found[2]) - 1, None) if found[1] else (None, int(found[2]) - 1)


@dataclass(frozen=True, kw_only=True)
class Options:
    match_threshold: float = 0.85
    """Steps at least this alike match."""
    fork_threshold: float = 0.70
    """Steps less alike than this fork. Steps between the two thresholds are changed, but do not fork."""
    measure: TextMeasure = LEXICAL
    rules: Sequence[ArgumentRule] = ()
    actions_first: bool = False
    """Let texts and results be the fork only if no call is. Between runs of cohorts they vary by chance."""
    fork_at: tuple[int | None, int | None] | None = None
    """Put the fork at this index in the baseline's or the candidate's steps, whatever differs before it."""
    detect_loops: bool = True
    strict_tool_signatures: bool = False
    """Whether the divergence index tells calls apart by their arguments' values, and not only by the keys."""
    peer_rules: bool | None = None
    """Whether to measure loops and divergence as agent-trajectory-diff does. None leaves it to the runs."""

    def __post_init__(self) -> None:
        if not (0 <= self.fork_threshold <= self.match_threshold <= 1 and self.match_threshold > 0):
            raise AgentdiffError(
                "the thresholds must satisfy 0 ≤ fork ≤ match ≤ 1, with match above 0; "
                f"fork is {self.fork_threshold:g} and match is {self.match_threshold:g}"
            )

    def follows_peer(self, a: Run, b: Run) -> bool:
        """Whether two runs are measured by agent-trajectory-diff's rules."""
        if self.peer_rules is not None:
            return self.peer_rules
        # Runs built in Python, and baselines saved before the field existed, do not say. Of those, the ones
        # that came from spans name their instrumentation.
        return all(not run.instrumentation if run.peer_rules is None else run.peer_rules for run in (a, b))
