"""The multiplicative-update solver of Nourbakhsh's thesis (2014), sections 4.4 and 4.5."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from dgc.blockmodel.problem import open_problem
from dgc.compression.full_fit import fit_blocks, validate_block_count
from dgc.compression.multiplicative.descent import Iterate, Relaxation, open_relaxation
from dgc.errors import InputError
from dgc.graph.graph import Graph
from dgc.search.config import get_search_config
from dgc.summary.from_partition import build_summary
from dgc.summary.seed_validation import validate_seed
from dgc.summary.summary import Summary

MODEL = "least-squares"


class SearchLimits(NamedTuple):
    restart_count: int
    max_perturbations: int
    max_consecutive_failures: int
    max_iterations: int


_EFFORT_LIMITS = {
    "low": SearchLimits(1, 2, 1, 200),
    "normal": SearchLimits(3, 10, 3, 400),
    "high": SearchLimits(10, 30, 4, 2000),
}
#: The noise fraction of a perturbation, indexed by the number of consecutive failures.
#: A small value escapes a saddle point; a large one also lets blocks swap members.
_NOISE_FRACTIONS = (0.8, 0.95, 0.1, 0.5)


def fit_multiplicative_model(
    graph: Graph,
    k: int | None = None,
    model: str | None = None,
    seed: int = 0,
    effort: str = "normal",
    init: np.ndarray | None = None,
) -> Summary:
    """Fit the least-squares model from random memberships, or from the labels in `init`.

    The method requires k. If it is None, it is the block count of `init`; without `init`, the
    default solver selects k and provides the initial labels.
    """
    if model not in (None, MODEL):
        raise InputError(
            f"solver='multiplicative' fits only the {MODEL} model, got model={model!r}. "
            "Omit one of the two arguments."
        )
    get_search_config(effort)  # Validates `effort`.
    validate_block_count(graph, k)
    seed = validate_seed(seed)
    if init is not None:
        init = np.unique(init, return_inverse=True)[1]
        k = k or int(init.max()) + 1
    if k is None or (init is not None and init.max() + 1 != k):
        init = fit_blocks(graph, k, MODEL, seed, effort, init).labels
        k = int(init.max()) + 1
    k, limits, rng = int(k), _EFFORT_LIMITS[effort], np.random.default_rng(seed)
    with open_problem(graph, MODEL, False) as problem:
        encoding = problem.objective.encoding
    with open_relaxation(graph, k, encoding) as relaxation:
        restarts = range(limits.restart_count if init is None else 1)
        runs = (_run_local_search(relaxation, k, limits, rng, init) for _ in restarts)
        _, labels, history = min(runs, key=lambda run: run[0])
    with open_problem(graph, MODEL, False) as problem:
        return build_summary(problem, problem.evaluate_labels(labels), history, seed)


def _run_local_search(
    relaxation: Relaxation, k: int, limits: SearchLimits, rng: Generator, labels: np.ndarray | None
) -> tuple[float, np.ndarray, list[float]]:
    """Run an iterated local search, and return the best squared error, its labels and a history."""
    graph = relaxation.runner.graph

    def make_iterate(labels: np.ndarray, noise: float = 0.0, seed: int = 0) -> Iterate:
        second_side_labels = labels[:0] if graph.n_left is None else labels[graph.n_left :]
        sides = np.bincount(second_side_labels, minlength=k) > 0
        return relaxation.initialize_iterate(sides, seed, labels, noise)

    def optimize_labels(iterate: Iterate) -> tuple[np.ndarray, list[float]]:
        iterate, history = relaxation.run_descent(iterate, limits.max_iterations)
        return _fill_empty_blocks(k, *relaxation.round_to_labels(iterate)), history

    history: list[float] = []
    if labels is None:
        sides, seed = _sample_block_sides(graph, k, rng), int(rng.integers(2**62))
        labels, history = optimize_labels(relaxation.initialize_iterate(sides, seed))
    error, failure_count = make_iterate(labels).objective, 0
    history.append(error)
    for _ in range(limits.max_perturbations):
        if failure_count >= limits.max_consecutive_failures or error == 0 or k == 1:
            break
        perturbed_iterate = make_iterate(
            labels, _NOISE_FRACTIONS[failure_count], int(rng.integers(2**62))
        )
        candidate_labels = optimize_labels(perturbed_iterate)[0]
        candidate_error = make_iterate(candidate_labels).objective
        failure_count = 0 if candidate_error < error * (1 - 1e-5) else failure_count + 1
        if candidate_error < error:
            labels, error = candidate_labels, candidate_error
            history.append(error)
    return error, labels, np.unique(np.minimum.accumulate(history))[::-1].tolist()


def _sample_block_sides(graph: Graph, k: int, rng: Generator) -> np.ndarray:
    """Return a Boolean mask of the blocks on the second side: about half, in a two-mode graph."""
    if graph.n_left is None:
        return np.zeros(k, bool)
    min_count, max_count = max(1, k - graph.n_vertices + graph.n_left), min(k - 1, graph.n_left)
    return np.arange(k) >= np.clip((k + rng.integers(2)) // 2, min_count, max_count)


def _fill_empty_blocks(k: int, labels: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """Move a high-error vertex to each empty block, which cannot increase the objective."""
    sizes = np.bincount(labels, minlength=k)
    empty_blocks = np.flatnonzero(sizes == 0).tolist()
    for vertex in np.argsort(-errors, kind="stable") if empty_blocks else ():
        if sizes[labels[vertex]] > 1:
            sizes[labels[vertex]] -= 1
            labels[vertex] = empty_blocks.pop()
        if not empty_blocks:
            break
    return labels
