"""From two refs to a report: the first repeats, fresh ones for what is suspected, then the verdict."""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from msgspec.structs import replace

from agentdiff.diff import Note, Report, Settings, Similarity, compare_cohorts, reruns
from agentdiff.diff.causes.forks import explain
from agentdiff.diff.validity import notes_on_cohorts
from agentdiff.model.edits import Sources
from agentdiff.model.errors import ComparisonError, ExitStatus
from agentdiff.model.numbers import dollars, plural
from agentdiff.model.run import Cohort, Run
from agentdiff.model.terminal import say
from agentdiff.project.edits import hunks_between
from agentdiff.runner.cache import RepeatCache
from agentdiff.runner.evaluator import EvaluatorFiles
from agentdiff.runner.health import RepeatResult, health_notes
from agentdiff.runner.measuring import Measured, Measuring
from agentdiff.runner.plan import Plan, Side, make_plan, nameable
from agentdiff.runner.process.process import Interrupted
from agentdiff.runner.process.spend import spend_of
from agentdiff.runner.request import Request
from agentdiff.runner.selection import check_selection
from agentdiff.runner.session import Session, harness_for, open_session, reader_for
from agentdiff.runner.validity import changed_files, uninstalled_notes
from agentdiff.runs.scan import Reader
from agentdiff.runs.scan.setups import request_setup


@dataclass(frozen=True, kw_only=True)
class Comparison:
    report: Report
    base: Cohort
    head: Cohort
    every_run: tuple[Cohort, Cohort]
    """The same, with the runs that were made under an evaluator which was not used."""
    reader: Reader
    trouble: ExitStatus | None
    """Why the runs are not all that was asked for. It outranks any gate."""


class NothingToCompare(ComparisonError):
    def __init__(self, message: str, exit_status: ExitStatus) -> None:
        super().__init__(message)
        self.exit_status = exit_status


def compare_refs(request: Request, settings: Settings, similarity: Similarity | None = None) -> Comparison:
    began_ns = time.time_ns()
    asked = make_plan(request)
    harness = harness_for(asked)
    evaluator_files = EvaluatorFiles(asked, harness)
    reader = reader_for(asked, settings.attributes)
    if asked.base.ref == asked.head.ref:
        say("Base and head are the same code, so any difference is noise.", style="yellow")

    with open_session(asked, harness, reader) as session:
        try:
            check_selection(asked, harness, session)
        except Interrupted:
            raise NothingToCompare("interrupted", ExitStatus.INTERRUPTED) from None
        cache = RepeatCache(asked, harness, reader) if request.cache else None
        measured = Measuring(asked, evaluator_files, session, cache).first_repeats()
        plan, notes = measured.plan, list(measured.notes)
        base = Cohort(ref=plan.base.ref, label=plan.base.label, runs=measured.base)
        head = Cohort(ref=plan.head.ref, label=plan.head.label, runs=measured.head)
        _require_runs(
            session, plan, *(replace(side, lost=reader.lost(side.ref, began_ns)) for side in (base, head))
        )

        draft = compare_cohorts(base, head, settings, notes=notes, similarity=similarity)
        gained = set() if draft.verdict == "red" else _gains_that_hide_a_fall(measured, base, head, settings)
        if gained:
            base, head = (_without(gained, cohort) for cohort in (base, head))
            summary = f"Left out {plural(len(gained), 'new task')} that base fails, lest a gain hide a fall."
            notes.append(Note(kind="new_tasks", summary=summary, tasks=tuple(sorted(gained))))
            draft = compare_cohorts(base, head, settings, notes=notes, similarity=similarity)
        fresh: dict[Side, list[Run]] = {plan.base: [], plan.head: []}
        if not session.stopped and (
            rerun := reruns.plan_reruns(draft, done=request.runs, max_runs=plan.max_runs)
        ):
            fresh = _confirm(session, plan, rerun, [*base.runs, *head.runs], notes)

    base, head = (replace(side, lost=reader.lost(side.ref, began_ns)) for side in (base, head))
    notes += [
        *notes_on_cohorts(base, head),
        *_cache_notes(session, plan),
        *health_notes(_repeats(session, plan)),
        *session.notes(),
        *_spend_notes(session, plan),
        *_stop_notes(session, plan),
    ]
    if not any(checkout.locks for checkout in session.bench.checkouts):
        notes += uninstalled_notes(asked)
    for warning in reader.warnings:
        say(warning, style="yellow")
    fresh_base, fresh_head = ([run for run in fresh[side] if run.task not in gained] for side in plan.sides)
    report = reruns.final_report(
        base, head, fresh_base, fresh_head, settings, notes=notes, similarity=similarity
    )
    base = replace(base, runs=[*measured.base, *fresh[plan.base]])
    head = replace(head, runs=[*measured.head, *fresh[plan.head]])
    sources = Sources(
        setup=partial(request_setup, reader),
        hunks=partial(hunks_between, asked.base.commit, asked.head.commit, asked.repository),
    )
    report = replace(
        _with_evaluator(explain(report, base, head, settings, sources), measured),
        changed_files=changed_files(asked),
        spent_usd=session.spend.usd,
        replay=session.replay(),
    )
    every_run = (
        replace(base, runs=[*base.runs, *measured.other_runs[0]]),
        replace(head, runs=[*head.runs, *measured.other_runs[1]]),
    )
    trouble = _trouble(session, plan) or (ExitStatus.CANNOT_COMPARE if measured.heads_evals_broke else None)
    return Comparison(
        report=report, base=base, head=head, every_run=every_run, reader=reader, trouble=trouble
    )


