"""Heatmaps of the adjacency matrix, the block means and the regularity verdicts."""

from io import BytesIO
from typing import Any

import numpy as np
from matplotlib.colors import to_rgba_array
from matplotlib.image import AxesImage, imsave
from matplotlib.patches import Patch
from matplotlib.transforms import Bbox

from dgc.execution.progress import report_progress
from dgc.graph.graph import Graph
from dgc.graph.kernel_matrix import KernelMatrix
from dgc.graph.labels import LABEL_DTYPE
from dgc.graph.read_report import format_count
from dgc.graph_operations.subgraph import extract_subgraph
from dgc.plotting import style
from dgc.plotting.hierarchy import BlockTree, add_level_bands
from dgc.plotting.label_placement import set_block_ticks
from dgc.plotting.ordering import order_blocks
from dgc.plotting.passes import compute_bin_means
from dgc.summary.from_levels import coarsen_summary
from dgc.summary.label_alignment import Labeling, align_labels, make_vertex_index
from dgc.summary.summary import Summary

#: The maximum number of bins per axis, slightly below a panel's width in pixels.
MAX_BINS = 512
#: A larger kernel is subsampled, because plotting it computes all n^2 entries.
MAX_KERNEL_POINTS = 3072
#: Certified, random-like, undecided and irregular. Blue means regular, and dark means proven.
_VERDICT_COLORS = style.BLUE, "#B5DCF5", style.YELLOW, style.VERMILION
_STRIP_PIXELS = 1 << 19


class _StripImage(AxesImage):
    """An image that is resampled in strips, because that takes about 45 bytes per output pixel."""

    def draw(self, renderer: Any) -> None:
        if renderer.option_scale_image():  # Vector formats embed the image without resampling.
            super().draw(renderer)
            return
        panel = self.axes.bbox
        row_count = max(1, int(_STRIP_PIXELS / max(panel.width, 1)))
        for bottom in range(int(panel.y0), int(panel.y1) + 1, row_count):
            top = min(bottom + row_count, panel.y1)
            self.set_clip_box(Bbox.from_extents(panel.x0, max(bottom, panel.y0), panel.x1, top))
            super().draw(renderer)
        self.set_clip_box(panel)


def plot_adjacency(axes: list[Any], tree: BlockTree, graph: Graph, seed: int) -> None:
    """Plot the adjacency matrix in input order and in block order, from a single pass."""
    summary, vertex_index = tree.summary, make_vertex_index(tree.summary)
    ranks = np.argsort(tree.orders[0]).astype(np.int32)[summary.labels]
    ranks = align_labels(graph, Labeling(ranks, vertex_index))
    degrees = align_labels(graph, Labeling(summary.out_degrees + summary.in_degrees, vertex_index))
    del vertex_index
    titles = ["As given", f"Ordered by {format_count(summary.k, 'block')}"]
    if isinstance(graph.channels.out_matrix, KernelMatrix) and len(ranks) > MAX_KERNEL_POINTS:
        sample = np.sort(np.random.default_rng(seed).choice(len(ranks), MAX_KERNEL_POINTS, False))
        graph, ranks, degrees = extract_subgraph(graph, sample), ranks[sample], degrees[sample]
        titles[0] += f", {MAX_KERNEL_POINTS:,} points drawn at random"
    input_bins, row_bins, column_bins = _assign_bins(graph.n_vertices, graph.n_left)
    ordered_bins = np.empty_like(input_bins)
    ordered_bins[np.lexsort((-degrees, ranks))] = input_bins
    report_progress("binning the matrix")
    means = compute_bin_means(graph, [input_bins, ordered_bins], int(input_bins[-1]) + 1)
    means = [matrix[row_bins, column_bins] for matrix in means]
    scale, shape = style.fit_color_scale(*means), _get_shape(graph)
    for ax, matrix, title in zip(axes, means, titles, strict=True):
        _show_image(ax, style.colorize_matrix(matrix, scale), shape, title)
    for axis, length in zip((axes[0].yaxis, axes[0].xaxis), shape, strict=True):
        axis.set_ticks([0, length], ["0", f"{length:,}"], fontsize=8)
    _annotate_blocks(axes[1], tree, np.bincount(ranks, minlength=summary.k))
    is_binary = graph.n_vertices <= MAX_BINS and not graph.weighted and graph.n_left is None
    axes[0].set_xlabel("vertex; a dark cell is an edge" if is_binary else "vertex")
    if not is_binary:
        _add_colorbar(axes[1], scale, graph.weighted)
    if any(np.isnan(matrix).any() for matrix in means):
        handle = Patch(color=style.UNOBSERVED_COLOR, label="unobserved")
        axes[0].legend(handles=[handle], fontsize=8)


def plot_block_means(ax: Any, tree: BlockTree) -> None:
    """Plot the reduced matrix, with row and column widths proportional to the block sizes."""
    summary = tree.summary
    pixels, scale = _rasterize_means(tree, 2 * MAX_BINS)
    _show_image(ax, pixels, _get_shape(summary), f"Means between {summary.k:,} blocks")
    _annotate_blocks(ax, tree, summary.sizes[tree.orders[0]])
    _add_colorbar(ax, scale, summary.weighted)


