"""The levels of a summary as a treemap, and as bands along the axes of its matrix."""

from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PolyCollection
from matplotlib.colors import ListedColormap, LogNorm, to_rgba_array

from dgc.graph.read_report import format_count
from dgc.plotting import style
from dgc.plotting.label_placement import MAX_BOX_LABELS, add_box_labels
from dgc.plotting.ordering import order_levels
from dgc.plotting.treemap_layout import compute_treemap
from dgc.summary.summary import Summary

#: Paul Tol's muted palette.
_PALETTE = "#88CCEE #CC6677 #DDCC77 #117733 #332288 #44AA99 #882255 #999933 #AA4499"
_HUES = to_rgba_array(_PALETTE.split())[:, :3]
#: The luma of the lowest and the highest mean degree, and the Rec. 601 weights that define it.
_LUMA_RANGE, _LUMA_WEIGHTS = (0.88, 0.36), np.array([0.299, 0.587, 0.114])
#: A level with more blocks has no band, because they would be about one pixel wide.
_MAX_BAND_BLOCKS = 300
#: The widths of a band with and without labels, as fractions of the matrix.
_LABELED_BAND_WIDTH, _BAND_WIDTH = 0.05, 0.028
#: A border is at most this fraction of the side of its rectangle, so that the fill stays visible.
_MAX_BORDER_FRACTION = 0.1
_OUTLINE_COLOR = "#222"


class BlockTree:
    """The order and colors of the blocks of each level, which all panels of a figure share."""

    def __init__(self, summary: Summary) -> None:
        self.summary, self.levels = summary, summary.levels
        *lower_levels, top_level = range(len(self.levels))
        #: The level with a hue per block: the finest parent level with k <= 2 * len(_HUES).
        self.hue_level = next(
            (i for i in lower_levels[1:] if self.levels[i].k <= 2 * len(_HUES)), top_level
        )

    @cached_property
    def orders(self) -> list[np.ndarray]:
        return order_levels(self.summary)

    def get_hues(self, index: int) -> np.ndarray:
        """Return the (k, 3) colors of level `index`, which are gray above `hue_level`."""
        if index > self.hue_level:
            return np.full((self.levels[index].k, 3), 0.5)
        if index == self.hue_level:
            return _HUES[np.argsort(self.orders[index]) % len(_HUES)]
        return self.get_hues(index + 1)[self.levels[index].parents]

    def format_counts(self) -> str:
        counts = [f"{level.k:,}" for level in self.levels[:-1]]
        return " / ".join([*counts, format_count(self.levels[-1].k, "block")])


