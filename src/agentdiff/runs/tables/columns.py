"""Runs and steps as Parquet columns, and back.

The columns follow the annotations of `Run` and `Step`, so a new field needs no code here. Texts, numbers and
booleans are stored as they are, and anything else as JSON.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from operator import attrgetter
from typing import Any, get_type_hints

import msgspec
import numpy as np
import pyarrow as pa
from msgspec import inspect

from agentdiff.model.run import Run, Step
from agentdiff.model.summaries import STORED, STORED_OF_STEPS, PassedValue
from agentdiff.model.values import Json

_encode = msgspec.json.Encoder().encode
_EMPTY: tuple[object, ...] = (None, (), {})
_SHARED = ("system_prompt", "tool_definitions")
_PLAIN = {
    inspect.StrType: pa.string(),
    inspect.LiteralType: pa.string(),
    inspect.IntType: pa.int64(),
    inspect.FloatType: pa.float64(),
    inspect.BoolType: pa.bool_(),
}


@dataclass(frozen=True)
class Codec:
    """How one field is stored."""

    name: str
    annotation: Any
    read: Callable[[Any], Any]

    @cached_property
    def plain_type(self) -> pa.DataType | None:
        """None for a field that is stored as JSON."""
        described = inspect.type_info(self.annotation)
        choices = described.types if isinstance(described, inspect.UnionType) else (described,)
        kinds = {_PLAIN.get(type(choice)) for choice in choices if not isinstance(choice, inspect.NoneType)}
        return kinds.pop() if len(kinds) == 1 else None

    def stored(self, values: Sequence[Any]) -> pa.Array:
        # Most columns of most agents are empty throughout.
        if values and values[0] in _EMPTY and values.count(values[0]) == len(values):
            return pa.repeat(self._each(values[:1])[0], len(values))
        return self._each(values)

    def _each(self, values: Sequence[Any]) -> pa.Array:
        if self.plain_type is not None:
            return pa.array(values, self.plain_type)
        encoded = [None if value is None else _encode(value) for value in values]
        return pa.array(encoded, pa.binary()).view(pa.string())

    def values(self, array: pa.Array | pa.ChunkedArray) -> list[Any]:
        if pa.types.is_dictionary(array.type):
            # Every request repeats the system prompt, and all of them get one object.
            coded = array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
            used = coded.indices.unique()
            texts = dict(zip(used.to_pylist(), self.values(coded.dictionary.take(used)), strict=True))
            return list(map(texts.__getitem__, coded.indices.to_pylist()))
        stored: list[Any] = array.to_pylist()
        if self.plain_type is not None:
            return stored
        decode = self._decode
        return [None if text is None else decode(text) for text in stored]

    @cached_property
    def _decode(self) -> Callable[[str], Any]:
        return msgspec.json.Decoder(self.annotation).decode


class _SharedCodec(Codec):
    """For a long value that step after step has as one and the same object. It is encoded once."""

    def stored(self, values: Sequence[Any]) -> pa.Array:
        distinct = dict(zip(map(id, values), values, strict=True))
        codes = pa.array(np.fromiter(map(id, values), np.uint64, len(values))).dictionary_encode().indices
        return self._each(list(distinct.values())).dictionary_encode().take(codes)


def _fields_of(struct: type[msgspec.Struct]) -> dict[str, Codec]:
    own = (field for field in msgspec.structs.fields(struct) if field.name != "steps")
    return {
        field.name: (_SharedCodec if field.name in _SHARED else Codec)(
            field.name, field.type, attrgetter(field.name)
        )
        for field in own
    }


def _summaries(functions: Sequence[Callable[[Any], Any]]) -> dict[str, Codec]:
    return {each.__name__: Codec(each.__name__, get_type_hints(each)["return"], each) for each in functions}


RUN_FIELDS, STEP_FIELDS = _fields_of(Run), _fields_of(Step)
_STEP_SUMMARIES = _summaries(STORED_OF_STEPS)
RUN_COLUMNS, STEP_COLUMNS = RUN_FIELDS | _summaries(STORED), STEP_FIELDS | _STEP_SUMMARIES


class _ValueCodec(Codec):
    """An argument's value is a text with a letter in front that says how to read it."""

    def stored(self, values: Sequence[Any]) -> pa.Array:
        return pa.array(
            [None if value is None else _LETTERS[type(value)] + str(value) for value in values], pa.string()
        )

    def values(self, array: pa.Array | pa.ChunkedArray) -> list[Any]:
        return [text and _READERS[text[0]](text[1:]) for text in array.to_pylist()]


_READERS: dict[str, type] = {"t": str, "j": Json, "i": int, "f": float}
_LETTERS = {kind: letter for letter, kind in _READERS.items()}
VALUE_FIELDS = {
    name: (_ValueCodec if name == "value" else Codec)(name, str, attrgetter(name))
    for name in PassedValue.__struct_fields__
}


def arrays_of(objects: Sequence[Any], fields: dict[str, Codec]) -> dict[str, pa.Array]:
    return {name: field.stored(list(map(field.read, objects))) for name, field in fields.items()}


def step_arrays(steps: Sequence[Step]) -> dict[str, pa.Array]:
    """Like `arrays_of`, but it visits each step once, which is quicker for so many."""
    values = list(chain.from_iterable(map(msgspec.structs.astuple, steps)))
    return arrays_of(steps, _STEP_SUMMARIES) | {
        name: codec.stored(values[at :: len(STEP_FIELDS)])
        for at, (name, codec) in enumerate(STEP_FIELDS.items())
    }


TAKES_PRICE = "takes_price"
"""The column that says of each step whether the user's prices would give its cost."""

PRESENCE = {"arguments": "has_arguments", "output": "has_output"}
"""The columns that are slow to read, each with a small one that says which rows have a value."""


def with_presence(arrays: dict[str, pa.Array]) -> dict[str, pa.Array]:
    return arrays | {PRESENCE[name]: array.is_valid() for name, array in arrays.items() if name in PRESENCE}


def keywords_in(table: pa.Table, fields: dict[str, Codec]) -> list[dict[str, Any]]:
    """For each row, the arguments that build its run or step."""
    names = [name for name in fields if table[name].null_count < len(table)]
    columns = [fields[name].values(table[name]) for name in names]
    return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]
