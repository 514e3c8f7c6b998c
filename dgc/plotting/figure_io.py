"""Save figures to files."""

from contextlib import AbstractContextManager
from functools import partial
from pathlib import PurePath
from typing import Any

from dgc.errors import InputError
from dgc.execution.process_memory import release_freed_memory
from dgc.storage.atomic_write import reserve_output, write_file_atomically
from dgc.storage.paths import Location, read_bytes, resolve_location

_CREATOR = "Drawn by dgc"
#: Dates are omitted, so that the output is reproducible.
_METADATA: dict[str, dict[str, str | None]] = {
    "png": {"Software": _CREATOR},
    "svg": {"Creator": _CREATOR, "Date": None},
    "pdf": {"Creator": _CREATOR, "CreationDate": None},
}


def reserve_figure(path: Location, *, force: bool) -> AbstractContextManager[str]:
    """Check that a figure can be written to `path`, before it is computed."""
    _infer_format(path)
    return reserve_output(path, force=force, is_dgc_output=partial(_is_dgc_figure, path))


def save_figure(figure: Any, path: Location, *, force: bool, dpi: int | None = None) -> None:
    """Write a PNG, SVG or PDF file. `force` overwrites only a file that this function wrote."""
    from matplotlib import rc_context

    file_format, is_dgc_output = _infer_format(path), partial(_is_dgc_figure, path)
    # The layout is fixed at the figure's own resolution, so that only one canvas has `dpi`.
    figure.draw_without_rendering()
    figure.set_layout_engine(None)
    bounds = figure.get_tightbbox().padded(0.1)
    release_freed_memory()
    options = {"dpi": dpi or "figure", "metadata": _METADATA[file_format], "bbox_inches": bounds}
    output = write_file_atomically(path, is_dgc_output=is_dgc_output, force=force)
    with output as file, rc_context({"svg.hashsalt": _CREATOR}):
        figure.savefig(file, format=file_format, **options)


def get_canvas_dpi(path: Location, kind: str, dpi: int) -> int:
    """Return the resolution of an RGBA canvas that takes as much memory as saving to `path`."""
    if _infer_format(path) == "png":
        return dpi
    # Vector formats rasterize only points, and then copy the canvas about three times.
    return 2 * dpi if kind == "points" else 0


def _infer_format(path: Location) -> str:
    if (file_format := PurePath(path).suffix.lower()[1:]) not in _METADATA:
        raise InputError(f"Cannot infer the format of {path}. Use the suffix .png, .svg or .pdf.")
    return file_format


def _is_dgc_figure(path: Location, head: bytes) -> bool:
    if head and _infer_format(path) == "pdf":  # A PDF's metadata is at the end of the file.
        head = read_bytes(resolve_location(path))
    return not head or _CREATOR.encode() in head
