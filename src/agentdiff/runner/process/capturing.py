"""Captures the repeats of a command: gives each its environment, and afterwards stores and reads its runs."""

import tempfile
import threading
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

from agentdiff.capture.proxy.apis import openai_chat
from agentdiff.capture.proxy.replay.player import Player
from agentdiff.capture.proxy.replay.recording import RecordedCall, Recordings, entry_of, may_be_stored
from agentdiff.capture.proxy.server import Proxy, running_proxy
from agentdiff.capture.proxy.spans import Trace, spans_of, traces_of
from agentdiff.capture.proxy.traffic import SpendLimit, Traffic
from agentdiff.model.numbers import some
from agentdiff.model.run import Run, Step
from agentdiff.model.tasks import is_selected
from agentdiff.model.terminal import say
from agentdiff.project.config import current_project
from agentdiff.runner.process.collecting import collector_for, forwarding, runs_of, say_what_is_replaced
from agentdiff.runner.process.environment import NO_SPANS_HINT, child_environment, new_repeat
from agentdiff.runner.process.redirecting import (
    NO_REQUESTS_HINT,
    install_pytest_plugin,
    redirected,
    upstreams_for,
)
from agentdiff.runner.process.source import SourceChoice
from agentdiff.runs.prices import priced
from agentdiff.runs.scan import Reader
from agentdiff_collector.otlp import Signal, protobuf_items
from agentdiff_collector.otlp.encode import requests_of
from agentdiff_collector.records import Record
from agentdiff_collector.server.batch import Batch

# Each request's span repeats the history, so the spans of a long conversation are written a few at a time.
_SPANS_AT_ONCE = 200


@dataclass(frozen=True, kw_only=True)
class Launch:
    """What one repeat runs, and where."""

    ref: str
    workspace: Path
    cwd: Path
    inherited: Mapping[str, str]
    command: Sequence[str] = ()
    tasks: Sequence[str] = ()
    side: Hashable = None


