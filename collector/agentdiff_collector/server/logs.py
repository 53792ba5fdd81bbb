"""The collector's log on stderr: a line for each event, as text for people or as JSON for machines."""

import json
import logging
from datetime import UTC, datetime

from agentdiff_collector.server.monitor import LOGGER


class _Formatter(logging.Formatter):
    def __init__(self, *, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        level, fields = record.levelname.lower(), dict(getattr(record, "fields", {}))
        if record.exc_info:
            fields["traceback"] = self.formatException(record.exc_info)
        if self._as_json:
            return json.dumps({"time": time, "level": level, "event": record.getMessage(), **fields})
        # JSON's quoting also keeps a sender's control characters away from the terminal.
        pairs = "".join(f" {key}={json.dumps(value)}" for key, value in fields.items())
        return f"{time} {level} {record.getMessage()}{pairs}"


def log_to_stderr(*, as_json: bool) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(as_json=as_json))
    LOGGER.handlers = [handler]
    LOGGER.setLevel(logging.INFO)
    LOGGER.propagate = False
