"""All that one execution of the agent's command sends through the proxy."""

import secrets
import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import msgspec

from agentdiff.capture.announcing.client import ADDRESS_VARIABLE
from agentdiff.capture.proxy.calls import Call, Task
from agentdiff.capture.proxy.keys import without_keys
from agentdiff.capture.proxy.replay.player import Player
from agentdiff.capture.proxy.upstreams import Upstream
from agentdiff.model.run import Step


class Announcement(msgspec.Struct, kw_only=True):
    """What `announcing.client` sends when a task begins, resumes or ends."""

    name: str
    run_id: str
    trace_id: str
    span_id: str
    workspace: str | None = None
    passed: bool | None = None
    reason: str | None = None
    is_running: bool = True
    has_ended: bool = False


class SpendLimit:
    """Shared by all the repeats of one invocation."""

    def __init__(self, usd: float, price: Callable[[Step], float | None]) -> None:
        self.usd = usd
        self._price = price
        self._spent: dict[object, float] = {}

    @property
    def is_crossed(self) -> bool:
        return sum(list(self._spent.values())) > self.usd

    def charge(self, account: object, call: Call) -> None:
        if call.api.operation and not call.is_replayed:
            self._spent[account] = self._spent.get(account, 0) + (self._price(call.as_step()) or 0)

    def settle(self, account: object, usd: float) -> None:
        """Replace what was charged to `account` by what its finished runs are known to have cost."""
        self._spent[account] = max(usd, self._spent.get(account, 0))


@dataclass(kw_only=True, eq=False)
class Traffic:
    repeat: str
    upstreams: Sequence[Upstream]
    select: Callable[[Iterable[str]], list[str]] = list
    """Picks the tasks that are to run."""
    player: Player | None = None
    limit: SpendLimit | None = None

    secret: str = field(default_factory=lambda: secrets.token_hex(12))
    """The first part of every path, which keeps other users of the machine out."""
    calls: list[Call] = field(default_factory=list)
    tasks: dict[str, Task] = field(default_factory=dict)
    unread: set[str] = field(default_factory=set)
    """The endpoints, of no known API, that requests were passed on to."""
    keys: set[str] = field(default_factory=set, repr=False)
    """The credentials that its requests carried, which are kept out of all that is stored."""
    is_recording: bool = True
    over_spend: threading.Event = field(default_factory=threading.Event)
    """Set when a request has been refused because of the spend limit."""
    _running: dict[str, Task] = field(default_factory=dict)

    def variables(self, origin: str) -> dict[str, str]:
        """The variables that send an agent here. A process that runs tasks swaps lane `0` for its own."""
        lane = f"{origin}/{self.secret}/0"
        redirected = {
            each.variable: each.address_under(f"{lane}/{n}") for n, each in enumerate(self.upstreams)
        }
        return redirected | {ADDRESS_VARIABLE: lane}

    def running_in(self, lane: str) -> Task | None:
        return self._running.get(lane)

    def announce(self, lane: str, said: Announcement) -> Mapping[str, bool]:
        ids = {"run_id": said.run_id, "trace_id": said.trace_id, "span_id": said.span_id}
        task = self.tasks.setdefault(said.span_id, Task(name=said.name, workspace=said.workspace, **ids))  # type: ignore[arg-type]
        self._running.pop(lane, None)
        if said.has_ended:
            task.passed, task.end_ns = said.passed, time.time_ns()
            task.failed_checks = [without_keys(said.reason, self.keys)] if said.reason else []
        elif said.is_running:
            self._running[lane] = task
        return {
            "called_model": any(call.task is task and call.api.operation for call in reversed(self.calls))
        }
