"""The search parameters of each `effort` level."""

from typing import NamedTuple

from dgc.errors import InputError


class SearchConfig(NamedTuple):
    max_rounds: int
    #: A round is stalled unless its gain exceeds this fraction of the total cost reduction.
    tolerance: float
    #: The search stops after this many consecutive stalled rounds.
    max_stalled_rounds: int
    #: Subspace iteration steps per embedding in intensive mode.
    embedding_steps: int
    #: Annealing sweeps after a split or merge, at the end of a round, and at the end of the search.
    step_sweeps: int
    round_sweeps: int
    final_sweeps: int
    #: Graphs with fewer entries use intensive mode whenever low margins require annealing.
    small_graph_entries: int
    #: Whether larger graphs use intensive mode if they have many short cycles, as real networks do.
    allows_intensive: bool
    #: The `short_cycle_ratio` above which a sparse graph with weak structure uses intensive mode.
    weak_structure_cycle_ratio: float
    #: Whether larger networks are fitted from their coarsening instead of in intensive mode.
    allows_coarsening: bool


_CONFIGS = {
    "low": SearchConfig(4, 0.01, 1, 16, 0, 2, 6, 100_000, False, 1.5, False),
    "normal": SearchConfig(12, 0.002, 1, 40, 4, 8, 30, 400_000, True, 1.2, True),
    "high": SearchConfig(40, 0.0002, 3, 80, 8, 30, 200, 20_000_000, True, 0.0, False),
}


def get_search_config(effort: str) -> SearchConfig:
    if effort not in _CONFIGS:
        raise InputError(f"effort must be one of {', '.join(_CONFIGS)}, got {effort!r}.")
    return _CONFIGS[effort]
