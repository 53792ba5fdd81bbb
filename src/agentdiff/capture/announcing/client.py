"""The announcements, which are small JSON requests to the proxy."""

from __future__ import annotations

import json
import os
import secrets
from http.client import HTTPConnection, HTTPException
from typing import Any
from urllib.parse import urlsplit

ADDRESS_VARIABLE = "AGENTDIFF_PROXY_URL"
IN_TASK_VARIABLE = "AGENTDIFF_IN_TASK"
"""Set during a task, so that a pytest which the agent itself starts does not announce tasks of its own."""


class Announcer:
    def __init__(self, address: str) -> None:
        self._address = urlsplit(address)
        self._task: dict[str, Any] | None = None

    @classmethod
    def for_this_process(cls) -> Announcer | None:
        """Give this process and its children an address of their own, if a proxy is listening.

        Clients read their base URL once, so this has to happen before the agent's code is imported.
        """
        shared = os.environ.get(ADDRESS_VARIABLE)
        if not shared or os.environ.get(IN_TASK_VARIABLE):
            return None
        own = f"{shared.rpartition('/')[0]}/{secrets.token_hex(4)}"
        for name, value in list(os.environ.items()):
            if value == shared or value.startswith(f"{shared}/"):
                os.environ[name] = own + value[len(shared) :]
        return cls(own)

    def begin(
        self,
        name: str,
        run_id: str | None = None,
        span: tuple[str, str] | None = None,
        workspace: str | None = None,
    ) -> tuple[str, str]:
        """The requests from now on belong to this task. Returns the ids of its trace and its span."""
        span = span or (secrets.token_hex(16), secrets.token_hex(8))
        self._task = {
            "name": name.encode(errors="replace").decode(),
            "run_id": run_id or span[0],
            "trace_id": span[0],
            "span_id": span[1],
            "workspace": workspace,
        }
        os.environ[IN_TASK_VARIABLE] = "1"
        self._announce()
        return span

    def set_running(self, is_running: bool) -> None:
        """Requests that are made while the task is not running belong to no task."""
        self._announce(is_running=is_running)

    def end(self, passed: bool | None = None, reason: str | None = None) -> bool:
        """Returns whether the task sent any model request."""
        answer = self._announce(has_ended=True, passed=passed, reason=reason)
        self._task = None
        os.environ.pop(IN_TASK_VARIABLE, None)
        return bool(answer and answer["called_model"])

    def select(self, names: list[str]) -> set[str]:
        """Those of the tasks that the runner wants run."""
        wanted = self._post("select", names)
        return set(names if wanted is None else wanted)

    def _announce(self, **state: Any) -> Any:
        return self._task and self._post("task", {**self._task, **state})

    def _post(self, route: str, body: Any) -> Any:
        """None if the proxy did not answer. A test must not fail because of that."""
        connection = HTTPConnection(self._address.netloc, timeout=60)
        try:
            connection.request("POST", f"{self._address.path}/{route}", json.dumps(body).encode())
            return json.load(connection.getresponse())
        # Plugins that block sockets raise RuntimeError.
        except (OSError, HTTPException, ValueError, RuntimeError):
            return None
        finally:
            connection.close()
