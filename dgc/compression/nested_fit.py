"""Fit the nested block model: choose the initial partitions, and run the multilevel search."""

from zlib import crc32

import numpy as np

from dgc.blockmodel.problem import Problem, open_problem
from dgc.blockmodel.resolution_limit import is_near_resolution_limit
from dgc.blockmodel.sparse.length import NestedObjective, count_node_graph_bytes
from dgc.compression.full_fit import validate_block_count
from dgc.execution.checkpoint import Checkpoint
from dgc.execution.memory_budget import MemoryBudget
from dgc.graph.graph import Graph
from dgc.search.config import get_search_config
from dgc.search.driver import Search
from dgc.search.initialization import has_short_cycles
from dgc.search.multilevel.coarse_levels import build_coarse_levels
from dgc.search.multilevel.nested_search import NestedSearch, add_upper_levels
from dgc.summary.from_levels import build_nested_summary
from dgc.summary.seed_validation import validate_seed
from dgc.summary.summary import Summary


def fit_nested_model(
    graph: Graph, model: str | None, seed: int, effort: str, initial_labels: np.ndarray | None
) -> Summary:
    """Return the finest level of a nested fit, which starts from `initial_labels` if given."""
    get_search_config(effort)
    validate_block_count(graph, None)
    seed, model = validate_seed(seed), model or "degree-corrected"
    # Reserve memory before the flat fit, although it may make the in-memory graph unnecessary.
    MemoryBudget().reserve_memory(
        f"A nested model of {graph.n_edges:,} edges", count_node_graph_bytes(graph)
    )
    with open_problem(graph, model) as problem:
        objective = NestedObjective(problem)
        level_labels, history = _search_levels(problem, seed, effort, initial_labels)
        # A level with one block per root block is redundant.
        while len(level_labels) > 1 and level_labels[-1].max() == objective.root_labels.max():
            level_labels.pop()
        lengths, root_length = objective.compute_lengths(level_labels)
    if root_length <= lengths[0]:
        level_labels, lengths = [objective.root_labels], [root_length]
    history = [
        root_length,
        *(length for length in history if lengths[0] + 1e-6 < length < root_length),
    ]
    history += [lengths[0]] * (lengths[0] < root_length)
    return build_nested_summary(graph, model, level_labels, lengths, root_length, history, seed)


def _search_levels(
    problem: Problem, seed: int, effort: str, initial_labels: np.ndarray | None
) -> tuple[list[np.ndarray], list[float]]:
    """Return the vertex labels of each level, and the history of the search."""

    def start_search(level_labels: list[np.ndarray]) -> NestedSearch:
        settings = {"model": problem.model, "seed": seed, "start": crc32(level_labels[0].tobytes())}
        search = NestedSearch(
            problem, level_labels, seed, Checkpoint(problem.graph, settings | {"effort": effort})
        )
        search.run_stages("low")
        return search

    if initial_labels is not None:
        search = start_search(add_upper_levels(problem, initial_labels, seed))
    else:
        # Coarsening finds many dense blocks, and the flat search few, weak or disassortative ones.
        config, edge_count = get_search_config("normal"), problem.graph.n_edges
        is_small, searches = problem.graph.n_entries < config.small_graph_entries, []
        if is_small or has_short_cycles(problem, np.random.default_rng(seed)):
            searches.append(start_search(build_coarse_levels(problem, seed)))
        if is_small or not searches or not is_near_resolution_limit(searches[0].k, edge_count):
            flat_search = Search(problem, None, config, seed, None)
            flat_partition = flat_search.find_partition()
            flat_levels = add_upper_levels(problem, flat_partition.labels, seed)
            if not searches and not is_near_resolution_limit(flat_partition.k, edge_count):
                return flat_levels, flat_search.history
            if not searches:
                searches.append(start_search(build_coarse_levels(problem, seed)))
            searches.append(start_search(flat_levels))
        search = min(searches, key=lambda run: run.history[-1])
    search.run_stages(effort)
    return search.get_level_labels(), search.history
