"""Simulated runs at many refs, drawn as whole columns so that thousands of histories take seconds."""

import numpy as np

from agentdiff.model.run import Run, Step
from agentdiff.model.summaries import STORED
from agentdiff.model.table import Coded, Columns, Part, RunTable, steps_in

REFS, TASKS, REPEATS = 50, 20, 3
TOOLS = {"lookup": 1.0, "search": 0.6, "refund": 0.3, "escalate": 0.05, "delete": 0.005}

_RUN, _STEP = Run(task=""), Step(kind="tool", name="")
_SUMMARIES = {summary.__name__: summary(_RUN) for summary in STORED}


class Arrays(Columns):
    """A field that is not among `arrays` has the value that `blank` gives it."""

    def __init__(self, size, blank, **arrays):
        self.size, self._blank, self._arrays = size, blank, arrays

    def coded(self, field, rows):
        name = getattr(field, "__name__", field)
        if name in self._arrays:
            return self._arrays[name].take(rows)
        return Coded(np.zeros(len(rows), dtype=np.int32), [self._default(name)])

    def numbers(self, field, rows):
        name = getattr(field, "__name__", field)
        return self._arrays[name][rows] if name in self._arrays else np.full(len(rows), np.nan)

    def known(self, field, rows):
        return np.full(len(rows), getattr(field, "__name__", field) in self._arrays)

    def _default(self, name):
        return _SUMMARIES[name] if name in _SUMMARIES else getattr(self._blank, name)


class Drawn(Part):
    def __init__(self, runs, steps, counts):
        super().__init__()
        self.runs, self._items[steps_in] = runs, (steps, counts)

    def build(self, rows):
        raise AssertionError("a history reads columns, and builds no run")


def simulated(rng, chances, tasks=TASKS, repeats=REPEATS):
    """Runs that pass with each ref's chance on average, and their refs' numbers. Nothing else changes."""
    ref, repeat, task = np.indices((len(chances), repeats, tasks)).reshape(3, -1)
    size, difficulty = len(ref), rng.permutation(np.linspace(-0.08, 0.08, tasks))
    tokens = rng.lognormal(7, 0.5, tasks)[task] * rng.lognormal(0, 0.4, size)
    load = rng.lognormal(0, 0.2, len(chances))[ref]
    called = rng.random((size, len(TOOLS))) < list(TOOLS.values())
    runs = Arrays(
        size,
        _RUN,
        task=Coded(task, [f"task-{number}" for number in range(tasks)]),
        repeat=Coded(ref * repeats + repeat, [f"r{number}" for number in range(len(chances) * repeats)]),
        passed=(rng.random(size) < np.asarray(chances)[ref] + difficulty[task]).astype(float),
        steps_taken=2.0 * called.sum(axis=1) + 1,
        input_tokens_of=tokens,
        output_tokens_of=rng.lognormal(5, 0.6, size),
        cost_of=tokens * 2e-6,
        duration_of=load * rng.lognormal(8, 0.5, size),
    )
    steps = Arrays(int(called.sum()), _STEP, name=Coded(called.nonzero()[1], list(TOOLS)))
    return RunTable([Drawn(runs, steps, called.sum(axis=1))]), ref
