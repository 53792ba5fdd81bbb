"""Chooses how a story is told: by which pair of runs, and by which of its behaviours."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from agentdiff.diff.causes.behaviours import Baseline, Behaviour
from agentdiff.diff.causes.examples import Example
from agentdiff.diff.causes.stories import Story
from agentdiff.diff.features.actions import OfAction
from agentdiff.diff.features.layout import Layout
from agentdiff.diff.stats.arrays import Ints, in_both, spread, without
from agentdiff.model.settings import ArgumentRule

MOST_PLACED = 30
"""So many of a story's behaviours are looked up in its example."""
_RUNS_TRIED = 200


@dataclass
class Telling:
    story: Story
    lead: Behaviour
    example: Example | None = None
    given: list[Behaviour] = field(default_factory=list)
    """The changed results, prompts and models that come no later than the lead."""

    @property
    def failures(self) -> Ints | None:
        """The story's, without any that only another of its behaviours shows."""
        story = self.story
        if story.failures is None:
            return None
        return without(story.failures, without(story.runs, self.lead.runs))


def tell(
    story: Story, given: Sequence[Behaviour], baseline: Baseline, rules: Sequence[ArgumentRule]
) -> Telling:
    """The example is a run of middling length that shows most of the story, and that failed if any did."""
    layout, together = baseline.layout, story.together[:MOST_PLACED]
    runs = spread(story.runs if story.failures is None else in_both(story.failures, story.runs), _RUNS_TRIED)
    shown = np.zeros(len(runs))
    for weight, behaviours in ((MOST_PLACED, together), (1, story.besides[:MOST_PLACED])):
        for behaviour in behaviours:
            shown += weight * np.isin(runs, behaviour.runs)
    head = _middling(layout, runs[shown == shown.max()])
    pair = layout.runs.take(np.array([_base_run(baseline, head, story.seed), head]))
    example = Example(pair[0], pair[1], rules)
    able = [each for each in together if head in each.runs]
    start = min(map(example.position, able))
    able += [
        each for each in story.skipped_reads if head in each.runs and 0 <= start - example.position(each) < 1
    ]
    lead = min(able, key=lambda each: _leading_first(each, example))
    before = [
        each
        for each in given
        if head in each.runs
        and (each.tested or each.share_of(runs) > 0.5)
        # No prompt or model changes what a tool answers to the same call.
        and (lead.role, each.role) != ("result", "setup")
        and example.position(each) <= example.position(lead)
    ]
    return Telling(story, lead, example, before)


def _base_run(baseline: Baseline, head: int, behaviour: Behaviour) -> int:
    """A run of the same task that does not show the behaviour, and that passed if any did."""
    layout, variable, task = baseline.layout, behaviour.variable, baseline.layout.task[head]
    runs = np.arange(layout.sizes[0, task]) + np.searchsorted(layout.task, task)
    differs = np.isin(runs, variable.runs) != (behaviour.way == "gained")
    fit = 4 * np.isin(runs, variable.observed) + 2 * differs + baseline.usual[runs]
    return _middling(layout, runs[fit == fit.max()])


def _middling(layout: Layout, runs: Ints) -> int:
    by_length = np.argsort(layout.runs.take(runs).step_counts, kind="stable")
    return int(runs[by_length[(len(runs) - 1) // 2]])


def _leading_first(behaviour: Behaviour, example: Example) -> tuple[bool, bool, float, bool, int, bool, bool]:
    """The earliest step leads. In a tie a read does, then what clearly more runs show, then a new call."""
    return (
        behaviour.role != "action",
        behaviour.is_detail,
        example.position(behaviour),
        not behaviour.is_a_read,
        -round(math.log(len(behaviour.runs), 1.4)),
        behaviour.way == "lost",
        not isinstance(behaviour.variable, OfAction),
    )
