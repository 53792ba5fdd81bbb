"""The numbers that describe a run, each with the smallest change in it that is worth a finding."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from agentdiff.diff.report import Kind, Unit
from agentdiff.diff.stats.arrays import Floats
from agentdiff.model import summaries
from agentdiff.model.run import Run
from agentdiff.model.summaries import cost_of
from agentdiff.model.table import RunTable


@dataclass(frozen=True)
class Metric:
    name: str
    kind: Kind
    label: str
    unit: Unit
    value: Callable[[Run], float | None]
    """None if the run did not report it."""
    margin: float = 0.1
    """The smallest relative change that matters."""
    floor: float = 0
    """The smallest absolute change that matters."""
    drift: float = 0
    """The relative change that may come between the sides with no change in the agent."""

    def numbers(self, runs: RunTable) -> Floats:
        """`value` for every run, with NaN for None."""
        if self.kind not in ("score", "measure"):
            return runs.numbers(self.value)
        by_name, name = runs.column(f"{self.kind}s"), self.name.partition(".")[2]
        return np.array([own.get(name) for own in by_name.values], dtype=float)[by_name.codes]


METRICS = (
    Metric("steps", "steps", "steps", "count", summaries.steps_taken),
    Metric("input_tokens", "tokens", "input tokens", "tokens", summaries.input_tokens_of),
    Metric(
        "uncached_input_tokens",
        "tokens",
        "uncached input tokens",
        "tokens",
        summaries.uncached_tokens_of,
        0.25,
    ),
    Metric("output_tokens", "tokens", "output tokens", "tokens", summaries.output_tokens_of),
    Metric("cost_usd", "cost", "cost", "usd", cost_of),
    # Latency drifts with the time of day and the load on the machine, whatever the code does.
    Metric(
        "duration_ms", "duration", "duration", "ms", summaries.duration_of, margin=0.5, floor=100, drift=0.4
    ),
)
USAGE_KINDS = frozenset(metric.kind for metric in METRICS)


def metrics_of(runs: Sequence[Run]) -> list[Metric]:
    """The standard metrics, then the scorers and measures that these runs have."""
    table = RunTable.of(runs)
    scorers, measures = (sorted(set().union(*table.column(field).values)) for field in ("scores", "measures"))
    return [
        *METRICS,
        *(Metric(f"score.{n}", "score", f"score {n}", "number", partial(_score, n), 0.05) for n in scorers),
        *(Metric(f"measure.{n}", "measure", n, "number", partial(_measure, n)) for n in measures),
    ]


def _score(name: str, run: Run) -> float | None:
    return run.scores.get(name)


def _measure(name: str, run: Run) -> float | None:
    return run.measures.get(name)