def plot_verdicts(ax: Any, report: Any) -> None:
    """Plot the regularity verdict of each pair of classes."""
    order, k = order_blocks(report.densities), report.k
    title = f"{'Regular' if report.regular else 'Not regular'} at epsilon {report.epsilon:g}"
    title += " (relative)" * report.relative
    _show_image(ax, _colorize_verdicts(report, order, 2 * MAX_BINS), (k, k), title)
    for axis in (ax.xaxis, ax.yaxis):
        _annotate_axis(axis, np.ones(k), report.names[order], "white")
    ax.set_xlabel(format_count(k, "class", "classes"))
    labels = (f"{verdict}, {fraction:.0%}" for verdict, fraction in report.shares.items())
    handles = [Patch(color=c, label=text) for c, text in zip(_VERDICT_COLORS, labels, strict=True)]
    ax.legend(handles=handles, loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize=9)


def render_thumbnail(result: Any) -> bytes:
    """Return a small PNG, without axes, of a summary's block means or a report's verdicts."""
    if isinstance(result, Summary):
        pixels, _ = _rasterize_means(BlockTree(result), 200)
    else:
        pixels = _colorize_verdicts(result, order_blocks(result.densities), 400)
    imsave(buffer := BytesIO(), pixels, format="png", metadata={"Software": "dgc"})
    return buffer.getvalue()


def _get_shape(source: Graph | Summary) -> tuple[int, int]:
    n, n_left = source.n_vertices, source.n_left
    return (n, n) if n_left is None else (n_left, n - n_left)


def _assign_bins(n: int, n_left: int | None) -> tuple[np.ndarray, slice, slice]:
    """Return the bin of each vertex index, and the bins to plot as rows and as columns."""
    sizes = [n] if n_left is None else [n_left, n - n_left]
    bins = [(np.arange(size) * min(size, MAX_BINS) // size).astype(LABEL_DTYPE) for size in sizes]
    if n_left is None:
        return bins[0], slice(None), slice(None)
    offset = min(n_left, MAX_BINS)
    return np.r_[bins[0], offset + bins[1]], slice(offset), slice(offset, None)


def _rasterize_means(tree: BlockTree, resolution: int) -> tuple[np.ndarray, Any]:
    """Return the pixels and their color scale. Blocks narrower than two pixels are averaged."""
    summary, order = tree.summary, tree.orders[0]
    sizes, sides, shape = summary.sizes[order], summary.block_sides[order], _get_shape(summary)
    centers = (np.cumsum(sizes) - sizes / 2 - sides * shape[0]) / np.take(shape, sides)
    bins = (centers * resolution / 2).astype(int) + sides * resolution
    groups = np.unique(bins, return_inverse=True)[1].astype(np.int32)
    merged = coarsen_summary(summary, groups[np.argsort(order)][summary.labels])
    fractions, boundaries = (np.arange(resolution) + 0.5) / resolution, np.cumsum(merged.sizes)
    positions = fractions * shape[0], summary.n_vertices - shape[1] + fractions * shape[1]
    rows, columns = (np.searchsorted(boundaries, position) for position in positions)
    means = merged.get_means(
        np.arange(rows[0], rows[-1] + 1)[:, None], np.arange(columns[0], columns[-1] + 1)
    )
    scale = style.fit_color_scale(means)
    return style.colorize_matrix(means, scale)[np.ix_(rows - rows[0], columns - columns[0])], scale


def _colorize_verdicts(report: Any, order: np.ndarray, resolution: int) -> np.ndarray:
    """Return one pixel per pair of classes, from an even sample of at most `resolution` classes."""
    order = order[:: -(-len(order) // resolution)]
    palette = (255 * to_rgba_array(_VERDICT_COLORS)).round().astype(np.uint8)
    return palette[report.codes[np.ix_(order, order)]]


def _show_image(ax: Any, pixels: np.ndarray, shape: tuple[int, int], title: str) -> None:
    image = _StripImage(ax, interpolation="none", origin="upper")
    image.set(data=pixels, extent=(0, shape[1], shape[0], 0), clip_box=ax.bbox)
    ax.add_image(image)
    ax.set_aspect(shape[1] / shape[0])
    ax.set_title(title, fontsize=11)


def _annotate_blocks(ax: Any, tree: BlockTree, sizes: np.ndarray) -> None:
    """Mark the blocks, whose vertex counts in plotting order are `sizes`, on both axes."""
    summary, order = tree.summary, tree.orders[0]
    if len(tree.levels) > 1:
        add_level_bands(ax, tree, sizes)
        return
    names = order if summary.names is None else summary.names[order]
    is_row = summary.block_sides[order] == 0
    for axis, mask in ((ax.yaxis, is_row), (ax.xaxis, is_row if is_row.all() else ~is_row)):
        _annotate_axis(axis, sizes[mask], names[mask], "#00000030")
    ax.set_xlabel("block")


def _annotate_axis(axis: Any, sizes: np.ndarray, names: np.ndarray, line_color: str) -> None:
    """Add block labels and separator lines along `axis`."""
    if len(sizes) > style.MAX_LABELS:
        axis.set_ticks([])
        return
    set_block_ticks(axis, sizes, list(map(style.sanitize_label, names.tolist())))
    add_line = axis.axes.axvline if axis.axis_name == "x" else axis.axes.axhline
    for boundary in np.cumsum(sizes)[:-1]:
        add_line(boundary, color=line_color, linewidth=0.5)


def _add_colorbar(ax: Any, scale: Any, weighted: bool) -> None:
    colorbar = style.add_colorbar(ax, scale, "mean weight" if weighted else "edge density")
    style.format_colorbar_ticks(colorbar)
