"""The collector's log: a line for each event, as text for people or as JSON for machines."""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime

_LOGGER = logging.getLogger("agentdiff.collector")


@dataclass(frozen=True)
class _Event:
    name: str
    fields: dict[str, object]

    def __str__(self) -> str:
        # JSON's quoting also keeps a sender's control characters away from the terminal.
        return " ".join([self.name, *(f"{key}={json.dumps(value)}" for key, value in self.fields.items())])


def log(level: int, event: str, error: BaseException | None = None, **fields: object) -> None:
    _LOGGER.log(level, _Event(event, fields), exc_info=error)


@contextmanager
def logging_to_stderr(*, as_json: bool) -> Iterator[None]:
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(as_json=as_json))
    _LOGGER.addHandler(handler)
    _LOGGER.setLevel(logging.INFO)
    try:
        yield
    finally:
        _LOGGER.removeHandler(handler)


class _Formatter(logging.Formatter):
    def __init__(self, *, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        level, event = record.levelname.lower(), record.msg
        if not (self._as_json and isinstance(event, _Event)):
            return f"{time} {level} {super().format(record)}"
        traceback = {"traceback": self.formatException(record.exc_info)} if record.exc_info else {}
        return json.dumps({"time": time, "level": level, "event": event.name, **event.fields, **traceback})
