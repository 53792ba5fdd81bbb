"""The levels that every test is held to, and the result of a test that met one."""

from typing import NamedTuple

from agentdiff.diff.stats.permutation import TIE

CONFIRMED = 0.05
SUSPECTED = 0.10
"""The largest adjusted p-values at which a change is confirmed, and at which it is suspected."""

# Each family of tests has a part of the 5%, and the parts add up to it.
SINGLE_TASKS = 1 / 32
"""The most that chance splits three runs from three cleanly, which a steady agent needs to be confirmed."""
PASS_RATE_FALL, PASS_RATE_RISE = 0.0065, 0.0015
"""A fall fails the build and a rise does not, so a fall has most of the pass rate's part."""
ACROSS_TASKS = 0.003
METRICS = 0.00275
TASKS_MOVED = 0.001
RERUNS = 0.004

PARTIAL_CHANGE = SINGLE_TASKS / 2
"""A change in only some of a task's runs is held to half of that family's part. The other half is the margin
for the variance between repeats, which is estimated from few of them and so lets a little more through."""

ENOUGH_REPEATS = 5
"""From here, a total change in one task of a flaky agent can be confirmed."""
FEW_RUNS_SUSPECTED = 0.15
"""With fewer repeats, a total change is suspected if chance explains at most this share of those as clear.
One clean split of three runs from three has 0.1, and two that chance may have given have 0.2."""


class Hit(NamedTuple):
    """One label or number that differs between the sides, with the evidence for just that."""

    p: float
    """Adjusted for everything that was tested."""
    strength: float
    """The weighted tail, which ranks hits whose `p` is the same."""
    code: int
    task: int | None
    """None for a test across tasks."""
    variable: int
    rising: bool

    @property
    def confirmed(self) -> bool:
        return self.p <= CONFIRMED * TIE


def adjusted(chance: float, share: float) -> float:
    """The p-value of a result that chance gives this often, in a family that has `share` of the 5%."""
    return min(chance * CONFIRMED / share, 1)
