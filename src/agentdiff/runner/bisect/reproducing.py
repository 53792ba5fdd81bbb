"""Finds the change to follow, and shows that it reproduces, before any other commit is run."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from agentdiff.diff import Report, Settings
from agentdiff.diff.bisect.choice import changes_to_follow, possible_leads
from agentdiff.diff.bisect.result import Followed
from agentdiff.diff.bisect.search import Known, reproduce
from agentdiff.diff.bisect.signal import Signal
from agentdiff.diff.rules.results import QueryResults
from agentdiff.model.errors import ComparisonError
from agentdiff.model.numbers import plural, some
from agentdiff.model.run import Cohort, Run
from agentdiff.model.tasks import is_selected
from agentdiff.model.terminal import say
from agentdiff.runner.bisect.trials import Trials
from agentdiff.runner.measuring import Measuring
from agentdiff.runner.plan import Side, nameable

_MOST_WHOLE_REPEATS, _MOST_PICKED_REPEATS = 24, 60
"""Without --max-runs: the most repeats of each ref to find the change, and then to show that it holds."""

_MOST_STORED_RUNS, _MOST_STORED_RUNS_OF_A_TASK = 10_000, 30
_CLEANER_BY = 0.2
_HINT_OF_A_FALL = 0.1


@dataclass(frozen=True, kw_only=True)
class Reading:
    """How the caller compares runs."""

    settings: Settings
    compare: Callable[[Cohort, Cohort], Report]
    queries: Callable[[], QueryResults]


@dataclass
class Trail:
    """A signal, and what is known so far of its scores without and with the change."""

    signal: Signal
    known: Known


@dataclass(kw_only=True)
class Attempt:
    change: Trail
    lead: Trail | None
    """A behaviour that tells the refs apart more cleanly."""
    private_tasks: Sequence[str]

    @property
    def trails(self) -> list[Trail]:
        """In the order in which to follow them."""
        return [self.lead, self.change] if self.lead else [self.change]


class Reproducer:
    def __init__(self, trials: Trials, reading: Reading, finding: str | None) -> None:
        self._trials, self._reading, self._finding = trials, reading, finding
        self._most = trials.plan.request.max_runs or max(_MOST_WHOLE_REPEATS, trials.plan.request.runs)
        self.latest: Attempt | None = None
        self.report: Report | None = None
        self.notes: list[str] = []

    def reproduced(self) -> Attempt | None:
        """Stored runs may name the change and its tasks, but only recent repeats can show that it holds."""
        trials = self._trials
        ends = [trials.measured(side) for side in trials.plan.sides]
        if not all(map(trials.has_cached, ends)) and all(stored := [self._stored(side) for side in ends]):
            say(f"Comparing the {plural(sum(map(len, stored)), 'stored run')} of good and bad.")
            if found := self._try(stored, are_recent=False):
                return found
            # It was there and is gone, and running every task again would not bring it back.
            if self.latest and not trials.faults:
                return None
        for repeats in self._looks():
            tried = self.latest
            found = self._try([[run for runs in side for run in runs] for side in repeats], are_recent=True)
            if found or self.latest is not tried or self._shows_nothing(len(repeats[0])):
                return found
        return None

    def _stored(self, side: Side) -> list[Run]:
        by_task: dict[str, list[Run]] = defaultdict(list)
        for run in self._trials.reader.table(side.ref)[-_MOST_STORED_RUNS:]:
            if is_selected(run.task, self._trials.plan.tasks):
                by_task[run.task].append(run)
        return [run for runs in by_task.values() for run in runs[-_MOST_STORED_RUNS_OF_A_TASK:]]

    def _looks(self) -> Iterator[list[list[Sequence[Run]]]]:
        """The repeats of good and of bad on every task, twice as many each time."""
        trials, plan = self._trials, self._trials.plan
        trials.tasks = plan.tasks
        trials.faults.clear()
        self._choose_evaluator()
        ends, wanted = [trials.measured(side) for side in plan.sides], plan.request.runs
        repeats: dict[Side, list[Sequence[Run]]] = {side: [] for side in ends}
        while len(repeats[ends[0]]) < self._most:
            say(f"Running good and bad until each has {plural(wanted, 'repeat')}.")
            for number in range(len(repeats[ends[0]]), wanted):
                for side in ends[:: -1 if number % 2 else 1]:
                    repeats[side].append(self._whole_repeat(side))
            yield list(repeats.values())
            wanted = min(2 * wanted, self._most)

    def _whole_repeat(self, side: Side) -> Sequence[Run]:
        trials = self._trials
        if (result := trials.repeat(side)) and result.fault:
            trials.tell(side, result.fault.detail)
            # If it breaks again, the user needs to see its log.
            with trials.aloud():
                result = trials.repeat(side)
        if result is None or result.fault:
            reason = result.fault.detail if result and result.fault else trials.faults[side]
            raise ComparisonError(
                f"{side.name} {reason}. Both refs have to run. `git bisect run` finds what made one crash."
            )
        failed = sum(run.passed is False for run in result.runs)
        trials.tell(side, f"{plural(len(result.runs), 'run')}, {failed} failed")
        return result.runs

    def _choose_evaluator(self) -> None:
        """Where the evals changed, one set has to measure every commit. `run` makes the same choice."""
        trials, plan = self._trials, self._trials.plan
        if not trials.evaluator or not trials.evaluator_files.differing(plan.base.commit, plan.head.commit):
            return
        made, cache = len(trials.session.results), trials.cache()
        with trials.aloud():
            chosen = Measuring(plan, trials.evaluator_files, trials.session, cache).first_repeats().evaluator
        trials.offer(trials.session.results[made:])
        trials.raise_if_stopped()
        trials.evaluator = {"head": plan.head.commit, "base": plan.base.commit}.get(chosen or "head")
        if trials.evaluator is None:
            self.notes.append(
                "Neither ref's evals run on the other, so each commit was measured with its own."
            )

    def _shows_nothing(self, repeats: int) -> bool:
        """Whether a second look found no change, and not even a hint of a fall in pass rate."""
        assert self.report
        rates = [(task.base_passed, task.head_passed) for task in self.report.tasks]
        fell = any(good and bad and good.share - bad.share > _HINT_OF_A_FALL for good, bad in rates)
        return repeats > self._trials.plan.request.runs and not fell

    def _try(self, runs: Sequence[Sequence[Run]], *, are_recent: bool) -> Attempt | None:
        trials, reading = self._trials, self._reading
        good, bad = (
            Cohort(ref=side.ref, runs=own) for side, own in zip(trials.plan.sides, runs, strict=True)
        )
        self.report = report = reading.compare(good, bad)
        for change, is_confirmed in changes_to_follow(report, self._finding):
            signal = self._signal(change, runs)
            if not signal.tasks:
                continue
            leads = (self._signal(each, runs) for each in possible_leads(report, change, signal.tasks))
            lead = max(leads, key=lambda each: each.separation, default=None) if not signal.is_clean else None
            is_cleaner = lead and lead.separation >= signal.separation + _CLEANER_BY
            # Runs that were picked for moving overstate the change, unless the pick does not matter.
            only_task = len({run.task for run in bad.runs}) == 1
            is_fair = is_confirmed and signal.is_clean
            counts = are_recent and (is_fair or (only_task and (is_confirmed or change.kind == "pass_rate")))
            attempt = self._attempt(signal, lead if is_cleaner else None, runs, counts=counts)
            if attempt.change.known.differ:
                return attempt
        return None

    def _signal(self, change: Followed, runs: Sequence[Sequence[Run]]) -> Signal:
        return Signal(change, runs[0], runs[1], self._reading.settings, self._reading.queries)

    def _attempt(
        self, signal: Signal, lead: Signal | None, runs: Sequence[Sequence[Run]], *, counts: bool
    ) -> Attempt:
        trials, plan = self._trials, self._trials.plan
        say(f"Following {some(signal.tasks)}: {signal.change.summary}", style="bold")
        picked = [run for run in runs[1] if run.task in signal.tasks]
        trials.tasks = signal.tasks if nameable(picked) else plan.tasks
        ends = [trials.version(side.commit, side.name) for side in plan.sides]
        earlier = [_by_repeat(side) if counts else [] for side in runs]
        for side in ends:
            trials.seen[side].clear()

        def trail(of: Signal) -> Trail:
            every = ([*own, *trials.seen[side]] for own, side in zip(earlier, ends, strict=True))
            good, bad = (tuple(s for s in of.scores(repeats) if s is not None) for repeats in every)
            return Trail(of, Known(good, bad))

        def observe(end: int) -> float | None:
            if (score := trials.score(ends[end], signal)) is not None:
                trials.tell(ends[end], "shows it" if score > 0.5 else "does not show it")
            return score

        assert self.report
        reproduce(trail(signal).known, observe, plan.request.max_runs or _MOST_PICKED_REPEATS)
        self.latest = Attempt(
            change=trail(signal), lead=trail(lead) if lead else None, private_tasks=self.report.private_tasks
        )
        return self.latest


def _by_repeat(runs: Sequence[Run]) -> list[Sequence[Run]]:
    repeats: dict[str | None, list[Run]] = defaultdict(list)
    for run in runs:
        repeats[run.repeat].append(run)
    return list(repeats.values())
