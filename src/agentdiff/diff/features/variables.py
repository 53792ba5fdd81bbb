"""What a detector reads from the runs, in the two forms that can be tested: labels and numbers."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from agentdiff.diff.features.metrics import Metric
from agentdiff.diff.report import Kind
from agentdiff.diff.stats.arrays import Floats, Ints, distinct, positions_in, starts_of
from agentdiff.model.table import Coded, Indices

Aspect = Literal[
    "calls",
    "loop",
    "errors",
    "order",
    "value",
    "meaning",
    "key",
    "type",
    "offered",
    "passed",
    "scored",
    "number",
    "ending",
]


def _none() -> Ints:
    return np.zeros(0, dtype=np.int64)


@dataclass(frozen=True, kw_only=True, eq=False)
class Variable:
    """Something that may differ from run to run. Each label is a yes-or-no feature of a run."""

    kind: Kind
    subject: str
    aspect: Aspect
    tool: str | None = None
    path: str | None = None
    other: str | None = None
    """The second tool of an order."""
    observed: Ints
    """The runs in which it is known, ascending. The rest say nothing, which is not the same as no."""
    runs: Ints = field(default_factory=_none)
    codes: Ints = field(default_factory=_none)
    """Run `runs[i]` has the label `labels[codes[i]]`."""
    labels: Sequence[Hashable] = ()
    volatile: bool = False
    """Most of its values come only once. Those have no label."""
    numbers: Floats | None = None
    """Instead of labels, its value in each observed run."""
    metric: Metric | None = None

    def holders(self, code: int) -> Ints:
        return distinct(self.runs[self.codes == code])


@dataclass(frozen=True)
class Labels:
    """The fields of a `Variable` that say which run has which label."""

    runs: Ints
    codes: Ints
    labels: Sequence[Hashable]
    volatile: bool = False

    def of(
        self,
        kind: Kind,
        subject: str,
        aspect: Aspect,
        observed: Ints | None = None,
        *,
        tool: str | None = None,
        path: str | None = None,
        other: str | None = None,
    ) -> Variable:
        """Without `observed`, the variable is known in just the runs that have a label."""
        return Variable(
            kind=kind,
            subject=subject,
            aspect=aspect,
            tool=tool,
            path=path,
            other=other,
            observed=distinct(self.runs) if observed is None else observed,
            runs=self.runs,
            codes=self.codes,
            labels=self.labels,
            volatile=self.volatile,
        )


def indices(runs: Sequence[int] | Indices) -> Ints:
    return np.asarray(runs, dtype=np.int64)


def flag(runs: Sequence[int] | Indices) -> Labels:
    """One label, which `runs` have."""
    return Labels(indices(runs), np.broadcast_to(np.int64(0), len(runs)), (True,))


def counted(runs: Sequence[int] | Indices) -> Labels:
    """From a run for each event, in order: the labels "1 or more", "2 or more" and so on."""
    events = indices(runs)
    codes = positions_in(starts_of(events), len(events))
    return Labels(events, codes, range(1, int(codes.max(initial=-1)) + 2))


def labelled(runs: Sequence[int] | Indices, values: Sequence[Hashable] | Coded) -> Labels:
    """Each value is a label of its run."""
    coded = values if isinstance(values, Coded) else Coded.of(values)
    return Labels(indices(runs), indices(coded.codes), coded.values)
