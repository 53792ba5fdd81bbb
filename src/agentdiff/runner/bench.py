"""Where repeats run: a collector, and for each side the checkouts that its repeats take in turn."""

import shutil
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from queue import SimpleQueue

from agentdiff.model.numbers import duration
from agentdiff.model.run import Run
from agentdiff.model.tasks import is_selected
from agentdiff.project.config import current_project
from agentdiff.runner.checkout.prepare import Checkout
from agentdiff.runner.checkout.python_path import PythonPath
from agentdiff.runner.checkout.worktree import scratch_area
from agentdiff.runner.health import Fault, RepeatResult, diagnose
from agentdiff.runner.plan import Plan, Side
from agentdiff.runner.process.collecting import collector_for, runs_of
from agentdiff.runner.process.environment import child_environment, new_repeat
from agentdiff.runner.process.harness import Finished, Harness, Outcome, RepeatContext
from agentdiff.runner.process.process import Interrupted, run_group, tail
from agentdiff.runs.scan import Reader


class Bench:
    def __init__(
        self,
        plan: Plan,
        harness: Harness,
        reader: Reader,
        *,
        area: Path,
        endpoint: str,
        stop: threading.Event,
    ) -> None:
        self.checkouts: list[Checkout] = []
        self.stop = stop
        self._plan, self._harness, self._reader = plan, harness, reader
        self._area, self._endpoint = area, endpoint
        self._python_path = PythonPath(plan, area)
        self._idle: dict[Side, SimpleQueue[Checkout]] = {}
        self._reading = threading.Lock()

    def is_ready(self, side: Side) -> bool:
        return side in self._idle

    def set_up(self, side: Side, copies: int) -> None:
        """Check out and install `side` once for each of its repeats that may run at the same time."""
        self._idle[side] = SimpleQueue()
        for number in range(copies):
            checkout = Checkout(
                self._plan, side, self._area / f"{side.name}-{number}", self._python_path, self.stop
            )
            self.checkouts.append(checkout)
            self._idle[side].put(checkout)

    @contextmanager
    def checkout_of(self, side: Side) -> Iterator[Checkout]:
        """One of the side's checkouts, as soon as one is free."""
        checkout = self._idle[side].get()
        try:
            yield checkout
        finally:
            self._idle[side].put(checkout)

    def run_repeat(self, side: Side, checkout: Checkout, tasks: tuple[str, ...]) -> RepeatResult:
        """An interrupted repeat has no exit status and no fault, and keeps the runs that it finished."""
        checkout.reset()
        this = self._new_context(side, checkout, tasks)
        invocation = self._harness.prepare(this)
        env = invocation.environment(this)
        stdout, stderr = (self._area / f"{this.repeat}.{stream}.log" for stream in ("stdout", "stderr"))
        timeout, started = self._plan.request.timeout, time.monotonic()
        signalled_ns = time.time_ns() + timeout * 1e9
        status, fault, outcome = None, None, Outcome()
        try:
            command = checkout.command(invocation.command)
            status = run_group(
                command,
                cwd=this.app_dir,
                env=env,
                stdout=stdout,
                stderr=stderr,
                timeout=timeout,
                stop=self.stop,
            )
            fault = (
                Fault("timeout", f"timed out after {duration(timeout * 1000)}") if status is None else None
            )
        except Interrupted as interrupted:
            signalled_ns = interrupted.at_ns
        seconds = time.monotonic() - started

        exported = self._runs_of(this)
        if status is not None:
            finished = Finished(exit_status=status, stdout=stdout, stderr=stderr, runs=exported)
            outcome = self._harness.finish(this, finished)
            if outcome.records:
                records = [this.tag(record) for record in outcome.records]
                self._reader.store.append(
                    current_project().redaction(self._plan.request.redact).apply(records)
                )
                exported = self._runs_of(this)
            fault = diagnose(status, tail(stderr, lines=200), crashed=outcome.crashed, runs=exported)
        cut_short = status is None or fault is not None
        wanted = [run for run in exported if is_selected(run.task, self._plan.tasks)]
        return RepeatResult(
            side=side,
            repeat=this.repeat,
            tasks=tasks,
            runs=[run for run in wanted if not (cut_short and _was_cut_off(run, signalled_ns))],
            exported=exported,
            seconds=seconds,
            exit_status=status,
            logs=(stdout, stderr),
            fault=fault,
            known_healthy=outcome.crashed is False,
            notes=outcome.notes,
        )

    def keep_logs(self, result: RepeatResult) -> Sequence[Path]:
        """Move a repeat's logs to where they outlast the bench."""
        folder = self._reader.store.cache_dir / "logs"
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return [Path(shutil.move(log, folder)) for log in result.logs if log.stat().st_size]

    def _new_context(self, side: Side, checkout: Checkout, tasks: tuple[str, ...]) -> RepeatContext:
        repeat = new_repeat()
        return RepeatContext(
            root=checkout.root,
            app_dir=checkout.app_dir,
            scratch=Path(tempfile.mkdtemp(prefix="repeat-", dir=self._area)),
            ref=side.ref,
            repeat=repeat,
            tasks=tasks,
            max_concurrency=self._plan.request.max_concurrency,
            python=checkout.python,
            env=child_environment(
                self._endpoint,
                ref=side.ref,
                repeat=repeat,
                workspace=checkout.root,
                tasks=tasks,
                inherited=checkout.env,
            ),
        )

    def _runs_of(self, this: RepeatContext) -> list[Run]:
        with self._reading:
            return runs_of([this.repeat], self._reader, this.ref)


@contextmanager
def open_bench(plan: Plan, harness: Harness, reader: Reader, stop: threading.Event) -> Iterator[Bench]:
    with (
        scratch_area(plan.repository) as area,
        collector_for(reader.store.location, plan.request.redact) as endpoint,
    ):
        yield Bench(plan, harness, reader, area=area, endpoint=endpoint, stop=stop)


def _was_cut_off(run: Run, signalled_ns: float) -> bool:
    """Whether the process was ended during this run, which then says nothing about the agent."""
    outlasted = (run.start_ns or 0) + (run.duration_ms or 0) * 1e6 > signalled_ns
    return outlasted or bool(run.incomplete) or (run.passed is None and run.error is not None)
