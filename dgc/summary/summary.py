"""The result of compression."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np

from dgc.graph.read_report import format_count
from dgc.io import label_export
from dgc.summary import block_pairs
from dgc.summary.html_repr import render_result_html
from dgc.summary.immutable_results import ReadOnlyArrays, make_read_only_csr, make_read_only_view
from dgc.summary.store_writer import save_summary

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from scipy.sparse import csr_array

    from dgc.analysis.block_table import BlockTable
    from dgc.summary.low_rank_operator import Estimate

#: The entry count per tile when a dense matrix is filled, which bounds the temporary arrays.
_TILE_ENTRIES = 1 << 18


@dataclass(frozen=True)
class Fit:
    """The goodness of fit of a summary to its graph.

    Attributes
    ----------
    error : the Frobenius norm of the graph minus its block means, over the observed pairs
    explained : the fraction of the graph's squared norm that the block means explain. Under least
        squares, a mostly non-zero matrix is centered first, so its offset has no effect.
    description_length : the code length in nats of the graph and its block model
    one_block_length : the same with one block (or one for each side of a two-mode graph)
    """

    error: float
    explained: float
    description_length: float
    one_block_length: float


@dataclass(frozen=True, eq=False, repr=False)
class Summary(ReadOnlyArrays):
    """A lossy summary of a graph: a partition into blocks, and the statistics of each block pair.

    Attributes
    ----------
    k : the number of blocks, which are numbered by decreasing size
    labels : the block of each vertex, in the order of `ids`
    sizes : the number of vertices in each block
    levels : this summary and the coarser levels of a nested fit, finest first, without the root
    parents : for each block, the block of the next level that contains it; 0 at the last level
    reduced : k x k, the mean entry from one block to another. Like `sums`, `pairs` and `counts`,
        it is built on first access, which raises `BudgetError` if it does not fit in memory.
    reduced_sparse : `reduced` as a SciPy CSR array
    sums, pairs : k x k, the sum of entries and the number of observed pairs that give `reduced`
    out_degrees, in_degrees : the row and column sums; the same array if the graph is undirected
    fit : the goodness of fit
    history : the objective after each search step that decreased it
    sample_size : the number of fitted vertices, if the others were assigned by their edges to them.
        Sums, degrees and `fit` are then estimates, unless `standard_errors` is all 0.
    standard_errors : k x k, for a sample: the standard error of each entry of `reduced`
    counts : k x k, for a weighted graph: the number of nonzero entries in `sums`
    names : each block's input label in `dgc.summarize`, unless the labels were 0 to k - 1
    estimate : the expected adjacency matrix, as an `Estimate`

    Examples
    --------
    >>> import dgc, numpy as np
    >>> summary = dgc.compress(np.kron([[0, 1], [1, 0]], np.ones((6, 6))))
    >>> summary.sizes.tolist(), summary.reduced.tolist()
    ([6, 6], [[0.0, 1.0], [1.0, 0.0]])
    """

    labels: np.ndarray
    #: Every sparse matrix is in the canonical form of `block_pairs.make_csr`.
    sums_sparse: csr_array
    out_degrees: np.ndarray
    in_degrees: np.ndarray
    model: str
    fit: Fit
    history: np.ndarray
    n_edges: int
    n_loops: int = 0
    directed: bool = False
    weighted: bool = False
    n_left: int | None = None
    seed: int = 0
    sample_size: int | None = None
    standard_errors: np.ndarray | None = None
    counts_sparse: csr_array | None = None
    #: The masked vertex pairs per block pair: observed if `mask_lists_observed`, else unobserved.
    mask_counts: csr_array | None = None
    mask_lists_observed: bool = False
    next_level: Summary | None = None
    names: np.ndarray | None = None
    #: As in `Graph`: ids are read on first access, and None means 0 to n - 1.
    read_ids: Callable[[], np.ndarray] | None = None

    @property
    def k(self) -> int:
        return int(self.sums_sparse.shape[0])

    @property
    def n_vertices(self) -> int:
        return len(self.labels)

    @cached_property
    def ids(self) -> np.ndarray:
        ids = np.arange(self.n_vertices) if self.read_ids is None else self.read_ids()
        return make_read_only_view(ids)

    @cached_property
    def sizes(self) -> np.ndarray:
        return make_read_only_view(np.bincount(self.labels, minlength=self.k))

    @property
    def levels(self) -> tuple[Summary, ...]:
        return (self,) if self.next_level is None else (self, *self.next_level.levels)

    @property
    def level_labels(self) -> np.ndarray:
        """The `labels` of each of `levels`, with shape (level count, n)."""
        if self.next_level is None:
            return self.labels[None]
        return np.stack([level.labels for level in self.levels])

    @cached_property
    def parents(self) -> np.ndarray:
        parents = np.zeros(self.k, np.int32)
        if self.next_level is not None:
            parents[self.labels] = self.next_level.labels
        return make_read_only_view(parents)

    @cached_property
    def sums(self) -> np.ndarray:
        return self._make_dense_matrix("sums")

    @cached_property
    def counts(self) -> np.ndarray | None:
        return None if self.counts_sparse is None else self._make_dense_matrix("counts")

    @cached_property
    def pairs(self) -> np.ndarray:
        return self._make_dense_matrix("pairs")

    @cached_property
    def reduced(self) -> np.ndarray:
        return self._make_dense_matrix("reduced")

    @cached_property
    def reduced_sparse(self) -> csr_array:
        if self.mask_counts is None:
            return self.observed_means
        if self.mask_lists_observed:  # Every block pair outside the mask has the global mean.
            description = f"Imputing the unobserved means of {self.k:,} blocks"
            block_pairs.reserve_block_memory(description, 48 * self.k**2)
            return make_read_only_csr(block_pairs.make_csr(self._make_dense_matrix("reduced")))
        indices = (abs(self.sums_sparse) + self.mask_counts).nonzero()
        return make_read_only_csr(block_pairs.make_csr((self.get_means(*indices), indices), self.k))

    @cached_property
    def observed_means(self) -> csr_array:
        """The entries of `reduced` in the sparsity pattern of `sums_sparse`."""
        sums = self.sums_sparse
        pair_counts = self.count_pairs(block_pairs.get_row_indices(sums), sums.indices)
        means = sums.data / np.where(pair_counts > 0, pair_counts, np.inf)
        return make_read_only_csr(block_pairs.replace_values(sums, means))

    @cached_property
    def pair_count(self) -> float:
        """The number of observed ordered vertex pairs, which is the sum of `pairs`."""
        mask_count = 0.0 if self.mask_counts is None else float(self.mask_counts.sum())
        if self.mask_lists_observed:
            return mask_count
        n, n_left = self.n_vertices, self.n_left
        possible_count = (
            n * (n - (self.n_loops == 0)) if n_left is None else 2 * n_left * (n - n_left)
        )
        return possible_count - mask_count

    @cached_property
    def global_mean(self) -> float:
        """The mean of the observed entries."""
        return float(self.sums_sparse.sum()) / max(self.pair_count, 1)

    def count_possible_pairs(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Return the ordered vertex pairs that can be edges, at broadcast arrays of blocks."""
        if self.n_left is not None:
            is_cross_side = self.block_sides[rows] != self.block_sides[columns]
            return self.sizes[rows].astype(float) * self.sizes[columns] * is_cross_side
        excludes_loop = (rows == columns) & (self.n_loops == 0)
        return self.sizes[rows].astype(float) * (self.sizes[columns] - excludes_loop)

    def count_pairs(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Return `pairs[rows, columns]` without building `pairs`."""
        if self.mask_counts is None:
            return self.count_possible_pairs(rows, columns)
        mask_counts = block_pairs.get_entries(self.mask_counts, rows, columns)
        if self.mask_lists_observed:
            return mask_counts
        return self.count_possible_pairs(rows, columns) - mask_counts

    def get_means(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Return `reduced[rows, columns]` without building `reduced`."""
        # A block pair that has possible edges but no observed vertex pair gets the global mean.
        means = (self.count_possible_pairs(rows, columns) > 0) * self.global_mean
        sums = block_pairs.get_entries(self.sums_sparse, rows, columns)
        pair_counts = self.count_pairs(rows, columns)
        return np.divide(sums, pair_counts, means, where=pair_counts > 0)

    @property
    def entry_getters(self) -> dict[str, Callable[..., np.ndarray]]:
        """For each dense k x k attribute, the function that returns its entries at indices."""
        getters: dict[str, Any] = {"pairs": self.count_pairs, "reduced": self.get_means}
        for name, matrix in (("sums", self.sums_sparse), ("counts", self.counts_sparse)):
            if matrix is not None:
                getters[name] = partial(block_pairs.get_entries, matrix)
        return getters

    def _make_dense_matrix(self, name: str) -> np.ndarray:
        k, get_entries = self.k, self.entry_getters[name]
        block_pairs.reserve_block_memory(f"The dense {k:,} x {k:,} matrix `{name}`", 8 * k * k)
        matrix, blocks, tile_row_count = (
            np.empty((k, k)),
            np.arange(k),
            1 + _TILE_ENTRIES // max(k, 1),
        )
        for start in range(0, k, tile_row_count):
            matrix[start : start + tile_row_count] = get_entries(
                blocks[start : start + tile_row_count, None], blocks
            )
        return make_read_only_view(matrix)

    @cached_property
    def block_sides(self) -> np.ndarray:
        """1 for each block on the second side of a two-mode graph, else 0."""
        labels = self.labels[:0] if self.n_left is None else self.labels[self.n_left :]
        return make_read_only_view(np.bincount(labels, minlength=self.k).clip(max=1))

    @cached_property
    def estimate(self) -> Estimate:
        from dgc.summary.low_rank_operator import Estimate

        return Estimate(self)

    def blocks(self, graph: Any = None, attributes: Any = None, **options: Any) -> BlockTable:
        """Return a table of the blocks, as `dgc.describe_blocks` does."""
        from dgc.analysis.block_description import describe_blocks

        return describe_blocks(self, graph, attributes, **options)

    def plot(self, graph: Any = None, kind: str | None = None, **options: Any) -> Figure:
        """Return a matplotlib figure, as `dgc.plot` does."""
        from dgc.plotting.driver import plot

        return plot(self, graph, kind, **options)

    def save(self, path: str | PathLike[str], *, force: bool = False) -> None:
        """Write the summary as a zarr store, which `dgc.load_summary` reads."""
        save_summary(self, path, force=force)

    def export(
        self, path: str | PathLike[str], what: str | None = None, *, force: bool = False
    ) -> None:
        """Write the "labels" or the "reduced" graph for another program.

        The default of `what` is "labels" for a .csv, .tsv or .parquet file. A .graphml, .gexf,
        .edges or .ncol file stores the reduced graph.
        """
        from dgc.summary.export import export_summary

        export_summary(self, path, what, force)

    def to_networkx(self) -> Any:
        """Return the reduced graph for NetworkX. An edge's `weight` is its entry of `reduced`."""
        from dgc.summary.export import to_networkx

        return to_networkx(self)

    def to_igraph(self) -> Any:
        """Return the reduced graph for igraph. An edge's `weight` is its entry of `reduced`."""
        from dgc.summary.export import to_igraph

        return to_igraph(self)

    def to_sparse(self, what: str = "reduced") -> Any:
        """Return a `sparse.COO`: the "reduced" matrix, or the "labels" as n x k memberships."""
        from dgc.summary.export import to_sparse

        return to_sparse(self, what)

    def to_pandas(self, what: str = "labels") -> Any:
        """Return a pandas table: the "labels" as `id` and `block`, or the "reduced" edges."""
        from dgc.summary.export import check_export_content, make_data_frame, make_edge_columns

        check_export_content(what)
        if what == "reduced":
            return make_data_frame(make_edge_columns(self))
        return label_export.to_pandas(self.ids, self.level_labels, self.n_left)

    def to_arrow(self) -> Any:
        """Return an Arrow table of `id`, `block` and a column for each coarser level."""
        return label_export.to_arrow(self.ids, self.level_labels, self.n_left)

    def annotate(self, graph: Any, attribute: str = "block") -> Any:
        """Set each vertex's block as an attribute of a NetworkX, igraph or AnnData object."""
        return label_export.annotate_graph(graph, self.ids, self.labels, attribute)

    def __repr__(self) -> str:
        saved_nats = self.fit.one_block_length - self.fit.description_length
        fit_text = f"explains {self.fit.explained:.1%}"
        if self.model != "least-squares":  # `explained` is small even for the true blocks.
            fit_text = f"saves {saved_nats:,.0f} nats"
        vertex_text = format_count(self.n_vertices, "vertex", "vertices")
        block_text = format_count(self.k, "block")
        if self.next_level is not None:
            block_text += f" at the finest of {len(self.levels)} levels"
        return f"<Summary: {vertex_text} in {block_text}, {self.model}, {fit_text}>"

    def _repr_html_(self) -> str:
        return render_result_html(self)
