"""What a comparison could have seen: the smallest changes that it would confirm four times in five."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from agentdiff.diff.report import Power
from agentdiff.diff.significance import levels
from agentdiff.diff.significance.evidence import Evidence
from agentdiff.diff.stats.arrays import Floats, Ints
from agentdiff.diff.stats.intervals import task_weights
from agentdiff.diff.stats.permutation import TIE, clean_split_bound, log_dealings
from agentdiff.model.numbers import percent

_POWER = 0.8
_SHARES = np.linspace(0, 1, 1001)[1:]


@dataclass(frozen=True, kw_only=True)
class Flakiness:
    """How an agent varies, which with the number of runs decides what can be seen."""

    steady: bool
    pass_rates: Floats
    """Of each task that has outcomes."""
    pass_variances: Floats
    has_outcome: Ints
    """Those tasks, numbered among the ones that are not quarantined."""
    token_noise: float | None


def measure_flakiness(evidence: Evidence, steady: bool) -> Flakiness:
    passes, judged = evidence.outcomes
    passes, judged = passes[:, evidence.layout.active], judged[:, evidence.layout.active]
    tasks = np.flatnonzero(judged.min(axis=0) > 0)
    runs = judged[:, tasks].sum(axis=0)
    rates = passes[:, tasks].sum(axis=0) / runs
    tokens = evidence.metrics.get("input_tokens")
    noise = None if tokens is None else evidence.profile(tokens).noise()
    return Flakiness(
        steady=steady,
        pass_rates=rates,
        pass_variances=rates * (1 - rates) * runs / (runs - 1) * _inflation(evidence, evidence.passed),
        has_outcome=tasks,
        token_noise=noise and noise * math.sqrt(_inflation(evidence, tokens)),
    )


def _inflation(evidence: Evidence, variable: int | None) -> float:
    """Repeats that disagree hide changes that independent runs would show."""
    spread = None if variable is None else evidence.repeat_spread(variable, 0, evidence.active)
    return spread.inflation if spread and spread.disagree else 1


def power_of(sizes: Ints, flakiness: Flakiness, maximum: Callable[[Floats], Floats]) -> Power:
    """`sizes` are the runs of each side of each task, and `maximum` is what the agent's noise can reach."""
    pairs = sizes.T.tolist()
    if not pairs:
        return Power(enough_data=False, summary="There is no task to compare.")
    log_floor = -log_dealings(sizes)
    by_size = sorted(pairs, key=lambda pair: (min(pair), max(pair)))
    typical = by_size[len(pairs) // 2], by_size[-1]
    one_task, best_task = (_one_task(a, b, flakiness.steady, maximum) for a, b in typical)
    all_tasks = _appearance(int(sizes[0].sum()), int(sizes[1].sum()), levels.ACROSS_TASKS / 2)
    if len(pairs) == 1 or log_floor > math.log(levels.ACROSS_TASKS / 2):
        all_tasks = one_task
    elif all_tasks is None:
        all_tasks = 1.0
    pass_rate = _pass_rate(sizes, flakiness, levels.PASS_RATE_FALL)
    tokens = None
    if flakiness.token_noise is not None and log_floor <= math.log(levels.METRICS / 8):
        error = flakiness.token_noise / math.sqrt(task_weights(*sizes).sum() * 3 / math.pi)
        tokens = max(math.exp(min(_z(levels.METRICS / 8) * error, 20)) - 1, 0.1)
    overall = len(flakiness.has_outcome) > 0 and log_floor <= math.log(levels.PASS_RATE_FALL)
    enough = overall or best_task is not None or all_tasks is not None
    seen = {
        f"a change in {percent(one_task)} of one task's runs": one_task,
        f"a change in {percent(all_tasks)} of all runs": all_tasks if len(pairs) > 1 else None,
        f"a pass rate {round(100 * (pass_rate or 0))} points lower": pass_rate,
        f"{percent(tokens)} more tokens": tokens,
    }
    listed = ", ".join(text for text, size in seen.items() if size is not None) or "only a total change"
    if not enough:
        summary = "Too few runs to confirm even a total change. Use 5 repeats, or 3 for a steady agent."
    elif one_task is None:
        summary = f"Could have confirmed {listed}. A change in one task alone needs more repeats."
    else:
        summary = f"Could have confirmed {listed}."
    return Power(
        enough_data=enough,
        one_task=one_task,
        all_tasks=all_tasks,
        pass_rate=pass_rate,
        tokens=tokens,
        summary=summary,
    )


def _z(level: float) -> float:
    return NormalDist().inv_cdf(1 - level) + NormalDist().inv_cdf(_POWER)


def _one_task(n_base: int, n_head: int, steady: bool, maximum: Callable[[Floats], Floats]) -> float | None:
    level, tails = levels.SINGLE_TASKS * TIE, _new_tails(n_base, n_head)
    # Among the tests that chance could win is the changed one itself, in both directions.
    own = tails * (2 if n_base == n_head else 1)
    partial = np.arange(len(tails)) + 1 < n_head
    enough = np.flatnonzero(maximum(tails) + own <= np.where(partial, levels.PARTIAL_CHANGE * TIE, level))
    if len(enough):
        return _share_for(int(enough[0]) + 1, n_head)
    return _share_for(n_head, n_head) if steady and clean_split_bound(n_base, n_head) <= level else None


def _appearance(n_base: int, n_head: int, level: float) -> float | None:
    enough = np.flatnonzero(_new_tails(n_base, n_head) <= level)
    return _share_for(int(enough[0]) + 1, n_head) if len(enough) else None


def _new_tails(n_base: int, n_head: int) -> Floats:
    """The tail of something that 1, 2, 3 or more runs of head do, and none of base."""
    taken = np.arange(min(n_head, 1000))
    return np.asarray(np.cumprod((n_head - taken) / (n_base + n_head - taken)))


def _share_for(needed: int, runs: int) -> float:
    """The least chance in each run that gives `needed` of `runs` often enough."""
    fewer = np.arange(needed)[:, None]
    ways = np.concatenate([[0.0], np.log((runs - fewer[:-1, 0]) / (fewer[:-1, 0] + 1)).cumsum()])[:, None]
    missed = np.exp(ways + fewer * np.log(_SHARES) + (runs - fewer) * np.log((1 - _SHARES).clip(1e-300)))
    return round(float(_SHARES[np.argmax(missed.sum(axis=0) <= 1 - _POWER)]), 3)


def _pass_rate(sizes: Ints, flakiness: Flakiness, level: float) -> float | None:
    """The least fall that shows, if every task loses the same share of its passes."""
    rates, variances = flakiness.pass_rates, flakiness.pass_variances
    if not len(rates):
        return None
    n_base, n_head = sizes[:, flakiness.has_outcome]
    weights = task_weights(n_base, n_head)
    passes = weights @ rates
    for loss in np.geomspace(0.002, 1, 80).tolist():
        kept = 1 - loss * n_head / (n_base + n_head)
        # With many tasks `@` would use threads, which take longer to wake than the sum takes.
        variance = np.sum(weights * (kept**2 * variances + kept * (1 - kept) * rates))
        # Half a run is lost to the steps between whole numbers.
        if passes * loss - 0.5 >= _z(level) * math.sqrt(variance):
            return round(float(passes * loss / weights.sum()), 3)
    return None
