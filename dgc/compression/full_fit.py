"""Run the block model search on all vertices of a graph."""

from numbers import Integral

import numpy as np

from dgc.blockmodel.objective import is_mostly_nonzero
from dgc.blockmodel.problem import open_problem
from dgc.errors import InputError
from dgc.graph.graph import Graph
from dgc.graph.labels import MAX_BLOCKS
from dgc.search.config import get_search_config
from dgc.search.driver import Search
from dgc.summary.from_partition import build_summary
from dgc.summary.seed_validation import validate_seed
from dgc.summary.summary import Summary


def fit_blocks(
    graph: Graph,
    k: int | None = None,
    model: str | None = None,
    seed: int = 0,
    effort: str = "normal",
    initial_labels: np.ndarray | None = None,
) -> Summary:
    """Fit a block model, starting from the coarsest partition or from `initial_labels`."""
    summary = _run_search(graph, k, model, seed, effort, initial_labels)
    if effort != "high":
        return summary
    # The high-effort search has a different trajectory, and can converge to a worse local minimum.
    fits = summary, _run_search(graph, k, model, seed, "normal", initial_labels)
    return min(fits, key=lambda fit: fit.history[-1] if k else fit.fit.description_length)


def _run_search(
    graph: Graph,
    k: int | None,
    model: str | None,
    seed: int,
    effort: str,
    initial_labels: np.ndarray | None,
) -> Summary:
    config = get_search_config(effort)
    validate_block_count(graph, k)
    seed = validate_seed(seed)
    with open_problem(graph, model, k is None) as problem:
        is_dense = is_mostly_nonzero(graph, problem.graph_statistics)
        if k or problem.model != "least-squares" or is_dense:
            search = Search(problem, k and int(k), config, seed, initial_labels)
            return build_summary(problem, search.find_partition(), search.history, seed)
    # A Gaussian likelihood overfits the noise of a sparse matrix, so the Bernoulli model selects k.
    bernoulli_fit = _run_search(graph, None, "bernoulli", seed, effort, initial_labels)
    return _run_search(graph, bernoulli_fit.k, model, seed, effort, bernoulli_fit.labels)


def validate_block_count(graph: Graph, k: int | None) -> None:
    if graph.n_vertices == 0:
        raise InputError("The graph has no vertices.")
    if k is None:
        return
    if isinstance(k, bool) or not isinstance(k, Integral) or k < 1:
        raise InputError(f"k must be an integer of at least 1, got {k!r}.")
    if k > graph.n_vertices:
        raise InputError(f"k is {k:,}, but the graph has only {graph.n_vertices:,} vertices.")
    if k == 1 and graph.n_left is not None:
        raise InputError("k is 1, but a two-mode graph needs a block for each side.")
    if k > MAX_BLOCKS // 3:
        raise InputError(f"k is {k:,}, but dgc fits at most {MAX_BLOCKS // 3:,} blocks.")
