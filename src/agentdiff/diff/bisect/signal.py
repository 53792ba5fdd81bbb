"""Turns the runs of one repeat into one score: near 0 if they behave as at good, and near 1 as at bad.

The detectors are those of a comparison, so every kind of finding can be followed. They label values in the
light of all runs together, so the reference runs of both refs are read again beside each new repeat.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from agentdiff.diff.bisect.result import Followed
from agentdiff.diff.features import DETECTORS, IndexedRuns
from agentdiff.diff.features.layout import lay_out
from agentdiff.diff.findings.changes import is_ordered
from agentdiff.diff.outages import provider_fault
from agentdiff.diff.rules.results import QueryResults, tally
from agentdiff.diff.stats.arrays import Floats, Ints
from agentdiff.model.run import LOST_BY_STORE, Run
from agentdiff.model.settings import Settings

_CLEAN = 0.9
_MOST_CLEAN_TASKS, _MOST_NOISY_TASKS = 3, 8


@dataclass(frozen=True)
class _Feature:
    values: Floats
    """One for each run, and NaN where the run does not say."""
    is_number: bool = False
    is_ordered: bool = True


@dataclass(frozen=True)
class _Reading:
    separation: float
    """The share of the variance among the task's reference runs that their ref explains."""
    is_gained: bool
    scores: Floats


class Signal:
    def __init__(
        self,
        change: Followed,
        good: Sequence[Run],
        bad: Sequence[Run],
        settings: Settings,
        queries: Callable[[], QueryResults] = dict,
    ) -> None:
        """`queries` gives the results of the SQL rules, as the store is at that moment."""
        self.change, self._queries = change, queries
        self._settings = replace(settings, unpaired=False, stratify=(), cluster_by=None)
        self._good, self._bad = ([run for run in side if _is_sound(run)] for side in (good, bad))
        reference = [*self._good, *self._bad]
        self._errors = {error for run in reference for error in _kinds_of_error(run)}
        self._may_be_empty = {run.task for run in reference if not run.steps}
        found = self._readings([], change.tasks or [run.task for run in self._bad])
        self._separations = {task: reading.separation for task, reading in found.items()}
        ranked = sorted(found, key=lambda task: (-self._separations[task], task))
        best = max(self._separations.values(), default=0)
        least, most = (_CLEAN, _MOST_CLEAN_TASKS) if best >= _CLEAN else (best / 4, _MOST_NOISY_TASKS)
        self.tasks = tuple(task for task in ranked[:most] if self._separations[task] >= least)
        """Those that show the change best."""

    @property
    def separation(self) -> float:
        return float(np.mean([self._separations[task] for task in self.tasks])) if self.tasks else 0

    @property
    def is_clean(self) -> bool:
        return self.separation >= _CLEAN

    def scores(self, repeats: Sequence[Sequence[Run]]) -> list[float | None]:
        """Each task has the same weight. A repeat has no score if none of its runs can be read."""
        usable = [(at, run) for at, runs in enumerate(repeats) for run in runs if self._is_readable(run)]
        readings = self._readings([run for _, run in usable], self.tasks)
        found: list[dict[str, list[float]]] = [defaultdict(list) for _ in repeats]
        for place, (at, run) in enumerate(usable, len(self._good) + len(self._bad)):
            if run.task in readings and not np.isnan(score := readings[run.task].scores[place]):
                found[at][run.task].append(score)
        return [
            float(np.mean([np.mean(own) for own in tasks.values()])) if tasks else None for tasks in found
        ]

    def _is_readable(self, run: Run) -> bool:
        """A run that breaks in a way that neither ref does shows another fault, and not this change."""
        has_steps = bool(run.steps) or run.task in self._may_be_empty
        return (
            run.task in self.tasks and _is_sound(run) and has_steps and _kinds_of_error(run) <= self._errors
        )

    def _readings(self, extra: Sequence[Run], tasks: Sequence[str]) -> dict[str, _Reading]:
        """For each task, the feature that best tells its reference runs apart."""
        runs, known = [*self._good, *self._bad, *extra], len(self._good) + len(self._bad)
        places: dict[str, list[int]] = {task: [] for task in tasks}
        for at, run in enumerate(runs[:known]):
            places.get(run.task, []).append(at)
        best: dict[str, _Reading] = {}
        for feature in self._features(runs):
            for task, own in places.items():
                reading, other = self._reading(feature, np.array(own, dtype=np.int64)), best.get(task)
                # When one value replaces another, the new one is followed, since a third is not this change.
                if reading and (
                    not other or (reading.separation, reading.is_gained) > (other.separation, other.is_gained)
                ):
                    best[task] = reading
        return best

    def _reading(self, feature: _Feature, places: Ints) -> _Reading | None:
        values = feature.values
        places = places[~np.isnan(values[places])]
        good, bad = values[places[places < len(self._good)]], values[places[places >= len(self._good)]]
        if not (len(good) and len(bad)) or not (gap := float(bad.mean() - good.mean())):
            return None
        if feature.is_ordered and self.change.rising not in (None, gap > 0):
            return None
        if feature.is_number:
            scores = ((values - good.mean()) / gap).clip(-0.5, 1.5)
        else:
            scores = values if gap > 0 else 1 - values
        return _Reading(round(gap**2 / (gap**2 + 2 * float(good.var() + bad.var())), 6), gap > 0, scores)

    def _features(self, runs: list[Run]) -> Iterator[_Feature]:
        change, settings = self.change, self._settings
        if change.kind == "rule":
            yield _Feature(self._breaches(runs))
            return
        if not (self._good and self._bad):
            return
        layout = lay_out(self._good, runs[len(self._good) :], settings)
        indexed = IndexedRuns(layout, np.arange(len(layout.runs)), settings.arguments, None)
        places = layout.runs.rows
        for variable in (each for detect in DETECTORS for each in detect(indexed)):
            if (variable.kind, variable.subject) != (change.kind, change.subject):
                continue
            blank = np.full(len(runs), np.nan)
            blank[places[variable.observed]] = 0 if variable.numbers is None else variable.numbers
            if variable.numbers is not None:
                yield _Feature(blank, is_number=True)
            for code in range(len(variable.labels)):
                values = blank.copy()
                values[places[variable.holders(code)]] = 1
                yield _Feature(values, is_ordered=is_ordered(variable) and variable.kind != "order")

    def _breaches(self, runs: list[Run]) -> Floats:
        """Runs are checked together, since one without tool calls is read in the light of the others."""
        rules = [rule for rule in self._settings.rules if rule.name == self.change.subject]
        queries, values = self._queries() if rules[0].sql else {}, np.full(len(runs), np.nan)
        witness = next(([run] for run in runs if run.tool_calls), [])
        [alone] = tally(rules, witness, queries)
        for at, run in enumerate(runs):
            [both] = tally(rules, [*witness, run], queries)
            if both.checked.total() > alone.checked.total():
                values[at] = both.breached.total() - alone.breached.total()
        return values


def _is_sound(run: Run) -> bool:
    return provider_fault(run) is None and LOST_BY_STORE not in run.incomplete


def _kinds_of_error(run: Run) -> set[str]:
    """The first word of each error, which is usually its type."""
    errors = (run.error, *(step.error for step in run.steps if step.kind != "llm"))
    return {words[0].rstrip(":") for error in errors if error and (words := error.split())}
