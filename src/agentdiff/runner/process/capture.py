"""Running a command where it stands, in the foreground, and saying what it exported."""

import os
import signal
import subprocess
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from agentdiff.model.errors import ExitStatus
from agentdiff.model.numbers import count, dollars, plural
from agentdiff.model.run import Run
from agentdiff.model.terminal import say
from agentdiff.project.git import current_ref, project_root
from agentdiff.runner.process.collecting import collector_for, runs_of
from agentdiff.runner.process.environment import (
    NO_SPANS_HINT,
    child_environment,
    new_repeat,
    resource_attributes,
)
from agentdiff.runner.process.process import CannotStart, interruption
from agentdiff.runner.process.spend import spend_of
from agentdiff.runner.process.variables import label_variables, labelled, read_env_files
from agentdiff.runs.scan import Reader

NO_REF = "untracked"


@dataclass(frozen=True, kw_only=True)
class Capture:
    ref: str
    runs: Sequence[Run]
    records: int
    """Spans and log records, whether or not they belong to a run."""
    silent_repeats: int
    exit_status: int
    """The first that was not zero."""


def capture(
    command: Sequence[str],
    reader: Reader,
    *,
    runs: int,
    ref: str | None,
    label: str | None,
    env_files: Sequence[Path],
    redact: Sequence[str] | None,
) -> Capture:
    inherited = {**os.environ, **read_env_files(env_files), **label_variables(label)}
    ref = labelled(
        ref or resource_attributes(inherited).get("agentdiff.ref") or current_ref() or NO_REF, label
    )
    before = _records_at(reader, ref)
    statuses: dict[str, int] = {}
    with interruption() as stop, collector_for(reader.store.location, redact) as endpoint:
        while len(statuses) < runs and not stop.is_set():
            if runs > 1:
                say(f"[{len(statuses) + 1}/{runs}] {' '.join(command)}", style="dim")
            repeat = new_repeat()
            env = child_environment(
                endpoint, ref=ref, repeat=repeat, workspace=project_root(), inherited=inherited
            )
            statuses[repeat] = _in_foreground(command, env, stop)
    own = runs_of(list(statuses), reader, ref)
    return Capture(
        ref=next((run.ref for run in own if run.ref), ref),
        runs=own,
        records=_records_at(reader, ref) - before,
        silent_repeats=len(statuses.keys() - {run.repeat for run in own}),
        exit_status=ExitStatus.INTERRUPTED if stop.is_set() else next(filter(None, statuses.values()), 0),
    )


def describe_capture(captured: Capture) -> str:
    runs = captured.runs
    if not runs and captured.records > 0:
        return (
            f"Captured {plural(captured.records, 'record')} but no runs: none is a model request, "
            "tool call or agent. `agentdiff doctor` says what is missing."
        )
    if not runs:
        return f"Captured no spans. {NO_SPANS_HINT}"
    tokens = [n for run in runs for n in (run.input_tokens, run.output_tokens) if n is not None]
    calls = [call for run in runs for call in run.tool_calls]
    parts = [
        plural(sum(step.kind == "llm" for run in runs for step in run.steps), "model request"),
        plural(len(calls), "tool call"),
        f"{count(sum(tokens))} tokens" if tokens else "tokens unavailable",
        "cost unavailable" if (cost := spend_of(runs).usd) is None else dollars(cost),
    ]
    if outcomes := [run.passed for run in runs if run.passed is not None]:
        parts.append(f"{sum(outcomes)} of {len(outcomes)} passed")
    tasks = plural(len({run.task for run in runs}), "task")
    lines = [f"Captured {plural(len(runs), 'run')} of {tasks} at {captured.ref}: {', '.join(parts)}."]
    if captured.silent_repeats:
        lines.append(f"{captured.silent_repeats} of the repeats sent no runs.")
    if calls and all(call.arguments is None for call in calls):
        lines.append("No tool call has arguments. `agentdiff doctor` names the setting that adds them.")
    if captured.ref == NO_REF:
        lines.append("This is not a git repository. Name each version of the code with --ref.")
    return "\n".join(lines)


def _records_at(reader: Reader, ref: str) -> int:
    return sum(summary.records for summary in reader.refs() if summary.ref == ref)


def _in_foreground(command: Sequence[str], env: Mapping[str, str], stop: threading.Event) -> int:
    """Run `command` on this terminal. Returns its exit status as a shell would give it."""
    try:
        child = subprocess.Popen(command, env=env)
    except OSError as error:
        raise CannotStart(command, error) from error
    while child.poll() is None and not stop.wait(0.02):
        pass
    # Ctrl-C has reached the child too, which gets time to flush. A signal sent to this process alone has not.
    for number, patience in ((signal.SIGINT, 1), (signal.SIGTERM, 5), (signal.SIGKILL, 5)):
        with suppress(subprocess.TimeoutExpired):
            child.wait(patience)
        child.send_signal(number)
    status = child.wait()
    return 128 - status if status < 0 else status
