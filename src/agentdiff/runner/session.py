"""The repeats of one invocation: their order, when to stop, and what the user is told meanwhile."""

import math
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir, contextmanager
from dataclasses import replace
from typing import Literal

from agentdiff.diff.report import Note
from agentdiff.model.errors import AgentdiffError
from agentdiff.model.numbers import dollars, duration, plural, some
from agentdiff.model.replay import Replay
from agentdiff.model.run import Run
from agentdiff.model.terminal import progress, say
from agentdiff.project.config import current_project
from agentdiff.project.git import GitError
from agentdiff.runner.bench import Bench, open_bench
from agentdiff.runner.harnesses import choose_harness
from agentdiff.runner.health import RepeatResult, may_be_untraced, with_early_exits
from agentdiff.runner.plan import Plan, Side
from agentdiff.runner.process.harness import Harness
from agentdiff.runner.process.process import Interrupted, interruption, tail
from agentdiff.runner.process.spend import Spend, spend_of
from agentdiff.runner.replaying import replay_notes
from agentdiff.runs.scan import Reader

Stop = Literal["interrupted", "spend", "broken"]


def counterbalanced(wanted: Mapping[Side, int], first_round: int = 0) -> list[Side]:
    """AB, BA, AB and so on, so that whatever drifts with time falls on both sides alike."""
    order: list[Side] = []
    for index in range(max(wanted.values())):
        sides = [side for side, count in wanted.items() if index < count]
        order += reversed(sides) if (first_round + index) % 2 else sides
    return order


def base_first(wanted: Mapping[Side, int], lanes: int) -> list[list[Side]]:
    """Batches that run one after another, so that base has ended a repeat before head replays it."""
    sides = sorted(wanted, key=lambda side: side.name != "base")
    rounds = range(0, max(wanted.values()), lanes)
    return [
        [side] * min(lanes, wanted[side] - done) for done in rounds for side in sides if done < wanted[side]
    ]


def harness_for(plan: Plan) -> Harness:
    request = plan.request
    return choose_harness(
        command=request.command,
        app_dir=plan.repository / plan.app_dir,
        suite=request.suite and (request.repo / request.suite).resolve(),
        agent=request.agent,
        split=request.split,
        results=request.results,
        allow_holdout_overrun=request.allow_holdout_overrun,
        redact=request.redact,
    )


def lanes_for(plan: Plan, harness: Harness) -> int:
    """How many repeats run at once."""
    return 1 if harness.runs_tasks_concurrently else plan.request.max_concurrency or 1


def reader_for(plan: Plan, attributes: Sequence[str] = ()) -> Reader:
    request = plan.request
    # The default store and the prices are those of the repository under test.
    with chdir(request.repo):
        project = current_project()
        return Reader(
            project.store_location(request.store),
            prices=project.prices,
            run_by=request.run_by,
            task_by=request.task_by,
            attributes=attributes,
        )


