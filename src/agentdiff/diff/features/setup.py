"""What each agent was set up with: its models, its system prompt and the tools that it was offered."""

from collections.abc import Iterator

import numpy as np

from agentdiff.diff.features.indexed_runs import IndexedRuns, Steps
from agentdiff.diff.features.readings import read_values
from agentdiff.diff.features.variables import Variable, indices, labelled
from agentdiff.diff.stats.arrays import Ints, distinct, starts_of
from agentdiff.model.table import Coded


def models(indexed: IndexedRuns) -> Iterator[Variable]:
    for agent, requests in indexed.requests.items():
        steps = requests.steps
        names = steps.column("name")
        # A failed request has only the name asked for, where the others have the dated name served.
        served = names.test(bool) & ~requests.failed
        uses = indices(steps.run[served]) << 32 | names.codes[served]
        if len(used := distinct(uses[starts_of(uses)])):
            labels = labelled(used >> 32, Coded(used & 0xFFFFFFFF, names.values).take(np.arange(len(used))))
            yield labels.of("model", _subject(agent, "model"), "value")


def system_prompts(indexed: IndexedRuns) -> Iterator[Variable]:
    for agent, requests in indexed.requests.items():
        runs, prompts = _first(requests, "system_prompt")
        if len(runs):
            labels = read_values(indexed.layout, runs, prompts)
            if labels.volatile:
                # A template that is filled in anew for each run still has sentences that stay.
                split = [text.replace(". ", ".\n").split("\n") for text in prompts.tolist()]
                sentences = Coded.of([sentence for own in split for sentence in own])
                labels = read_values(indexed.layout, np.repeat(runs, list(map(len, split))), sentences)
            yield labels.of("prompt", _subject(agent, "system_prompt"), "value", runs)


def tool_definitions(indexed: IndexedRuns) -> Iterator[Variable]:
    for agent, requests in indexed.requests.items():
        runs, offers = _first(requests, "tool_definitions")
        if len(runs):
            labels = labelled(runs, offers.map(lambda offer: tuple(sorted(offer))))
            yield labels.of("prompt", _subject(agent, "tool_definitions"), "offered", runs)


def _first(requests: Steps, field: str) -> tuple[Ints, Coded]:
    """The runs whose first request has `field`, and its values. Later ones may be an unnamed subagent's."""
    steps = requests.steps
    firsts = steps.take(starts_of(steps.run))
    values = firsts.column(field)
    known = values.test(lambda value: value is not None)
    return indices(firsts.run[known]), values.take(known)


def _subject(agent: str | None, what: str) -> str:
    return f"{agent}.{what}" if agent else what
