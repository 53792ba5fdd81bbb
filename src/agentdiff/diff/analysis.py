"""One look at two sets of runs: from the runs to their findings."""

from collections.abc import Callable, Sequence
from functools import cached_property

from agentdiff.diff.features import DETECTORS, Scene
from agentdiff.diff.features.layout import lay_out
from agentdiff.diff.features.replays import without_replays
from agentdiff.diff.features.variables import Variable
from agentdiff.diff.findings.changes import changes_of
from agentdiff.diff.findings.grouping import Surroundings, find_causes
from agentdiff.diff.findings.identity import TaskKeys
from agentdiff.diff.findings.write import write_findings
from agentdiff.diff.report import Finding
from agentdiff.diff.significance.evidence import Evidence
from agentdiff.diff.significance.families import Families, Shares
from agentdiff.diff.significance.power import Flakiness, measure_flakiness
from agentdiff.diff.significance.steady import is_steady
from agentdiff.diff.validity import Sample
from agentdiff.model.run import Run
from agentdiff.model.settings import Settings, Similarity

_NEEDS_CALLS = ("tool", "subagent", "skill", "loop", "order", "steps")
_NEEDS_VALUES = ("argument", "output", "prompt")


class Analysis:
    def __init__(
        self,
        base: Sequence[Run],
        head: Sequence[Run],
        settings: Settings,
        similarity: Similarity | None = None,
        *,
        shares: Shares | None = None,
        tested: Callable[[Variable], bool] = lambda _: True,
    ) -> None:
        """A second look has its own `shares`, and leaves out all that is not to be `tested`."""
        self.settings, self.similarity, self._shares = settings, similarity, shares or Shares()
        fresh_base, fresh_head, shared = without_replays(base, head)
        self.layout = lay_out(fresh_base, fresh_head, settings)
        self.sample = Sample((base, head), (fresh_base, fresh_head), shared, self.layout)
        self.scene = Scene(self.layout, self.sample.whole, settings.arguments, similarity)
        unseen: tuple[str, ...] = _NEEDS_CALLS if self.sample.blind else ()
        unseen += _NEEDS_VALUES if self.sample.redacted_unalike else ()
        variables = [variable for detect in DETECTORS for variable in detect(self.scene)]
        self.evidence = Evidence(self.layout, [v for v in variables if v.kind not in unseen and tested(v)])

    @cached_property
    def families(self) -> Families:
        return Families(self.evidence, self._shares)

    @cached_property
    def flakiness(self) -> Flakiness:
        return measure_flakiness(self.evidence, is_steady(self.evidence, self.families.volatile))

    @cached_property
    def findings(self) -> list[Finding]:
        keys, around = TaskKeys(self.layout), Surroundings(self.scene, self.evidence)
        changes = changes_of(self.evidence, self.families.hits(), self.settings.budgets, keys)
        return write_findings(find_causes(changes, around), around, keys, self.settings)
