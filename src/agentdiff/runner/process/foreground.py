"""`agentdiff exec`: runs a command in the foreground, in the working tree, and says what was captured."""

import os
import signal
import subprocess
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from agentdiff.capture.modes import CaptureMode
from agentdiff.capture.proxy.replay.player import Player
from agentdiff.capture.proxy.replay.recording import RecordedCall
from agentdiff.model.errors import AgentdiffError, ExitStatus
from agentdiff.model.numbers import count, dollars, plural
from agentdiff.model.run import Run
from agentdiff.model.terminal import say
from agentdiff.project.git import current_ref, project_root
from agentdiff.runner.process.capturing import Capturer, Launch
from agentdiff.runner.process.environment import (
    resource_attributes,
)
from agentdiff.runner.process.process import CannotStart, interruption
from agentdiff.runner.process.source import SourceChoice
from agentdiff.runner.process.spend import spend_of
from agentdiff.runner.process.variables import label_variables, labelled, read_env_files
from agentdiff.runs.scan import Reader

NO_REF = "untracked"


@dataclass(frozen=True, kw_only=True)
class Captured:
    ref: str
    runs: Sequence[Run]
    records: int
    """Spans and log records, whether or not they belong to a run."""
    silent_repeats: int
    exit_status: int
    """The first that was not zero."""
    by_proxy: bool
    hint: str
    """What to try if nothing came."""
    replayed_ref: str | None
    misses: Sequence[str]
    """Why each request that could not be replayed had no answer."""


def capture_command(
    command: Sequence[str],
    reader: Reader,
    *,
    runs: int,
    ref: str | None,
    label: str | None,
    env_files: Sequence[Path],
    redact: Sequence[str] | None,
    mode: CaptureMode = "auto",
    replay: str | None = None,
    forward: bool = False,
) -> Captured:
    inherited = {**os.environ, **read_env_files(env_files), **label_variables(label)}
    # A run that replay cannot answer fails. Among the commit's real runs, it would read as a regression.
    label = label or ("replay" if replay and not ref else None)
    ref = labelled(
        ref or resource_attributes(inherited).get("agentdiff.ref") or current_ref() or NO_REF, label
    )
    launch = Launch(ref=ref, workspace=project_root(), cwd=Path.cwd(), inherited=inherited, command=command)
    capturer = Capturer(
        reader, SourceChoice(mode), env=inherited, redact=redact, forward=forward, replays=replay is not None
    )
    replayed_ref = None if replay is None else reader.resolve(replay)
    entries = _recorded(capturer, replayed_ref) if replayed_ref else None
    before = _records_at(reader, ref)
    statuses: list[int] = []
    made: list[list[Run]] = []
    misses: list[str] = []
    with interruption() as stop, capturer:
        while len(statuses) < runs and not stop.is_set():
            if runs > 1:
                say(f"[{len(statuses) + 1}/{runs}] {' '.join(command)}", style="dim")
            player = Player(entries, str(launch.workspace), is_offline=True) if entries else None
            with capturer.repeat(launch, stop, player) as repeat:
                statuses.append(_in_foreground(command, repeat.env, stop))
                made.append(repeat.finish(was_stopped=stop.is_set()))
            misses += player.misses if player else []
    own = [run for repeat_runs in made for run in repeat_runs]
    status = next(filter(None, statuses), ExitStatus.CANNOT_COMPARE if misses else 0)
    return Captured(
        ref=next((run.ref for run in own if run.ref), ref),
        runs=own,
        records=0 if own or capturer.choice.uses_proxy else _records_at(reader, ref) - before,
        silent_repeats=made.count([]),
        exit_status=ExitStatus.INTERRUPTED if stop.is_set() else status,
        by_proxy=capturer.choice.uses_proxy,
        hint=capturer.nothing_came_hint,
        replayed_ref=replayed_ref,
        misses=misses,
    )


def _recorded(capturer: Capturer, ref: str) -> list[RecordedCall]:
    if not (entries := capturer.recordings.of_ref(ref)):
        raise AgentdiffError(
            f"--replay: this machine has no recorded responses of {ref}. Record some with "
            "`agentdiff exec --capture proxy`. Responses that --redact would change are never recorded."
        )
    return entries


def describe_capture(captured: Captured) -> str:
    runs = captured.runs
    if not runs and captured.records > 0:
        return (
            f"Captured {plural(captured.records, 'record')} but no runs: none is a model request, "
            f"tool call or agent. `agentdiff doctor` says what is missing.\n{captured.hint}"
        )
    if not runs:
        return f"Captured no spans. {captured.hint}"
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
    route = ", through the proxy" if captured.by_proxy else ""
    lines = [f"Captured {plural(len(runs), 'run')} of {tasks} at {captured.ref}{route}: {', '.join(parts)}."]
    if captured.misses:
        more = f" {plural(len(captured.misses) - 1, 'later request')} had none either." * (
            len(captured.misses) > 1
        )
        lines.append(f"Replaying {captured.replayed_ref}: {captured.misses[0]}.{more}")
    elif captured.replayed_ref:
        lines.append(f"Every response was replayed from {captured.replayed_ref}, so nothing was paid.")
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
