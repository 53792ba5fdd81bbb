"""Makes the first repeats of both refs, under one evaluator if the refs have different ones.

Head's evaluator is tried on base, then base's on head. Only if neither works does each ref use its own, which
confounds the comparison. The ref whose evaluator was not used also runs once under its own, because nothing
else shows which tasks it has, and which of them it can pass.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from agentdiff.diff.describe import rate
from agentdiff.diff.report import Note, Rate, TaskOutcome
from agentdiff.model.numbers import plural, some
from agentdiff.model.run import Run
from agentdiff.model.terminal import say
from agentdiff.runner.cache import RepeatCache
from agentdiff.runner.evaluator import EvaluatorFiles
from agentdiff.runner.plan import Plan, Side, nameable
from agentdiff.runner.process.variables import labelled
from agentdiff.runner.request import Evaluator
from agentdiff.runner.session import Session
from agentdiff.runner.validity import changed_files


@dataclass(frozen=True, kw_only=True)
class Measured:
    plan: Plan
    """Its sides are those to compare, and to run again."""
    base: list[Run]
    head: list[Run]
    evaluator: Evaluator | None = None
    """None if the refs have the same evaluator files."""
    files: Sequence[str] = ()
    notes: Sequence[Note] = ()
    new_tasks: Sequence[TaskOutcome] = ()
    removed_tasks: Sequence[TaskOutcome] = ()
    other_runs: tuple[Sequence[Run], Sequence[Run]] = ((), ())
    """Base's and head's runs under the evaluator that was not used. Only the rules apply to them."""
    heads_evals_broke: bool = False
    private_tasks: Sequence[str] = ()
    """The new and removed tasks whose names are users' data."""


