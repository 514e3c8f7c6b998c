"""Algorithm 2: a kernel exp(-sigma) on latent features, fitted by Kullback-Leibler divergence.

Both forms are linear in their parameters, so the divergence is convex in them.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

#: Keeps the parameters finite if two classes have no edges. In nats of mean divergence.
_RIDGE = 1e-4
#: The rows per batch of `compute_log_normalizers`.
_BATCH_SIZE = 1 << 11


class KernelForm(NamedTuple):
    """A fitted sigma: a weighted squared distance if `theta` is a vector, else a bilinear form."""

    theta: np.ndarray
    #: The mean divergence of a class's link distribution from the kernel's, in nats.
    divergence: float

    def compute_factors(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return matrices (left, right) such that -sigma(x[i], x[j]) = left[i] @ right[j]."""
        if self.theta.ndim == 2:
            return -x @ self.theta, x
        norms, ones = -(x**2) @ self.theta, np.ones(len(x))
        return np.column_stack([2 * x * self.theta, norms, ones]), np.column_stack([x, ones, norms])


def fit_kernel_forms(
    class_means: np.ndarray, block_sums: np.ndarray, pair_counts: np.ndarray, directed: bool
) -> tuple[dict[str, KernelForm], float]:
    """Return the "distance" and "bilinear" forms, and the divergence of a constant kernel.

    The paper's classes have equal sizes. Here sources and targets are weighted by `pair_counts`,
    which is equivalent for equal sizes and excludes unobserved pairs.
    """
    has_edges = block_sums.sum(axis=1) > 0
    sums, counts = block_sums[has_edges], pair_counts[has_edges]
    distributions = sums / sums.sum(axis=1, keepdims=True)
    weights = counts.sum(axis=1, keepdims=True) / max(counts.sum(), 1)
    with np.errstate(divide="ignore"):
        log_counts = np.log(counts)
    target, support = weights * distributions, distributions > 0
    constant = float(target[support] @ (np.log(distributions[support]) - log_counts[support]))

    def compute_divergence(logits: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the divergence and its gradient with respect to `logits`."""
        rates = logits + log_counts
        maxima = rates.max(axis=1, keepdims=True)
        totals = np.exp(rates - maxima, out=rates).sum(axis=1, keepdims=True)
        value = constant - np.vdot(target, logits) + np.vdot(weights, np.log(totals) + maxima)
        return float(value), rates * (weights / totals) - target

    # Standardized axes improve the conditioning of the optimization.
    scale = np.sqrt(weights[:, 0] @ class_means[has_edges] ** 2)
    scale[scale == 0] = 1
    y, p = class_means / scale, class_means.shape[1]
    x = y[has_edges]

    def compute_distance_loss(theta: np.ndarray) -> tuple[float, np.ndarray]:
        # The term in x alone cancels in the row's normalizer.
        value, gradient = compute_divergence(2 * (x * theta) @ y.T - y**2 @ theta)
        return value, 2 * (x * (gradient @ y)).sum(axis=0) - gradient.sum(axis=0) @ y**2

    def compute_bilinear_loss(theta: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = compute_divergence(-x @ theta.reshape(p, p) @ y.T)
        gradient = -x.T @ gradient @ y
        return value, (gradient if directed else (gradient + gradient.T) / 2).ravel()

    forms = {
        "distance": _fit_form(compute_distance_loss, scale**2, 0),
        "bilinear": _fit_form(compute_bilinear_loss, np.outer(scale, scale), None),
    }
    return forms, compute_divergence(np.zeros(counts.shape))[0]


def _fit_form(compute_loss: Callable, scale: np.ndarray, lower_bound: float | None) -> KernelForm:
    """Minimize `compute_loss` plus the ridge penalty, and divide the solution by `scale`."""
    from scipy.optimize import Bounds, minimize

    def compute_objective(theta: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = compute_loss(theta)
        return value + _RIDGE * (theta @ theta) / 2, gradient + _RIDGE * theta

    theta, bounds = np.zeros(scale.size), None if lower_bound is None else Bounds(lower_bound)
    if scale.size:
        kwargs = {"jac": True, "bounds": bounds, "options": {"maxiter": 200, "ftol": 1e-8}}
        theta = minimize(compute_objective, theta, method="L-BFGS-B", **kwargs).x
    return KernelForm(theta.reshape(scale.shape) / scale, compute_loss(theta)[0])


def compute_log_normalizers(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Return the log of the mean of each row of exp(`left` @ `right`.T)."""
    normalizers = np.empty(len(left))
    for start in range(0, len(left), _BATCH_SIZE):
        logits = left[start : start + _BATCH_SIZE] @ right.T
        maxima = logits.max(axis=1)
        logits -= maxima[:, None]
        means = np.exp(logits, dtype=np.float32).mean(axis=1)
        normalizers[start : start + _BATCH_SIZE] = maxima + np.log(means)
    return normalizers
