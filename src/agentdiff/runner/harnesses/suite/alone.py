"""Running a suite on the code as it stands, to be compared later."""

import math
import os
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from agentdiff.capture.modes import CaptureMode
from agentdiff.model.errors import AgentdiffError, ComparisonError, ExitStatus
from agentdiff.model.numbers import dollars, plural
from agentdiff.model.terminal import say
from agentdiff.model.text import one_line, printable
from agentdiff.project.config import current_project
from agentdiff.project.git import current_ref, project_root
from agentdiff.runner.harnesses.suite.grading import GradedRun
from agentdiff.runner.harnesses.suite.harness import SuiteHarness
from agentdiff.runner.harnesses.suite.results import write_results
from agentdiff.runner.process.capturing import Capturer, Launch, RepeatCapture
from agentdiff.runner.process.foreground import NO_REF
from agentdiff.runner.process.harness import Finished, RepeatContext
from agentdiff.runner.process.process import Interrupted, interruption, run_group, tail
from agentdiff.runner.process.source import SourceChoice
from agentdiff.runner.process.variables import read_env_files
from agentdiff.runs.scan import Reader


def run_alone(
    *,
    suite: Path,
    agent: str | None,
    split: str | None,
    repeats: int,
    out: Path | None,
    allow_holdout_overrun: bool,
    tasks: Sequence[str],
    store: str | None,
    timeout: float = math.inf,
    max_spend: float | None = None,
    env_files: Sequence[Path] = (),
    redact: Sequence[str] | None = None,
    capture: CaptureMode = "auto",
    forward: bool = False,
) -> int:
    """Failed tasks are data, so the exit status is 0 once every run is recorded."""
    here = Path.cwd()
    harness = SuiteHarness(
        suite,
        app_dir=here,
        agent=agent,
        split=split,
        allow_holdout_overrun=allow_holdout_overrun,
        in_place=True,
    )
    if out is not None and (out.is_dir() or not out.parent.is_dir()):
        raise AgentdiffError(f"cannot write {out}: --out names a file in a directory that exists")
    reader, ref = (
        Reader(current_project().store_location(store), prices=current_project().prices),
        current_ref() or NO_REF,
    )
    inherited = {**os.environ, **read_env_files(env_files)}
    runs: list[GradedRun] = []
    status = ExitStatus.DONE
    launch = Launch(ref=ref, workspace=project_root(), cwd=here, inherited=inherited, tasks=tasks)
    capturer = Capturer(
        reader, SourceChoice(capture), env=inherited, redact=redact, forward=forward, max_spend=max_spend
    )
    with interruption() as stop, capturer:
        try:
            for number in range(repeats):
                say(f"[{number + 1}/{repeats}] {harness.suite.name}", style="dim")
                with (
                    tempfile.TemporaryDirectory(prefix="agentdiff-suite-") as scratch,
                    capturer.repeat(launch, stop) as repeat,
                ):
                    this = _context(launch, repeat, Path(scratch))
                    runs += _run_repeat(harness, this, capturer, repeat, timeout)
                if repeat.refused_ns:
                    say(f"Stopped at the request that crossed --max-spend {dollars(max_spend)}.", style="red")
                    status = ExitStatus.OVER_SPEND
                    break
                if stop.is_set():
                    say("Interrupted.", style="yellow")
                    break
                if max_spend is not None and _is_over(max_spend, runs):
                    status = ExitStatus.OVER_SPEND
                    break
        finally:
            if runs:
                print(printable("\n".join(_summary(harness, runs, ref))))
            if runs and out is not None:
                write_results(out, harness.suite, harness.split, runs)
                say(f"Wrote {out}. Compare two such files with: agentdiff diff BASE_FILE HEAD_FILE")
    return ExitStatus.INTERRUPTED if stop.is_set() else status


def _is_over(max_spend: float, runs: Sequence[GradedRun]) -> bool:
    costs = [run.observed.cost_usd for run in runs]
    if None in costs:
        say("Cost is unavailable for some runs, so --max-spend cannot count them.", style="yellow")
    if (spent := sum(filter(None, costs))) > max_spend:
        say(f"Stopped at {dollars(spent)}, over --max-spend {dollars(max_spend)}.", style="red")
    return spent > max_spend


def _context(launch: Launch, repeat: RepeatCapture, scratch: Path) -> RepeatContext:
    # agentdiff may be installed as a tool, apart from the environment that the agent's packages are in.
    active = os.environ.get("VIRTUAL_ENV")
    return RepeatContext(
        root=launch.workspace,
        app_dir=launch.cwd,
        scratch=scratch,
        ref=launch.ref,
        repeat=repeat.repeat,
        tasks=tuple(launch.tasks),
        python=str(Path(active, "bin/python")) if active else sys.executable,
        env=repeat.env,
    )


def _run_repeat(
    harness: SuiteHarness, this: RepeatContext, capturer: Capturer, repeat: RepeatCapture, timeout: float
) -> Iterator[GradedRun]:
    invocation, log = harness.prepare(this), this.scratch / "log"
    status, env = None, invocation.environment(this)
    with suppress(Interrupted):
        status = run_group(
            invocation.command,
            cwd=this.app_dir,
            env=env,
            stdout=log,
            stderr=log,
            timeout=timeout,
            stop=repeat.stop,
        )
    exported = repeat.finish(was_stopped=status is None)
    graded = harness.grade(this, Finished(exit_status=status or 0, stdout=log, stderr=log, runs=exported))
    capturer.store(this.tag(record) for run in graded.runs for record in run.records)
    yield from graded.runs
    if graded.refusal:
        raise AgentdiffError(graded.refusal)
    if not graded.complete and not repeat.stop.wait(0):
        how = "timed out" if status is None else f"ended early, with status {status}"
        raise ComparisonError(f"the agent's process {how}.\n{tail(log)}".strip())


def _summary(harness: SuiteHarness, runs: Sequence[GradedRun], ref: str) -> Iterator[str]:
    by_task = defaultdict(list)
    for run in runs:
        by_task[one_line(run.observed.task)].append(run)
    yield f"Suite {one_line(harness.suite.name)} ({harness.suite.hash}), {harness.split} split, at {ref[:18]}"
    width = max(map(len, by_task))
    for task, repeats in by_task.items():
        costs = [run.observed.cost_usd for run in repeats if run.observed.cost_usd is not None]
        cost = f"{dollars(sum(costs) / len(costs))} a run" if costs else "cost unavailable"
        yield f"  {task:<{width}}  {sum(not run.failures for run in repeats)}/{len(repeats)} passed  {cost}"
        reasons = Counter(reason for run in repeats for reason in run.failures)
        yield from (f"    - {one_line(reason, 200)}" for reason, _ in reasons.most_common(5))
    yield f"{sum(not run.failures for run in runs)} of {plural(len(runs), 'run')} passed."
    yield from harness.notes
