"""Node positions for a node-link diagram."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import shortest_path
from scipy.spatial import KDTree


def compute_stress_layout(strengths: np.ndarray, seed: int) -> np.ndarray:
    """Return (k, 2) positions in [-1, 1] whose distances approximate shortest path lengths."""
    k, lengths, rng = len(strengths), csr_array(strengths), np.random.default_rng(seed)
    if k == 1:
        return np.zeros((1, 2))
    if lengths.nnz:
        lengths.data = ((np.median(lengths.data) / lengths.data) ** 0.4).clip(0.6, 2)
    distances = shortest_path(lengths, "D")
    distances[np.isinf(distances)] = max(distances[np.isfinite(distances)].max() * 0.7, 2)
    # Classical multidimensional scaling initializes the global structure.
    gram = distances**2 - (distances**2).mean(0)
    gram -= gram.mean(1, keepdims=True)
    xy = rng.standard_normal((k, 2))
    for _ in range(10):
        xy = np.linalg.qr(gram @ xy)[0]
    # Stress majorization, with positions as complex numbers.
    z = (xy * k**0.5 + 0.05 * rng.standard_normal((k, 2))) @ [1, 1j] * distances.mean() / 2
    z, weights = z.astype(np.complex64), (1 - np.eye(k)) / distances.clip(0.1) ** 2
    targets, weights = (weights * distances).astype(np.float32), weights.astype(np.float32)
    for _ in range(200 if k <= 200 else 60):
        repulsion = targets / np.abs(z[:, None] - z).clip(1e-4)
        z += 0.8 * (((weights - repulsion) @ z + repulsion.sum(1) * z) / weights.sum(1) - z)
    xy = np.column_stack([z.real, z.imag]).astype(float)
    xy -= (xy.max(0) + xy.min(0)) / 2
    # The shorter axis is stretched by up to 1 / 0.6 to fill the panel.
    return xy / np.abs(xy).max(0).clip(0.6 * np.abs(xy).max())


def remove_overlaps(xy: np.ndarray, radii: np.ndarray) -> np.ndarray:
    """Move overlapping circles apart, and rescale their centers `xy` to fit in [-1, 1]."""
    for _ in range(30):
        i, j = KDTree(xy).query_pairs(2 * radii.max(), output_type="ndarray").T
        distances = np.hypot(*(offsets := xy[i] - xy[j]).T).clip(1e-9)
        shifts = offsets * ((radii[i] + radii[j] - distances).clip(0) / distances / 3)[:, None]
        np.add.at(xy, i, shifts)
        np.subtract.at(xy, j, shifts)
    return xy / max(np.abs(xy).max(), 1)
