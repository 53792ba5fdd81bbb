"""The outcome of one attempt, and the record that attaches it to a stored run."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from agentdiff.model.conventions import SCOPE, outcome_attributes, present, scoring_attributes
from agentdiff.model.run import Run
from agentdiff_collector.normalize.outcomes import RESULT_EVENT
from agentdiff_collector.records import Log, Origin


@dataclass(frozen=True, kw_only=True)
class Result:
    task: str | None = None
    """Renames the run's task."""
    passed: bool | None = None
    scores: Mapping[str, float] = field(default_factory=dict)
    scorer_versions: Mapping[str, str] = field(default_factory=dict)
    measures: Mapping[str, float] = field(default_factory=dict)
    error: str | None = None
    failed_checks: Sequence[str] = ()

    def record_for(self, run: Run) -> Log:
        attributes = {
            "agentdiff.task": self.task,
            "agentdiff.error": self.error,
            "agentdiff.failed_checks": list(self.failed_checks) or None,
            # A run that is made of log records alone has no trace to be found by.
            "agentdiff.run_id": None if run.trace_ids else run.run_id,
            **outcome_attributes(self.passed, self.scores),
            **scoring_attributes(self.scorer_versions, self.measures),
        }
        return Log(
            origin=Origin(
                resource=present({"agentdiff.ref": run.ref, "agentdiff.repeat": run.repeat}), scope_name=SCOPE
            ),
            trace_id=run.trace_ids[0] if run.trace_ids else None,
            span_id=run.root_span_id,
            event_name=RESULT_EVENT,
            time_ns=time.time_ns(),
            attributes=present(attributes),
        )
