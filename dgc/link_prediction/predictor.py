"""The fitted link predictor, which is queried by vertex id."""

from dataclasses import dataclass, field
from numbers import Integral
from os import PathLike
from typing import Any

import numpy as np

from dgc.errors import InputError
from dgc.execution.context import MemoryLimit, get_execution_context, use_resources
from dgc.execution.memory_budget import MemoryBudget
from dgc.execution.progress import report_progress
from dgc.graph.graph import Graph
from dgc.graph.id_lookup import resolve_id_pairs, resolve_ids
from dgc.graph.read_report import format_count
from dgc.io.readers.pairs import read_pairs
from dgc.link_prediction.model import LinkModel, PairScores
from dgc.link_prediction.store_writer import save_link_model
from dgc.link_prediction.top_k import TopKSearch
from dgc.summary.immutable_results import ReadOnlyArrays

#: Resident bytes per queried pair: its vertex indices, its sort order and its scores.
PAIR_BYTES = 96


@dataclass(frozen=True, eq=False, repr=False)
class Links(ReadOnlyArrays):
    """Pairs of vertices with their predictions.

    Attributes
    ----------
    pairs : (m, 2) ids
    probability : the probability that each pair is an edge
    expected_weight : its expected weight, with 0 for a non-edge; None in an unweighted graph

    Examples
    --------
    >>> import dgc, numpy as np
    >>> links = dgc.fit_links(1 - np.eye(9), unobserved=[(2, 5)]).best_links()
    >>> links, links.pairs.tolist()
    (<Links: 1 pair>, [[2, 5]])
    """

    pairs: np.ndarray
    probability: np.ndarray
    expected_weight: np.ndarray | None

    def __len__(self) -> int:
        return len(self.pairs)

    @property
    def prediction(self) -> np.ndarray:
        """The expected weight in a weighted graph, and otherwise the probability."""
        return self.probability if self.expected_weight is None else self.expected_weight

    def columns(self) -> dict[str, np.ndarray]:
        """Return the table columns by name, in a form that `pandas.DataFrame` accepts."""
        source, target = self.pairs.T
        columns = {"source": source, "target": target, "probability": self.probability}
        weights = self.expected_weight
        return columns if weights is None else columns | {"expected_weight": weights}

    def __repr__(self) -> str:
        return f"<Links: {format_count(len(self), 'pair')}>"