class Measuring:
    def __init__(
        self, plan: Plan, files: EvaluatorFiles, session: Session, cache: RepeatCache | None
    ) -> None:
        self._plan, self._files, self._session, self._cache = plan, files, session, cache
        self._changed = files.differing(plan.base.commit, plan.head.commit)
        self._runs: dict[Side, list[Run]] = {}
        self._shared: dict[Evaluator, Plan] = {}

    def first_repeats(self) -> Measured:
        plan, wanted = self._plan, self._plan.request.evaluator
        if not self._changed:
            self._repeat(plan.sides, plan.request.runs)
            return Measured(plan=plan, base=self._runs[plan.base], head=self._runs[plan.head])
        say(f"Evaluator files differ between the refs: {some(self._changed)}.")
        if wanted == "each":
            return self._each_with_its_own("")
        heads_runs = wanted == "head" and self._runs_on_both("head")
        if heads_runs and (self._stopped or not self._hides_failures()):
            return self._with("head")
        if self._runs_on_both("base") and (self._stopped or self._head_can_pass_bases()):
            return self._with("base", "Head's do not work on base, so " if wanted == "head" else "")
        if heads_runs:
            return self._with("head")
        failure = "Neither set works on the other ref" if wanted == "head" else "Base's do not work on head"
        return self._each_with_its_own(f"{failure}, so ")

    @property
    def _stopped(self) -> bool:
        return self._session.stopped is not None

    def _runs_on_both(self, owner: Evaluator) -> bool:
        """Run both refs under the evaluator of `owner`, unless the first repeat of the other ref breaks."""
        plan = self._plan
        if self._stopped and self._shared:
            return False
        say(f"Measuring both refs with those of {owner}.")
        if owner == "head":
            guest = self._files.laid_over(plan.base, plan.head.commit)
            self._shared[owner] = shared = replace(plan, base=guest)
        else:
            guest = self._files.laid_over(plan.head, plan.base.commit)
            self._shared[owner] = shared = replace(plan, head=guest)
        self._repeat(shared.sides, 1)
        if self._broke(guest):
            return False
        self._repeat(shared.sides, plan.request.runs)
        return True

    def _hides_failures(self) -> bool:
        """Whether head's evaluator fails base at so much that a regression could pass unseen."""
        under_heads = _succeeded(self._runs[self._shared["head"].base])
        if not (under_its_own := _succeeded(self._own_runs(self._plan.base))):
            return False
        lost = (under_its_own & _tasks(self._runs[self._plan.head])) - under_heads
        hidden = self._hidden("head")
        return (bool(lost) and not under_heads) or (bool(hidden) and 2 * len(hidden) >= len(lost))

    def _head_can_pass_bases(self) -> bool:
        """If head passes its own evals and none of base's, then base's are out of date, not head broken."""
        if _succeeded(self._runs[self._shared["base"].head]):
            return True
        return not _succeeded(self._own_runs(self._plan.head)) & _tasks(self._runs[self._plan.base])

    def _hidden(self, owner: Evaluator) -> set[str]:
        """The tasks that base passes under its own evaluator, and that neither ref passes under this one."""
        base, head = (self._runs[side] for side in self._shared[owner].sides)
        passed = _succeeded(self._own_runs(self._plan.base))
        return (passed & _tasks(head)) - _succeeded([*base, *head])

    def _with(self, owner: Evaluator, reason: str = "") -> Measured:
        plan, shared = self._plan, self._shared[owner]
        base, head = (self._runs[side] for side in shared.sides)
        own_base = base if owner == "base" else self._own_runs(plan.base)
        own_head = head if owner == "head" else self._own_runs(plan.head)
        choice = f"{reason}both were measured with {owner}'s"
        if not changed_files(shared) and plan.base.label == plan.head.label:
            choice += ". Nothing else differs, so both ran the same agent"
        notes = [self._note(choice)]
        if hidden := self._hidden(owner):
            summary = (
                f"Base passes {plural(len(hidden), 'task')} under its own evals that neither ref passes "
                "under head's, so a regression there cannot be seen."
            )
            notes.append(
                Note(kind="unmeasured", summary=summary, forbids_green=True, tasks=tuple(sorted(hidden)))
            )
        heads_evals_broke = not own_head and not self._stopped
        if not (own_base and own_head):
            side = "Head" if own_base else "Base"
            summary = f"{side} did not finish its own evals, so new and removed tasks are unknown."
            notes.append(Note(kind="own_evals", summary=summary, forbids_green=bool(own_base)))
            own_base = own_head = []
        new, removed = _tasks(own_head) - _tasks(own_base), _tasks(own_base) - _tasks(own_head)
        under_bases = head if owner == "base" else self._removed_at_head(removed, own_base)
        return Measured(
            plan=shared,
            base=base,
            head=head,
            evaluator=owner,
            files=self._changed,
            notes=notes,
            new_tasks=_outcomes(new, base, own_head),
            removed_tasks=_outcomes(removed, own_base, under_bases),
            other_runs=(own_base, under_bases) if owner == "head" else ((), own_head),
            heads_evals_broke=heads_evals_broke,
            private_tasks=[run.task for run in (*own_base, *own_head) if run.task_source == "prompt"],
        )

    def _each_with_its_own(self, reason: str) -> Measured:
        plan = self._plan
        if reason:
            say(f"{reason}each ref is measured with its own.", style="yellow")
        self._repeat(plan.sides, plan.request.runs)
        base, head = (self._runs[side] for side in plan.sides)
        return Measured(
            plan=plan,
            base=base,
            head=head,
            evaluator="each",
            files=self._changed,
            notes=[self._note(f"{reason}each was measured with its own", confounds=True)],
            new_tasks=_outcomes(_tasks(head) - _tasks(base), base, head),
            removed_tasks=_outcomes(_tasks(base) - _tasks(head), base, head),
        )

    def _note(self, choice: str, *, confounds: bool = False) -> Note:
        sentence = choice[0].upper() + choice[1:]
        summary = f"Evaluator files differ between the refs: {some(self._changed)}. {sentence}."
        return Note(kind="evaluator", summary=summary, confounds=confounds)

    def _own_runs(self, side: Side) -> list[Run]:
        """Runs of `side` under its own evaluator. There are none if that broke."""
        if side not in self._runs:
            side = _aside(side, "own-evals")
            if side not in self._runs:
                self._repeat([side], 1)
        return [] if self._broke(side) else self._runs[side]

    def _removed_at_head(self, removed: set[str], own_base: list[Run]) -> list[Run]:
        """One run at head of each task that it removed, since a task may be removed because it fails."""
        if not removed or self._stopped or not nameable([run for run in own_base if run.task in removed]):
            return []
        side = _aside(self._files.laid_over(self._plan.head, self._plan.base.commit), "removed-evals")
        return self._session.run({side: 1}, tuple(sorted(removed)))[side]

    def _repeat(self, sides: Sequence[Side], count: int) -> None:
        """Bring each side up to `count` repeats, with earlier and cached ones first."""
        session = self._session
        earlier = [result for result in session.results if result.side in sides]
        cached = [result for side in sides for result in self._cache.repeats(side)] if self._cache else []
        # With one commit on both sides, a cached repeat would otherwise be compared with itself.
        offered = {result.repeat: result for result in [*cached[::-1], *earlier[::-1]]}
        session.reuse(sorted(offered.values(), key=lambda result: result not in earlier))
        made = len(session.results)
        self._runs |= session.run(dict.fromkeys(sides, count), self._plan.tasks)
        if self._cache:
            self._cache.add(session.results[made:])

    def _broke(self, side: Side) -> bool:
        return any(result.fault for result in self._session.results if result.side == side)


def _aside(side: Side, label: str) -> Side:
    """`side` under another ref, so that its runs stay out of later comparisons of the real one."""
    return replace(side, name=f"{side.name}, {label.replace('-', ' ')}", ref=labelled(side.ref, label))


def _tasks(runs: Sequence[Run]) -> set[str]:
    return {run.task for run in runs}


def _succeeded(runs: Sequence[Run]) -> set[str]:
    """The tasks with a run that passed, or that has no outcome and ended without an error."""
    return {run.task for run in runs if run.passed or (run.passed is None and run.error is None)}


def _outcomes(tasks: set[str], base: Sequence[Run], head: Sequence[Run]) -> list[TaskOutcome]:
    def passed(task: str, runs: Sequence[Run]) -> Rate | None:
        outcomes = [run.passed for run in runs if run.task == task and run.passed is not None]
        return rate(sum(outcomes), len(outcomes)) if outcomes else None

    return [
        TaskOutcome(task=task, base=passed(task, base), head=passed(task, head)) for task in sorted(tasks)
    ]
