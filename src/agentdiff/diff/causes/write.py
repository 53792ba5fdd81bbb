"""Stories written up as causes."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from agentdiff.diff.causes.behaviours import Baseline, Behaviour
from agentdiff.diff.causes.examples import Example
from agentdiff.diff.causes.failures import Outcomes
from agentdiff.diff.causes.result_origins import origins_in_results
from agentdiff.diff.causes.telling import MOST_PLACED, Telling
from agentdiff.diff.causes.wording import Figures, figures, headline
from agentdiff.diff.features.layout import Layout
from agentdiff.diff.findings.wording import values_apart
from agentdiff.diff.report import Cause, Failures, Fork, Pair
from agentdiff.diff.significance.evidence import Evidence
from agentdiff.diff.stats.arrays import Ints, spread
from agentdiff.model.numbers import plural
from agentdiff.model.text import one_line

_MOST_ALSO = 4
_RUNS_READ = 200
_LONGEST_REASON = 200


class CauseWriter:
    def __init__(
        self,
        evidence: Evidence,
        outcomes: Outcomes,
        baseline: Baseline,
        of_finding: Mapping[str, Sequence[Behaviour]],
    ) -> None:
        self._evidence, self._outcomes, self._baseline = evidence, outcomes, baseline
        self._layout, self._of_finding = evidence.layout, of_finding

    def cause(self, telling: Telling) -> Cause:
        story, lead, example, failed = telling.story, telling.lead, telling.example, telling.failures
        tasks, findings = self._tasks(telling), story.findings
        title, others = _title_and_others(telling)
        size, failures = self._figures(telling, tasks), None
        # Without figures for base, a call that base makes in other tasks would read as a new one.
        if size.evidence is None and (lead.variable.aspect, lead.way) == ("calls", "gained"):
            title += " where base does not"
        summary = f"{title}: {size.text}"
        if failed is not None:
            failures = Failures(explained=len(failed), of=int(self._outcomes.failing.sum()))
            summary += f"; goes with {failures.explained:,} of {plural(failures.of, 'new failure')}"
        if example and len(findings) <= MOST_PLACED:
            findings = sorted(findings, key=lambda finding: example.position(self._of_finding[finding.id][0]))
        return Cause(
            id=lead.id,
            kind=lead.variable.kind,
            subject=lead.variable.subject,
            tool=lead.variable.tool,
            headline=title,
            summary=summary,
            change=size.text,
            base=size.base,
            head=size.head,
            example=_values(lead, example) if example else None,
            evidence=size.evidence,
            findings=tuple(finding.id for finding in findings),
            tasks=tuple(self._layout.names[task] for task in tasks),
            failures=failures,
            fails_with=None if failed is None else fails_with(self._layout, failed),
            also=tuple(_also(others, lead)),
            origins=tuple(origins_in_results(lead, telling.given, example)) if example else (),
            pair=_pair(lead, title, example) if example else None,
        )

    def _tasks(self, telling: Telling) -> list[int]:
        if (failed := telling.failures) is not None:
            return [task for task, _ in Counter(self._layout.task[failed].tolist()).most_common()]
        own = (each for each in (telling.lead, *telling.story.kin) if each.role == telling.lead.role)
        return list(dict.fromkeys(task for each in own for change, _ in each.tested for task in change.moved))

    def _figures(self, telling: Telling, tasks: list[int]) -> Figures:
        lead, changes = telling.lead, [change for change, _ in telling.lead.tested]
        if telling.story.failures is not None:
            changes = [change for change in changes if not set(change.tasks).isdisjoint(tasks)]
        if changes:
            sure = [change for change in changes if change.confirmed]
            return figures(
                lead, sure or changes, self._evidence, self._baseline, has_more_tasks=len(tasks) > 1
            )
        # No test found it, so its figures are those that link it to the failures.
        failing, passing = (
            f"{int(side[lead.runs].sum()):,} of {plural(int(side.sum()), f'{word} run')}"
            for side, word in ((self._outcomes.failing, "failing"), (self._outcomes.passing, "passing"))
        )
        return Figures(f"in {failing} and {passing}")


def fails_with(layout: Layout, runs: Ints) -> str | None:
    """The most common reason. Those that differ only in their numbers are one, and the first is given."""
    table = layout.runs.take(spread(runs, _RUNS_READ))
    rows = zip(table.column("failed_checks").tolist(), table.column("error").tolist(), strict=True)
    reasons = [reason for checks, error in rows for reason in checks or filter(None, [error])]
    shapes = [re.sub(r"[\d.]+", "", reason) for reason in reasons]
    common = Counter(shapes).most_common(1)
    return one_line(reasons[shapes.index(common[0][0])], _LONGEST_REASON) if common else None


def _title_and_others(telling: Telling) -> tuple[str, list[Behaviour]]:
    """The headline, and the behaviours that it leaves untold, in the order of their steps."""
    story, lead, example = telling.story, telling.lead, telling.example
    title = headline(lead)
    others = [
        each
        for each in (*story.together, *story.skipped_reads, *story.kin, *story.besides)
        if each.id != lead.id
    ]
    alike = [
        each
        for each in story.kin
        if each.variable.path == lead.variable.path and each.variable.kind == "argument"
    ]
    if tools := {each.variable.tool for each in alike} - {lead.variable.tool}:
        title += f" and {plural(len(tools), 'other tool')}"
        others = [each for each in others if each not in alike]
    if example is None:
        return title, others
    others[:MOST_PLACED] = sorted(others[:MOST_PLACED], key=example.position)
    gone = [
        each
        for each in others[:MOST_PLACED]
        if each in story.together
        and (lead.variable.kind, lead.way, each.variable.kind, each.way) == ("tool", "gained", "tool", "lost")
        and example.position(each) == example.position(lead)
    ]
    if len(gone) == 1:
        title += f" instead of {headline(gone[0]).removeprefix('Skips ')}"
        others.remove(gone[0])
    return title, others


def _also(others: Sequence[Behaviour], lead: Behaviour) -> Iterator[str]:
    """Values and counts that no test confirmed are left out, and details give way to the rest."""
    worth = [
        each
        for each in others
        if each.role == "action"
        and (each.variable.subject, each.variable.kind) != (lead.variable.subject, lead.variable.kind)
        and (each.confirmed or (each.variable.aspect in ("calls", "errors", "ending") and not each.is_detail))
    ]
    by_subject: dict[tuple[str, str, str | None], Behaviour] = {}
    for each in sorted(worth, key=lambda each: (each.is_detail, not each.confirmed)):
        by_subject.setdefault((each.variable.kind, each.variable.subject, each.variable.other), each)
    kept = list(by_subject.values())[:_MOST_ALSO]
    yield from (headline(each) for each in worth if each in kept)


def _values(lead: Behaviour, example: Example) -> str | None:
    kind, (base, head) = lead.variable.kind, example.runs
    if kind == "output":
        return " → ".join(values_apart([base.output or ""], [head.output or ""]))
    if kind == "argument" and lead.variable.aspect != "key":
        return " → ".join(values_apart(*example.values(lead)))
    step = example.place(lead).head
    if kind == "error" and lead.variable.tool and step is not None and head.steps[step].is_error:
        return one_line(head.steps[step].error or head.steps[step].output or "", _LONGEST_REASON) or None
    return None


def _pair(lead: Behaviour, title: str, example: Example) -> Pair:
    base_step, head_step = example.place(lead)
    has_step = base_step is not None or head_step is not None
    return Pair(
        base_run=example.runs[0].key,
        head_run=example.runs[1].key,
        fork=Fork(base_step=base_step, head_step=head_step, summary=title) if has_step else None,
    )
