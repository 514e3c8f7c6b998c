"""Plot results as matplotlib figures."""

from typing import TYPE_CHECKING, Any

from dgc.compression.from_labels import resolve_summary
from dgc.errors import InputError
from dgc.execution.context import MemoryLimit, bind_resources
from dgc.graph.graph import Graph
from dgc.graph.kernel_matrix import KernelMatrix
from dgc.io.loading import load
from dgc.summary.summary import Summary

if TYPE_CHECKING:
    from matplotlib.figure import Figure

KINDS = ("overview", "matrix", "reduced", "hierarchy", "verdicts", "history", "points")


@bind_resources
def plot(
    result: Any,
    graph: Any = None,
    kind: str | None = None,
    *,
    ax: Any = None,
    seed: int = 0,
    memory: MemoryLimit = None,
) -> Figure:
    """Return a figure of `result`. It is not displayed: save it, or display it in a notebook.

    Parameters
    ----------
    result : a summary, a regularity report, a regular partition or a clustering; with `graph`,
        any labels that `dgc.summarize` accepts
    graph : the graph, of any size; for "points", the points or their kernel graph
    kind : "matrix" (the adjacency matrix before and after ordering by block; without `graph`, the
        block means), "reduced" (a node-link diagram of the blocks), "hierarchy" (the levels as
        nested rectangles), "overview" (the matrix beside the reduced graph or, if `result` is
        nested, the hierarchy), "verdicts", "history" or "points". The default depends on `result`.
    ax : the axes to plot on, one per panel
    seed : seeds the layout, and the subsampling of large point sets

    Examples
    --------
    >>> import dgc
    >>> planted = dgc.generate(300, 3)
    >>> figure = dgc.plot(planted.labels, planted.graph)
    >>> [panel.get_title() for panel in figure.axes]
    ['As given', 'Ordered by 3 blocks', 'Reduced graph']
    """
    from dgc.plotting import charts, hierarchy, matrices, network
    from dgc.plotting.memory import PlotSize, reserve_plot_memory
    from dgc.plotting.style import resolve_axes

    report, size = getattr(result, "report", result), PlotSize()
    match kind := kind or _get_default_kind(result, report, graph):
        case "verdicts":
            if not hasattr(report, "verdicts"):
                raise InputError("kind='verdicts' requires a regularity report or partition.")
            size = PlotSize.from_result(report)
        case "points":
            if graph is None:
                raise InputError("kind='points' requires the points as the graph argument.")
        case "history":
            is_regular_partition = report is not result and hasattr(report, "verdicts")
            result = result if is_regular_partition else resolve_summary(result, None)
        case "overview" | "matrix" | "reduced" | "hierarchy":
            graph = None if graph is None else load(graph)
            tree = hierarchy.BlockTree(resolve_summary(result, graph))
            size = PlotSize.from_result(tree.summary)
        case _:
            raise InputError(f"kind must be one of {', '.join(KINDS)}, got {kind!r}.")
    panels = select_panels(kind, graph is not None, len(size.block_counts) > 1)
    reserve_plot_memory(panels, size)
    axes = resolve_axes(panels, ax)
    for panel, panel_ax in zip(panels, axes, strict=True):
        match panel:
            case "adjacency":  # One pass also fills the "ordered" panel.
                matrices.plot_adjacency(axes[:2], tree, graph, seed)
            case "means":
                matrices.plot_block_means(panel_ax, tree)
            case "hierarchy":
                hierarchy.plot_treemap(panel_ax, tree)
            case "reduced":
                network.plot_network(panel_ax, tree.summary, seed)
            case "verdicts":
                matrices.plot_verdicts(panel_ax, report)
            case "points":
                charts.plot_points(panel_ax, result, graph, seed)
            case "history":
                charts.plot_history(panel_ax, result)
    return axes[0].figure


def select_panels(kind: str, has_graph: bool, is_nested: bool) -> tuple[str, ...]:
    """Return the panels of a figure of `kind`, from left to right."""
    matrix_panels = ("adjacency", "ordered") if has_graph else ("means",)
    if kind == "overview":
        return *matrix_panels, "hierarchy" if is_nested else "reduced"
    return matrix_panels if kind == "matrix" else (kind,)


def _get_default_kind(result: Any, report: Any, graph: Any) -> str:
    if hasattr(report, "verdicts"):
        return "verdicts"
    is_kernel = isinstance(graph, Graph) and isinstance(graph.channels.out_matrix, KernelMatrix)
    # A clustering has a predictor only if it was computed from points.
    has_points = is_kernel or getattr(result, "predictor", None)
    return "points" if has_points and not isinstance(result, Summary) else "overview"
