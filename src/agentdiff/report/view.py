"""What a renderer is given."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from agentdiff.diff import ArgumentRule, Report
from agentdiff.diff.gates.cohort import GateResult, judge
from agentdiff.diff.privacy import task_labels, without_values
from agentdiff.model.run import Cohort
from agentdiff.report.task_names import TaskNames


@dataclass(frozen=True, kw_only=True)
class View:
    """A report with only the values that may be shown, and what it was made from."""

    report: Report
    gates: GateResult
    cohorts: tuple[Cohort, Cohort] | None = None
    """These hold users' values whatever `report.values_shown` says."""
    rules: Sequence[ArgumentRule] = ()
    """Those of the comparison, so that two runs do not fork at an argument that it ignored."""
    task_labels: Mapping[str, str] = field(default_factory=dict)
    """What `report` calls the tasks whose names are hidden."""

    @cached_property
    def names(self) -> TaskNames:
        return TaskNames.of(self.report)

    @classmethod
    def of(
        cls,
        report: Report,
        *,
        show_values: bool,
        gates: GateResult | None = None,
        cohorts: tuple[Cohort, Cohort] | None = None,
        rules: Sequence[ArgumentRule] = (),
    ) -> "View":
        return cls(
            report=report if show_values else without_values(report),
            gates=gates or judge(report),
            cohorts=cohorts,
            rules=rules,
            task_labels={} if show_values else task_labels(report),
        )
