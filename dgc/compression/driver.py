"""`compress`: validate the arguments and dispatch to a solver."""

from typing import Any

from dgc.compression.from_labels import get_initial_labels
from dgc.compression.full_fit import fit_blocks
from dgc.errors import InputError
from dgc.execution.context import MemoryLimit, bind_resources
from dgc.io.loading import load
from dgc.io.masking import masked
from dgc.summary.summary import Summary


@bind_resources
def compress(
    graph: Any,
    k: int | None = None,
    model: str | None = None,
    sample: int | float | str | None = None,
    unobserved: Any = None,
    seed: int = 0,
    *,
    nested: bool = False,
    observed: Any = None,
    missing: bool = False,
    init: Any = None,
    solver: str = "search",
    effort: str = "normal",
    memory: MemoryLimit = None,
) -> Summary:
    """Fit a stochastic block model, and return the blocks and their connections. This is lossy.

    Parameters
    ----------
    graph : a `Graph`, or any input that `dgc.load` accepts
    k : the exact number of blocks. By default, it is selected by minimum description length.
    model : "least-squares", "bernoulli" or "degree-corrected". The default is least squares for
        a weighted matrix that is mostly non-zero, and degree-corrected for all other graphs,
        including those with heavy-tailed weights and no diagonal.
    sample : a vertex count, a fraction or "auto": fit a uniform sample of this size, and assign the
        other vertices by their edges to it. A sample too small to resolve the blocks is enlarged.
        By default all vertices are fitted, or 2,048 of a kernel graph with over 4,096 points.
    unobserved : (m, 2) ids of pairs that are unknown, not zero
    nested : whether to fit the nested model, in which each level partitions the blocks of the one
        below. It resolves far more blocks, and needs the graph in memory. The result is the finest
        level, and its `levels` are all of them. The default model is then degree-corrected.
    observed : (m, 2) ids of the only known pairs, if those are fewer
    missing : whether NaN entries of a dense matrix are unobserved
    seed : the same graph and seed give the same labels on any scheduler and memory budget
    init : initial labels, in any form that `dgc.summarize` accepts. Vertices may have been added
        or removed since they were computed.
    solver : "search", or "multiplicative" for the thesis's slower least-squares solver
    effort : "low", "normal" or "high": trades run time for a shorter description length
    memory : the memory budget, such as "2GiB". By default, it is derived from available memory.

    Examples
    --------
    >>> import dgc, numpy as np
    >>> biclique = np.kron([[0, 1], [1, 0]], np.ones((6, 6)))
    >>> dgc.compress(biclique).labels.tolist()
    [0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 1]
    """
    if solver not in ("search", "multiplicative"):
        raise InputError(f"solver must be 'search' or 'multiplicative', got {solver!r}.")
    if sample is not None and (solver != "search" or init is not None):
        raise InputError(f"sample={sample!r} requires init=None and solver='search'.")
    if nested and (k is not None or sample is not None or solver != "search"):
        raise InputError(
            "A nested fit selects the number of blocks on all vertices, so it takes no k, "
            f"sample or solver, got k={k!r}, sample={sample!r} and solver={solver!r}."
        )
    graph = masked(load(graph, missing=True) if missing else load(graph), unobserved, observed)
    # The optional code paths are imported on use, to keep the startup time low.
    if nested:
        from dgc.compression.nested_fit import fit_nested_model

        return fit_nested_model(
            graph, model, seed, effort, get_initial_labels(graph, init, nested=True)
        )
    if sample is None and solver == "search" and init is None and graph.report.format == "points":
        from dgc.io.kernel_graph import get_default_sample_size

        sample = get_default_sample_size(graph, k)
    if sample is not None:
        from dgc.compression.subsampling.fitting import fit_sample

        return fit_sample(graph, sample, k, model, seed, effort)
    initial_labels = get_initial_labels(graph, init)
    if solver == "multiplicative":
        from dgc.compression.multiplicative.solver import fit_multiplicative_model

        return fit_multiplicative_model(graph, k, model, seed, effort, initial_labels)
    return fit_blocks(graph, k, model, seed, effort, initial_labels)
