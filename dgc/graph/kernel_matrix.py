"""The kernel matrix of a set of points, whose entries are computed on demand."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from dgc.graph.csr_rows import CsrRows
from dgc.graph.matrix import Matrix
from dgc.graph.similarity import EntryFunction, KernelPoints, Similarity

if TYPE_CHECKING:
    from dgc.storage.chunked_array import StoredArray

#: The number of coordinates read per batch.
BATCH_ELEMENTS = 1 << 19


@dataclass(frozen=True)
class KernelFunction:
    """A similarity with the standardization of its inputs. It also applies to new points."""

    similarity: Similarity
    center: np.ndarray
    scale: np.ndarray
    #: The column names, if the input had a header.
    names: tuple[str, ...] | None = None

    def standardize_points(self, coordinates: np.ndarray) -> np.ndarray:
        return (coordinates - self.center) / self.scale

    def prepare_points(self, coordinates: np.ndarray) -> KernelPoints:
        values = self.standardize_points(coordinates)
        return KernelPoints(values, self.similarity.find_nearest_landmarks(values))


@dataclass(frozen=True)
class PointArray:
    """Raw coordinates of shape (n, d), in memory or in a temporary store."""

    values: np.ndarray | StoredArray

    @property
    def spans(self) -> list[tuple[int, int]]:
        n, batch_size = self.values.shape[0], get_batch_row_count(self.values.shape[1])
        return [(start, min(start + batch_size, n)) for start in range(0, n, batch_size)]

    def read_rows(self, start: int, stop: int) -> np.ndarray:
        values = self.values
        rows = values[start:stop] if isinstance(values, np.ndarray) else values.read(start, stop)
        return np.ascontiguousarray(rows, float)

    def take_rows(self, rows: np.ndarray) -> np.ndarray:
        values = self.values
        selected_rows = values[rows] if isinstance(values, np.ndarray) else values.take_rows(rows)
        return np.asarray(selected_rows, float)


def get_batch_row_count(column_count: int) -> int:
    return max(1, BATCH_ELEMENTS // max(column_count, 8))


@dataclass(eq=False, repr=False)
class KernelMatrix(Matrix):
    """The kernel values of all pairs of points. Stored points are pickled as their URL."""

    points: PointArray
    kernel_function: KernelFunction
    landmark_indices: np.ndarray
    dense = True

    def __post_init__(self) -> None:
        self.n = len(self.landmark_indices)
        #: The last argument and result of `bind_columns`. Passes reuse the same columns.
        self._last_binding: tuple[Any, EntryFunction] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return KernelMatrix, (self.points, self.kernel_function, self.landmark_indices)

    def take_points(self, rows: np.ndarray) -> KernelPoints:
        """Return the standardized points at ascending indices."""
        values = self.kernel_function.standardize_points(self.points.take_rows(rows))
        return KernelPoints(values, self.landmark_indices[rows])

    def read_rows(self, start: int, stop: int) -> CsrRows:
        return self.take_rows(np.arange(start, stop))

    def take_rows(self, rows: np.ndarray, columns: np.ndarray | None = None) -> CsrRows:
        row_points, spans = self.take_points(rows), self.points.spans
        if columns is not None or len(spans) == 1:
            return CsrRows.from_dense(self.bind_columns(columns)(row_points))
        values, similarity = np.empty((len(rows), self.n)), self.kernel_function.similarity
        for start, stop in spans:
            column_points = self.take_points(np.arange(start, stop))
            values[:, start:stop] = similarity.bind_columns(column_points)(row_points)
        return CsrRows.from_dense(values)

    def bind_columns(self, columns: np.ndarray | None) -> EntryFunction:
        """Return the function that maps points to their entries in `columns`, or in all if None."""
        binding: Any = self._last_binding
        if binding is None or not np.array_equal(binding[0], columns):  # type: ignore[arg-type]
            points = self.take_points(np.arange(self.n) if columns is None else columns)
            key = None if columns is None else columns.copy()
            binding = self._last_binding = key, self.kernel_function.similarity.bind_columns(points)
        return binding[1]
