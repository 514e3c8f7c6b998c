"""Embed the vertices by non-backtracking subspace iteration on a partition's residual matrix.

Random columns are repeatedly multiplied by the residual, minus the contribution of backtracking
walks. Noise then grows at a known constant rate, and block structure grows faster.
"""

from collections.abc import Callable
from functools import cache
from math import log
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from dgc.blockmodel.kernels.state import DEGREE_CORRECTED, LEAST_SQUARES
from dgc.blockmodel.problem import Partition, Problem
from dgc.graph.labels import LABEL_DTYPE
from dgc.jit.simd import SIMD_WIDTH, pack_matrices
from dgc.search.embedding.kernels.power_iteration import NOISE_COLUMNS, Iterate, Recurrence
from dgc.search.embedding.passes.degree_normalization import get_normalization
from dgc.search.embedding.passes.power_iteration import (
    NO_CODES,
    NO_RATES,
    TARGET_RMS,
    Operator,
    VertexArrays,
    compute_moments,
    multiply_slab,
    prepare_warm_start,
    transform_rows,
    whiten_product,
)

_RANDOM_BYTE_STD, _MAX_SPLIT_THRESHOLD = 74.0, 1.35
#: Iteration stops when the cumulative signal-to-noise energy ratio reaches 12.
_TARGET_LOG_SNR = log(12)
#: The growth ratio has reached a plateau unless it increases by this factor per step.
_MIN_GROWTH_INCREASE = 1.015
#: From `_CODEBOOK_MIN_VERTICES`, an iterate exceeds the CPU cache, so the first one uses a codebook
#: of `_CODEBOOK_ROWS` random rows at `_CODEBOOK_SCALES` scales.
_CODEBOOK_MIN_VERTICES, _CODEBOOK_ROWS, _CODEBOOK_SCALES = 1 << 21, 512, 64
#: The step limit of a warm start whose split candidates are ambiguous.
_MAX_WARM_START_STEPS = 6
#: The minimum weight of a principal axis, which may hold structure just below the noise level.
_MIN_AXIS_WEIGHT = 0.15
_IDENTITY = np.eye(SIMD_WIDTH, dtype=np.float32)


class View(NamedTuple):
    """A symmetric or antisymmetric matrix derived from one plane of the graph."""

    plane: int
    signs: tuple[float, ...]
    #: Whether to keep only the most informative block pairs, which removes the others' noise.
    is_focused: bool = False
    #: If true, the backtracking correction is uniform: per-vertex terms distort dense subgraphs.
    has_short_cycles: bool = False


class Embedding(NamedTuple):
    #: Returns the int8 (n, 16) rows. Lazy, so that a cluster transfers them only if they are used.
    fetch_rows: Callable[[], np.ndarray]
    step_count: int
    #: bool (k,): the blocks whose energy grew faster than noise
    split_candidates: np.ndarray
    #: The vertices with very large row norms, such as those of a small dense subgraph.
    outliers: np.ndarray
    #: The ratio of the second step's growth to the first's. Short cycles raise it above 1.
    short_cycle_ratio: float = 1.0
    #: The ratio of the last step's growth to that of noise, and its whitening matrix.
    growth_ratio: float = 1.0
    whitening: np.ndarray = _IDENTITY

    def compute_signal_weights(self) -> np.ndarray | None:
        """Return a matrix that weights the principal axes by signal fraction, or None if uniform.

        A few blocks span only a few axes, and k-means would mostly split along the others.
        """
        gains, axes = np.linalg.eigh(self.whitening.astype(float))
        if gains.min() <= 0:
            return None
        weights = 1 - 1 / (self.growth_ratio * gains**-2 / np.mean(gains**-2))
        if weights.max() <= 0 or weights.min() > 0.5 * weights.max():
            return None
        return (axes * np.maximum(weights / weights.max(), _MIN_AXIS_WEIGHT)) @ axes.T


def list_views(problem: Problem) -> list[View]:
    """Return the symmetric, and if directed the antisymmetric, views of the edges and weights."""
    spec = problem.objective.spec
    signs = [(1.0,)] if spec.direction_count == 1 else [(1.0, 1.0), (1.0, -1.0)]
    return [View(plane, sign) for sign in signs for plane in range(1 + spec.weight_index)]


