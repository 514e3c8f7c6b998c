"""The resolution limit of the flat block model."""


def is_near_resolution_limit(k: int, edge_count: int) -> bool:
    """Return whether a flat fit with k blocks is likely to merge smaller ones.

    The flat model encodes all k(k+1)/2 block pairs, so k stays below about sqrt(edge_count) / 2.
    """
    return k >= max(0.2 * edge_count**0.5, 10)
