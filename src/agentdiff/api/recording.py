"""`with agentdiff.record(...)`: a block's spans, saved to a file or to the store."""

import os
import uuid
import warnings
from contextlib import ExitStack
from pathlib import Path
from types import TracebackType
from typing import Self

from msgspec.structs import replace
from opentelemetry import trace

from agentdiff.api.errors import public_errors
from agentdiff.capture.recording.block import BlockCapture
from agentdiff.capture.recording.langchain import CallbackHandler
from agentdiff.model.conventions import SCOPE, present
from agentdiff.model.errors import AgentdiffError
from agentdiff.model.run import Run
from agentdiff.project.config import current_project
from agentdiff.project.git import current_ref, project_root
from agentdiff_collector.normalize import facts_of, tags_of
from agentdiff_collector.otlp.encode import requests_of, to_json
from agentdiff_collector.records import Record

Location = str | os.PathLike[str] | None

_NOTHING = (
    "agentdiff.record saw no model request, tool call or agent. Turn on the framework's OpenTelemetry "
    "instrumentation, pass the recording to LangChain as a callback, or mark tools with @agentdiff.tool."
)


class Recording(CallbackHandler):
    """The value of a `record` block. It is also a LangChain callback handler."""

    def __init__(self, path: Location, capture: BlockCapture, ref: str | None, store: Location) -> None:
        super().__init__()
        # These are read now, since the block may change the working directory or the files that make the ref.
        self._path = None if path is None else Path(path).absolute()
        self._store = current_project().store_location(store) if store is not None or path is None else None
        self._ref, self._checked_out = ref, current_ref() if self._store and not ref else None
        self._workspace = str(project_root())
        with public_errors():
            self._redaction = current_project().redaction()
        self._capture = capture
        self._exit = ExitStack()
        self._records: list[Record] | None = None

    @property
    def runs(self) -> list[Run]:
        """One run, or one for each task that was marked in the block."""
        from agentdiff.runs.scan import runs_from_records

        if self._records is None:
            raise AgentdiffError("a recording has no runs until its block has ended")
        return runs_from_records(self._records, prices=current_project().prices)

    @property
    def run(self) -> Run:
        if len(runs := self.runs) != 1:
            raise AgentdiffError(f"the block recorded {len(runs)} runs; see `runs`" if runs else _NOTHING)
        return runs[0]

    def __enter__(self) -> Self:
        if self._records is not None:
            raise AgentdiffError("a recording is used once; call record again")
        if self._path:
            self._path.parent.mkdir(parents=True, exist_ok=True)
        self._exit.callback(self._save)
        running = self._capture.running(
            trace.get_tracer(SCOPE), "record", {"gen_ai.operation.name": "invoke_workflow"}
        )
        self._exit.enter_context(running)
        self._root = self._capture.root
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, where: TracebackType | None
    ) -> None:
        self._exit.__exit__(kind, error, where)

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, where: TracebackType | None
    ) -> None:
        self.__exit__(kind, error, where)

    def _save(self) -> None:
        traced = self._capture.records()
        self._records = records = self._redaction.apply(self._tagged([*traced, *self._spans_beyond(traced)]))
        if not any(facts_of(record).kind in ("llm", "tool", "agent", "retrieval") for record in records):
            warnings.warn(_NOTHING, stacklevel=4)
        if self._path:
            self._path.write_text(
                "".join(f"{to_json(request)}\n" for request in requests_of(records)), "utf-8"
            )
        if self._store:
            from agentdiff_collector.store import Store

            with public_errors():
                Store.open(self._store, create=True).append(records)

    def _tagged(self, records: list[Record]) -> list[Record]:
        """Adds the tags that `agentdiff exec` would have given, where the spans have none of their own."""
        has_ref = any(tags_of(record).ref for record in records)
        defaults = {
            "agentdiff.ref": None if has_ref else self._checked_out,
            "agentdiff.repeat": uuid.uuid4().hex,
            "agentdiff.workspace": self._workspace,
        }
        given = present({"agentdiff.ref": self._ref})
        return [
            replace(
                record,
                origin=replace(record.origin, resource=present(defaults) | record.origin.resource | given),
            )
            for record in records
        ]


def record(
    path: Location = None,
    run_id: str | None = None,
    *,
    task: str | None = None,
    ref: str | None = None,
    store: Location = None,
) -> Recording:
    """Capture the spans of a `with` or `async with` block as one run, even if the block raises.

    They go to the file `path` as OTLP/JSON, or without one to the store, under `ref` or else the present
    commit. The user's own tracer provider and exporters go on working as before.
    """
    return Recording(path, BlockCapture(task=task, run_id=run_id), ref, store)
