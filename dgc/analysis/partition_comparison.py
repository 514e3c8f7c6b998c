"""Measure the agreement between two partitions."""

from dataclasses import dataclass
from operator import attrgetter
from typing import Any

import numpy as np

from dgc.errors import InputError
from dgc.execution.context import MemoryLimit, bind_resources
from dgc.execution.memory_budget import MemoryBudget
from dgc.graph.graph import Graph
from dgc.summary import label_alignment as alignment
from dgc.summary.block_pairs import get_row_indices
from dgc.summary.html_repr import render_table_html
from dgc.summary.summary import Summary

#: Peak bytes per vertex while ids are matched, and per nonzero cell of the contingency table.
_VERTEX_BYTES, _CELL_BYTES = 32, 128
#: The time of a matching is quadratic in the block count, so components are solved in batches.
_COMPONENTS_PER_BATCH = 512


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """The result of `dgc.compare`, computed over the vertices that both partitions label.

    Attributes
    ----------
    nmi : mutual information divided by the mean of the two entropies; 1 for equal partitions
    ari : the adjusted Rand index; 1 for equal partitions, and about 0 for independent ones
    agreement : the fraction of the vertices that are in matched blocks
    matching : the maximum-weight matching of blocks, by decreasing intersection size, as the
        columns `first`, `second`, `shared`, `first_size` and `second_size`
    k : the number of blocks in each partition, including those without a shared vertex
    n_shared, n_unshared : the number of vertices in both partitions, and in each one only
    description_lengths : in nats; None for labels without a summary, unless `graph` was passed.
        A nested partition has the length of its whole hierarchy.
    lengths_comparable : whether both lengths are for the same model and graph statistics
    model : the model of the description lengths; None if there is none, or if their models differ

    Examples
    --------
    >>> import dgc
    >>> dgc.compare([0, 0, 1, 1], ["b", "b", "a", "a"]).matching["second"].tolist()
    ['b', 'a']
    """

    nmi: float
    ari: float
    agreement: float
    matching: dict[str, np.ndarray]
    k: tuple[int, int]
    n_shared: int
    n_unshared: tuple[int, int]
    description_lengths: tuple[float | None, float | None]
    lengths_comparable: bool
    model: str | None

    def __repr__(self) -> str:
        return (
            f"<Comparison: {self.k[0]:,} and {self.k[1]:,} blocks on {self.n_shared:,} vertices, "
            f"NMI {self.nmi:.3f}, ARI {self.ari:.3f}, {self.agreement:.1%} in matched blocks>"
        )

    def _repr_html_(self) -> str:
        return render_table_html(self, self.matching)


@bind_resources
def compare(
    first: Any,
    second: Any,
    graph: Any = None,
    model: str | None = None,
    *,
    label_column: str | int | None = None,
    memory: MemoryLimit = None,
) -> Comparison:
    """Return NMI, ARI, the matching of blocks and the description lengths of two partitions.

    Parameters
    ----------
    first, second : summaries, label files, or any other labels that `dgc.summarize` accepts
    graph : if not None, both description lengths are computed on this graph, under `model`
    model : defaults to the summaries' model, or if they have none or two, to the graph's default
    label_column : the name or number from 1 of the label column, in a table that has several

    Examples
    --------
    >>> import dgc
    >>> dgc.compare({"ann": 0, "bo": 0, "cy": 1}, {"cy": 5, "bo": 7, "ann": 7, "di": 5})
    <Comparison: 2 and 2 blocks on 3 vertices, NMI 1.000, ARI 1.000, 100.0% in matched blocks>
    """
    if model is not None and graph is None:
        raise InputError(f"model={model!r} requires graph, but graph is None.")
    labeling_a, labeling_b = (
        alignment.read_labeling(labels, label_column=label_column) for labels in (first, second)
    )
    summaries = [labeling.summary for labeling in (labeling_a, labeling_b) if labeling.summary]
    lengths = [
        x.summary.fit.description_length if x.summary else None for x in (labeling_a, labeling_b)
    ]
    is_comparable = len(summaries) == 2 and _has_comparable_lengths(*summaries)
    if model is None and len({summary.model for summary in summaries}) == 1:
        model = summaries[0].model
    byte_count = _VERTEX_BYTES * max(labeling_a.vertices.n, labeling_b.vertices.n)
    MemoryBudget().reserve_memory("Comparing the partitions", byte_count)
    if graph is not None:
        from dgc.io.loading import load

        graph, is_comparable = load(graph), True
        model, lengths = _compute_lengths(graph, model, [labeling_a, labeling_b])
        # Labels without ids are in the graph's order, which may differ from the other partition's.
        vertices = alignment.make_vertex_index(graph)
        labeling_a, labeling_b = (
            x._replace(vertices=vertices) if x.vertices.ids is None else x
            for x in (labeling_a, labeling_b)
        )
    rows = alignment.match_vertices(labeling_a.vertices, labeling_b.vertices)
    is_shared = rows >= 0
    if (n := int(is_shared.sum())) == 0:
        raise InputError("first and second share no vertex. Check that they use the same ids.")
    names_b, codes_b = alignment.encode_labels(labeling_b.values)
    codes_b = codes_b[rows][is_shared]
    del rows
    names_a, codes_a = alignment.encode_labels(labeling_a.values)
    codes_a = codes_a[is_shared]
    sizes_a, sizes_b = np.bincount(codes_a), np.bincount(codes_b)
    blocks_a, blocks_b, counts = _count_intersections(codes_a, codes_b)
    matched_cells = _match_blocks(blocks_a, blocks_b, counts)
    return Comparison(
        nmi=_compute_nmi(counts, sizes_a, sizes_b),
        ari=_compute_ari(counts, sizes_a, sizes_b),
        agreement=float(counts[matched_cells].sum() / n),
        matching={
            "first": names_a[blocks_a[matched_cells]],
            "second": names_b[blocks_b[matched_cells]],
            "shared": counts[matched_cells],
            "first_size": sizes_a[blocks_a[matched_cells]],
            "second_size": sizes_b[blocks_b[matched_cells]],
        },
        k=(len(names_a), len(names_b)),
        n_shared=n,
        n_unshared=(labeling_a.vertices.n - n, labeling_b.vertices.n - n),
        description_lengths=(lengths[0], lengths[1]),
        lengths_comparable=is_comparable,
        model=model,
    )


