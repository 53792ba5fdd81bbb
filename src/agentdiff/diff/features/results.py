"""How a run ended: its outcome, its answer, its scores and what it used."""

from collections.abc import Iterator

import numpy as np

from agentdiff.diff.features.indexed_runs import IndexedRuns
from agentdiff.diff.features.metrics import metrics_of
from agentdiff.diff.features.readings import read_values
from agentdiff.diff.features.variables import Variable, flag


def outcomes(indexed: IndexedRuns) -> Iterator[Variable]:
    passed = indexed.layout.runs.numbers("passed")
    if len(known := np.flatnonzero(~np.isnan(passed))):
        yield flag(known[passed[known] != 0]).of("pass_rate", "pass_rate", "passed", known)


def run_errors(indexed: IndexedRuns) -> Iterator[Variable]:
    runs = indexed.layout.runs
    if len(failed := np.flatnonzero(runs.known("error"))):
        yield flag(failed).of("error", "run", "errors", np.arange(len(runs)))


def answers(indexed: IndexedRuns) -> Iterator[Variable]:
    layout = indexed.layout
    runs = indexed.whole[layout.runs.known("output")[indexed.whole]]
    texts = layout.runs.column("output").take(runs).map(str.strip)
    if indexed.meanings:
        texts, meanings = indexed.meanings.read(runs, texts)
        yield meanings.of("output", "output", "meaning")
    if len(runs):
        yield read_values(layout, runs, texts).of("output", "output", "value", runs)


def scorers(indexed: IndexedRuns) -> Iterator[Variable]:
    """Whether each scorer gave a score, among the runs that ended well enough to get one."""
    runs = indexed.layout.runs
    ended = indexed.whole[~(runs.known("error") | runs.column("broken_scorers").test(bool))[indexed.whole]]
    names = runs.column("scores").map(frozenset).take(ended)
    for name in sorted(frozenset().union(*names.values)):
        yield flag(ended[names.test({name}.issubset)]).of("score", name, "scored", ended)


def metrics(indexed: IndexedRuns) -> Iterator[Variable]:
    layout = indexed.layout
    for metric in metrics_of(layout.runs):
        runs = np.arange(len(layout.runs)) if metric.kind == "score" else indexed.whole
        numbers = metric.numbers(layout.runs)[runs]
        known = np.abs(numbers) < 1e100
        if known.any():
            yield Variable(
                kind=metric.kind,
                subject=metric.name.split(".", 1)[-1],
                aspect="number",
                observed=runs if known.all() else runs[known],
                numbers=numbers[known],
                metric=metric,
            )
