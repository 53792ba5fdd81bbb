"""The rule that confirms a clean split at three repeats, when the agent is otherwise steady.

However an agent behaves, three runs agree with each other and not with three more that also agree at most
once in 32 tries: anything random enough to split cleanly is far more likely to show itself as unsteady.
"""

from collections import Counter

import numpy as np

from agentdiff.diff.features.variables import Variable
from agentdiff.diff.significance.evidence import Evidence
from agentdiff.diff.stats.arrays import Bools, Floats, distinct
from agentdiff.diff.stats.permutation import clean_split_bound

_NEVER_VOLATILE = ("calls", "loop", "errors", "order", "passed", "scored", "ending")


def _tier(variable: Variable) -> int:
    """Variation unsettles its own tier and later ones. Reworded answers say nothing of steady tools."""
    if variable.kind in ("model", "prompt"):
        return 0
    if variable.kind == "result":
        return 3
    if variable.kind == "ending":
        return 2 if variable.aspect == "ending" else 4
    if variable.aspect in ("calls", "passed", "key", "type") or (
        variable.aspect == "value" and variable.tool
    ):
        return 1
    if variable.aspect in _NEVER_VOLATILE:
        return 2
    return 3 if variable.aspect == "number" else 4


def volatile_cells(evidence: Evidence) -> Bools:
    """Values that are expected to vary. They unsettle nothing, and the rule confirms nothing of them."""
    cells, variables = evidence.labels.cells, evidence.variables
    place = cells.variable * len(evidence.layout.names) + cells.task
    _, first = np.unique(cells.signature + cells.variable.astype(np.uint64), return_index=True)
    places, ways = np.unique(place[first], return_counts=True)
    volatile = np.array([variable.volatile for variable in variables], dtype=bool)[cells.variable]
    volatile |= np.isin(place, places[ways > 1])

    # A key that wavers between two values in several tasks is as volatile as one with many values.
    keys = [(variable.aspect, variable.path or variable.subject) for variable in variables]
    wavering = distinct(place[cells.unsteady & ~volatile]) // len(evidence.layout.names)
    seen = Counter(keys[number] for number in wavering.tolist())
    volatile |= np.array([seen[key] > 1 for key in keys], dtype=bool)[cells.variable]
    may_be = np.array([variable.aspect not in _NEVER_VOLATILE for variable in variables], dtype=bool)
    return np.asarray(volatile & may_be[cells.variable])


def steady_tiers(evidence: Evidence, volatile: Bools) -> int:
    """How many tiers, from the first, hold nothing unsteady."""
    cells = evidence.labels.cells
    unsettled = cells.unsteady & ~volatile & evidence.layout.active[cells.task]
    return min(
        (_tier(evidence.variables[at]) for at in distinct(cells.variable[unsettled]).tolist()), default=5
    )


def is_steady(evidence: Evidence, volatile: Bools) -> bool:
    """No outcome, count of calls or argument that is not volatile varies within a side."""
    return evidence.layout.cluster is None and steady_tiers(evidence, volatile) > 1


def steady_chances(evidence: Evidence, volatile: Bools) -> Floats:
    """For each cell that splits cleanly in a steady comparison, the most that chance does so. Else 1."""
    cells = evidence.labels.cells
    chances = np.ones(len(cells))
    if evidence.layout.cluster is None:
        tiers = np.array([_tier(variable) for variable in evidence.variables], dtype=np.int64)[cells.variable]
        split = ~cells.unsteady & ~volatile & (tiers < steady_tiers(evidence, volatile))
        chances[split] = list(
            map(clean_split_bound, cells.n_base[split].tolist(), cells.n_head[split].tolist())
        )
    return chances


def quiet_cells(evidence: Evidence, volatile: Bools) -> Bools:
    """With one run a side: differences in behavior that stand out, since nine tasks in ten show none.

    One run cannot disagree with itself, so the other tasks are the only sign of how steady the agent is.
    """
    cells, layout = evidence.labels.cells, evidence.layout
    tiers = np.array([_tier(variable) for variable in evidence.variables], dtype=np.int64)[cells.variable]
    outcome = cells.variable == evidence.passed
    differs = ~volatile & (tiers <= 2)
    quiet = 10 * len(distinct(cells.task[differs])) <= len(layout.names)
    return np.asarray(
        differs & ~outcome & ~cells.unsteady & (layout.sizes.min(axis=0)[cells.task] == 1) & quiet
    )
