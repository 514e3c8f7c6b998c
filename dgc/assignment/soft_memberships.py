"""Soft memberships: each vertex's posterior probability of each block of a summary."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from dgc.assignment.passes.soft_assignment import SLABS_PER_PASS, compute_memberships
from dgc.blockmodel.objective import count_observed_pairs
from dgc.blockmodel.problem import Partition, Problem, open_problem
from dgc.errors import InputError
from dgc.execution.context import MemoryLimit, bind_resources, get_scratch_directory
from dgc.execution.dask_client import check_visible_to_workers
from dgc.execution.memory_budget import MemoryBudget
from dgc.execution.progress import report_progress
from dgc.execution.tree_reduction import get_usable_client
from dgc.graph.id_lookup import resolve_ids
from dgc.io.masking import masked
from dgc.storage.array_group import check_store_replaceable, read_group, write_array
from dgc.storage.atomic_write import reserve_output, write_store_atomically
from dgc.storage.chunked_array import StoredArray
from dgc.storage.manifest import write_manifest
from dgc.storage.paths import Location
from dgc.storage.temporary_directory import LazyTemporaryDirectory, check_disk_space
from dgc.summary.block_pairs import advise_coarser_level, check_dense_block_count
from dgc.summary.immutable_results import ReadOnlyArrays, make_id_reader
from dgc.summary.label_alignment import read_classes
from dgc.summary.store import ensure_summary
from dgc.summary.summary import Summary

KIND = "membership table"
#: The maximum number of probabilities in a stored chunk of several rows.
_CHUNK_ENTRIES = 1 << 17
#: Peak bytes of one batch of scores and its temporary arrays.
_SCORE_BYTES = 64 << 20


@dataclass(frozen=True, eq=False, repr=False)
class Memberships(ReadOnlyArrays):
    """For each vertex, the probability of each block, given its edges and the other labels.

    Attributes
    ----------
    probabilities : n x k float32, in the order of `ids`. From a store, this reads them all; `rows`
        and `of` read only a part.
    confidence : the probability of each vertex's assigned block in the summary
    store : the store of the probabilities, or None if they are in memory

    Examples
    --------
    >>> import dgc, numpy as np
    >>> adjacency = np.kron([[0, 1], [1, 0]], np.ones((6, 6)))
    >>> dgc.memberships(adjacency, dgc.compress(adjacency))
    <Memberships: 12 vertices in 2 blocks, mean confidence 1.00>
    """

    _values: np.ndarray | StoredArray
    confidence: np.ndarray
    read_ids: Callable[[], np.ndarray] | None = None

    @property
    def k(self) -> int:
        return self._values.shape[1]

    @property
    def n_vertices(self) -> int:
        return self._values.shape[0]

    @property
    def store(self) -> str | None:
        return self._values.store if isinstance(self._values, StoredArray) else None

    @cached_property
    def ids(self) -> np.ndarray:
        return np.arange(self.n_vertices) if self.read_ids is None else self.read_ids()

    @property
    def probabilities(self) -> np.ndarray:
        if self.store:
            MemoryBudget().reserve_memory("Reading all memberships", 4 * self.n_vertices * self.k)
        return self.rows(0, self.n_vertices)

    def rows(self, start: int, stop: int) -> np.ndarray:
        """Return the probabilities of the vertices `ids[start:stop]`."""
        if isinstance(self._values, np.ndarray):
            return self._values[start:stop]
        start, stop, _ = slice(start, stop).indices(self.n_vertices)
        return self._values.read(start, max(start, stop))

    def of(self, ids: Any) -> np.ndarray:
        """Return a row of probabilities for an id, or for each of several."""
        indices = resolve_ids(self.ids, ids, "the memberships")
        if isinstance(self._values, np.ndarray):
            return self._values[indices]
        unique_indices, inverse = np.unique(indices, return_inverse=True)
        return self._values.take_rows(unique_indices)[inverse]

    def __repr__(self) -> str:
        return (
            f"<Memberships: {self.n_vertices:,} vertices in {self.k:,} blocks, "
            f"mean confidence {self.confidence.mean():.2f}>"
        )


@bind_resources
def memberships(
    graph: Any,
    summary: Summary | Location,
    store: Location | None = None,
    *,
    unobserved: Any = None,
    observed: Any = None,
    memory: MemoryLimit = None,
    scratch: Location | None = None,
    force: bool = False,
) -> Memberships:
    """Return each vertex's probability of each block, under the summary's model.

    This takes three or four passes over the edges.

    Parameters
    ----------
    graph, unobserved, observed : the inputs that the summary was fitted on
    summary : a `Summary`, or its store
    store : the output path of the n x k probabilities, for `dgc.load_memberships`. By default they
        stay in memory, or spill to a temporary store in `scratch` if they exceed the memory budget.
    force : whether to replace memberships that are already in `store`

    Examples
    --------
    >>> import dgc, numpy as np
    >>> adjacency = np.kron([[0, 1], [1, 0]], np.ones((6, 6)))
    >>> dgc.memberships(adjacency, dgc.compress(adjacency)).of([0, 11]).round(2).tolist()
    [[1.0, 0.0], [0.0, 1.0]]
    """
    if store is not None:
        check_store_replaceable(store, KIND)
    with nullcontext() if store is None else reserve_output(store, force=force):
        graph = masked(graph, unobserved, observed)
        summary = ensure_summary(summary)
        check_dense_block_count("Computing memberships", summary.k)
        labels, n, k = read_classes(graph, summary)[0], graph.n_vertices, summary.k
        report_progress(f"Scoring {n:,} vertices against {k:,} blocks")
        # A Gaussian likelihood fits binary data poorly. The Bernoulli model has the same means.
        use_bernoulli = summary.model == "least-squares" and not graph.weighted
        with open_problem(graph, "bernoulli" if use_bernoulli else summary.model) as problem:
            _check_observed_pairs(problem, summary)
            runner, description = problem.runner, f"Memberships of {n:,} vertices in {k:,} blocks"
            # These bound the reservation of `evaluate_labels`, so that one error names the total.
            resident_bytes, task_bytes = problem.estimate_memory(k)
            resident_bytes += 8 * SLABS_PER_PASS * _CHUNK_ENTRIES
            task_bytes, result_bytes = task_bytes + _SCORE_BYTES, 4 * n * k
            with advise_coarser_level():
                runner.reserve_memory(description, resident_bytes, task_bytes)
            partition = problem.evaluate_labels(labels)
            required_bytes = 4 * result_bytes + resident_bytes + task_bytes
            if store is None and required_bytes < MemoryBudget().get_available_bytes():
                runner.reserve_memory(description, resident_bytes + 3 * result_bytes, task_bytes)
                values = np.empty((n, k), np.float32)
                confidence = compute_memberships(problem, partition, values)
                return Memberships(values, confidence, make_id_reader(graph))
            runner.reserve_memory(description, resident_bytes, task_bytes)
            owner = None
            if store is None:
                owner = LazyTemporaryDirectory(get_scratch_directory())
                store = f"{owner.get_url()}/memberships.zarr"
                hint = "Choose another directory with --scratch."
                check_disk_space(store, result_bytes, description, hint)
            _write_store(problem, partition, store, force)
    return _open_store(store, owner)


def load_memberships(path: Location) -> Memberships:
    """Open the store that `dgc.memberships` wrote. Probabilities are read on demand.

    Examples
    --------
    >>> import dgc, numpy as np, tempfile
    >>> adjacency = np.kron([[0, 1], [1, 0]], np.ones((6, 6)))
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     _ = dgc.memberships(adjacency, dgc.compress(adjacency), f"{directory}/soft.zarr")
    ...     dgc.load_memberships(f"{directory}/soft.zarr").rows(5, 7).argmax(axis=1).tolist()
    [0, 1]
    """
    return _open_store(path, None)


def _check_observed_pairs(problem: Problem, summary: Summary) -> None:
    """Raise `InputError` if the graph lacks its mask, which would leak the unobserved values."""
    graph, expected_count = problem.graph, summary.pair_count
    actual_count = count_observed_pairs(graph, problem.graph_statistics)
    tolerance = graph.n_vertices if graph.n_loops else 0  # The count includes masked loops.
    if summary.sample_size is None and abs(actual_count - expected_count) > tolerance:
        raise InputError(
            f"summary was fitted on {expected_count:,.0f} observed entries, but graph has "
            f"{actual_count:,.0f}. Pass the same graph, with the same unobserved pairs."
        )


def _write_store(problem: Problem, partition: Partition, store: Location, force: bool) -> None:
    graph, k = problem.graph, partition.k
    with write_store_atomically(store, force=force) as url:
        shape, chunk_length = (graph.n_vertices, k), max(1, _CHUNK_ENTRIES // k)
        values = StoredArray.create_empty(url, "probabilities", shape, np.float32, chunk_length)
        if len(problem.runner.spans) > 1 and (client := get_usable_client()):
            check_visible_to_workers(client, [url], "Choose a path or URL that all workers share.")
        confidence = compute_memberships(problem, partition, values)
        entries = {"confidence": write_array(url, "confidence", confidence)}
        if graph.read_ids is not None:
            entries["ids"] = write_array(url, "ids", graph.ids)
        write_manifest(url, KIND, entries | {"probabilities": values.manifest_entry}, {})


def _open_store(path: Location, owner: Any) -> Memberships:
    arrays = {name: replace(a, owner=owner) for name, a in read_group(path, KIND).arrays.items()}
    read_ids = arrays["ids"].read if "ids" in arrays else None
    return Memberships(arrays["probabilities"], arrays["confidence"].read(), read_ids)
