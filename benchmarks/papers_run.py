"""The configuration of papers.py, and the formatting of its results."""

from collections.abc import Iterable
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path

from matplotlib.figure import Figure
from papers_data import (
    NETWORK_FILES,
    TABLE_FILES,
    LabeledGraph,
    generate_toy_points,
    load_table,
    make_kernel_graph,
)
from PIL import Image

#: From Okabe and Ito's colorblind-safe palette.
COLORS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")


@dataclass(frozen=True)
class ExperimentConfig:
    data_directory: Path
    image_directory: Path | None
    full: bool
    unscaled_kernel: bool

    def load_kernel_graph(self, name: str) -> LabeledGraph:
        points, classes = (
            load_table(self.data_directory, name)
            if name in TABLE_FILES
            else generate_toy_points(name)
        )
        return make_kernel_graph(points, classes, self.unscaled_kernel)

    def get_seeds(self, published_count: int, quick_count: int | None = None) -> range:
        seed_count = published_count if self.full or quick_count is None else quick_count
        print(f"Repeats: {seed_count} (published: {published_count})\n")
        return range(seed_count)

    def filter_available_data_sets(self, names: Iterable[str]) -> list[str]:
        """Return the data sets that exist in `data_directory`, and print the missing ones."""
        files, names = TABLE_FILES | NETWORK_FILES, list(names)
        available_names = [
            name for name in names if name in files and (self.data_directory / files[name]).exists()
        ]
        if missing_names := [name for name in names if name not in available_names]:
            print(f"Missing: {', '.join(missing_names)}\n")
        return available_names

    def save_figure(self, figure: Figure, name: str) -> None:
        if self.image_directory is None:
            return
        self.image_directory.mkdir(parents=True, exist_ok=True)
        figure.savefig(buffer := BytesIO(), dpi=90)
        # Color quantization reduces the file size by a factor of three.
        image = Image.open(buffer).convert("RGB").quantize(128, Image.Quantize.MAXCOVERAGE)
        image.save(self.image_directory / f"papers-{name}.png", optimize=True)


def format_comparison(measured: float, published: float | None, digits: int = 2) -> str:
    """Return "measured (published)", with `measured` in bold if it is lower after rounding."""
    text = f"{measured:.{digits}f}"
    if published is None:
        return text
    published_text = f"{published:.{digits}f}"
    is_lower = float(text) < float(published_text)
    return f"**{text}** ({published_text})" if is_lower else f"{text} ({published_text})"


def format_count_comparison(measured: int, published: int, class_count: int | None) -> str:
    """Return "measured (published)", with `measured` in bold if further from `class_count`."""
    is_worse = class_count is not None and abs(measured - class_count) > abs(
        published - class_count
    )
    return f"**{measured}** ({published})" if is_worse else f"{measured} ({published})"
