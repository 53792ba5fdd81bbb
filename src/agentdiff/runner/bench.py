"""Runs one repeat at a time in a side's checkout. Each side has a pool of checkouts, taken in turn."""

import shutil
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from queue import SimpleQueue

from agentdiff.model.errors import AgentdiffError
from agentdiff.model.numbers import duration
from agentdiff.model.run import Run
from agentdiff.model.tasks import is_selected
from agentdiff.runner.checkout.prepare import Checkout
from agentdiff.runner.checkout.python_path import PythonPath
from agentdiff.runner.checkout.worktree import scratch_area
from agentdiff.runner.harnesses.eve import Eve
from agentdiff.runner.harnesses.promptfoo import Promptfoo
from agentdiff.runner.health import Fault, RepeatResult, diagnose
from agentdiff.runner.plan import Plan, Side
from agentdiff.runner.process.capturing import Capturer, Launch, RepeatCapture
from agentdiff.runner.process.harness import Finished, Harness, Outcome, RepeatContext
from agentdiff.runner.process.process import Interrupted, run_group, tail
from agentdiff.runner.process.source import SourceChoice, imports_tracing
from agentdiff.runner.process.spend import spend_of
from agentdiff.runner.replaying import Replayer
from agentdiff.runs.scan import Reader


class Bench:
    def __init__(
        self,
        plan: Plan,
        harness: Harness,
        reader: Reader,
        *,
        area: Path,
        capturer: Capturer,
        stop: threading.Event,
    ) -> None:
        self.checkouts: list[Checkout] = []
        self.stop = stop
        self._plan, self._harness, self._reader = plan, harness, reader
        self.capturer = capturer
        self.replayer = Replayer(capturer) if plan.request.replay else None
        self._area = area
        self._python_path = PythonPath(plan, area)
        self._idle: dict[Side, SimpleQueue[Checkout]] = {}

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
        launch = Launch(
            ref=side.ref,
            workspace=checkout.root,
            cwd=checkout.app_dir,
            inherited=checkout.env,
            command=self._plan.request.command,
            tasks=tasks,
            side=side,
        )
        player = self.replayer.player_for(side, str(checkout.root)) if self.replayer else None
        with self.capturer.repeat(launch, self.stop, player) as capture:
            result = self._execute(side, checkout, self._context(side, checkout, tasks, capture), capture)
        saved = self.replayer.finished(capture, player, result.exported) if self.replayer else 0
        if self.capturer.limit:
            self.capturer.limit.settle(result.repeat, spend_of(result.exported).known_usd - saved)
        return replace(result, saved_usd=saved)

    def _execute(
        self, side: Side, checkout: Checkout, this: RepeatContext, capture: RepeatCapture
    ) -> RepeatResult:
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
                stop=capture.stop,
            )
            fault = (
                Fault("timeout", f"timed out after {duration(timeout * 1000)}") if status is None else None
            )
        except Interrupted as interrupted:
            signalled_ns = interrupted.at_ns
        seconds = time.monotonic() - started

        if capture.refused_ns:
            # The process may have ended on the refusal before it could be stopped.
            status, fault, signalled_ns = None, None, capture.refused_ns
        exported = capture.finish(was_stopped=status is None or status < 0)
        if status is not None:
            finished = Finished(exit_status=status, stdout=stdout, stderr=stderr, runs=exported)
            outcome = self._harness.finish(this, finished)
            if outcome.records:
                self.capturer.store(map(this.tag, outcome.records))
                exported = capture.runs()
            fault = diagnose(status, tail(stderr, lines=200), crashed=outcome.crashed, runs=exported)
        cut_short = status is None or fault is not None
        wanted = [run for run in exported if is_selected(run.task, self._plan.tasks)]
        return RepeatResult(
            side=side,
            repeat=this.repeat,
            tasks=this.tasks,
            runs=[run for run in wanted if not (cut_short and _was_cut_off(run, signalled_ns))],
            exported=exported,
            seconds=seconds,
            exit_status=status,
            logs=(stdout, stderr),
            fault=fault,
            known_healthy=outcome.crashed is False,
            notes=outcome.notes,
            by_proxy=capture.by_proxy,
            is_over_spend=capture.refused_ns is not None,
            had_proxy=capture.source != "spans",
        )

    def keep_logs(self, result: RepeatResult) -> Sequence[Path]:
        """Copy a repeat's logs into the store's cache, under the rules of --redact."""
        folder = self._reader.store.cache_dir / "logs"
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        logs = [log for log in result.logs if log.stat().st_size]
        redaction = self.capturer.redaction
        for log in logs:
            if redaction.digest:
                (folder / log.name).write_text(redaction.log(log.read_text("utf-8", "replace")), "utf-8")
            else:
                shutil.copy(log, folder)
        return [folder / log.name for log in logs]

    def _context(
        self, side: Side, checkout: Checkout, tasks: tuple[str, ...], capture: RepeatCapture
    ) -> RepeatContext:
        return RepeatContext(
            root=checkout.root,
            app_dir=checkout.app_dir,
            scratch=Path(tempfile.mkdtemp(prefix="repeat-", dir=self._area)),
            ref=side.ref,
            repeat=capture.repeat,
            tasks=tasks,
            max_concurrency=self._plan.request.max_concurrency,
            python=checkout.python,
            env=capture.env,
        )


@contextmanager
def open_bench(plan: Plan, harness: Harness, reader: Reader, stop: threading.Event) -> Iterator[Bench]:
    request = plan.request
    capturer = Capturer(
        reader,
        _source_choice(plan, harness),
        env=plan.head.env,
        redact=request.redact,
        forward=request.forward,
        max_spend=request.max_spend,
        replays=request.replay,
    )
    with scratch_area(plan.repository) as area, capturer:
        yield Bench(plan, harness, reader, area=area, capturer=capturer, stop=stop)


def _source_choice(plan: Plan, harness: Harness) -> SourceChoice:
    mode = plan.request.capture
    # These harnesses make runs of their own reports, which the proxy's would repeat.
    if isinstance(harness, Eve | Promptfoo):
        if mode == "proxy":
            raise AgentdiffError("Eve and promptfoo report their own runs, so --capture proxy does not apply")
        return SourceChoice("otlp")
    # An agent that looks traced is first run without the proxy, so that its clients are left as they are.
    looks_traced = mode == "auto" and all(
        imports_tracing(side.commit, plan.repository) for side in plan.sides
    )
    return SourceChoice(mode, expects_spans=looks_traced and not plan.request.replay)


def _was_cut_off(run: Run, signalled_ns: float) -> bool:
    """Whether the process was ended during this run, which then says nothing about the agent."""
    outlasted = (run.start_ns or 0) + (run.duration_ms or 0) * 1e6 > signalled_ns
    return outlasted or bool(run.incomplete) or (run.passed is None and run.error is not None)
