"""The repeats of one invocation: their order, when to stop, and what the user is told meanwhile."""

import math
import threading
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir, contextmanager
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
from agentdiff.runner.health import RepeatResult, with_early_exits
from agentdiff.runner.plan import Plan, Side
from agentdiff.runner.process.environment import NO_SPANS_HINT
from agentdiff.runner.process.harness import Harness
from agentdiff.runner.process.process import Interrupted, interruption, tail
from agentdiff.runner.process.spend import Spend, spend_of
from agentdiff.runs.scan import Reader

Stop = Literal["interrupted", "spend", "broken"]


def counterbalanced(wanted: Mapping[Side, int], first_round: int = 0) -> list[Side]:
    """AB, BA, AB and so on, so that whatever drifts with time falls on both sides alike."""
    order: list[Side] = []
    for index in range(max(wanted.values())):
        sides = [side for side, count in wanted.items() if index < count]
        order += reversed(sides) if (first_round + index) % 2 else sides
    return order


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
        self.unfinished = 0
        """The planned repeats that a stop left out."""
        self._plan, self._lanes = plan, lanes
        self.reused: list[RepeatResult] = []
        """The stored repeats that stood in for new ones."""
        self._reusable: list[RepeatResult] = []
        self._rounds = 0
        self._recording = threading.Lock()

    @property
    def spend(self) -> Spend:
        return spend_of(run for result in self.results for run in result.exported)

    def reuse(self, stored: Sequence[RepeatResult]) -> None:
        """Offer stored repeats, which the next call of `run` takes in place of new ones."""
        self._reusable = list(stored)

    def notes(self) -> list[Note]:
        """What the report should say about how the runs were captured."""
        return []

    def replay(self) -> Replay | None:
        return None

    def run(self, wanted: Mapping[Side, int], tasks: tuple[str, ...]) -> dict[Side, list[Run]]:
        """Make these many repeats of each side, unless something stops them, and return their runs."""
        offered, self._reusable = self._reusable, []
        reused = [r for side, n in wanted.items() for r in [r for r in offered if r.side == side][:n]]
        self.reused += reused
        wanted = {side: n - sum(r.side == side for r in reused) for side, n in wanted.items()}
        order = counterbalanced(wanted, self._rounds)
        self._rounds += max(wanted.values())
        earlier = len(self.results)
        try:
            for side, count in wanted.items():
                if count and not self.bench.is_ready(side):
                    say(f"Checking out and installing {side.name} ({side.label or side.ref[:12]})")
                    self.bench.set_up(side, copies=min(count, math.ceil(self._lanes / 2)))
            self._run_all(order, tasks)
        except (Interrupted, GitError):
            # Ctrl-C reaches a running git too.
            if not self.bench.stop.wait(0.2):
                raise
        if self.bench.stop.is_set():
            self.stopped = "interrupted"
        self.results[earlier:] = made = with_early_exits(self.results[earlier:])
        self.unfinished += len(order) - sum(
            1 for result in made if result.fault or result.exit_status is not None
        )
        self._show_faults(made)
        return {
            side: [run for result in (*made, *reused) if result.side == side for run in result.runs]
            for side in wanted
        }

    def _run_all(self, order: Sequence[Side], tasks: tuple[str, ...]) -> None:
        failed = threading.Event()

        def work(number: int, side: Side) -> None:
            try:
                with self.bench.checkout_of(side) as checkout:
                    if self.stopped or failed.is_set() or self.bench.stop.is_set():
                        return
                    result = self.bench.run_repeat(side, checkout, tasks)
                    with self._recording:
                        self._record(result, f"[{number}/{len(order)}] {side.name}")
                bars.advance(bar)
            except BaseException:
                failed.set()
                raise

        with progress() as bars, ThreadPoolExecutor(self._lanes) as lanes:
            bar = bars.add_task("Running", total=len(order))
            list(lanes.map(work, range(1, len(order) + 1), order))

    def _record(self, result: RepeatResult, title: str) -> None:
        first_unpriced = not self.spend.unpriced_runs
        self.results.append(result)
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
        if limit is not None and spend.known_usd > limit:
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
                if result.fault.kind == "no_spans":
                    say(NO_SPANS_HINT)


@contextmanager
def open_session(plan: Plan, harness: Harness, reader: Reader) -> Iterator[Session]:
    with interruption() as stop, open_bench(plan, harness, reader, stop) as bench:
        yield Session(plan, bench, lanes_for(plan, harness))


def _describe(result: RepeatResult) -> str:
    parts = [plural(len(result.runs), "run"), duration(result.seconds * 1000)]
    if failed := sum(run.passed is False for run in result.runs):
        parts.insert(1, f"{failed} failed")
    if (cost := spend_of(result.exported).usd) is not None:
        parts.append(dollars(cost))
    if result.fault or result.exit_status is None:
        parts.append(result.fault.detail if result.fault else "interrupted")
    return ", ".join(parts)
