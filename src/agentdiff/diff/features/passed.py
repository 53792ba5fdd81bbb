"""The arguments of all tool calls, as columns with a row for the value at each path of each call."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from agentdiff.model.settings import ArgumentRule
from agentdiff.model.table import Coded, Indices, ItemTable
from agentdiff.model.values import is_exact, is_nonce


@dataclass(frozen=True)
class Passed:
    """The rows of one call are together, and begin with that of the empty path."""

    calls: Indices
    """For each row, the index of its call in `IndexedRuns.steps`."""
    tools: Coded
    paths: Coded
    types: Coded
    values: Coded

    @classmethod
    def read(cls, items: ItemTable, calls: Indices, rules: Sequence[ArgumentRule]) -> "Passed":
        """`items` are the `passed_values` of some runs, and `calls` those of their calls that have any."""
        tools, paths, types = (items.column(field) for field in ("tool", "path", "type"))
        # Request ids and the like are most of the different values, and are read only if a rule asks for it.
        needed = np.flatnonzero(paths.test(lambda path: not is_nonce(path) or is_exact(rules)))
        read = items.take(needed).column("value")
        codes = types.test("object".__eq__).astype(np.int32) + len(read.values)
        codes[needed] = read.codes
        owners = calls[np.cumsum(paths.test("".__eq__), dtype=calls.dtype) - 1]
        values = Coded(codes, [*read.values, "", None])
        return cls(owners, _narrow(tools), _narrow(paths), _narrow(types), values)


def _narrow(column: Coded) -> Coded:
    return Coded(column.codes.astype(np.min_scalar_type(len(column.values))), column.values)
