"""Non-overlapping block labels. Overlap is tested at render time, when the layout is final."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from matplotlib.font_manager import FontProperties
from matplotlib.text import Annotation
from matplotlib.textpath import text_to_path
from matplotlib.ticker import FuncFormatter, Locator
from matplotlib.transforms import Bbox

from dgc.plotting.style import sanitize_label

#: The number of labels for which a panel of rectangles has space.
MAX_BOX_LABELS = 120
#: The font size, and the minimum horizontal gap between labels, in points.
_FONT_SIZE, _MIN_GAP = 7, 2


def set_block_ticks(axis: Any, sizes: np.ndarray, names: list[str]) -> None:
    """Label the blocks along `axis`. If not all labels fit, larger blocks take priority."""
    centers, spacing = np.cumsum(sizes) - sizes / 2, _FONT_SIZE + 0.5
    is_rotated = axis.axis_name == "x" and (max(map(len, names)) > 2 or len(names) > 24)
    if axis.axis_name == "x" and not is_rotated:
        font = FontProperties(size=_FONT_SIZE)
        extents = (text_to_path.get_text_width_height_descent(name, font, False) for name in names)
        spacing = max(extents)[0] + _MIN_GAP
    axis.set_major_locator(_SpacedLocator(centers[np.argsort(-sizes, kind="stable")], spacing))
    axis.set_major_formatter(FuncFormatter(lambda x, _: names[np.abs(centers - x).argmin()]))
    axis.set_tick_params(length=0, labelsize=_FONT_SIZE, labelrotation=90 * is_rotated)


class _SpacedLocator(Locator):
    """Greedily selects ticks from `positions` that are at least `spacing` points apart."""

    axis: Any

    def __init__(self, positions: np.ndarray, spacing: float) -> None:
        self.positions, self.spacing = positions, spacing

    def __call__(self) -> list[float]:
        ax, data_range = self.axis.axes, np.ptp(self.axis.get_view_interval())
        pixel_count = ax.bbox.width if self.axis.axis_name == "x" else ax.bbox.height
        min_distance = data_range * self.spacing * ax.figure.dpi / 72 / max(pixel_count, 1)
        ticks: list[float] = []
        for position in self.positions.tolist():
            if all(abs(position - tick) >= min_distance for tick in ticks):
                ticks.append(position)
        return sorted(ticks)


class NonOverlappingLabel(Annotation):
    """An annotation that is not rendered if it would overlap a rendered one of `predecessors`."""

    def __init__(self, *args: Any, predecessors: Sequence[Self], **kwargs: Any) -> None:
        super().__init__(*args, fontsize=_FONT_SIZE, **kwargs)
        self.predecessors = predecessors
        self.is_rendered: bool = True

    def draw(self, renderer: Any) -> None:
        boxes = [text.get_window_extent(renderer) for text in self.predecessors if text.is_rendered]
        self.is_rendered = not self.get_window_extent(renderer).count_overlaps(boxes)
        if self.is_rendered:
            super().draw(renderer)


class _BoxLabel(NonOverlappingLabel):
    """A label that is rendered only if it fits in `box`, which is in data coordinates."""

    axes: Any
    box: Bbox

    def draw(self, renderer: Any) -> None:
        available_size = np.abs(self.box.transformed(self.axes.transData).size)
        self.is_rendered = all(self.get_window_extent(renderer).size <= 0.9 * available_size)
        if self.is_rendered:
            super().draw(renderer)


def add_box_labels(
    ax: Any,
    boxes: np.ndarray,
    names: np.ndarray,
    *,
    colors: np.ndarray | None = None,
    in_corner: bool = False,
    predecessors: Sequence[NonOverlappingLabel] = (),
) -> list[NonOverlappingLabel]:
    """Label the largest of the (k, 4) `boxes`: at the center, or at the top left if `in_corner`."""
    options: dict[str, Any] = {"xytext": (0, 0), "ha": "center", "va": "center_baseline"}
    if in_corner:
        options = {"xytext": (1.8, -1.8), "va": "top", "color": "white", "weight": "bold"}
        options["bbox"] = {"boxstyle": "square,pad=0.25", "facecolor": "#222", "linewidth": 0}
    options |= {"textcoords": "offset points", "predecessors": predecessors, "in_layout": False}
    labels: list[NonOverlappingLabel] = []
    for index in np.argsort(-boxes[:, 2] * boxes[:, 3], kind="stable")[:MAX_BOX_LABELS]:
        anchor = boxes[index, :2] + (0 if in_corner else boxes[index, 2:] / 2)
        options |= {} if colors is None else {"color": colors[index]}
        label = _BoxLabel(sanitize_label(names[index]), anchor, **options)
        label.box = Bbox.from_bounds(*boxes[index])
        labels.append(ax.add_artist(label))
    return labels
