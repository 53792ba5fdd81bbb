"""How a run ended: its outcome, its answer, its scores and what it used."""

from collections.abc import Iterator

import numpy as np

from agentdiff.diff.features.metrics import metrics_of
from agentdiff.diff.features.readings import read_values
from agentdiff.diff.features.scene import Scene
from agentdiff.diff.features.variables import Variable, flag, indices


def outcomes(scene: Scene) -> Iterator[Variable]:
    runs = scene.layout.runs
    if judged := [index for index, run in enumerate(runs) if run.passed is not None]:
        passed = flag([index for index in judged if runs[index].passed])
        yield passed.of("pass_rate", "pass_rate", "passed", indices(judged))


def run_errors(scene: Scene) -> Iterator[Variable]:
    runs = scene.layout.runs
    if failed := [index for index, run in enumerate(runs) if run.error is not None]:
        yield flag(failed).of("error", "run", "errors", np.arange(len(runs)))


def answers(scene: Scene) -> Iterator[Variable]:
    layout = scene.layout
    runs = [index for index in scene.whole.tolist() if layout.runs[index].output is not None]
    texts = [(layout.runs[index].output or "").strip() for index in runs]
    if scene.judge:
        texts, meanings = scene.judge.read(runs, texts)
        yield meanings.of("output", "output", "meaning")
    if runs:
        yield read_values(layout, runs, texts).of("output", "output", "value", indices(runs))


def scorers(scene: Scene) -> Iterator[Variable]:
    """Among the runs that ended well enough to be scored."""
    runs = scene.layout.runs
    ended = [
        index
        for index in scene.whole.tolist()
        if runs[index].error is None and not runs[index].broken_scorers
    ]
    for name in sorted({name for index in ended for name in runs[index].scores}):
        scored = flag([index for index in ended if name in runs[index].scores])
        yield scored.of("score", name, "scored", indices(ended))


def metrics(scene: Scene) -> Iterator[Variable]:
    layout = scene.layout
    for metric in metrics_of(layout.runs):
        runs = np.arange(len(layout.runs)) if metric.kind == "score" else scene.whole
        numbers = np.array([metric.value(layout.runs[index]) for index in runs.tolist()], dtype=float)
        known = np.abs(numbers) < 1e100
        if known.any():
            yield Variable(
                kind=metric.kind,
                subject=metric.name.split(".", 1)[-1],
                aspect="number",
                observed=runs[known],
                numbers=numbers[known],
                metric=metric,
            )