class Capturer:
    """What the repeats of one invocation share. The proxy starts only if a repeat needs it."""

    def __init__(
        self,
        reader: Reader,
        choice: SourceChoice,
        *,
        env: Mapping[str, str],
        redact: Sequence[str] | None = None,
        forward: bool = False,
        max_spend: float | None = None,
        replays: bool = False,
    ) -> None:
        """With `replays`, every repeat goes through the proxy, even if its runs come from its own spans."""
        self.reader, self.choice, self.replays = reader, choice, replays
        self.redaction, self._prices = current_project().redaction(redact), current_project().prices
        self.limit = None if max_spend is None else SpendLimit(max_spend, self.price)
        self._env, self._redact, self._forward = env, redact, forward
        self._stack, self._lock = ExitStack(), threading.RLock()
        self._said: set[str] = set()
        self._has_proxy = False

    def __enter__(self) -> "Capturer":
        location = self.reader.store.location
        with ExitStack() as stack:
            self._forwarder = (
                stack.enter_context(forwarding(self._env, self.redaction)) if self._forward else None
            )
            say_what_is_replaced(self._env, location, is_forwarded=self._forward)
            self._endpoint = stack.enter_context(collector_for(location, self._redact, self._forwarder))
            self._folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="agentdiff-capture-")))
            install_pytest_plugin(self._folder)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    @property
    def recordings(self) -> Recordings:
        return Recordings(self.reader.store.cache_dir / "replay")

    @property
    def nothing_came_hint(self) -> str:
        if not self._has_proxy:
            return f"{NO_SPANS_HINT} An agent with no tracing needs --capture proxy."
        return NO_REQUESTS_HINT if self.choice.uses_proxy else f"{NO_SPANS_HINT}\n{NO_REQUESTS_HINT}"

    def price(self, request: Step) -> float | None:
        return priced([Run(task="", steps=[request])], self._prices)[0].steps[0].cost_usd

    @contextmanager
    def repeat(
        self, launch: Launch, stop: threading.Event, player: Player | None = None
    ) -> Iterator["RepeatCapture"]:
        """Capture one execution of the command, which has to happen inside the block."""
        capture = RepeatCapture(self, launch, stop, player)
        with ExitStack() as stack:
            with self._lock:
                endpoint = self._set_aside[0] if capture.source == "proxy" else self._endpoint
                proxy = self._proxy if capture.traffic else None
            capture.env = child_environment(
                endpoint,
                ref=launch.ref,
                repeat=capture.repeat,
                workspace=launch.workspace,
                tasks=launch.tasks,
                inherited=launch.inherited,
            )
            if proxy and capture.traffic:
                variables = stack.enter_context(proxy.serving(capture.traffic))
                is_offline = bool(player and player.is_offline)
                capture.env = redirected(capture.env, variables, self._folder, is_offline=is_offline)
            yield capture

    @cached_property
    def _proxy(self) -> Proxy:
        self._has_proxy = True
        return self._stack.enter_context(running_proxy())

    @cached_property
    def _set_aside(self) -> tuple[str, Reader]:
        """A temporary store for the agent's own spans while the proxy is the source, so none counts twice."""
        location = str(self._folder / "own-spans")
        endpoint = self._stack.enter_context(collector_for(location, self._redact, self._forwarder))
        return endpoint, Reader(location)

    def runs_of(self, repeat: str, ref: str, *, set_aside: bool = False) -> list[Run]:
        with self._lock:
            return runs_of([repeat], self._set_aside[1] if set_aside else self.reader, ref)

    def stop_recording(self, traffic: Traffic) -> None:
        self._proxy.stop_recording(traffic)

    def store(self, records: Iterator[Record], *, forward: bool = False) -> None:
        while some_records := list(islice(records, _SPANS_AT_ONCE)):
            if forward and self._forwarder:
                body = requests_of(some_records)[0].SerializeToString()
                self._forwarder.offer(Batch(Signal.TRACES, body, protobuf_items, {}))
            self.reader.store.append(self.redaction.apply(some_records))

    def warn_once(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            say(message, style="yellow")


class RepeatCapture:
    def __init__(
        self, capturer: Capturer, launch: Launch, stop: threading.Event, player: Player | None
    ) -> None:
        self.repeat = new_repeat()
        self.source = capturer.choice.source_for(launch.side)
        self.env: dict[str, str] = {}
        self.stop = _StopOrOverSpend(stop)
        """Set when the process should be ended."""
        self.by_proxy = self.source == "proxy"
        self.traces: list[Trace] = []
        self.entries: list[RecordedCall] = []
        """Its responses, for a later repeat to replay."""
        self.traffic: Traffic | None = None
        if self.source != "spans" or capturer.replays:
            self.traffic = Traffic(
                repeat=self.repeat,
                upstreams=upstreams_for(launch.inherited, launch.command, launch.cwd, launch.workspace),
                select=lambda names: [name for name in names if is_selected(name, launch.tasks)],
                player=player,
                limit=capturer.limit,
                over_spend=self.stop,
            )
        self._capturer, self._launch, self._player = capturer, launch, player

    @property
    def refused_ns(self) -> int | None:
        """When the spend limit first turned a request down."""
        calls = self.traffic.calls if self.traffic else ()
        return next((call.start_ns for call in calls if call.is_refused), None)

    def finish(self, *, was_stopped: bool = False) -> list[Run]:
        """Call this once the process has ended. It stores what the proxy heard, and returns the runs."""
        capturer, launch, traffic = self._capturer, self._launch, self.traffic
        own = capturer.runs_of(self.repeat, launch.ref, set_aside=self.by_proxy)
        if own:
            capturer.choice.saw_spans(launch.side)
        if traffic is None:
            return own
        capturer.stop_recording(traffic)
        if self.source == "either" and any(call.api.operation for call in traffic.calls):
            if not own:
                self.by_proxy = True
                capturer.choice.saw_only_requests()
            elif not any(run.llm_calls for run in own):
                capturer.warn_once(
                    "The agent's spans show none of its model requests. --capture proxy would."
                )
        if self.by_proxy or capturer.replays:
            self.traces = traces_of(traffic.calls, list(traffic.tasks.values()), own)
            self._keep_for_replay(traffic)
        if self.by_proxy or not own:
            self._warn_of_gaps(traffic)
        if not self.by_proxy:
            return own
        tags = {"ref": launch.ref, "repeat": self.repeat, "workspace": str(launch.workspace)}
        resource = {f"agentdiff.{name}": value for name, value in tags.items()}
        spans = (span for each in self.traces for span in spans_of(each, resource, was_stopped=was_stopped))
        # An agent that exports spans has had those forwarded already.
        capturer.store(spans, forward=not own)
        return self.runs()

    def runs(self) -> list[Run]:
        return self._capturer.runs_of(self.repeat, self._launch.ref)

    def _keep_for_replay(self, traffic: Traffic) -> None:
        if self._player and self._player.is_offline:
            return
        runs = {call: trace.run_id for trace in self.traces for call in trace.calls}
        made = {call: entry_of(call, runs.get(call), str(self._launch.workspace)) for call in traffic.calls}
        entries = {call: entry for call, entry in made.items() if entry}
        self.entries = list(entries.values())
        storable = [
            entry for call, entry in entries.items() if may_be_stored(call, entry, self._capturer.redaction)
        ]
        self._capturer.recordings.save(self._launch.ref, self.repeat, storable)

    def _warn_of_gaps(self, traffic: Traffic) -> None:
        if traffic.unread:
            self._capturer.warn_once(
                f"The proxy cannot read {some(sorted(traffic.unread))}. Such requests are only passed on."
            )
        if any(
            call.api is openai_chat.API
            and call.is_streamed
            and not call.error
            and call.response.usage.input is None
            for call in traffic.calls
        ):
            self._capturer.warn_once(
                "Some streamed responses reported no tokens. To get them, send "
                'stream_options={"include_usage": true}, or in LangChain set stream_usage=True.'
            )


class _StopOrOverSpend(threading.Event):
    def __init__(self, stop: threading.Event) -> None:
        super().__init__()
        self._stop = stop

    def wait(self, timeout: float | None = None) -> bool:
        return self.is_set() or self._stop.wait(timeout) or self.is_set()
