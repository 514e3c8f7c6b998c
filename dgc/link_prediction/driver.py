"""Predict links from an ensemble of partitions and the path features of each pair."""

from typing import Any

import numpy as np

from dgc.execution.context import MemoryLimit, bind_resources
from dgc.io.masking import masked
from dgc.link_prediction.model import fit_link_model
from dgc.link_prediction.predictor import LinkPredictor, read_pair_indices


@bind_resources
def predict_links(
    graph: Any,
    pairs: Any,
    unobserved: Any = None,
    seed: int = 0,
    *,
    observed: Any = None,
    memory: MemoryLimit = None,
) -> np.ndarray:
    """Return each pair's edge probability, or its expected weight in a weighted graph.

    This fits a predictor for a single query. For several queries, use `dgc.fit_links`.

    Parameters
    ----------
    graph : a `Graph`, or anything that `dgc.load` accepts
    pairs : (m, 2) ids. An observed pair is predicted from the rest of the graph, not looked up.
    unobserved : (m, 2) ids of unobserved pairs. Their values in `graph` are ignored.
    seed : the result depends on `graph` and `seed`, not on the scheduler or the memory budget
    observed : (m, 2) ids of the only observed pairs, as an alternative to `unobserved`
    memory : the memory budget, such as "2GiB". The default depends on the machine's memory.

    Examples
    --------
    >>> import dgc, numpy as np
    >>> two_cliques = np.kron(np.eye(2), np.ones((20, 20))) - np.eye(40)
    >>> pairs = [(0, 1), (0, 39)]
    >>> dgc.predict_links(two_cliques, pairs, unobserved=pairs).round(1).tolist()
    [1.0, 0.0]
    """
    graph = masked(graph, unobserved, observed)
    indices = read_pair_indices(graph, pairs)  # Report unknown ids before the fit.
    return fit_links(graph, seed=seed).score_at(indices).prediction.copy()


@bind_resources
def fit_links(
    graph: Any,
    unobserved: Any = None,
    seed: int = 0,
    *,
    observed: Any = None,
    memory: MemoryLimit = None,
) -> LinkPredictor:
    """Return a predictor that scores pairs, finds the best new links, and can be saved.

    The arguments are those of `dgc.predict_links`.

    Examples
    --------
    >>> import dgc, numpy as np
    >>> two_cliques = np.kron(np.eye(2), np.ones((20, 20))) - np.eye(40)
    >>> two_cliques[3, 7] = two_cliques[7, 3] = 0
    >>> dgc.fit_links(two_cliques).best_links(1).pairs.tolist()
    [[3, 7]]
    """
    return LinkPredictor(fit_link_model(masked(graph, unobserved, observed), seed))
