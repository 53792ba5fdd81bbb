"""The tags that a record was given outright: on itself, else on its resource."""

import re
from collections.abc import Callable
from typing import NamedTuple, TypeVar

from agentdiff_collector.normalize.values import first, label, unquoted
from agentdiff_collector.records import Attributes, Origin, Record

_REF = (
    "agentdiff.ref",
    "vcs.ref.head.revision",
    "vcs.repository.ref.revision",
    "git.commit.sha",
    "git.commit.id",
    "git.commit.hash",
    "git.sha",
    "vcs.revision",
    "vcs.commit.id",
    "vercel.sha",
    "mlflow.source.git.commit",
)
_COMMIT = re.compile(r"[0-9a-f]{7,40}|[0-9a-f]{64}")
TASK_KEYS = ("agentdiff.task", "test.case.name")
_KEYS = frozenset({*_REF, *TASK_KEYS, "service.version", "agentdiff.run_id", "agentdiff.repeat"})

T = TypeVar("T")


class Tags(NamedTuple):
    ref: str | None
    run_id: str | None
    task: str | None
    repeat: str | None


def once_per_origin(read: Callable[[Origin], T]) -> Callable[[Origin], T]:
    """Remember the latest answer: records come in batches that share one origin."""
    latest: tuple[Origin, T] | None = None

    def remembered(origin: Origin) -> T:
        nonlocal latest
        known = latest
        if known is None or known[0] is not origin:
            known = latest = (origin, read(origin))
        return known[1]

    return remembered


def tags_of(record: Record) -> Tags:
    if _KEYS.isdisjoint(record.attributes):
        return _of_resource(record.origin)
    own = {key: value for key, value in unquoted(record.attributes).items() if key in _KEYS and label(value)}
    return _read(record.origin.resource | own)


@once_per_origin
def _of_resource(origin: Origin) -> Tags:
    return _read(origin.resource)


def _read(attributes: Attributes) -> Tags:
    return Tags(
        ref=label(first(attributes, _REF)) or _commit(label(attributes.get("service.version"))),
        run_id=label(attributes.get("agentdiff.run_id")),
        task=label(first(attributes, TASK_KEYS)),
        repeat=label(attributes.get("agentdiff.repeat")),
    )


def _commit(version: str | None) -> str | None:
    # Digits alone are a date or a build number, unless they are as long as a whole hash.
    if version and _COMMIT.fullmatch(version) and (len(version) >= 40 or not version.isdigit()):
        return version
    return None
