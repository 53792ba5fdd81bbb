"""A set of record ids in eight bytes each."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa


class SeenIds:
    def __init__(self) -> None:
        self._sorted = np.empty(0, np.int64)

    def add(self, columns: Sequence[pa.ChunkedArray]) -> None:
        if columns:
            self._sorted = np.sort(np.concatenate([self._sorted, *(ids.to_numpy() for ids in columns)]))

    def lacks(self, ids: pa.Array | pa.ChunkedArray) -> pa.BooleanArray:
        wanted = ids.to_numpy()
        return pa.array(
            self._sorted.searchsorted(wanted, "left") == self._sorted.searchsorted(wanted, "right")
        )
