"""The tags that a record was given outright: on itself, else on its resource."""

import re
from typing import NamedTuple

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


class Tags(NamedTuple):
    ref: str | None
    run_id: str | None
    task: str | None
    repeat: str | None


# Records come in batches that share one origin, and few have tags of their own.
_latest: tuple[Origin | None, Tags] = (None, Tags(None, None, None, None))


def tags_of(record: Record) -> Tags:
    global _latest
    if not _KEYS.isdisjoint(record.attributes):
        return _read(
            record.origin.resource
            | {k: v for k, v in unquoted(record.attributes).items() if k in _KEYS and label(v)}
        )
    origin, tags = _latest
    if origin is not record.origin:
        tags = _read(record.origin.resource)
        _latest = (record.origin, tags)
    return tags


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
