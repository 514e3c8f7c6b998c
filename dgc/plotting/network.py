"""A node-link diagram of the reduced graph."""

from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.patches import FancyArrowPatch
from matplotlib.ticker import PercentFormatter

from dgc.execution.blas_threads import SINGLE_BLAS_THREAD
from dgc.plotting import style
from dgc.plotting.label_placement import NonOverlappingLabel
from dgc.plotting.layout import compute_stress_layout, remove_overlaps
from dgc.summary.summary import Summary

#: Only the largest blocks are plotted: the layout takes O(k^2) memory, and more nodes overlap.
MAX_NODES = 1000
#: Above `_MAX_UNPRUNED_BLOCKS` blocks, only this many top-weight edges per block are plotted.
_EDGES_PER_BLOCK, _MAX_UNPRUNED_BLOCKS = 3, 8
#: Edges with a lower normalized weight, such as a kernel's tails, are never plotted.
_MIN_STRENGTH = 1e-5
#: The total and the maximum node area, in square points.
_TOTAL_AREA, _MAX_AREA = 7000, 1100
#: The panel width (before figure layout) that the areas assume, and the layout's radius, in points.
_PANEL_WIDTH, _LAYOUT_RADIUS = 250, 120


def plot_network(ax: Any, summary: Summary, seed: int) -> None:
    """Plot one node per block, with area proportional to its size, and its strongest edges."""
    blocks = np.sort(np.argsort(-summary.sizes, kind="stable")[:MAX_NODES])
    k, sizes, sums = len(blocks), summary.sizes[blocks], summary.sums_sparse
    degrees = (abs(sums).sum(axis=0) + abs(sums).sum(axis=1))[blocks].clip(1e-300)
    sums = sums[blocks][:, blocks].toarray()
    weights, is_labeled = np.abs(sums) + np.abs(sums).T, k <= style.MAX_LABELS
    strengths = weights / np.sqrt(degrees)[:, None] / np.sqrt(degrees) * (1 - np.eye(k))
    is_pruned = k > _MAX_UNPRUNED_BLOCKS
    ranks = np.argsort(np.argsort(-strengths, 1, kind="stable"), 1)
    edge_mask = ranks < (_EDGES_PER_BLOCK if is_pruned else k)
    edge_mask = (edge_mask | edge_mask.T) & (strengths > _MIN_STRENGTH)
    scale = min(1, min(ax.bbox.size) * 72 / ax.figure.dpi / _PANEL_WIDTH)
    areas = scale**2 * sizes * min(_TOTAL_AREA / sizes.sum(), _MAX_AREA / sizes.max())
    areas = areas.clip(90 if is_labeled else 3)
    with SINGLE_BLAS_THREAD:  # Threading overhead would dominate these small products.
        xy = compute_stress_layout(strengths * edge_mask, seed)
    xy = remove_overlaps(xy, (areas**0.5 / 2 + 2 * is_labeled * scale) / (_LAYOUT_RADIUS * scale))
    _plot_edges(ax, sums, summary.directed and is_labeled, xy, edge_mask, areas, scale)
    internal_fractions, sides = weights.diagonal() / degrees, summary.block_sides[blocks]
    options: dict[str, Any] = {"edgecolors": "white", "lw": 0.5, "zorder": 3, "clip_on": False}
    if sides.any():
        ax.scatter(*xy.T, areas, np.array([style.BLUE, style.ORANGE])[sides], **options)
    else:
        nodes = ax.scatter(
            *xy.T, areas, internal_fractions, cmap="cividis", vmin=0, vmax=1, **options
        )
        label = f"{'weight' if summary.weighted else 'edges'} inside the block"
        style.add_colorbar(ax, nodes, label, format=PercentFormatter(1))
    if is_labeled:
        _label_nodes(ax, summary, xy, areas, (sides > 0) | (internal_fractions > 0.55))
    limit = 1.18 if is_labeled else 1.04
    ax.set(xlim=(-limit, limit), ylim=(-limit, limit), xticks=[], yticks=[], aspect=1)
    ax.spines[:].set_visible(False)
    subset = f": the {k:,} largest of {summary.k:,} blocks" if k < summary.k else ""
    ax.set_title(f"Reduced graph{subset}", fontsize=11)
    caption = f"each block's {_EDGES_PER_BLOCK} strongest ties" if is_pruned else "ties"
    separator, font_size = ("; ", 9) if scale > 0.9 else ("\n", 7)
    ax.set_xlabel(f"discs: blocks, by size{separator}lines: {caption}", fontsize=font_size)


def _label_nodes(
    ax: Any, summary: Summary, xy: np.ndarray, areas: np.ndarray, is_light: np.ndarray
) -> None:
    """Put short labels on their nodes and long ones below. Larger blocks take priority."""
    labels: list[NonOverlappingLabel] = []
    for block in np.argsort(-summary.sizes, kind="stable").tolist():
        name = style.sanitize_label(block if summary.names is None else summary.names[block])
        options: dict[str, Any] = {"ha": "center", "zorder": 4, "textcoords": "offset points"}
        if len(name) <= 2:
            color = "black" if is_light[block] else "white"
            options |= {"xytext": (0, 0), "va": "center_baseline", "color": color}
        else:
            options |= {"xytext": (0, -(areas[block] ** 0.5 / 2 + 1)), "va": "top"}
        labels.append(NonOverlappingLabel(name, xy[block], predecessors=labels[:], **options))
        ax.add_artist(labels[-1]).set_clip_on(False)


def _plot_edges(
    ax: Any,
    sums: np.ndarray,
    has_arrows: bool,
    xy: np.ndarray,
    mask: np.ndarray,
    areas: np.ndarray,
    scale: float,
) -> None:
    sums = sums if has_arrows else sums + sums.T
    sources, targets = np.nonzero((mask if has_arrows else np.triu(mask)) & (sums != 0))
    if not len(weights := sums[sources, targets]):
        return
    max_width = scale * (3 if has_arrows else 5) * min(1, (20 / len(xy)) ** 0.8)
    widths = 0.2 + max_width * (np.abs(weights) / np.abs(weights).max()) ** 0.7
    colors = np.where(weights < 0, style.VERMILION, style.GRAY)
    if not has_arrows:
        segments = list(np.stack([xy[sources], xy[targets]], 1))
        alpha = 0.55 if len(xy) <= 200 else 0.3
        ax.add_collection(LineCollection(segments, linewidths=widths, colors=colors, alpha=alpha))
        return
    for source, target, width, color in zip(sources, targets, widths, colors, strict=True):
        arrow = FancyArrowPatch(
            xy[source],
            xy[target],
            arrowstyle=f"simple,tail_width={width},head_width={2 * width + 3},head_length=6",
            connectionstyle="arc3,rad=0.12",
            shrinkA=areas[source] ** 0.5 / 2,
            shrinkB=areas[target] ** 0.5 / 2 + 1,
        )
        arrow.set(facecolor=color, linewidth=0, alpha=0.5)
        ax.add_patch(arrow)
