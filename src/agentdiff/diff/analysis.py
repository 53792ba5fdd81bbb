"""One look at two sets of runs: from the runs to their findings."""

from collections.abc import Collection, Sequence
from functools import cached_property

from agentdiff.diff.features import DETECTORS, IndexedRuns
from agentdiff.diff.features.layout import lay_out
from agentdiff.diff.features.replays import without_replays
from agentdiff.diff.findings.results import Results, results_of
from agentdiff.diff.outages import without_outages
from agentdiff.diff.significance.across_tasks import across_tasks
from agentdiff.diff.significance.evidence import Evidence
from agentdiff.diff.significance.levels import Hit
from agentdiff.diff.significance.power import Flakiness, measure_flakiness
from agentdiff.diff.significance.single_tasks import SingleTasks
from agentdiff.diff.significance.steady import is_steady
from agentdiff.diff.significance.tasks_moved import TasksMoved, tasks_moved
from agentdiff.diff.validity import Sample
from agentdiff.model.run import Run
from agentdiff.model.settings import Settings, Similarity

_NEEDS_CALLS = ("tool", "subagent", "skill", "loop", "order", "steps", "ending")
_NEEDS_VALUES = ("argument", "output", "prompt", "result")


class Analysis:
    def __init__(
        self,
        base: Sequence[Run],
        head: Sequence[Run],
        settings: Settings,
        similarity: Similarity | None = None,
        *,
        untested: Collection[str] = (),
    ) -> None:
        """Variables of the kinds in `untested` are left out."""
        self.settings, self.similarity = settings, similarity
        (base, base_failed), (head, head_failed) = without_outages(base), without_outages(head)
        self.outages = base_failed, head_failed
        fresh_base, fresh_head, shared = without_replays(base, head)
        self.layout = lay_out(fresh_base, fresh_head, settings)
        self.sample = Sample((base, head), (fresh_base, fresh_head), shared, self.layout)
        self.indexed = IndexedRuns(self.layout, self.sample.whole, settings.arguments, similarity)
        unseen = {*untested, *(_NEEDS_CALLS if self.sample.blind else ())}
        unseen.update(_NEEDS_VALUES if self.sample.redacted_unalike else ())
        # A replayed answer takes no time.
        unseen.update(["duration"] if shared else ())
        variables = [variable for detect in DETECTORS for variable in detect(self.indexed)]
        self.evidence = Evidence(self.layout, [v for v in variables if v.kind not in unseen])

    @cached_property
    def single_tasks(self) -> SingleTasks:
        return SingleTasks(self.evidence)

    @cached_property
    def hits(self) -> list[Hit]:
        return [*self.single_tasks.hits(), *across_tasks(self.evidence)]

    @cached_property
    def groups(self) -> list[TasksMoved]:
        return list(tasks_moved(self.single_tasks))

    @cached_property
    def flakiness(self) -> Flakiness:
        return measure_flakiness(self.evidence, is_steady(self.evidence, self.single_tasks.volatile))

    @cached_property
    def results(self) -> Results:
        splits = self.single_tasks.label_hits(self.single_tasks.clean_splits)
        return results_of(self.indexed, self.evidence, self.hits, self.groups, self.settings, splits)
