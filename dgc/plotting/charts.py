"""Line plots of a search history, and scatter plots of labeled points."""

from math import isclose
from typing import Any

import numpy as np
from matplotlib.patheffects import withStroke
from matplotlib.ticker import MaxNLocator

from dgc.errors import InputError
from dgc.execution.memory_budget import MemoryBudget
from dgc.graph.graph import Graph
from dgc.graph.kernel_matrix import KernelMatrix
from dgc.graph.read_report import format_count
from dgc.io.kernel_graph import kernel_graph
from dgc.plotting import style
from dgc.summary.html_repr import format_cell
from dgc.summary.label_alignment import align_labels, encode_labels
from dgc.summary.summary import Summary

#: Larger point sets are subsampled, because further points only add overplotting.
_MAX_POINTS = 20_000
# 7 colors and 5 markers are coprime, so they give 35 distinct combinations.
_COLORS = style.BLUE, style.ORANGE, style.GREEN, style.PURPLE, style.SKY, style.VERMILION, "#222"
_MARKERS = "o^sDv"


def plot_history(ax: Any, result: Any) -> None:
    """Plot a summary's objective, or a regular partition's irregularity, after each step."""
    if isinstance(result, Summary):
        values = result.history
        is_in_nats = isclose(values[-1], result.fit.description_length, rel_tol=1e-6)
        objective = "squared error" if result.model == "least-squares" else "objective"
        ax.set(xlabel="step", ylabel="description length (nats)" if is_in_nats else objective)
        ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        last_point = len(values) - 1, values[-1]
        ax.annotate(f"{format_cell(values[-1])}\n", last_point, ha="right", va="bottom")
        ax.ticklabel_format(axis="y", useOffset=False, scilimits=(-4, 7))
    else:
        values = np.array([step.irregularity for step in result.history])
        ax.axhline(result.epsilon, color=style.VERMILION, linestyle="--", label="epsilon")
        ax.set_xticks(range(len(values)), [f"{step.k:,}" for step in result.history])
        ax.set(xlabel="classes", ylabel="irregular or undecided pairs", ylim=(-0.03, 1.03))
        ax.legend(frameon=False)
    ax.plot(values, color=style.BLUE, marker="o" if len(values) <= 60 else None, markersize=4)
    ax.set_title("History of the search", fontsize=11)
    ax.spines[["top", "right"]].set_visible(False)


def plot_points(ax: Any, result: Any, points: Any, seed: int) -> None:
    """Plot `points` by label, on their two principal axes if they have more than two columns."""
    graph = points if isinstance(points, Graph) else kernel_graph(points, "linear")
    matrix, n = graph.channels.out_matrix, graph.n_vertices
    if not isinstance(matrix, KernelMatrix):
        raise InputError("kind='points' requires points or their kernel graph, got edges.")
    sample_bytes = 32 * min(n, _MAX_POINTS) * matrix.points.values.shape[1]
    MemoryBudget().reserve_memory(f"Plotting {n:,} points", 48 * n + sample_bytes)
    names, labels = encode_labels(align_labels(graph, result))
    indices = np.sort(np.random.default_rng(seed).choice(n, min(n, _MAX_POINTS), replace=False))
    (xy, axis_labels), labels = _project_to_plane(matrix, indices), labels[indices]
    marker_area = float(np.clip(8000 / len(indices), 2, 30))
    # The label -1 marks unassigned points. It is encoded as 0, and its points are gray.
    offset = int(names.dtype.kind == "i" and names[0] == -1)
    styles = np.where(labels < offset, -1, (labels - offset) % (len(_COLORS) * len(_MARKERS)))
    for i in np.unique(styles):
        color = _COLORS[i % len(_COLORS)] if i >= 0 else "#BBB"
        marker = _MARKERS[i % len(_MARKERS)] if i >= 0 else "X"
        ax.scatter(*xy[styles == i].T, marker_area, color, marker=marker, lw=0, rasterized=n > 2000)
    text_outline = [withStroke(linewidth=3, foreground="white")]
    options = {
        "textcoords": "offset points",
        "weight": "bold",
        "size": 9,
        "path_effects": text_outline,
    }
    for label in np.unique(labels[labels >= offset]) if len(names) <= style.MAX_LABELS else ():
        members = xy[labels == label]
        # Annotate a member, because the median of a ring may lie in another cluster.
        anchor = members[np.abs(members - np.median(members, axis=0)).sum(1).argmin()]
        ax.annotate(style.sanitize_label(names[label]), anchor, (3, 3), **options)
    prefix = f"{len(indices):,} of " * (len(indices) < n)
    ax.set_title(f"{prefix}{n:,} points in {format_count(len(names) - offset, 'group')}", size=11)
    ax.set(xlabel=axis_labels[0], ylabel=axis_labels[1])
    ax.spines[["top", "right"]].set_visible(False)


def _project_to_plane(matrix: KernelMatrix, indices: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """Return the 2D coordinates of the points at `indices`, and the two axis labels."""
    points, function = matrix.points.take_rows(indices), matrix.kernel_function
    names = [style.sanitize_label(name) for name in function.names or ("column 1", "column 2")]
    if (d := points.shape[1]) == 1:
        return np.column_stack([points, indices]), [names[0], "row"]
    if d == 2:
        return points, names
    points = function.standardize_points(points)
    points -= points.mean(0)
    # Randomized subspace iteration avoids forming the d x d covariance matrix.
    basis = np.random.default_rng(0).standard_normal((d, min(d, 12)))
    for _ in range(4):
        basis = np.linalg.qr(points.T @ (points @ basis))[0]
    projected_points = points @ basis
    xy = projected_points @ np.linalg.eigh(projected_points.T @ projected_points)[1][:, :-3:-1]
    variance_ratios = (xy**2).sum(0) / max((points**2).sum(), 1e-300)
    return xy, [
        f"principal axis {i + 1} ({r:.0%} of the variance)" for i, r in enumerate(variance_ratios)
    ]
