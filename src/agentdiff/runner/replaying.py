"""`run --replay`: pairs each repeat of head with one of base, and sums up what that saved."""

import threading
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from agentdiff.capture.proxy.replay.player import Player
from agentdiff.capture.proxy.replay.recording import RecordedCall
from agentdiff.diff.report import Note
from agentdiff.model.numbers import count, dollars, plural
from agentdiff.model.replay import Difference, Replay, TaskReplay, describe_difference
from agentdiff.model.run import Run
from agentdiff.runner.health import RepeatResult
from agentdiff.runner.plan import Side
from agentdiff.runner.process.capturing import Capturer, RepeatCapture


@dataclass(frozen=True, kw_only=True)
class _ReplayedRun:
    task: str | None
    requests: int
    difference: Difference | None
    costs: Sequence[float | None]
    """Of each replayed request."""
    tokens: Sequence[int | None]


class Replayer:
    def __init__(self, capturer: Capturer) -> None:
        self._capturer = capturer
        self._entries: dict[str, list[RecordedCall]] = {}
        self._waiting: list[RepeatResult] = []
        self._played: set[tuple[Side, str]] = set()
        self._runs: dict[str, list[_ReplayedRun]] = {}
        self._lock = threading.Lock()

    def offer(self, results: Sequence[RepeatResult]) -> None:
        """Name the repeats of both sides so far. Those of base that head has not had yet can be replayed."""
        cached = [result for result in results if result.repeat not in self._entries]
        heard = _response_ids([result for result in cached if result.side.name == "head"])
        self._waiting = [
            result
            for result in results
            if result.side.name == "base" and heard.isdisjoint(_response_ids([result]))
        ]

    def player_for(self, side: Side, workspace: str) -> Player | None:
        if side.name != "head":
            return None
        with self._lock:
            base = next((each for each in self._waiting if (side, each.repeat) not in self._played), None)
            if base is None:
                return Player([], workspace)
            self._played.add((side, base.repeat))
        entries = self._entries.get(base.repeat) or self._capturer.recordings.of_repeat(
            base.side.ref, base.repeat
        )
        if not entries and base.runs:
            self._capturer.warn_once(
                "A repeat of base has no responses to replay. It did not go through the proxy, "
                "or it is cached and --redact kept its responses off the disk."
            )
        return Player(entries, workspace)

    def finished(self, capture: RepeatCapture, player: Player | None, runs: Sequence[Run]) -> float:
        """Take note of a repeat that has ended. Returns the known cost of the requests that it replayed."""
        self._entries[capture.repeat] = [] if player else capture.entries
        if player is None:
            return 0
        tasks = {
            key: run.task
            for run in runs
            for key in (*run.trace_ids, *(s.response_id for s in run.steps))
            if key
        }
        by_run = defaultdict(list)
        for trace in capture.traces:
            by_run[trace.run_id].append(trace)
        self._runs[capture.repeat] = replayed_runs = []
        for traces in by_run.values():
            calls = sorted((call for trace in traces for call in trace.calls), key=lambda call: call.start_ns)
            keys = (traces[0].trace_id, *(call.response.id for call in calls))
            steps = [call.as_step() for call in calls if call.is_replayed]
            if calls:
                replayed_runs.append(
                    _ReplayedRun(
                        task=next(
                            (tasks[key] for key in keys if key in tasks),
                            traces[0].attributes.get("agentdiff.task"),
                        ),
                        requests=len(calls),
                        difference=player.first_difference(calls),
                        costs=[
                            self._capturer.price(step) or (0 if step.is_error else None) for step in steps
                        ],
                        tokens=[
                            0
                            if step.is_error
                            else step.input_tokens and step.input_tokens + (step.output_tokens or 0)
                            for step in steps
                        ],
                    )
                )
        return sum(cost or 0 for run in replayed_runs for cost in run.costs)

    def summary(self, results: Sequence[RepeatResult]) -> Replay:
        runs = [run for result in results for run in self._runs.get(result.repeat, ())]
        costs, tokens = [c for run in runs for c in run.costs], [n for run in runs for n in run.tokens]
        by_task = defaultdict(list)
        # Only compared tasks are named, because only for those does the report know which names are private.
        compared = {run.task for result in results for run in result.runs}
        for run in runs:
            if run.task is not None and run.task in compared:
                by_task[run.task].append(run)
        return Replay(
            requests=sum(run.requests for run in runs),
            replayed_requests=len(costs),
            saved_tokens=None if None in tokens else sum(n or 0 for n in tokens),
            saved_usd=None if None in costs else sum(cost or 0.0 for cost in costs),
            tasks=[_task_replay(task, own) for task, own in sorted(by_task.items())],
        )


def replay_notes(replay: Replay) -> Iterator[Note]:
    saved = [dollars(replay.saved_usd)] if replay.saved_usd else []
    saved += [f"{count(replay.saved_tokens)} tokens"] if replay.saved_tokens else []
    summary = (
        f"Replay answered {replay.replayed_requests} of head's {plural(replay.requests, 'model request')}"
    )
    yield Note(
        kind="replay", summary=f"{summary}, and saved {' and '.join(saved)}." if saved else f"{summary}."
    )
    groups: dict[Difference | None, list[str]] = defaultdict(list)
    for task in replay.tasks:
        groups[task.first_difference].append(task.task)
    for difference, tasks in sorted(groups.items(), key=lambda each: (each[0] is not None, -len(each[1]))):
        what = "sent the same requests as at base"
        if difference:
            what = f"first differed at request {difference.request}: {describe_difference(difference)}"
        yield Note(kind="replay", summary=f"{plural(len(tasks), 'task')} {what}.", tasks=tuple(tasks))


def _task_replay(task: str, runs: Sequence[_ReplayedRun]) -> TaskReplay:
    """Repeats of a task may differ in different places. The commonest place is reported."""
    differences = Counter(run.difference for run in runs if run.difference)
    return TaskReplay(
        task=task,
        requests=sum(run.requests for run in runs),
        replayed_requests=sum(len(run.costs) for run in runs),
        first_difference=min(differences, key=lambda each: (-differences[each], each.request), default=None),
    )


def _response_ids(results: Sequence[RepeatResult]) -> set[str]:
    return {
        step.response_id for each in results for run in each.runs for step in run.steps if step.response_id
    }
