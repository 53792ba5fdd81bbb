"""Child processes that can be timed out or interrupted without leaving any descendant behind."""

import os
import secrets
import signal
import subprocess
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from agentdiff.model.errors import AgentdiffError

_GRACE_SECONDS = 3
_TAIL_BYTES = 8192
# Descendants inherit this variable, so they can be found after their parent is gone.
_MARK = "AGENTDIFF_PROCESS_GROUP"


class Interrupted(Exception):
    """The user asked to stop."""

    def __init__(self) -> None:
        self.at_ns = time.time_ns()


class CannotStart(AgentdiffError):
    def __init__(self, command: Sequence[str], error: OSError) -> None:
        super().__init__(f"cannot run '{command[0]}': {error.strerror}")


@contextmanager
def interruption() -> Iterator[threading.Event]:
    """An event that Ctrl-C, SIGTERM and SIGHUP set. They raise nothing, so no cleanup is ever cut short."""
    asked = threading.Event()
    numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    # Only the main thread may handle signals, and under nohup a hangup is meant to be ignored.
    handled = [
        number for number in numbers if (number, signal.getsignal(number)) != (signal.SIGHUP, signal.SIG_IGN)
    ]
    if threading.current_thread() is not threading.main_thread():
        handled = []
    previous = {number: signal.signal(number, lambda *_: asked.set()) for number in handled}
    try:
        yield asked
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def run_group(
    command: Sequence[str],
    *,
    cwd: Path,
    env: Mapping[str, str],
    stdout: Path,
    stderr: Path,
    timeout: float,
    stop: threading.Event,
) -> int | None:
    """Run `command`, then end all that it started. Returns its exit status, or None on a timeout."""
    mark = secrets.token_hex(8)
    with stdout.open("ab") as out, stderr.open("ab") as err:
        try:
            child = subprocess.Popen(
                command,
                cwd=cwd,
                env={**env, _MARK: mark},
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                start_new_session=True,
            )
        except OSError as error:
            raise CannotStart(command, error) from error
    deadline = time.monotonic() + timeout
    try:
        while child.poll() is None and time.monotonic() < deadline:
            if stop.wait(0.02):
                raise Interrupted
        return child.returncode
    finally:
        # A descendant that has both left the group and dropped the variable is found only by its parent.
        descendants = _descendants(child) if child.poll() is None else []
        _end_group(child)
        _end_each({*descendants, *_marked(mark)})


def _end_group(child: subprocess.Popen[bytes]) -> None:
    # SIGINT comes first because Python and most harnesses flush their finished spans on it, not on SIGTERM.
    # An empty group is ProcessLookupError, or PermissionError on macOS.
    with suppress(ProcessLookupError, PermissionError):
        for number, grace in ((signal.SIGINT, _GRACE_SECONDS), (signal.SIGTERM, 0.2)):
            os.killpg(child.pid, number)
            with suppress(subprocess.TimeoutExpired):
                child.wait(grace)
        os.killpg(child.pid, signal.SIGKILL)
    child.wait()


def _descendants(child: subprocess.Popen[bytes]) -> list[psutil.Process]:
    try:
        return psutil.Process(child.pid).children(recursive=True)
    except psutil.Error:
        return []


def _marked(mark: str) -> list[psutil.Process]:
    started, found = psutil.Process().create_time(), []
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            if process.create_time() >= started and process.environ().get(_MARK) == mark:
                found.append(process)
    return found


def _end_each(processes: set[psutil.Process]) -> None:
    """For the processes that started a session of their own, and so got none of the group's signals."""
    for number in (signal.SIGTERM, signal.SIGKILL):
        for process in processes:
            with suppress(psutil.Error):
                process.send_signal(number)
        psutil.wait_procs(processes, timeout=0.2)


def tail(log: Path, lines: int = 20) -> str:
    """The last lines of a log of any size."""
    with log.open("rb") as file:
        file.seek(max(0, log.stat().st_size - _TAIL_BYTES))
        return "\n".join(file.read().decode(errors="replace").strip().splitlines()[-lines:])
