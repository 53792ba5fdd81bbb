"""From two refs to the commit and the edit that made a change. It returns what it knows if it is stopped."""

from dataclasses import replace as changed

from msgspec.structs import replace

from agentdiff.diff.bisect.result import Bisection, Candidate, Shown, Status
from agentdiff.model.errors import AgentdiffError
from agentdiff.model.numbers import plural, some
from agentdiff.model.terminal import say
from agentdiff.project.commits import Commit
from agentdiff.project.git import WORKTREE, current_ref, resolve_commit
from agentdiff.runner.bisect.commits import CommitSearch, Range
from agentdiff.runner.bisect.inside import EditSearch
from agentdiff.runner.bisect.reproducing import Attempt, Reading, Reproducer
from agentdiff.runner.bisect.trials import Stopped, Trials
from agentdiff.runner.plan import Plan, make_plan
from agentdiff.runner.process.harness import Harness
from agentdiff.runner.process.process import Interrupted
from agentdiff.runner.request import Request
from agentdiff.runner.selection import check_selection
from agentdiff.runner.session import harness_for, open_session
from agentdiff.runner.validity import uninstalled_notes
from agentdiff.runs.scan import Reader


def plan_bisection(request: Request) -> Plan:
    """Its base is good and its head is bad. Uncommitted work is left out unless bad is WORKTREE."""
    if not request.base:
        raise AgentdiffError("name a ref that was good, as in: agentdiff bisect --good v1.2 -- pytest evals/")
    bad = resolve_commit(request.head, request.repo)
    if bad and bad == resolve_commit("HEAD", request.repo) and current_ref(request.repo) != bad:
        say(f"Uncommitted changes are left out. To include them, use --bad {WORKTREE}.", style="yellow")
    try:
        plan = make_plan(changed(request, head=bad or request.head))
    except AgentdiffError as error:
        raise AgentdiffError(str(error).replace("--base:", "--good:").replace("--head:", "--bad:")) from None
    return changed(plan, base=changed(plan.base, name="good"), head=changed(plan.head, name="bad"))


def bisect_refs(plan: Plan, reader: Reader, reading: Reading, finding: str | None) -> Bisection:
    commits, harness = Range(plan), harness_for(plan)
    with open_session(plan, harness, reader) as session:
        work = _Work(Trials(plan, harness, reader, session), commits, reading, finding)
        try:
            status = work.run(harness)
        except (Stopped, Interrupted):
            status = "spend" if session.stopped == "spend" else "interrupted"
        except AgentdiffError:
            # Ctrl-C reaches a running git too.
            if not session.bench.stop.wait(0.2):
                raise
            status = "interrupted"
        return work.result(status)


