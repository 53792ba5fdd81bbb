"""What can be made of a ref's runs and cached, and the first such product: the runs themselves."""

from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import msgspec
from msgspec.structs import force_setattr, replace

from agentdiff.model.run import Run, Step

T = TypeVar("T")

_RUNS_PER_CHUNK = 2000


class StoredRun(msgspec.Struct, array_like=True, gc=False):
    run: Run
    packed_ids: bytes

    @property
    def record_ids(self) -> Sequence[int]:
        return array("q", self.packed_ids)


@dataclass(frozen=True, kw_only=True)
class Product(Generic[T]):
    """It is cached in chunks, so that its encoding is never all in memory."""

    name: str
    make: Callable[[list[StoredRun]], T]
    encode: Callable[[T], Iterable[bytes]]
    decode: Callable[[Iterable[bytes]], T]


class Sharer:
    """Makes equal values one object. Every request repeats its prompt and tools, which is most of a run."""

    def __init__(self) -> None:
        self._known: dict[Any, Any] = {}
        self._prompt: str | None = None

    def share(self, steps: Iterable[Step]) -> None:
        known = self._known.setdefault
        for step in steps:
            force_setattr(step, "name", known(step.name, step.name))
            force_setattr(step, "agent", known(step.agent, step.agent))
            if step.kind == "llm":
                force_setattr(step, "provider", known(step.provider, step.provider))
                # Most often it is the last one again, and comparing is quicker than hashing.
                if step.system_prompt != self._prompt:
                    self._prompt = known(step.system_prompt, step.system_prompt)
                force_setattr(step, "system_prompt", self._prompt)
                force_setattr(step, "tool_definitions", known(step.tool_definitions, step.tool_definitions))


_Context = tuple[str, str | None, str | None, str | None, tuple[tuple[str, str], ...] | None]


class _Chunk(msgspec.Struct, array_like=True, gc=False):
    """Runs whose steps lack what they repeat. Each step has an index into `contexts` instead."""

    runs: list[StoredRun]
    contexts: list[_Context]
    indices: list[int]


def _encode_runs(stored: list[StoredRun]) -> Iterator[bytes]:
    for start in range(0, len(stored), _RUNS_PER_CHUNK):
        contexts: dict[_Context, int] = {}
        runs, indices = [], []
        for one in stored[start : start + _RUNS_PER_CHUNK]:
            steps = []
            for step in one.run.steps:
                context = step.name, step.agent, step.provider, step.system_prompt, step.tool_definitions
                indices.append(contexts.setdefault(context, len(contexts)))
                steps.append(
                    replace(
                        step, name="", agent=None, provider=None, system_prompt=None, tool_definitions=None
                    )
                )
            runs.append(StoredRun(replace(one.run, steps=steps), one.packed_ids))
        yield msgspec.json.encode(_Chunk(runs, list(contexts), indices))


def _decode_runs(chunks: Iterable[bytes]) -> list[StoredRun]:
    stored = []
    for chunk in map(msgspec.json.Decoder(_Chunk).decode, chunks):
        steps = (step for one in chunk.runs for step in one.run.steps)
        for step, index in zip(steps, chunk.indices, strict=True):
            name, agent, provider, system_prompt, tool_definitions = chunk.contexts[index]
            force_setattr(step, "name", name)
            force_setattr(step, "agent", agent)
            force_setattr(step, "provider", provider)
            force_setattr(step, "system_prompt", system_prompt)
            force_setattr(step, "tool_definitions", tool_definitions)
        stored += chunk.runs
    return stored


RUNS = Product[list[StoredRun]](name="runs", make=list, encode=_encode_runs, decode=_decode_runs)
