"""Write summary stores. docs/summary-format.md specifies the layout."""

from collections.abc import Callable
from dataclasses import asdict
from itertools import pairwise
from math import isfinite
from typing import TYPE_CHECKING, Any

import numpy as np

from dgc.storage.array_group import check_store_replaceable, write_array
from dgc.storage.atomic_write import write_store_atomically
from dgc.storage.chunked_array import StoredArray
from dgc.storage.manifest import write_manifest
from dgc.storage.paths import Location

if TYPE_CHECKING:
    from dgc.summary.summary import Summary

SUMMARY_KIND = "summary"
#: Fields of `Summary`. The first three are always present.
ARRAY_FIELDS = "labels", "out_degrees", "history", "standard_errors", "names"
#: Each is stored as one array per member of `CSR_PARTS`.
SPARSE_FIELDS = "sums_sparse", "counts_sparse", "mask_counts"
CSR_PARTS = "data", "indices", "indptr"
METADATA_FIELDS = (
    "model",
    "n_edges",
    "n_loops",
    "directed",
    "weighted",
    "n_left",
    "seed",
    "sample_size",
)
#: The maximum k for which the store has dense copies of the k x k matrices for other programs.
_MAX_DENSE_BLOCKS = 2048


def save_summary(summary: Summary, path: Location, *, force: bool = False) -> None:
    """Write `summary` as a zarr store. `force` replaces an existing summary, but nothing else."""
    check_store_replaceable(path, SUMMARY_KIND)
    names = [*METADATA_FIELDS, "mask_lists_observed", "n_vertices", "k"]
    metadata = {name: getattr(summary, name) for name in names} | {"fit": _encode_fit(summary)}
    metadata["levels"] = [{"k": level.k, "fit": _encode_fit(level)} for level in summary.levels]
    arrays = _collect_arrays(summary)
    with write_store_atomically(path, force=force) as url:
        entries = {name: write_array(url, name, values) for name, values in arrays.items()}
        if summary.k <= _MAX_DENSE_BLOCKS:
            for name, get_entries in summary.entry_getters.items():
                entries[name] = _write_dense_matrix(url, name, summary.k, get_entries)
        write_manifest(url, SUMMARY_KIND, entries, metadata)


def _collect_arrays(summary: Summary) -> dict[str, np.ndarray]:
    names = [*ARRAY_FIELDS, "sizes"]
    names += ["in_degrees"] * summary.directed + ["ids"] * (summary.read_ids is not None)
    arrays = {name: array for name in names if (array := getattr(summary, name)) is not None}
    for name in SPARSE_FIELDS:
        if (matrix := getattr(summary, name)) is not None:
            arrays |= {f"{name}_{part}": getattr(matrix, part) for part in CSR_PARTS}
    for index, (level, next_level) in enumerate(pairwise(summary.levels)):
        arrays[f"parents_{index}"] = level.parents
        if next_level.names is not None:
            arrays[f"names_{index + 1}"] = next_level.names
    return arrays


def _encode_fit(summary: Summary) -> dict[str, float | str]:
    # JSON has no NaN or infinity, but `float` parses their string forms.
    return {
        name: value if isfinite(value) else str(value)
        for name, value in asdict(summary.fit).items()
    }


def _write_dense_matrix(
    url: str, name: str, k: int, get_entries: Callable[..., np.ndarray]
) -> dict[str, Any]:
    """Write a k x k matrix one chunk at a time, and return its manifest entry."""
    array, blocks = StoredArray.create_empty(url, name, (k, k), float), np.arange(k)
    for start in range(0, k, array.chunk_length):
        array.write(start, get_entries(blocks[start : start + array.chunk_length, None], blocks))
    return array.manifest_entry