class _Work:
    def __init__(self, trials: Trials, commits: Range, reading: Reading, finding: str | None) -> None:
        self._trials, self._range, self._finding = trials, commits, finding
        self._reproducer = Reproducer(trials, reading, finding)
        self._shown: tuple[Shown, Shown] | None = None
        self._commits: CommitSearch | None = None
        self._edits: EditSearch | None = None
        self._author: Commit | None = None

    def run(self, harness: Harness) -> Status:
        trials = self._trials
        check_selection(trials.plan, harness, trials.session)
        attempt = self._reproducer.reproduced()
        self._shown = _shown(latest) if (latest := self._reproducer.latest) else None
        if attempt is None:
            return "not_reproduced"
        self._commits = search = CommitSearch(trials, self._range, attempt)
        if not search.run():
            return "not_reproduced" if search.search.has_faded else "unsettled"
        if search.leaders == [self._range.fork]:
            return "not_in_range"
        suspects = [commit for commit in search.leaders if commit != self._range.fork]
        self._edits = edits = EditSearch(trials, attempt, suspects, search.first_to_show_it)
        edits.run()
        if len(search.leaders) == 1:
            return "found"
        self._author = edits.author_of_edits() if edits.confirmation and edits.confirmation.holds else None
        return "found" if self._author else "unsettled"

    def result(self, status: Status) -> Bisection:
        trials, plan, attempt = self._trials, self._trials.plan, self._reproducer.latest
        result = Bisection(
            status=status,
            good=plan.base.ref,
            bad=plan.head.ref,
            commits=self._range.size,
            notes=tuple(self._notes(status)),
            repeats=len(trials.session.results),
            reused_repeats=trials.reused,
            spent_usd=trials.session.spend.usd,
            known_spend_usd=trials.session.spend.known_usd,
        )
        if attempt:
            change, lead = (
                trail and replace(trail.signal.change, tasks=trail.signal.tasks)
                for trail in (attempt.change, attempt.lead)
            )
            at_good, at_bad = self._shown or _shown(attempt)
            private = tuple(task for task in attempt.change.signal.tasks if task in attempt.private_tasks)
            result = replace(
                result, change=change, led_by=lead, at_good=at_good, at_bad=at_bad, private_tasks=private
            )
        if self._commits and status not in ("not_reproduced", "not_in_range"):
            result = self._with_commit(result, self._commits)
        if self._edits:
            result = replace(result, edits=self._edits.edits, confirmation=self._edits.confirmation)
        return result

    def _with_commit(self, result: Bisection, search: CommitSearch) -> Bisection:
        candidates, plan = search.candidates(), self._trials.plan
        if author := self._author:
            # The commits could not be told apart by running them, but only one of them wrote the edit.
            chance = round(float(search.search.probabilities[search.search.leaders()].sum()), 4)
            candidates = [
                Candidate(
                    commit=author.hash,
                    subject=author.subject,
                    author=author.author,
                    probability=chance,
                    runs=author.hash not in search.skipped,
                )
            ]
        if plan.head.ref != plan.head.commit:
            uncommitted = {"commit": plan.head.ref, "subject": "Uncommitted changes", "author": ""}
            candidates = [
                replace(c, **uncommitted) if c.commit == plan.head.commit else c for c in candidates
            ]
        best = next((each for each in candidates if each.runs or self._author), None)
        result = replace(result, candidates=tuple(candidates), skipped=search.skipped)
        return replace(result, commit=best.commit, probability=best.probability) if best else result

    def _notes(self, status: Status) -> list[str]:
        trials, plan, report = self._trials, self._trials.plan, self._reproducer.report
        notes = [*self._reproducer.notes, *(self._edits.notes if self._edits else ())]
        if trials.evaluator and (
            files := trials.evaluator_files.differing(plan.base.commit, plan.head.commit)
        ):
            whose = "bad" if trials.evaluator == plan.head.commit else "good"
            notes.append(
                f"The evals changed ({some(files)}), so every commit was measured with those of {whose}."
            )
        if not any(checkout.locks for checkout in trials.session.bench.checkouts) and trials.session.results:
            notes += [note.summary for note in uninstalled_notes(plan)]
        if status == "not_reproduced" and report:
            notes += [note.summary for note in report.validity if note.forbids_green]
            if not self._reproducer.latest:
                runs = plural(report.head.runs, "run")
                notes.append(f"Bad had {runs}. A change that shows only now and then needs a higher --runs.")
            if self._finding and not self._reproducer.latest:
                ids = some([f"{each.id} ({each.kind} {each.subject})" for each in report.findings], 5)
                notes.append(f"These runs have no finding {self._finding}. They have: {ids or 'none'}.")
        if status == "not_in_range" and self._range.fork:
            notes.append(f"The branches part at {self._range.fork.hash[:7]}.")
        return notes


def _shown(attempt: Attempt) -> tuple[Shown, Shown]:
    known = attempt.change.known
    good, bad = (
        Shown(sum(score > known.cut for score in side), len(side)) for side in (known.good, known.bad)
    )
    return good, bad
