"""The numbers that describe a run, each with the smallest change in it that is worth a finding."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from agentdiff.diff.report import Kind, Unit
from agentdiff.model.run import Run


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


def _total(field: str, run: Run) -> float | None:
    """The run's own total. Runs collected elsewhere may have it only on their steps."""
    total: float | None = getattr(run, field)
    if total is not None:
        return total
    parts = [part for step in run.steps if (part := getattr(step, field)) is not None]
    return sum(parts) if parts else None


def _uncached_tokens(run: Run) -> float | None:
    tokens = _total("input_tokens", run)
    cached = run.cache_read_tokens or sum([step.cache_read_tokens or 0 for step in run.steps])
    return None if tokens is None else max(tokens - cached, 0)


def cost_of(run: Run) -> float | None:
    if run.cost_usd is None and any(step.kind == "llm" and step.cost_usd is None for step in run.steps):
        return None
    return _total("cost_usd", run)


def _duration(run: Run) -> float | None:
    if run.duration_ms is not None:
        return run.duration_ms
    outermost = [step for step in run.steps if step.parent is None]
    timed = [(step.start_ns, step.duration_ms) for step in outermost if step.duration_ms is not None]
    spans = [(start / 1e6, start / 1e6 + length) for start, length in timed if start is not None]
    if spans and len(spans) == len(timed):
        return max(end for _, end in spans) - min(start for start, _ in spans)
    return sum(length for _, length in timed) if timed else None


def _steps(run: Run) -> float | None:
    """Model requests, tool calls and retrievals."""
    kinds = [step.kind for step in run.steps]
    if not kinds and run.llm_calls is None:
        return None
    return (run.llm_calls or kinds.count("llm")) + kinds.count("tool") + kinds.count("retrieval")


METRICS = (
    Metric("steps", "steps", "steps", "count", _steps),
    Metric("input_tokens", "tokens", "input tokens", "tokens", partial(_total, "input_tokens")),
    Metric("uncached_input_tokens", "tokens", "uncached input tokens", "tokens", _uncached_tokens, 0.25),
    Metric("output_tokens", "tokens", "output tokens", "tokens", partial(_total, "output_tokens")),
    Metric("cost_usd", "cost", "cost", "usd", cost_of),
    # Latency drifts with the time of day and the load on the machine, whatever the code does.
    Metric("duration_ms", "duration", "duration", "ms", _duration, margin=0.5, floor=100, drift=0.4),
)
USAGE_KINDS = frozenset(metric.kind for metric in METRICS)


def metrics_of(runs: Sequence[Run]) -> list[Metric]:
    """The standard metrics, then the scorers and measures that these runs have."""
    scorers = sorted({name for run in runs for name in run.scores})
    measures = sorted({name for run in runs for name in run.measures})
    return [
        *METRICS,
        *(Metric(f"score.{n}", "score", f"score {n}", "number", partial(_score, n), 0.05) for n in scorers),
        *(Metric(f"measure.{n}", "measure", n, "number", partial(_measure, n)) for n in measures),
    ]


def _score(name: str, run: Run) -> float | None:
    return run.scores.get(name)


def _measure(name: str, run: Run) -> float | None:
    return run.measures.get(name)