def plot_treemap(ax: Any, tree: BlockTree) -> None:
    """Plot each block as a rectangle inside its parent's, shaded by its mean degree."""
    summary, rectangles = tree.summary, compute_treemap(tree.levels)
    degrees = abs(summary.sums_sparse).sum(axis=1)
    degrees += abs(summary.sums_sparse).sum(axis=0) if summary.directed else 0
    degrees /= summary.sizes.clip(1)
    scale = _fit_degree_scale(degrees[summary.labels[:: summary.n_vertices // 100_000 + 1]])
    lumas = scale.to_rgba(degrees.clip(scale.norm.vmin))[:, 0]
    fills = _set_luma(tree.get_hues(0), lumas)
    panel_width = min(ax.bbox.size) * 72 / ax.figure.dpi
    for index, boxes in enumerate(rectangles):
        border = _get_border(boxes * panel_width, index, tree.hue_level)
        _add_boxes(ax, boxes, "none" if index else fills, *border)
    hue_boxes, labels = rectangles[tree.hue_level], []
    if tree.hue_level:
        labels = add_box_labels(
            ax, hue_boxes, _get_block_names(tree.levels[tree.hue_level]), in_corner=True
        )
    if summary.k <= MAX_BOX_LABELS:
        colors = np.where(lumas > 0.5, "black", "white")
        add_box_labels(
            ax, rectangles[0], _get_block_names(summary), colors=colors, predecessors=labels
        )
    label = f"mean {'strength' if summary.weighted else 'degree'}"
    style.format_colorbar_ticks(style.add_colorbar(ax, scale, label))
    ax.set(xlim=(0, 1), ylim=(1, 0), xticks=[], yticks=[], aspect=1)
    ax.spines[:].set_visible(False)
    ax.set_title("Hierarchy", fontsize=11)
    hue_blocks = format_count(tree.levels[tree.hue_level].k, "block")
    hue_caption = f"; hue: the level of {hue_blocks}" if tree.hue_level else ""
    ax.set_xlabel(f"{tree.format_counts()}\narea: vertices{hue_caption}", fontsize=9)


def add_level_bands(ax: Any, tree: BlockTree, leaf_sizes: np.ndarray) -> None:
    """Add an icicle plot to the left of and below the matrix on `ax`, and outline the parents.

    `leaf_sizes` are the plotted vertex counts of the finest blocks, in plotting order.
    """
    level_sizes = [leaf_sizes[np.argsort(tree.orders[0])]]
    for level, parent_level in pairwise(tree.levels):
        level_sizes.append(np.bincount(level.parents, level_sizes[-1], parent_level.k))
    summary, last_level = tree.summary, len(tree.levels) - 1
    indices = [i for i, level in enumerate(tree.levels) if level.k <= _MAX_BAND_BLOCKS] or [
        last_level
    ]
    is_labeled = [
        i in (0, tree.hue_level) and tree.levels[i].k <= style.MAX_LABELS for i in indices
    ]
    widths = np.where(is_labeled, _LABELED_BAND_WIDTH, _BAND_WIDTH)
    starts, total_width = np.cumsum(widths) - widths, widths.sum()
    left_axes = ax.inset_axes(
        (-total_width - 0.008, 0, total_width, 1), xlim=(total_width, 0), ylim=(1, 0)
    )
    bottom_axes = ax.inset_axes(
        (0, -total_width - 0.008, 1, total_width), xlim=(0, 1), ylim=(total_width, 0)
    )
    for index, start, width, has_labels in zip(indices, starts, widths, is_labeled, strict=True):
        level, order = tree.levels[index], tree.orders[index]
        colors = _set_luma(tree.get_hues(index), 0.62 if index == tree.hue_level else 0.76)
        for band, side in ((left_axes, 0), (bottom_axes, int(summary.n_left is not None))):
            blocks = order[level.block_sides[order] == side]
            sizes = level_sizes[index][blocks] / level_sizes[index][blocks].sum()
            offsets = np.cumsum(sizes) - sizes
            boxes = np.column_stack(np.broadcast_arrays(offsets, start, sizes, width))
            boxes = boxes[:, [1, 0, 3, 2]] if band is left_axes else boxes
            _add_boxes(band, boxes, colors[blocks], "white", min(0.8, 3 / level.k**0.5))
            if has_labels:
                add_box_labels(band, boxes, _get_block_names(level)[blocks])
        if summary.n_left is None and index == tree.hue_level:
            squares = np.column_stack([offsets, offsets, sizes, sizes])
            _add_boxes(
                ax, leaf_sizes.sum() * squares, "none", _OUTLINE_COLOR, min(0.6, 3 / level.k**0.5)
            )
    for axes in (ax, left_axes, bottom_axes):
        axes.set(xticks=[], yticks=[])
    for band in (left_axes, bottom_axes):
        band.spines[:].set_visible(False)
    bottom_axes.set_yticks(
        starts + widths / 2, [f"{tree.levels[i].k:,}" for i in indices], fontsize=6.5
    )
    bottom_axes.tick_params(length=0, pad=2)
    bottom_axes.set_xlabel("bands: levels, with their block counts", fontsize=9)


def _get_border(boxes: np.ndarray, level: int, hue_level: int) -> tuple[str, np.ndarray]:
    """Return the border color of `level`, and a width for each of its `boxes`, all in points."""
    side_lengths = boxes[:, 2:].prod(1) ** 0.5
    rms_side_length = np.mean(side_lengths**2) ** 0.5
    if level >= max(hue_level, 1):
        color, width = _OUTLINE_COLOR, min(0.7, 0.02 * rms_side_length) + (level - hue_level) ** 0.7
    else:
        color, width = "white", 0.1 * rms_side_length**0.55 * (1 + level) ** 0.45
    return color, np.minimum(width, _MAX_BORDER_FRACTION * side_lengths)


def _add_boxes(ax: Any, boxes: np.ndarray, fills: Any, border: str, border_width: Any) -> None:
    corners = boxes[:, None, :2] + boxes[:, None, 2:] * np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
    collection = PolyCollection(corners, facecolors=fills, edgecolors=border, lw=border_width)
    collection.set(joinstyle="miter", snap=False, clip_on=False, in_layout=False)
    ax.add_collection(collection, autolim=False)


def _get_block_names(level: Summary) -> np.ndarray:
    return np.arange(level.k) if level.names is None else level.names


def _fit_degree_scale(degrees: np.ndarray) -> ScalarMappable:
    """Return a gray scale with a max / min ratio of at least 4, so that noise is not amplified."""
    lower_quantile, upper_quantile = (
        np.quantile(degrees[degrees > 0], [0.005, 0.995]) if degrees.any() else (1, 1)
    )
    margin = max(4 * lower_quantile / upper_quantile, 1) ** 0.5
    grays = ListedColormap(np.linspace(*_LUMA_RANGE, 256)[:, None].repeat(3, 1))
    return ScalarMappable(LogNorm(lower_quantile / margin, upper_quantile * margin), grays)


def _set_luma(colors: np.ndarray, lumas: np.ndarray | float) -> np.ndarray:
    """Return the (k, 3) `colors`, mixed with white or black to have the given `lumas`."""
    input_lumas, target_lumas = (colors @ _LUMA_WEIGHTS)[:, None], np.reshape(lumas, (-1, 1))
    lightened_colors = 1 - (1 - colors) * (1 - target_lumas) / (1 - input_lumas)
    return np.where(
        target_lumas > input_lumas, lightened_colors, colors * target_lumas / input_lumas
    )
