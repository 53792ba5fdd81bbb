"""One look at two sets of runs: from the runs to their findings."""

from collections.abc import Callable, Sequence
from functools import cached_property

from agentdiff.model import Run
from agentdiff.verdicts.detectors import DETECTORS, Scene
from agentdiff.verdicts.findings.causes import Surroundings, find_causes
from agentdiff.verdicts.findings.changes import changes_of
from agentdiff.verdicts.findings.identity import TaskKeys
from agentdiff.verdicts.findings.write import write_findings
from agentdiff.verdicts.layout import lay_out
from agentdiff.verdicts.replays import without_replays
from agentdiff.verdicts.report import Finding
from agentdiff.verdicts.settings import Settings, Similarity
from agentdiff.verdicts.significance.evidence import Evidence
from agentdiff.verdicts.significance.families import Families, Shares
from agentdiff.verdicts.significance.power import Flakiness, measure_flakiness
from agentdiff.verdicts.significance.steady import is_steady
from agentdiff.verdicts.validity import Sample
from agentdiff.verdicts.variables import Variable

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
