"""Predict the memory of a figure, from computing its panels to writing its file."""

from math import prod
from typing import Any, NamedTuple, Self

from dgc.execution.memory_budget import MemoryBudget
from dgc.execution.process_memory import MIB
from dgc.graph.graph import SLAB_ENTRIES
from dgc.plotting import style
from dgc.plotting.matrices import MAX_BINS
from dgc.plotting.network import MAX_NODES
from dgc.storage.array_group import read_group
from dgc.storage.paths import Location
from dgc.summary.store import SUMMARY_KIND
from dgc.summary.summary import Summary

#: Fonts, backends and the pixels of the panels; the image strip that is being resampled.
_FIGURE_BYTES, _STRIP_BYTES = 16 * MIB, 48 * MIB
#: The peak memory per entry of a block matrix while it is loaded, ordered or averaged.
_ENTRY_BYTES = 48


class PlotSize(NamedTuple):
    """The counts that the memory of a figure depends on. Those that are unknown are 0."""

    n_vertices: int = 0
    n_edges: int = 0
    #: The block count of each level, finest first.
    block_counts: tuple[int, ...] = (0,)
    #: The stored entries of the block matrices.
    entry_count: int = 0
    is_two_mode: bool = False
    is_masked: bool = False

    @classmethod
    def from_result(cls, result: Any) -> Self:
        if not isinstance(summary := result, Summary):
            return cls(block_counts=(getattr(result, "k", 0),))
        matrices = summary.sums_sparse, summary.counts_sparse, summary.mask_counts
        return cls(
            summary.n_vertices,
            summary.n_edges,
            tuple(level.k for level in summary.levels),
            sum(matrix.nnz for matrix in matrices if matrix is not None),
            summary.n_left is not None,
            summary.mask_counts is not None,
        )

    @classmethod
    def from_store(cls, path: Location, level: int) -> tuple[Self, int]:
        """Return the size of a saved summary at `level`, and the memory that it keeps allocated."""
        arrays, attributes, version = read_group(path, SUMMARY_KIND)
        block_counts = [fields["k"] for fields in attributes.get("levels", [attributes])]
        lengths = {name: prod(array.shape) for name, array in arrays.items()}
        entry_count = sum(length for name, length in lengths.items() if name.endswith("_data"))
        entry_count = entry_count if version > 1 else 3 * block_counts[0] ** 2
        n, selected_counts = attributes["n_vertices"], tuple(block_counts[level:] or block_counts)
        size = cls(
            n,
            attributes["n_edges"],
            selected_counts,
            min(entry_count, 3 * selected_counts[0] ** 2),
            attributes["n_left"] is not None,
            "mask_counts_data" in arrays,
        )
        level_entry_count = sum(min(entry_count, k * k) for k in block_counts[1:]) + entry_count
        skipped_bytes = _ENTRY_BYTES * (entry_count - size.entry_count)
        return size, (32 + 4 * len(block_counts)) * n + 16 * level_entry_count + skipped_bytes


def reserve_plot_memory(
    panels: tuple[str, ...], size: PlotSize, dpi: int = style.DPI, extra_bytes: int = 0
) -> None:
    """Raise `BudgetError` unless `panels` and `extra_bytes` fit, with a canvas of `dpi`.

    Panels are computed sequentially and then rendered, so the largest step sets the peak.
    """
    n, k = size.n_vertices, size.block_counts[0]
    bin_count = min(n, MAX_BINS * (1 + size.is_two_mode))
    slab_bytes = 32 * min(2 * size.n_edges, SLAB_ENTRIES)
    step_bytes = {
        "adjacency": 80 * n + 224 * (1 + size.is_masked) * bin_count**2 + slab_bytes,
        "reduced": 80 * min(k, MAX_NODES) ** 2,
        "verdicts": 80 * k * k,
    }
    block_bytes = _ENTRY_BYTES * size.entry_count + 200 * k + 12 * n
    canvas_bytes = 4 * dpi**2 * prod(style.get_figure_size(panels)) + _STRIP_BYTES
    artist_bytes = 800 * sum(size.block_counts) * ("hierarchy" in panels)
    peak_bytes = max(block_bytes, canvas_bytes, *(step_bytes.get(panel, 0) for panel in panels))
    byte_count = _FIGURE_BYTES + artist_bytes + peak_bytes + extra_bytes
    MemoryBudget().reserve_memory("The plot", byte_count)
