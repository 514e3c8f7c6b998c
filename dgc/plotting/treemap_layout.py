"""Nested rectangles whose areas are proportional to the block sizes."""

from collections.abc import Iterator, Sequence

import numpy as np

from dgc.summary.summary import Summary

#: Left, top, width and height.
type Rectangle = tuple[float, float, float, float]


def compute_treemap(levels: Sequence[Summary]) -> list[np.ndarray]:
    """Return the (k, 4) rectangles of each level, finest first, which tile the unit square."""
    rectangles = [np.array([[0.0, 0.0, 1.0, 1.0]])]
    for level in reversed(levels):
        order = np.lexsort((-level.sizes, level.parents))
        boundaries = np.cumsum(np.bincount(level.parents, minlength=len(rectangles[0])))
        areas = np.split(level.sizes[order] / level.n_vertices, boundaries[:-1])
        tiles = np.empty((level.k, 4))
        tiles[order] = [
            tile
            for child_areas, parent in zip(areas, rectangles[0].tolist(), strict=True)
            for tile in _squarify_areas(child_areas.tolist(), *parent)
        ]
        rectangles.insert(0, tiles)
    return rectangles[:-1]


def _squarify_areas(
    areas: list[float], left: float, top: float, width: float, height: float
) -> Iterator[Rectangle]:
    """Tile a rectangle with the decreasing `areas` (Bruls, Huizing and van Wijk, 2000).

    Each strip lies along the shorter side, and grows while its worst aspect ratio decreases.
    """
    start = 0
    while start < len(areas):
        length, stop, strip_area, best_ratio = min(width, height), start, 0.0, np.inf
        while stop < len(areas) and areas[stop] > 0:
            square_area = ((strip_area + areas[stop]) / length) ** 2
            if (ratio := max(areas[start] / square_area, square_area / areas[stop])) > best_ratio:
                break
            stop, strip_area, best_ratio = stop + 1, strip_area + areas[stop], ratio
        if stop == start:  # The remaining blocks are empty.
            yield from [(left, top, 0.0, 0.0)] * (len(areas) - start)
            return
        thickness, offset, is_column = strip_area / length, 0.0, width >= height
        for area in areas[start:stop]:
            if is_column:
                yield left, top + offset, thickness, area / thickness
            else:
                yield left + offset, top, area / thickness, thickness
            offset += area / thickness
        if is_column:
            left, width = left + thickness, width - thickness
        else:
            top, height = top + thickness, height - thickness
        start = stop
