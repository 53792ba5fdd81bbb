"""Hands out recorded responses, and says how a request that has none differs from those that were recorded.

Whether a request is replayed depends on the requests alone, and never on what the recorded response says. So
a replayed response is as fair a sample of the model as a new one. Each is used once, which keeps the runs of
one side independent of each other.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from agentdiff.capture.proxy.calls import Call
from agentdiff.capture.proxy.replay.recording import (
    MaskedRequest,
    MaskedSection,
    RecordedCall,
    describe_request,
)
from agentdiff.capture.proxy.replay.volatile import may_stand_for, translated
from agentdiff.model.replay import Difference, DifferenceKind, describe_difference


class Player:
    def __init__(self, entries: Sequence[RecordedCall], workspace: str, *, is_offline: bool = False) -> None:
        self.is_offline = is_offline
        self.misses: list[str] = []
        """When offline, a sentence for each request that had no answer."""
        self._entries, self._workspace = entries, workspace
        self._unused: dict[tuple[Any, ...], list[RecordedCall]] = defaultdict(list)
        for entry in entries:
            self._unused[entry.request.task, entry.request.key].append(entry)
        self._used: dict[Call, RecordedCall] = {}
        self._runs_begun: set[str | None] = set()
        self._replacements: dict[str | None, dict[str, str]] = defaultdict(dict)
        self._counts: Counter[str | None] = Counter()

    def answer(self, call: Call) -> RecordedCall | None:
        """The response to the same request, with this request's ids, dates and paths in it."""
        request = describe_request(call, self._workspace)
        self._counts[request.task] += 1
        unused = [] if call.is_stateful else self._unused[request.task, request.key]
        fitting = [(e, new) for e in unused if (new := _replacements(e.request, request)) is not None]
        if not fitting:
            return None
        # Conversations that differ only in their ids are told apart by those ids.
        entry, replacements = min(
            fitting, key=lambda each: (len(each[1]), each[0].run not in self._runs_begun)
        )
        unused.remove(entry)
        self._used[call], call.is_replayed = entry, True
        self._runs_begun.add(entry.run)
        # A request that builds on a stored response does not repeat the values that it was shown earlier.
        self._replacements[entry.run] |= replacements
        return replace(entry, body=translated(entry.body, self._replacements[entry.run]))

    def explain_miss(self, call: Call | None, target: str) -> str:
        if call is None:
            reason = f"there is no recorded answer to {target}, which is not a model request"
        else:
            request = describe_request(call, self._workspace)
            difference = self._difference(request, self._counts[request.task])
            where = f" of {request.task}" if request.task else ""
            reason = f"there is no recorded answer to request {difference.request}{where}: "
            reason += describe_difference(difference)
        self.misses.append(reason)
        return reason

    def first_difference(self, calls: Sequence[Call]) -> Difference | None:
        """Where the calls of one run first left the recording, if they did."""
        for number, call in enumerate(calls, 1):
            if not call.is_replayed:
                earlier = {self._used[each].run for each in calls[: number - 1]}
                return self._difference(describe_request(call, self._workspace), number, earlier)
        runs = {self._used[call].run for call in calls}
        if any(entry.run in runs for unused in self._unused.values() for entry in unused):
            return Difference(request=len(calls) + 1, kind="missing_request")
        return None

    def _difference(
        self, request: MaskedRequest, number: int, runs: set[str | None] | None = None
    ) -> Difference:
        """Compares with the most similar unused request. If `runs` are given, it is one of theirs."""
        used = set(self._used.values())
        similar = [
            _differences(entry.request, request)
            for entry in self._entries
            if entry not in used
            and (entry.request.task, entry.request.path) == (request.task, request.path)
            and (not runs or entry.run in runs)
        ]
        found = min(similar, key=len, default=[])
        kind, subject = found[0] if found else ("extra_request", None)
        return Difference(request=number, kind=kind, subject=subject)


def _replacements(old: MaskedRequest, new: MaskedRequest) -> dict[str, str] | None:
    """The new value for each old one that differs. None unless they correspond one to one."""
    pairs = set(zip(old.values, new.values, strict=True))
    if not len(pairs) == len(set(old.values)) == len(set(new.values)):
        # Two readings of a clock may be equal in one run and not in the other.
        ids = {(before, after) for before, after in pairs if ":" not in before}
        if not len(ids) == len({before for before, _ in ids}) == len({after for _, after in ids}):
            return None
    if not all(may_stand_for(before, old.time_ns, after, new.time_ns) for before, after in pairs):
        return None
    return {before: after for before, after in sorted(pairs) if before != after}


def _differences(old: MaskedRequest, new: MaskedRequest) -> list[tuple[DifferenceKind, str | None]]:
    """The fields that only one of the two has, those of the new request first."""

    def has(request: MaskedRequest, field: MaskedSection, time_ns: int) -> bool:
        return any(
            other.content.digest == field.content.digest
            and all(
                may_stand_for(theirs, request.time_ns, ours, time_ns)
                for theirs, ours in zip(other.content.values, field.content.values, strict=True)
            )
            for other in request.fields
        )

    changed = [field for field in new.fields if not has(old, field, new.time_ns)]
    changed += [field for field in old.fields if not has(new, field, old.time_ns)]
    found = [(field.kind, field.subject) for field in changed]
    # The same fields in another order, or with ids that do not correspond.
    tools = [
        [field.subject for field in each.fields if field.kind == "tool_definition"] for each in (old, new)
    ]
    return found or [("tool_definition" if tools[0] != tools[1] else "message", None)]