def _gains_that_hide_a_fall(measured: Measured, base: Cohort, head: Cohort, settings: Settings) -> set[str]:
    """The new tasks that base never passes, if the pass rate of the others may have fallen."""
    gained = {
        task.task
        for task in measured.new_tasks
        if task.base and task.head and task.base.count == 0 < task.head.count
    }
    others = [_without(gained, cohort) for cohort in (base, head)]
    if not gained or measured.evaluator != "head" or not all(cohort.runs for cohort in others):
        return set()
    findings = compare_cohorts(others[0], others[1], settings).findings
    return gained if any((f.kind, f.direction) == ("pass_rate", "worse") for f in findings) else set()


def _without(tasks: set[str], cohort: Cohort) -> Cohort:
    return replace(cohort, runs=[run for run in cohort.runs if run.task not in tasks])


def _with_evaluator(report: Report, measured: Measured) -> Report:
    """Changed evals make the verdict yellow at best, since someone should read what they now measure."""
    if measured.evaluator is None:
        return report
    if report.verdict in ("green", "inconclusive"):
        report = replace(report, verdict="yellow", summary=f"The evals changed. {report.summary}")
    return replace(
        report,
        evaluator=measured.evaluator,
        evaluator_files=tuple(measured.files),
        new_tasks=tuple(measured.new_tasks),
        removed_tasks=tuple(measured.removed_tasks),
        private_tasks=tuple(dict.fromkeys([*report.private_tasks, *measured.private_tasks])),
    )


def _repeats(session: Session, plan: Plan) -> list[RepeatResult]:
    """The repeats, new or cached, of the sides that are compared. Trials of an evaluator are left out."""
    every = {result.repeat: result for result in (*session.reused, *session.results)}
    return [result for result in every.values() if result.side in plan.sides]


def _confirm(
    session: Session, plan: Plan, rerun: reruns.Rerun, so_far: Sequence[Run], notes: list[Note]
) -> dict[Side, list[Run]]:
    """Fresh runs of the suspected tasks, as many as the spend limit leaves room for."""
    suspects = [run for run in so_far if run.task in rerun.tasks]
    filtered = nameable(suspects)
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
        causes = [
            note.summary for note in (*health_notes(_repeats(session, plan)), *_stop_notes(session, plan))
        ]
        causes += [note.summary for note in notes_on_cohorts(base, head)]
        kept = sum(len(result.runs) for result in session.results)
        causes += [f"The store keeps the {plural(kept, 'run')} that finished."] if kept else []
        message = f"nothing to compare: there are no runs of {' or '.join(empty)}. {' '.join(causes)}"
        raise NothingToCompare(message, _trouble(session, plan) or ExitStatus.CANNOT_COMPARE)


def _trouble(session: Session, plan: Plan) -> ExitStatus | None:
    if session.stopped == "interrupted":
        return ExitStatus.INTERRUPTED
    if session.stopped == "spend":
        return ExitStatus.OVER_SPEND
    return ExitStatus.CANNOT_COMPARE if any(result.fault for result in _repeats(session, plan)) else None


def _stop_notes(session: Session, plan: Plan) -> list[Note]:
    if session.stopped is None or (session.stopped == "broken" and not session.unfinished):
        return []
    spent = dollars(session.spend.known_usd)
    reasons = {
        "interrupted": "Interrupted",
        "spend": f"Stopped at {spent}, over --max-spend {dollars(plan.request.max_spend)}",
        "broken": "Stopped after one side broke twice",
    }
    summary = f"{reasons[session.stopped]}, with {session.unfinished} of the planned repeats not made."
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


def _cache_notes(session: Session, plan: Plan) -> list[Note]:
    made = {result.repeat for result in session.results}
    cached = Counter(result.side.name for result in _repeats(session, plan) if result.repeat not in made)
    counts = " and ".join(f"{count} of {side}'s" for side, count in cached.items())
    summary = f"{counts} repeats came from the cache; the provider may have changed since."
    return [Note(kind="cache", summary=summary)] if cached else []
