"""A baseline of one run or of several. Several show how much the agent varies, and allow that much."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import fmean, stdev

from agentdiff.diff.align.alignment import align
from agentdiff.diff.align.options import Options
from agentdiff.diff.align.pair import GateFinding, PairComparison, compare_runs
from agentdiff.diff.gates.pair import Limits, apply_limits
from agentdiff.model.numbers import dollars
from agentdiff.model.run import Run


@dataclass(frozen=True, kw_only=True)
class Tolerances:
    """The limits for a baseline of several runs."""

    divergence_ceiling: float = 0.35
    """On the divergence from the nearest of them."""
    step_count_std_dev: float = 2.0
    max_cost_increase_pct: float = 20.0
    sample_runs: int = 3
    """How many of the latest runs a rotation keeps."""
    strict: bool = False
    """Use the first run alone, under the ordinary limits."""


@dataclass(frozen=True, kw_only=True)
class Policy:
    """Everything that decides whether a candidate passes."""

    options: Options
    limits: Limits
    tolerances: Tolerances = Tolerances()

    def check(self, baselines: Sequence[Run], candidate: Run) -> PairComparison:
        """The comparison with the nearest baseline run, with the limits applied."""
        if len(baselines) == 1 or self.tolerances.strict:
            report = compare_runs(baselines[0], candidate, self.options)
            apply_limits(report, self.limits)
            return report
        reports = [compare_runs(run, candidate, self.options) for run in baselines]
        report = min(reports, key=lambda r: (r.trajectory_divergence_index, r.alignment.summary["changed"]))
        report.varying_arguments = frozenset(
            (row.name, change.path)
            for other in baselines
            for row in align(report.baseline, other, self.options).steps
            for change in row.changed_arguments
        )
        ceiling = self.tolerances.divergence_ceiling
        apply_limits(report, replace(self.limits, max_divergence=ceiling, max_cost_delta=float("inf")))
        report.violations += _outside_bands(baselines, candidate, self.tolerances)
        nearest = f"The baseline holds {len(baselines)} runs. This is the comparison with the nearest."
        report.warnings.append(GateFinding("envelope", nearest, "soft"))
        return report


def _outside_bands(baselines: Sequence[Run], candidate: Run, tolerances: Tolerances) -> Iterator[GateFinding]:
    spread = tolerances.step_count_std_dev
    counts = [len(run.steps) for run in baselines]
    if abs(len(candidate.steps) - fmean(counts)) > spread * stdev(counts):
        band = f"{fmean(counts):.1f} ± {spread * stdev(counts):.1f}"
        yield GateFinding(
            "step_count_band", f"Step count {len(candidate.steps)} is outside the baseline's {band}."
        )
    costs = [run.cost_usd for run in baselines if run.cost_usd]
    if candidate.cost_usd and len(costs) == len(baselines):
        mean = fmean(costs)
        ceiling = max(mean * (1 + tolerances.max_cost_increase_pct / 100), mean + spread * stdev(costs))
        if candidate.cost_usd > ceiling:
            message = (
                f"Cost {dollars(candidate.cost_usd)} exceeded the baseline's ceiling of {dollars(ceiling)}."
            )
            yield GateFinding("cost_spike", message)