@dataclass(frozen=True, eq=False, repr=False)
class LinkPredictor:
    """Scores and ranks the vertex pairs of one graph. `dgc.fit_links` returns one.

    Each query reads the graph again, so pass many pairs in one call.

    Examples
    --------
    >>> import dgc, numpy as np
    >>> two_cliques = np.kron(np.eye(2), np.ones((20, 20))) - np.eye(40)
    >>> predictor = dgc.fit_links(two_cliques, unobserved=[(0, 1), (0, 39)])
    >>> predictor.predict([(0, 1), (0, 39)]).round(1).tolist()
    [1.0, 0.0]
    """

    model: LinkModel
    #: The memory budget of queries.
    memory: MemoryLimit = field(default_factory=lambda: get_execution_context().memory_limit)

    @property
    def graph(self) -> Graph:
        """The fitted graph, without any edges on unobserved pairs."""
        return self.model.vertex_statistics.graph

    def predict(self, pairs: Any) -> np.ndarray:
        """Return each pair's edge probability, or its expected weight in a weighted graph."""
        return self.score(pairs).prediction.copy()

    def score(self, pairs: Any) -> Links:
        """Return probabilities and expected weights for (m, 2) ids, or a file or table of them.

        An observed pair is predicted from the rest of the graph, not looked up.
        """
        return self.score_at(read_pair_indices(self.graph, pairs))

    def score_at(self, pairs: np.ndarray) -> Links:
        """Return the result of `score` for (m, 2) indices into `graph.ids`."""
        statistics, resident_bytes = self.model.vertex_statistics, PAIR_BYTES * len(pairs)
        MemoryBudget(self.memory).reserve_memory(f"Scoring {len(pairs):,} pairs", resident_bytes)
        report_progress(f"scoring {format_count(len(pairs), 'pair')}")
        probability, expected_weight = predictions = np.zeros((2, len(pairs)))
        is_loop = pairs[:, 0] == pairs[:, 1]
        probability[is_loop], expected_weight[is_loop] = statistics.loop_rates
        # Sorting puts pairs with a common endpoint in one batch, which reads its row once.
        pending_indices = np.flatnonzero(statistics.is_linkable(pairs))
        keys = statistics.encode_pairs(statistics.canonicalize_pairs(pairs[pending_indices]))
        pending_indices = pending_indices[np.argsort(keys, kind="stable")]
        with use_resources(self.memory), statistics.open_runner() as runner:
            for scores in self.model.score_pairs(runner, pairs[pending_indices], resident_bytes):
                rows, pending_indices = np.split(pending_indices, [len(scores.pairs)])
                predictions[:, rows] = scores.probability, scores.expected_weight
        return self._make_links(PairScores(pairs, probability, expected_weight, is_loop))

    def best_links(
        self, top: int = 10, of: Any = None, *, side: int | None = None, by: str | None = None
    ) -> Links:
        """Return the new links with the highest predictions, in descending order.

        New links are the unobserved pairs or, in a graph without any, all non-edges. In a large
        graph only a set of candidates is scored, so a few of the best may be missed.

        Parameters
        ----------
        top : the number of links to return, for the graph or for each vertex
        of : one or more vertex ids. In a directed graph, these are the sources of the links.
        side : 0 or 1, the side of those ids in a two-mode graph whose sides have ids in common
        by : "probability" or "weight". The default is "weight" in a weighted graph.
        """
        check_top_count(top)
        vertices = None if of is None else find_vertex_indices(self.graph, of, side)
        check_ranking_key(self.graph, by)
        statistics = self.model.vertex_statistics
        with use_resources(self.memory), statistics.open_runner() as runner:
            search = TopKSearch(self.model, runner, top, by)
            top_scores = (
                search.search_graph() if vertices is None else search.search_vertices(vertices)
            )
        if self.graph.n_left is not None:
            top_scores = top_scores._replace(pairs=statistics.canonicalize_pairs(top_scores.pairs))
        return self._make_links(top_scores)

    def save(self, path: str | PathLike[str], *, force: bool = False) -> None:
        """Write a zarr store, with a copy of the graph, which `dgc.load_predictor` reads."""
        with use_resources(self.memory):
            save_link_model(self.model, path, force)

    def _make_links(self, scores: PairScores) -> Links:
        expected_weight = scores.expected_weight if self.graph.weighted else None
        return Links(self.graph.ids[scores.pairs], scores.probability, expected_weight)

    def __repr__(self) -> str:
        description = repr(self.graph).removeprefix("<Graph: ").removesuffix(">")
        return f"<LinkPredictor: {description}; {len(self.model.ensemble.block_counts)} partitions>"


def read_pair_indices(graph: Graph, pairs: Any, **options: Any) -> np.ndarray:
    return resolve_id_pairs(graph, read_pairs(pairs, graph.ids, graph.report.columns, **options))


def check_top_count(top: int) -> None:
    if isinstance(top, bool) or not isinstance(top, Integral) or top < 1:
        raise InputError(f"top must be an integer of at least 1, got {top!r}.")


def check_ranking_key(graph: Graph, by: str | None) -> None:
    if by not in (None, "probability", "weight"):
        raise InputError(f"by must be 'probability' or 'weight', got {by!r}.")
    if by == "weight" and not graph.weighted:
        raise InputError("by is 'weight', but the graph has no weights.")


def find_vertex_indices(graph: Graph, ids: Any, side: int | None) -> np.ndarray:
    if side is None:
        return resolve_ids(graph.ids, ids).ravel()
    if graph.n_left is None or side not in (0, 1):
        raise InputError(f"side must be 0 or 1 and requires a two-mode graph, got {side!r}.")
    side_ids = np.split(graph.ids, [graph.n_left])[side]
    return side * graph.n_left + resolve_ids(side_ids, ids, f"side {side} of the graph").ravel()
