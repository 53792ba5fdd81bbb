"""Narrowing a cohort by service, agent, task, time or any attribute."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from difflib import get_close_matches
from fnmatch import fnmatchcase
from functools import partial
from typing import TYPE_CHECKING

from msgspec.structs import replace

from agentdiff.model.errors import AgentdiffError, ComparisonError
from agentdiff.model.run import Cohort, Run

if TYPE_CHECKING:
    from agentdiff.model.table import Coded, RunTable

_OWN_FIELDS = ("service", "agent", "task", "model")
_CONDITION = re.compile(r"\s*(.+?)\s*(!?=)\s*(.*?)\s*", re.DOTALL)
_AGE = re.compile(r"(\d{1,5})\s*([mhdw])")
_AGE_UNITS = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


@dataclass(frozen=True)
class Condition:
    """`key` is `service`, `agent`, `task`, `model` or an attribute. `pattern` may hold `*`."""

    key: str
    pattern: str
    negated: bool = False

    def __str__(self) -> str:
        return f"{self.key}{'!=' if self.negated else '='}{self.pattern}"

    def matches(self, values: Sequence[str]) -> bool:
        return any(matches(value, self.pattern) for value in values)


@dataclass(frozen=True, kw_only=True)
class Selection:
    """Conditions on one key are alternatives. Different keys, and all negated conditions, must hold."""

    conditions: Sequence[Condition] = ()
    since: datetime | None = None
    until: datetime | None = None

    @classmethod
    def parse(
        cls, where: Sequence[str] = (), *, since: str | None = None, until: str | None = None
    ) -> "Selection":
        """From `KEY=VALUE` or `KEY!=VALUE` texts, and times that are ISO 8601 or an age such as `24h`."""
        return cls(
            conditions=[_condition(text) for text in where],
            since=_time(since) if since else None,
            until=_time(until) if until else None,
        )

    @property
    def attributes(self) -> tuple[str, ...]:
        """The keys that `Run.attributes` must hold."""
        return tuple(dict.fromkeys(c.key for c in self.conditions if c.key not in _OWN_FIELDS))

    def __str__(self) -> str:
        times = {"since": self.since, "until": self.until}
        bounds = [f"{word} {time:%Y-%m-%d %H:%M}" for word, time in times.items() if time]
        return ", ".join([*map(str, self.conditions), *bounds])

    @property
    def period(self) -> tuple[float, float]:
        """The times selected, in nanoseconds."""
        first = self.since.timestamp() * 1e9 if self.since else float("-inf")
        return first, self.until.timestamp() * 1e9 if self.until else float("inf")

    def apply(self, cohort: Cohort) -> Cohort:
        """The runs selected. Selecting none is an error that says which condition found nothing."""
        from agentdiff.model.table import RunTable  # It imports numpy, and settings are read without it.

        runs = RunTable.of(cohort.runs)
        for key in dict.fromkeys(condition.key for condition in self.conditions):
            on_key = [condition for condition in self.conditions if condition.key == key]
            values = values_in(runs, key)
            kept = runs.take(values.test(partial(_satisfies, on_key)))
            if runs and not kept:
                raise ComparisonError(_nothing_matches(cohort.ref, on_key, values.values))
            runs = kept
        if self.since or self.until:
            (first, last), starts = self.period, runs.numbers("start_ns")
            if not (runs := runs.take((first <= starts) & (starts < last))):
                raise ComparisonError(f"no run of {cohort.ref} is selected by: {self}")
        return replace(cohort, runs=runs if isinstance(cohort.runs, RunTable) else list(runs))


def matches(text: str, pattern: str) -> bool:
    """Whether `text` fits `pattern`, in which only `*` is special: names hold brackets and question marks."""
    return fnmatchcase(text, pattern.replace("[", "[[]").replace("?", "[?]"))


def models_of(run: Run) -> tuple[str, ...]:
    """The models that a run asked, in the order of their first use."""
    return tuple(dict.fromkeys([step.name for step in run.steps if step.kind == "llm" and step.name]))


def values_in(runs: "RunTable", key: str) -> "Coded":
    """What each run says for `key`, as a tuple: one of its own fields, else an attribute."""
    if key == "model":
        return runs.column(models_of)
    values = (
        runs.column(key) if key in _OWN_FIELDS else runs.column("attributes").map(lambda own: own.get(key))
    )
    return values.map(lambda value: () if value is None else (str(value),))


def _satisfies(conditions: list[Condition], values: Sequence[str]) -> bool:
    wanted = [condition.matches(values) for condition in conditions if not condition.negated]
    refused = any(condition.matches(values) for condition in conditions if condition.negated)
    return not refused and (not wanted or any(wanted))


def _nothing_matches(ref: str, conditions: list[Condition], present: Sequence[Sequence[str]]) -> str:
    key = conditions[0].key
    seen = sorted({value for values in present for value in values})
    near = get_close_matches(conditions[0].pattern, seen[:1000], n=5, cutoff=0)
    hint = f"Values of {key} there: {', '.join(near)}" if near else f"None of its runs has {key}"
    return f"no run of {ref} has {' or '.join(map(str, conditions))}. {hint}"


def _condition(text: str) -> Condition:
    found = _CONDITION.fullmatch(text)
    if found is None:
        raise AgentdiffError(f"'{text}' is not a condition. Write KEY=VALUE or KEY!=VALUE")
    return Condition(found[1], found[3], negated=found[2] == "!=")


def _time(text: str) -> datetime:
    if age := _AGE.fullmatch(text.strip()):
        return datetime.now(UTC) - timedelta(**{_AGE_UNITS[age[2]]: int(age[1])})
    try:
        time = datetime.fromisoformat(text.strip())
    except ValueError:
        raise AgentdiffError(
            f"'{text}' is not a time. Write 2026-03-01, 2026-03-01T14:00Z, or an age such as 90m, 24h or 7d"
        ) from None
    return time if time.tzinfo else time.replace(tzinfo=UTC)