class SubspaceIteration:
    """The state of one subspace iteration."""

    def __init__(self, problem: Problem, partition: Partition, view: View) -> None:
        self.runner, self.partition, self.view = problem.runner, partition, view
        objective, spec = problem.objective, problem.objective.spec
        degrees, is_corrected = problem.graph_statistics.degrees, spec.model == DEGREE_CORRECTED
        normalization = get_normalization(self.runner, degrees, is_corrected)
        self.regularizer, self.factors, means, self.noise_growth = normalization
        self.neighbor_means = means[:0] if view.has_short_cycles else means
        if (weights := objective.encoding.vertex_weights) is None:
            weights = degrees if is_corrected else np.ones(degrees.shape, np.int8)
        self.vertices = VertexArrays(partition.labels, weights, self.factors)
        statistics = partition.statistics
        rates = statistics.sums[view.plane] / np.maximum(objective.compute_exposure(statistics), 1)
        entry_factors = (
            _select_pairs(rates, statistics.block_weights) if view.is_focused else NO_RATES
        )
        self.rates = rates * entry_factors if view.is_focused else rates
        # The residual is 0 on unobserved pairs: the expected value is added back for those, or, if
        # the mask lists the observed pairs, subtracted only for the listed ones.
        mask_rates = self.rates.astype(np.float32) if spec.mask_index else NO_RATES
        if spec.mask_lists_observed:
            mask_rates, self.rates = -mask_rates, np.zeros_like(rates)
        use_data = view.plane > 0 or spec.model == LEAST_SQUARES
        self.operator = Operator(view.signs, use_data, mask_rates, entry_factors)
        self.step_count, self.whitening = 0, _IDENTITY
        #: The growth ratio above which each block is a split candidate. Large blocks vary less.
        self.thresholds = np.minimum(1.1 + 4 / np.sqrt(statistics.sizes), _MAX_SPLIT_THRESHOLD)

    def run_cold_start(
        self, steps: range, rng: Generator, stop_at_plateau: bool = False
    ) -> Embedding:
        """Iterate from random columns to the target SNR, with a step count in `steps`.

        With `stop_at_plateau`, iteration also stops when the growth ratio no longer increases.
        """
        self._initialize_random_rows(rng)
        input_energy, output_energy = self.run_step()
        block_rates, rate = output_energy / input_energy, output_energy.sum() / input_energy.sum()
        backtracking = self._compute_backtracking(block_rates if self.view.is_focused else rate)
        log_snr, cycle_ratio, growth = 0.0, 1.0, 1.0
        while output_energy.any() and self.step_count < steps[-1]:
            input_energy, output_energy = self.run_step(backtracking)
            min_growth = _MIN_GROWTH_INCREASE * max(growth, 1) if stop_at_plateau else -np.inf
            growth = output_energy.sum() / input_energy.sum() / (self.noise_growth * rate)
            log_snr += log(max(growth, 1e-30))
            cycle_ratio = self.noise_growth * growth if self.step_count == 2 else cycle_ratio
            is_improving = log_snr < _TARGET_LOG_SNR and growth > min_growth
            if self.step_count >= steps[0] and not is_improving:
                break
        thresholds = self.thresholds * self.noise_growth * block_rates
        candidates = output_energy / self._compute_baseline(input_energy) > thresholds
        return self.make_embedding(candidates, cycle_ratio, growth, self.whitening)

    def run_warm_start(self, rows: np.ndarray, min_steps: int, rng: Generator) -> Embedding:
        """Warm-start from the `rows` of a previous embedding, which are centered by block in place.

        Structure that the partition missed is already amplified in `rows`, which saves steps.
        The first `NOISE_COLUMNS` columns are reinitialized to measure the noise growth.
        """
        sizes = self.partition.statistics.sizes
        scales, seed = self._compute_noise_scales(TARGET_RMS / 2), int(rng.integers(2**62))
        prepare_warm_start(self.runner, rows, len(sizes), self.vertices, scales, seed)
        self.set_iterate(rows)
        del rows, scales
        (input_energy, _), (output_energy, _) = self.run_step(by_column=True)
        rates, rate = (
            output_energy / input_energy + 1e-30,
            output_energy.sum() / input_energy.sum() + 1e-30,
        )
        backtracking, is_ambiguous = self._compute_backtracking(rate), False
        while self.step_count < max(min_steps, _MAX_WARM_START_STEPS * is_ambiguous):
            input_energy, output_energy = self.run_step(backtracking, by_column=True)
            if self.step_count == 2:
                cycle_ratio = output_energy[0].sum() / input_energy[0].sum() / rate
            growths = (
                output_energy[1]
                / self._compute_baseline(input_energy[1])
                / (self.noise_growth * rates)
            )
            # Walks that backtrack along the previous embedding's steps are not corrected for.
            excess = growths / (self.thresholds * (1 + 1 / self.step_count))
            # Another step is cheaper than splitting many false positives.
            is_ambiguous = sizes[(excess > 1) & (excess < 1.5)].sum() > 0.1 * sizes.sum()
        return self.make_embedding(
            excess > 1, cycle_ratio, growths.max(), zeroed_column_count=NOISE_COLUMNS
        )

    def _initialize_random_rows(self, rng: Generator) -> None:
        """Initialize each row randomly, with variance proportional to its normalization factor."""
        n, scales = len(self.factors), self._compute_noise_scales(TARGET_RMS)
        if n < _CODEBOOK_MIN_VERTICES:
            self.set_iterate(transform_rows(_sample_bytes(rng, n), scales, _IDENTITY))
            return
        # Rows sampled from a codebook are uncorrelated if the codebook has mean 0.
        half_rows = np.maximum(_sample_bytes(rng, _CODEBOOK_ROWS // 2), -127)
        max_scale = float(scales.max())
        codes = np.rint(scales * np.float32((_CODEBOOK_SCALES - 1) / max_scale)).astype(LABEL_DTYPE)
        codes *= LABEL_DTYPE(_CODEBOOK_ROWS)
        codes += rng.integers(_CODEBOOK_ROWS, size=n, dtype=LABEL_DTYPE)
        scales = np.linspace(0, max_scale, _CODEBOOK_SCALES, dtype=np.float32)
        codebook = np.tile(np.vstack([half_rows, -half_rows]), (_CODEBOOK_SCALES, 1))
        self.set_iterate(transform_rows(codebook, scales.repeat(_CODEBOOK_ROWS), _IDENTITY), codes)

    def set_iterate(self, rows: np.ndarray, codes: np.ndarray = NO_CODES) -> None:
        """Set the initial iterate. With `codes`, `rows` is a codebook that fits in the cache."""
        self.current = self.previous = Iterate(codes, rows)
        self.moments = compute_moments(self.runner, self.current, self.partition.k, self.vertices)

    def run_step(self, backtracking: Any = 0.0, by_column: bool = False) -> tuple[np.ndarray, ...]:
        """Multiply once, and return each block's energy before and after.

        If `by_column`, columns stay independent, and energies are (2, k): noise columns and others.
        """
        runner, (sums, energy) = self.runner, self.moments
        expected = [self.rates @ sums[-1]]
        if len(sums) == 2:
            expected.append(self.view.signs[1] * self.rates.T @ sums[0])
        whitening, scale = pack_matrices(self.whitening)
        coefficients = self.regularizer, np.full(len(energy), backtracking, np.float32) * scale
        has_incoming_edge = self.step_count > 1 and not self.view.has_short_cycles
        recurrence = Recurrence(
            np.array(expected, np.float32), *coefficients, whitening, has_incoming_edge
        )
        arrays = self.partition.labels, self.neighbor_means, *self.current, *self.previous
        finalize = runner.start_pass(multiply_slab, self.operator, recurrence, broadcast=arrays)
        del arrays  # Frees the previous iterate before the next one is allocated.
        self.previous, self.step_count = self.current, self.step_count + 1
        options = by_column, runner.thread_count
        rows, result = finalize(whiten_product, *options, broadcast=self.vertices)
        self.whitening, new_energy, self.closed_walks, self.moments, self.outliers = result
        self.current, energies = Iterate(NO_CODES, rows), (energy + 1e-30, new_energy)
        if by_column:
            return tuple(np.add.reduceat(x, [0, NOISE_COLUMNS], axis=1).T for x in energies)
        return tuple(x.sum(axis=1) for x in energies)

    def _compute_backtracking(self, noise_rates: Any) -> Any:
        """Return the backtracking correction per edge, for a scalar or per-block noise rate."""
        sizes, walks = self.partition.statistics.sizes, self.closed_walks
        means = walks / sizes if np.ndim(noise_rates) else walks.sum() / sizes.sum()
        return self.view.signs[-1] * noise_rates / (means + 1e-30)

    def _compute_baseline(self, energy: np.ndarray) -> np.ndarray:
        """Return the maximum of each block's `energy` and the noise level of its neighbors."""
        edges, sizes = np.abs(self.partition.statistics.sums[0]), self.partition.statistics.sizes
        edges = edges + edges.T
        return np.maximum(energy, edges @ (energy / sizes) / (edges.sum(axis=1) + 1e-30) * sizes)

    def _compute_noise_scales(self, rms: float) -> np.ndarray:
        """Return scales for random bytes that make their variance proportional to `factors`."""
        deviations = np.sqrt(self.factors / np.float32(self.factors.mean(dtype=float)))
        return deviations * np.float32(rms / _RANDOM_BYTE_STD)

    def make_embedding(
        self, candidates: np.ndarray, *diagnostics: Any, zeroed_column_count: int = 0
    ) -> Embedding:
        """Return the iterate as an `Embedding` whose first `zeroed_column_count` columns are 0."""
        runner, rows_or_future = self.runner, self.current.rows

        @cache
        def fetch_rows() -> np.ndarray:
            rows = runner.fetch_array(rows_or_future)
            rows[:, :zeroed_column_count] = 0
            return rows

        return Embedding(fetch_rows, self.step_count, candidates, self.outliers, *diagnostics)


def embed_profiles(problem: Problem, partition: Partition, rng: Generator) -> Embedding:
    """Return a random projection of each vertex's edge counts by block, minus their expectation.

    This detects a few atypical vertices, whose signal is too weak for subspace iteration.
    """
    spec, (labels, statistics, _, _), k = problem.objective.spec, partition, partition.k
    iteration = SubspaceIteration(problem, partition, View(0, (1.0,) * spec.direction_count))
    iteration.set_iterate(codebook := _sample_bytes(rng, k), labels)
    _, energy = iteration.run_step()
    # If each edge samples its block independently, the energy follows from the codebook's variance.
    null_energy, codebook = np.zeros(k), codebook.astype(float)
    for direction, degrees in enumerate(problem.graph_statistics.degrees):
        edges = statistics.sums[0].T if direction else statistics.sums[0]
        proportions = edges / np.maximum(statistics.degree_sums[direction], 1)[:, None]
        variance = proportions @ (codebook**2).sum(axis=1)
        if spec.model == DEGREE_CORRECTED:
            variance -= ((proportions @ codebook) ** 2).sum(axis=1)
        null_energy += variance * np.bincount(labels, degrees * iteration.factors, k)
    return iteration.make_embedding(energy > null_energy * (1.03 + 2 / np.sqrt(statistics.sizes)))


def _select_pairs(rates: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return a symmetric 0/1 matrix of the diagonal and each row's most atypical rate."""
    means = np.average(rates, 1, weights[-1] + 1e-30, keepdims=True)
    selected = np.eye(len(rates), dtype=np.float32)
    selected[np.arange(len(rates)), ((rates - means) ** 2 * weights[-1]).argmax(axis=1)] = 1
    return np.maximum(selected, selected.T)


def _sample_bytes(rng: Generator, row_count: int) -> np.ndarray:
    words = rng.bit_generator.random_raw(row_count * SIMD_WIDTH // 8)
    return words.view(np.int8).reshape(row_count, SIMD_WIDTH)