class Session:
    def __init__(self, plan: Plan, bench: Bench, lanes: int) -> None:
        self.bench = bench
        self.results: list[RepeatResult] = []
        self.stopped: Stop | None = None
        self.is_quiet = False
        """Set by a caller that reports each repeat itself, and expects some of them to break."""
        self.unfinished = 0
        """The planned repeats that a stop left out."""
        self._plan, self._lanes = plan, lanes
        self.reused: list[RepeatResult] = []
        """The stored repeats that stood in for new ones."""
        self._reusable: list[RepeatResult] = []
        self._discarded: list[RepeatResult] = []
        """The repeats that were paid for, but had to be made again through the proxy."""
        self._choice = bench.capturer.choice
        self._rounds = 0
        self._recording = threading.Lock()

    @property
    def spend(self) -> Spend:
        return _spend([*self.results, *self._discarded])

    def reuse(self, stored: Sequence[RepeatResult]) -> None:
        """Offer stored repeats, which the next call of `run` takes in place of new ones."""
        self._reusable = list(stored)

    def notes(self) -> list[Note]:
        """What the report should say about how the runs were captured."""
        notes = list(replay_notes(replay)) if (replay := self.replay()) else []
        if self._choice.overrode_spans:
            summary = "Only one ref exports spans, so both were captured through the proxy."
            notes.append(Note(kind="capture", summary=summary))
        return notes

    def replay(self) -> Replay | None:
        return self.bench.replayer.summary(self.results) if self.bench.replayer else None

    def run(self, wanted: Mapping[Side, int], tasks: tuple[str, ...]) -> dict[Side, list[Run]]:
        """Bring each side to this many repeats, unless something stops them, and return their runs."""
        offered, self._reusable = self._reusable, []
        if any(result.came_from_proxy for result in offered):
            self._choice.saw_stored_requests()
        earlier = {result.repeat for result in self.results}

        def at_hand() -> list[RepeatResult]:
            new = [result for result in self.results if result.repeat not in earlier]
            fitting = [*new, *filter(self._has_the_source, offered)]
            return [each for side, n in wanted.items() for each in [r for r in fitting if r.side == side][:n]]

        # A second round is needed when the first shows that the proxy has to be used.
        while missing := +(Counter(wanted) - Counter(result.side for result in at_hand())):
            self._make(missing, tasks, at_hand)
            self._discarded += [result for result in self.results if not self._has_the_source(result)]
            self.results = list(filter(self._has_the_source, self.results))
            if self.stopped:
                break
        made = with_early_exits([result for result in self.results if result.repeat not in earlier])
        self.results[len(self.results) - len(made) :] = made
        results = at_hand()
        self.reused += [result for result in results if result in offered]
        self.unfinished += sum(wanted.values()) - sum(
            bool(r.fault or r.exit_status is not None) for r in results
        )
        self._show_faults([] if self.is_quiet else made)
        return {side: [run for r in results if r.side == side for run in r.runs] for side in wanted}

    def _has_the_source(self, result: RepeatResult) -> bool:
        """Runs from spans and runs from the proxy show different steps, so they are never compared."""
        return not result.runs or result.came_from_proxy == self._choice.uses_proxy

    def _make(
        self, missing: Mapping[Side, int], tasks: tuple[str, ...], at_hand: Callable[[], list[RepeatResult]]
    ) -> None:
        replayer = self.bench.replayer
        batches = base_first(missing, self._lanes) if replayer else [counterbalanced(missing, self._rounds)]
        self._rounds += max(missing.values())
        try:
            for side, count in missing.items():
                if not self.bench.is_ready(side):
                    if not self.is_quiet:
                        say(f"Checking out and installing {side.name} ({side.label or side.ref[:12]})")
                    self.bench.set_up(
                        side, copies=min(count, math.ceil(self._lanes / (1 if replayer else 2)))
                    )
            total, done = sum(missing.values()), 0
            with progress() as bars:
                bar = bars.add_task("Running", total=total)
                for batch in batches:
                    if replayer:
                        replayer.offer(list(filter(self._has_the_source, at_hand())))
                    titles = [f"[{done + at}/{total}] {side.name}" for at, side in enumerate(batch, 1)]
                    self._run_all(batch, titles, tasks, lambda: bars.advance(bar))
                    done += len(batch)
        except (Interrupted, GitError):
            # Ctrl-C reaches a running git too.
            if not self.bench.stop.wait(0.2):
                raise
        if self.bench.stop.is_set():
            self.stopped = "interrupted"

    def _run_all(
        self,
        order: Sequence[Side],
        titles: Sequence[str],
        tasks: tuple[str, ...],
        advance: Callable[[], None],
    ) -> None:
        failed = threading.Event()

        def work(side: Side, title: str) -> None:
            try:
                with self.bench.checkout_of(side) as checkout:
                    if self.stopped or failed.is_set() or self.bench.stop.is_set():
                        return
                    result = self.bench.run_repeat(side, checkout, tasks)
                    is_silent = not result.had_proxy and may_be_untraced(result, tail(result.logs[-1]))
                    if is_silent and self._choice.should_retry(side):
                        say(f"{title}: no spans came, so it runs again through the proxy")
                        result = self.bench.run_repeat(side, checkout, tasks)
                    with self._recording:
                        self._record(result, title)
                advance()
            except BaseException:
                failed.set()
                raise

        with ThreadPoolExecutor(self._lanes) as lanes:
            list(lanes.map(work, order, titles))

    def _record(self, result: RepeatResult, title: str) -> None:
        first_unpriced = not self.spend.unpriced_runs
        self.results.append(result)
        if not self.is_quiet:
            say(f"{title}: {_describe(result)}", style="yellow" if result.fault else None)
        if result.exported and not result.runs and not result.fault and result.exit_status is not None:
            tasks = sorted({run.task for run in result.exported})
            raise AgentdiffError(
                f"--evals selects none of the tasks that {result.side.name} ran: {some(tasks)}"
            )
        limit, spend = self._plan.request.max_spend, self.spend
        if limit is not None and spend.unpriced_runs and first_unpriced:
            say("Cost is unavailable for some runs, so --max-spend cannot count them.", style="yellow")
        own = [other for other in self.results if other.side == result.side]
        if result.is_over_spend or (limit is not None and spend.known_usd > limit):
            self.stopped = "spend"
        elif len(own) >= 2 and all(other.fault for other in own):
            self.stopped = self.stopped or "broken"

    def _show_faults(self, results: Sequence[RepeatResult]) -> None:
        """The log of each broken repeat is kept. Of several with one fault, the first is shown."""
        shown = set()
        for result in results:
            if result.fault is None:
                continue
            logs = self.bench.keep_logs(result)
            if (result.side, result.fault) not in shown:
                shown.add((result.side, result.fault))
                say(f"\nA repeat at {result.side.name} {result.fault.detail}.", style="red")
                for log in logs:
                    say(f"End of {log}:", style="dim")
                    say("\n".join(f"  {line}" for line in tail(log).splitlines()))
                if not logs:
                    say("It printed nothing.")
                if self._plan.tasks and not result.exported:
                    say(f"Check that --evals names a task that it has: {some(self._plan.tasks)}")
                if result.fault.kind == "no_spans" or may_be_untraced(result, tail(result.logs[-1])):
                    say(self.bench.capturer.nothing_came_hint)


@contextmanager
def open_session(plan: Plan, harness: Harness, reader: Reader) -> Iterator[Session]:
    with interruption() as stop, open_bench(plan, harness, reader, stop) as bench:
        yield Session(plan, bench, lanes_for(plan, harness))


def _spend(results: Sequence[RepeatResult]) -> Spend:
    spend = spend_of(run for result in results for run in result.exported)
    paid = spend.known_usd - sum(result.saved_usd for result in results)
    return replace(spend, known_usd=max(0.0, round(paid, 10)))


def _describe(result: RepeatResult) -> str:
    parts = [plural(len(result.runs), "run"), duration(result.seconds * 1000)]
    if failed := sum(run.passed is False for run in result.runs):
        parts.insert(1, f"{failed} failed")
    if (cost := _spend([result]).usd) is not None:
        parts.append(dollars(cost))
    if result.is_over_spend:
        parts.append("stopped by --max-spend")
    elif result.fault or result.exit_status is None:
        parts.append(result.fault.detail if result.fault else "interrupted")
    return ", ".join(parts)
