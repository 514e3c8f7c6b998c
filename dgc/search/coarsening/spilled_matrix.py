"""Weighted CSR rows whose entries are in temporary files."""

from collections.abc import Sequence
from typing import NamedTuple
from uuid import uuid4

import numpy as np

from dgc.graph.csr_rows import CsrRows
from dgc.graph.matrix import Matrix
from dgc.io.builder.spills import SpillStore


class RowSegment(NamedTuple):
    """Consecutive rows, whose entries are either in memory or in the spills under `name`."""

    name: str
    #: int64: the offset of each row's first entry, followed by the end of the last row.
    offsets: np.ndarray
    #: The columns and the weights that `offsets` index, or None if they are spilled.
    entries: tuple[np.ndarray, np.ndarray] | None

    def slice_rows(self, start: int, stop: int) -> RowSegment:
        return self._replace(offsets=self.offsets[start : stop + 1])

    def read_rows(self, spills: SpillStore | None) -> CsrRows:
        start, stop = int(self.offsets[0]), int(self.offsets[-1])
        if self.entries:
            return CsrRows(self.offsets - start, *(array[start:stop] for array in self.entries))
        assert spills
        return CsrRows(self.offsets - start, *_read_entries(spills, [(self.name, start, stop)]))


def make_segment(rows: CsrRows, spills: SpillStore | None, name: str) -> RowSegment:
    """Return the segment of `rows`. Its entries are written to `spills`, unless that is None."""
    if spills is None:
        return RowSegment(name, rows.indptr, (rows.indices, rows.data))
    spills.write(f"{name}.indices", rows.indices)
    spills.write(f"{name}.data", rows.data)
    return RowSegment(name, rows.indptr, None)


class SpilledMatrix(Matrix):
    """The concatenation of spilled segments. Its files exist as long as `spills` does."""

    def __init__(self, spills: SpillStore, segments: Sequence[RowSegment], indptr: np.ndarray):
        self.n, self._spills, self._indptr_name = len(indptr) - 1, spills, f"{uuid4().hex}.indptr"
        self._names = [segment.name for segment in segments]
        self._offsets = np.cumsum([0, *(segment.offsets[-1] for segment in segments)]).tolist()
        spills.write(self._indptr_name, indptr)

    def read_rows(self, start: int, stop: int) -> CsrRows:
        indptr = self._spills.read(self._indptr_name, start, stop + 1)
        entry_start, entry_stop = int(indptr[0]), int(indptr[-1])
        slices = [
            (
                name,
                max(entry_start, segment_start) - segment_start,
                min(entry_stop, segment_stop) - segment_start,
            )
            for name, segment_start, segment_stop in zip(
                self._names, self._offsets, self._offsets[1:], strict=False
            )
            if segment_start < entry_stop and entry_start < segment_stop
        ]
        return CsrRows(indptr - entry_start, *_read_entries(self._spills, slices))

    def read_offsets(self) -> np.ndarray:
        return self._spills.read(self._indptr_name)


def _read_entries(
    spills: SpillStore, slices: list[tuple[str, int, int]]
) -> tuple[np.ndarray, np.ndarray]:
    indices = spills.read_slices(
        [(f"{name}.indices", start, stop) for name, start, stop in slices], np.int32
    )
    return indices, spills.read_slices(
        [(f"{name}.data", start, stop) for name, start, stop in slices], np.float64
    )
