"""From two refs to a report: the first passes, fresh ones for what is suspected, then the verdict."""

from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from agentdiff.diff import Note, Report, Settings, Similarity, adaptive, compare_cohorts
from agentdiff.diff.causes.forks import explain
from agentdiff.model.errors import ComparisonError, ExitStatus
from agentdiff.model.numbers import dollars, plural
from agentdiff.model.run import Cohort, Run
from agentdiff.model.tasks import format_tasks
from agentdiff.model.terminal import say
from agentdiff.runner.cache import BaseCache
from agentdiff.runner.health import health_notes
from agentdiff.runner.plan import Plan, Side, make_plan
from agentdiff.runner.process.spend import spend_of
from agentdiff.runner.request import Request
from agentdiff.runner.session import Session, harness_for, open_session, reader_for
from agentdiff.runner.validity import changed_files, evaluator_notes, uninstalled_notes

# Linux refuses a longer variable at 128 KiB.
_LONGEST_FILTER_BYTES = 100_000


@dataclass(frozen=True, kw_only=True)
class Comparison:
    report: Report
    base: Cohort
    head: Cohort
    trouble: ExitStatus | None
    """Why the runs are not all that was asked for. It outranks any gate."""


class NothingToCompare(ComparisonError):
    def __init__(self, message: str, exit_status: ExitStatus) -> None:
        super().__init__(message)
        self.exit_status = exit_status


def compare_refs(request: Request, settings: Settings, similarity: Similarity | None = None) -> Comparison:
    plan = make_plan(request)
    harness = harness_for(plan)
    notes = evaluator_notes(plan, harness.evaluator_paths)
    reader = reader_for(plan, settings.attributes)
    if plan.base.ref == plan.head.ref:
        say("Base and head are the same code, so any difference is noise.", style="yellow")

    with open_session(plan, harness, reader) as session:
        cache = BaseCache(plan, harness, reader) if request.cache else None
        cached = cache.passes() if cache else []
        if cached:
            notes.append(_cache_note(len(cached)))
            say(notes[-1].summary)
        first = session.run({plan.base: request.runs - len(cached), plan.head: request.runs}, plan.tasks)
        if cache:
            cache.add(session.results)
        first[plan.base] += [run for result in cached for run in result.runs]
        base, head = (Cohort(ref=side.ref, label=side.label, runs=first[side]) for side in plan.sides)
        _require_runs(session, plan, base, head)

        fresh: dict[Side, list[Run]] = {plan.base: [], plan.head: []}
        if not session.stopped:
            draft = compare_cohorts(base, head, settings, notes=notes, similarity=similarity)
            if rerun := adaptive.plan_reruns(draft, done=request.runs, max_runs=plan.max_runs):
                fresh = _confirm(session, plan, rerun, [*base.runs, *head.runs], notes)

    notes += [
        *health_notes([*cached, *session.results]),
        *_spend_notes(session, plan),
        *_stop_notes(session, plan),
    ]
    if not any(checkout.locks for checkout in session.bench.checkouts):
        notes += uninstalled_notes(plan)
    for warning in reader.warnings:
        say(warning, style="yellow")
    report = adaptive.final_report(
        base, head, fresh[plan.base], fresh[plan.head], settings, notes=notes, similarity=similarity
    )
    base, head = (
        replace(base, runs=[*base.runs, *fresh[plan.base]]),
        replace(head, runs=[*head.runs, *fresh[plan.head]]),
    )
    report = replace(
        explain(report, base, head, settings), changed_files=changed_files(plan), spent_usd=session.spend.usd
    )
    return Comparison(report=report, base=base, head=head, trouble=_trouble(session))


def _confirm(
    session: Session, plan: Plan, rerun: adaptive.Rerun, so_far: Sequence[Run], notes: list[Note]
) -> dict[Side, list[Run]]:
    """Fresh runs of the suspected tasks, as many as the spend limit leaves room for."""
    suspects = [run for run in so_far if run.task in rerun.tasks]
    # A command can only be asked for tasks that it named itself.
    nameable = bool(suspects) and all(run.task_source == "tag" for run in suspects)
    filtered = nameable and len(format_tasks(rerun.tasks).encode(errors="replace")) < _LONGEST_FILTER_BYTES
    repeats, limit = rerun.repeats, plan.request.max_spend
    each_round = spend_of(suspects if filtered else so_far).known_usd / plan.request.runs
    if limit is not None and each_round * repeats > limit - session.spend.known_usd:
        repeats = int((limit - session.spend.known_usd) / each_round)
        summary = f"--max-spend left room for {repeats} of {rerun.repeats} confirming repeats."
        notes.append(Note(kind="spend", summary=summary))
    if repeats:
        say(f"Confirming a suspected change in {plural(len(rerun.tasks), 'task')}: {repeats} more a side")
    return session.run(dict.fromkeys(plan.sides, repeats), rerun.tasks if filtered else plan.tasks)


def _require_runs(session: Session, plan: Plan, base: Cohort, head: Cohort) -> None:
    if empty := [name for name, cohort in (("base", base), ("head", head)) if not cohort.runs]:
        causes = [note.summary for note in (*health_notes(session.results), *_stop_notes(session, plan))]
        kept = sum(len(result.runs) for result in session.results)
        causes += [f"The store keeps the {plural(kept, 'run')} that finished."] if kept else []
        message = f"nothing to compare: there are no runs of {' or '.join(empty)}. {' '.join(causes)}"
        raise NothingToCompare(message, _trouble(session) or ExitStatus.CANNOT_COMPARE)


def _trouble(session: Session) -> ExitStatus | None:
    if session.stopped == "interrupted":
        return ExitStatus.INTERRUPTED
    if session.stopped == "spend":
        return ExitStatus.OVER_SPEND
    return ExitStatus.CANNOT_COMPARE if any(result.fault for result in session.results) else None


def _stop_notes(session: Session, plan: Plan) -> list[Note]:
    if session.stopped is None or (session.stopped == "broken" and not session.unfinished):
        return []
    spent = dollars(session.spend.known_usd)
    reasons = {
        "interrupted": "Interrupted",
        "spend": f"Stopped at {spent}, over --max-spend {dollars(plan.request.max_spend)}",
        "broken": "Stopped after one side broke twice",
    }
    summary = f"{reasons[session.stopped]}, with {session.unfinished} of the planned passes not made."
    return [Note(kind="stopped", summary=summary, forbids_green=True)]


def _spend_notes(session: Session, plan: Plan) -> list[Note]:
    spend = session.spend
    if plan.request.max_spend is None or not spend.unpriced_runs:
        return []
    summary = (
        f"Cost is unavailable for {spend.unpriced_runs} of {plural(spend.runs, 'run')}, so --max-spend "
        "could not count them. Price the model under [prices] in agentdiff.toml."
    )
    return [Note(kind="cost", summary=summary)]


def _cache_note(passes: int) -> Note:
    summary = f"{passes} of base's passes came from the cache; the provider may have changed since."
    return Note(kind="cache", summary=summary)
