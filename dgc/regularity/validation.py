"""Input validation for the regularity functions."""

from numbers import Real

from dgc.errors import InputError
from dgc.graph.graph import Graph
from dgc.summary.seed_validation import validate_seed


def check_options(graph: Graph, epsilon: float, seed: int) -> None:
    if not isinstance(epsilon, Real) or not 0 < epsilon < 1:
        raise InputError(f"epsilon must be strictly between 0 and 1, such as 0.1, got {epsilon!r}.")
    validate_seed(seed)
    check_graph(graph)


def check_graph(graph: Graph) -> None:
    if graph.n_vertices == 0:
        raise InputError("The graph has no vertices.")
    if graph.masked:
        raise InputError("The graph has unobserved pairs, but regularity requires all pairs.")