def compute_label_ari(codes_a: np.ndarray, codes_b: np.ndarray) -> float:
    """Return the adjusted Rand index of two aligned arrays of non-negative integers."""
    counts = _count_intersections(codes_a, codes_b)[2]
    return _compute_ari(counts, np.bincount(codes_a), np.bincount(codes_b))


def _compute_lengths(
    graph: Graph, model: str | None, labelings: list[alignment.Labeling]
) -> tuple[str | None, list[float | None]]:
    """Return `model` or its default, and the description length of each labeling under it."""
    from dgc.compression.from_labels import NESTED_DEFAULT_MODEL, summarize

    if model is None and any(labeling.coarser_values for labeling in labelings):
        model = NESTED_DEFAULT_MODEL
    lengths: list[float | None] = []
    for labeling in labelings:
        summary = summarize(graph, labeling, model)
        model = summary.model
        lengths.append(summary.fit.description_length)
        del summary  # Otherwise two summaries would be in memory.
    return model, lengths


def _count_intersections(codes_a: np.ndarray, codes_b: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return the rows, columns and counts of the nonzero cells of the contingency table."""
    from scipy.sparse import csr_array

    table = csr_array((np.ones(len(codes_a), np.int32), (codes_a, codes_b)))
    MemoryBudget().reserve_memory(f"Matching {table.nnz:,} block pairs", _CELL_BYTES * table.nnz)
    return get_row_indices(table), table.indices, table.data.astype(np.int64)


def _has_comparable_lengths(a: Summary, b: Summary) -> bool:
    get_metadata = attrgetter("model", "n_vertices", "n_edges", "directed", "weighted", "n_left")
    return get_metadata(a) == get_metadata(b) and a.pair_count == b.pair_count


def _compute_nmi(counts: np.ndarray, sizes_a: np.ndarray, sizes_b: np.ndarray) -> float:
    distributions = (sizes[sizes > 0] / counts.sum() for sizes in (counts, sizes_a, sizes_b))
    joint_entropy, entropy_a, entropy_b = (float(-(p * np.log(p)).sum()) for p in distributions)
    return (
        min(max(2 * (entropy_a + entropy_b - joint_entropy) / (entropy_a + entropy_b), 0.0), 1.0)
        if entropy_a + entropy_b
        else 1.0
    )


def _compute_ari(counts: np.ndarray, sizes_a: np.ndarray, sizes_b: np.ndarray) -> float:
    # Use Python integers, because products of pair counts overflow int64.
    joint_pair_count, pair_count_a, pair_count_b = (
        int(sizes @ (sizes - 1)) for sizes in (counts, sizes_a, sizes_b)
    )
    pair_count = int(counts.sum()) * (int(counts.sum()) - 1)
    denominator = (pair_count_a + pair_count_b) * pair_count - 2 * pair_count_a * pair_count_b
    return (
        2 * (joint_pair_count * pair_count - pair_count_a * pair_count_b) / denominator
        if denominator
        else 1.0
    )


def _match_blocks(rows: np.ndarray, columns: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return the indices of the COO cells in a maximum-weight matching, by decreasing `counts`."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import connected_components

    node_count = int(rows.max()) + int(columns.max()) + 2
    bipartite_graph = csr_array(
        (counts, (rows, node_count - 1 - columns)), (node_count, node_count)
    )
    batches = (
        connected_components(bipartite_graph, directed=False)[1][rows] // _COMPONENTS_PER_BATCH
    )
    is_matched = np.zeros(len(counts), bool)
    for batch in np.unique(batches):
        cells = np.flatnonzero(batches == batch)
        is_matched[cells] = _solve_matching(rows[cells], columns[cells], counts[cells])
    cells = np.flatnonzero(is_matched)
    return cells[np.argsort(-counts[cells], kind="stable")]


def _solve_matching(rows: np.ndarray, columns: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return a Boolean mask of the COO cells in a maximum-weight matching."""
    from scipy.sparse import csr_array, eye_array, hstack
    from scipy.sparse.csgraph import min_weight_full_bipartite_matching

    rows, columns = (np.unique(indices, return_inverse=True)[1] for indices in (rows, columns))
    contingency = csr_array((counts + 1.0, (rows.astype(np.int32), columns.astype(np.int32))))
    # One dummy column per row lets a block stay unmatched, with zero gain.
    padded_table = hstack([contingency, eye_array(contingency.shape[0])], "csr")
    return min_weight_full_bipartite_matching(padded_table, maximize=True)[1][rows] == columns
