"""Figures and colors. The Okabe-Ito palette and the colormaps are colorblind-safe."""

from io import BytesIO
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Colormap, ListedColormap, LogNorm, Normalize, SymLogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from dgc.errors import InputError

BLUE, ORANGE, GREEN, VERMILION = "#0072B2", "#E69F00", "#009E73", "#D55E00"
SKY, PURPLE, YELLOW, GRAY = "#56B4E9", "#CC79A7", "#F0E442", "#666666"
UNOBSERVED_COLOR = "#E8C98A"
DPI = 150
#: Above this block count, block labels and separator lines are omitted.
MAX_LABELS = 40


class NotebookFigure(Figure):
    """A figure that renders in a notebook without pyplot or a display."""

    def _repr_png_(self) -> bytes:
        self.savefig(buffer := BytesIO(), format="png", dpi=100)
        return buffer.getvalue()


def get_figure_size(panels: tuple[str, ...]) -> tuple[float, float]:
    """Return the width and height in inches of a row of `panels`."""
    return (6.2 if "verdicts" in panels else 5) * len(panels), 3.4 if "history" in panels else 4.6


def resolve_axes(panels: tuple[str, ...], ax: Any) -> list[Any]:
    """Return the axes in `ax`, or if it is None those of a new figure, one for each panel."""
    panel_count = len(panels)
    if ax is None:
        figure = NotebookFigure(get_figure_size(panels), DPI, layout="compressed")
        return list(figure.subplots(1, panel_count, squeeze=False, gridspec_kw={"wspace": 0.04})[0])
    if len(axes := list(np.ravel(ax))) != panel_count:
        raise InputError(f"ax must contain {panel_count} axes for this plot, got {len(axes)}.")
    return axes


def fit_color_scale(*matrices: np.ndarray) -> ScalarMappable:
    """Return a color scale for all `matrices`, in which the smallest nonzero entry is visible."""
    values = np.concatenate([matrix[np.isfinite(matrix) & (matrix != 0)] for matrix in matrices])
    values = values if len(values) else np.ones(1)
    min_magnitude, max_magnitude = np.quantile(np.abs(values), [0.01, 0.998])
    if values.min() < 0:
        # In a sparse graph, most bins contain one edge and are far below the maximum.
        median = np.median(np.abs(values))
        norm = (
            Normalize(-max_magnitude, max_magnitude)
            if max_magnitude <= 8 * median
            else SymLogNorm(median, 1, -max_magnitude, max_magnitude)
        )
        return ScalarMappable(norm, colormaps["RdBu"].with_extremes(bad=UNOBSERVED_COLOR))
    if max_magnitude <= 8 * min_magnitude:
        return ScalarMappable(Normalize(0, max_magnitude), _make_colormap(0))
    if min_magnitude < 1e-5 * max_magnitude:
        # A kernel has arbitrarily small entries, so the range is truncated.
        return ScalarMappable(LogNorm(1e-4 * max_magnitude, max_magnitude), _make_colormap(0))
    return ScalarMappable(LogNorm(min_magnitude, max_magnitude), _make_colormap(0.2))


def colorize_matrix(matrix: np.ndarray, scale: ScalarMappable) -> np.ndarray:
    """Return `matrix` as uint8 RGBA pixels. 0 is white, and NaN is `UNOBSERVED_COLOR`."""
    pixels = scale.cmap(np.ma.filled(scale.norm(np.nan_to_num(matrix)), 0), bytes=True)
    pixels[matrix == 0] = 255
    pixels[np.isnan(matrix)] = scale.cmap(np.nan, bytes=True)
    return pixels


def add_colorbar(ax: Any, mappable: ScalarMappable, label: str, **options: Any) -> Any:
    """Add a colorbar in inset axes, so that it has the height of `ax`."""
    colorbar = ax.figure.colorbar(mappable, cax=ax.inset_axes((1.03, 0, 0.035, 1)), **options)
    # A rasterized artist would make vector formats allocate a canvas.
    colorbar.solids.set(rasterized=False, edgecolor="face", linewidth=0.3)
    colorbar.set_label(label, fontsize=9)
    colorbar.ax.tick_params(labelsize=8)
    return colorbar


def format_colorbar_ticks(colorbar: Any) -> None:
    """Format the ticks with `.3g`, and add ticks to a logarithmic scale of few decades."""
    if isinstance(colorbar.norm, LogNorm) and colorbar.vmax < 300 * colorbar.vmin:
        subs = (1, 2, 5) if colorbar.vmax > 10 * colorbar.vmin else (1, 1.5, 2, 3, 5, 7)
        colorbar.ax.yaxis.set_major_locator(LogLocator(subs=subs))
    colorbar.ax.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:.3g}"))
    colorbar.ax.yaxis.set_minor_formatter(NullFormatter())


def sanitize_label(label: Any) -> str:
    """Return `label` as printable text of at most 16 characters, with mathtext escaped."""
    text = "".join(c if c.isprintable() else " " for c in str(label))
    return (text if len(text) <= 16 else text[:15] + "…").replace("$", r"\$")


def _make_colormap(start: float) -> Colormap:
    colors = colormaps["Blues"](np.linspace(start, 1, 256))
    return ListedColormap(colors).with_extremes(bad=UNOBSERVED_COLOR)
