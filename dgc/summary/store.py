"""Read summary stores."""

from dataclasses import replace
from functools import partial
from math import prod
from numbers import Integral
from os import PathLike
from typing import Any

import numpy as np

from dgc.errors import InputError
from dgc.execution.context import MemoryLimit, bind_resources
from dgc.execution.memory_budget import MemoryBudget
from dgc.execution.memory_forecast import record_input_size
from dgc.graph_operations.block_sums import count_possible_pairs
from dgc.storage.array_group import read_group
from dgc.storage.paths import Location
from dgc.summary.block_pairs import encode_pair_counts, make_csr
from dgc.summary.from_levels import link_levels, make_coarser_level
from dgc.summary.store_writer import (
    ARRAY_FIELDS,
    CSR_PARTS,
    METADATA_FIELDS,
    SPARSE_FIELDS,
    SUMMARY_KIND,
)
from dgc.summary.summary import Fit, Summary


@bind_resources
def load_summary(path: Location, *, level: int = 0, memory: MemoryLimit = None) -> Summary:
    """Return the summary that `Summary.save` or `dgc compress -o` wrote.

    It is read eagerly, so it outlives its store. A missing or corrupt chunk raises `StoreError`.
    Of a nested fit, the result is `levels[level]`.

    Examples
    --------
    >>> import dgc, numpy as np, tempfile
    >>> summary = dgc.compress(np.kron([[0, 1], [1, 0]], np.ones((6, 6))))
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     summary.save(f"{directory}/sides.zarr")
    ...     dgc.load_summary(f"{directory}/sides.zarr").sizes.tolist()
    [6, 6]
    """
    group = read_group(path, SUMMARY_KIND)
    levels = group.attributes.get("levels", [group.attributes])
    validate_level(level, len(levels))
    redundant_names = {"sizes", "reduced"} | (
        {"sums", "pairs", "counts"} if group.version > 1 else set()
    )
    stored_arrays = {
        name: array for name, array in group.arrays.items() if name not in redundant_names
    }
    item_sizes = {"string": np.dtypes.StringDType().itemsize, "int32": 4}
    nbytes = sum(
        prod(array.shape) * item_sizes.get(array.dtype, 8) for array in stored_arrays.values()
    )
    record_input_size(*(group.attributes[name] for name in ("n_vertices", "n_edges", "k")))
    # Converting or merging the block matrices copies them, and each level has its own labels.
    matrix_bytes = 8 * sum(
        prod(array.shape) for name, array in stored_arrays.items() if name.startswith("sums")
    )
    nbytes += 2 * matrix_bytes + 4 * len(levels) * group.attributes["n_vertices"]
    MemoryBudget().reserve_memory(f"Reading {path}", nbytes)
    arrays = {name: array.read() for name, array in stored_arrays.items()}
    fits = [
        Fit(**{name: float(value) for name, value in level_attributes["fit"].items()})
        for level_attributes in levels
    ]
    fields = {name: group.attributes[name] for name in METADATA_FIELDS}
    fields |= {name: arrays[name] for name in ARRAY_FIELDS if name in arrays}
    fields["in_degrees"] = arrays.get("in_degrees", arrays["out_degrees"])
    if "ids" in arrays:
        fields["read_ids"] = partial(np.asarray, arrays["ids"])
    decode_matrices = _decode_dense_matrices if group.version == 1 else _decode_sparse_matrices
    finest_level = Summary(fit=fits[0], **fields, **decode_matrices(arrays, group.attributes))
    summaries = [finest_level]
    for index, fit in enumerate(fits[1:]):
        labels = arrays[f"parents_{index}"][summaries[-1].labels]
        coarser_level = make_coarser_level(summaries[-1], labels, fit)
        summaries.append(replace(coarser_level, names=arrays.get(f"names_{index + 1}")))
    return link_levels(summaries[level:])


def _decode_sparse_matrices(arrays: dict[str, Any], attributes: dict[str, Any]) -> dict[str, Any]:
    from scipy.sparse import csr_array

    shape = (attributes["k"],) * 2
    return {"mask_lists_observed": attributes["mask_lists_observed"]} | {
        name: csr_array(tuple(arrays[f"{name}_{part}"] for part in CSR_PARTS), shape)
        for name in SPARSE_FIELDS
        if f"{name}_data" in arrays
    }


def _decode_dense_matrices(arrays: dict[str, Any], attributes: dict[str, Any]) -> dict[str, Any]:
    """Return the sparse fields of a summary from the k x k arrays of a version 1 store."""
    layout = attributes["k"], attributes["n_left"], attributes["n_loops"] > 0
    fields = encode_pair_counts(arrays["pairs"], count_possible_pairs(arrays["labels"], *layout))
    names = arrays.keys() & {"sums", "counts"}
    return fields | {f"{name}_sparse": make_csr(arrays[name]) for name in names}


def validate_level(level: int, level_count: int) -> None:
    if not isinstance(level, Integral) or not 0 <= level < level_count:
        levels = f"levels 0 to {level_count - 1}" if level_count > 1 else "only level 0"
        raise InputError(f"--level is {level!r}, but this partition has {levels}.")


def ensure_summary(summary: Summary | Location) -> Summary:
    """Return `summary`, after loading it if it is a path."""
    if isinstance(summary, str | PathLike):
        return load_summary(summary)
    if not isinstance(summary, Summary):
        raise InputError(
            f"This function needs a summary or its path, got {type(summary).__name__}. "
            "Create one with `dgc.compress`."
        )
    return summary
