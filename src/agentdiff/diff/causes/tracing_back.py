"""Takes each cause back to what the model was given, and to the edits that may have changed that."""

from collections.abc import Sequence
from functools import cache

from msgspec.structs import replace

from agentdiff.diff.causes.edits import with_edits
from agentdiff.diff.causes.setup_origins import origins_in_setup
from agentdiff.diff.causes.task_runs import TaskRuns
from agentdiff.diff.findings.wording import values_apart
from agentdiff.diff.report import Cause, Finding, Origin, Report
from agentdiff.model.edits import RequestSetup, Sources
from agentdiff.model.run import Run

_MOST_TRACED = 10


def traced_back(report: Report, sides: Sequence[TaskRuns], sources: Sources) -> Report:
    """`report` with origins and edits for its first causes. Only their example runs are read."""
    pairs = [cause.pair for cause in report.causes[:_MOST_TRACED] if cause.pair]
    if not pairs:
        return report
    base = sides[0].by_key(pair.base_run for pair in pairs)
    head = sides[1].by_key(pair.head_run for pair in pairs)
    hunks, setups = cache(sources.hunks), dict[tuple[str, str | None, int], RequestSetup]()

    def setup(run: Run, step: int) -> RequestSetup:
        if (key := (run.key, run.ref, step)) not in setups:
            setups[key] = sources.setup(run, step)
        return setups[key]

    @cache
    def edited(origin: Origin) -> Origin:
        return with_edits(origin, hunks())

    def traced(cause: Cause, number: int) -> Cause:
        origins, pair = list(cause.origins), cause.pair
        # Runs that were made by hand may have no keys to be found by.
        if pair and pair.base_run and pair.head_run and number < _MOST_TRACED and cause.kind != "result":
            at = base[pair.base_run]
            in_task = sides[0].of_task(sides[0].tasks.values[sides[0].tasks.codes[at]])
            other = next(iter(sides[0].table.take(in_task[in_task != at][:1])), None)
            runs = sides[0].table[at], sides[1].table[head[pair.head_run]]
            origins += origins_in_setup(*runs, other, pair.fork, setup)
        found = sorted(map(edited, origins), key=lambda origin: (_distance(origin, cause), not origin.edits))
        return replace(cause, origins=tuple(found))

    causes = tuple(traced(cause, number) for number, cause in enumerate(report.causes))
    prompts = {
        origin.subject: origin
        for cause in reversed(causes)
        for origin in cause.origins
        if origin.kind == "prompt"
    }
    findings = (_with_lines(finding, prompts.get(finding.subject)) for finding in report.findings)
    return replace(report, causes=causes, findings=tuple(findings))


def _distance(origin: Origin, cause: Cause) -> int:
    """What names the cause's own tool comes first, and the definitions of other tools last."""
    tool = cause.tool or cause.subject
    if origin.subject == tool or any(tool in line.text for line in origin.lines):
        return 0 if origin.kind != "model" else 1
    return {"tool_result": 0 if cause.kind == "argument" else 1, "tool_definition": 2}.get(origin.kind, 1)


def _with_lines(finding: Finding, origin: Origin | None) -> Finding:
    """A finding on a long prompt knows only its beginning, and so gets its words from the whole texts."""
    if (
        finding.kind != "prompt"
        or not origin
        or not origin.lines
        or finding.before.text != finding.after.text
    ):
        return finding
    old, new = ([line.text for line in origin.lines if line.sign == sign][:1] for sign in "-+")
    before, after = values_apart(old, new)
    return replace(
        finding,
        summary=f"{finding.summary_without_values}: {before} -> {after}",
        before=replace(finding.before, text=before),
        after=replace(finding.after, text=after),
    )
