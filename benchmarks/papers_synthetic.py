"""The thesis's experiments on graphs with planted blocks (section 4.7.1)."""

from collections.abc import Callable

import numpy as np
from harness import print_table
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from papers_data import symmetrize_upper
from papers_run import COLORS, ExperimentConfig

import dgc

N = 400
BLOCK_COUNTS = [round(N / 2**power) for power in range(7, 1, -1)]
NOISE_LEVELS = [0.05, 0.1, 0.2, 0.4, 0.8]
SOLVERS = {"default solver": "search", "thesis's solver": "multiplicative"}
#: Maps a parameter value and a seed to the score of each method.
type Trial = Callable[[float, int], dict[str, float]]


def sample_block_matrix(
    k: int, rng: np.random.Generator, zero_fraction: float = 0
) -> tuple[np.ndarray, np.ndarray]:
    """Return random labels that use all k blocks, and X'RX for a uniform R."""
    labels = rng.permutation(np.r_[np.arange(k), rng.integers(k, size=N - k)])
    reduced = symmetrize_upper(rng.random((k, k)) * (rng.random((k, k)) >= zero_fraction))
    return labels, reduced[np.ix_(labels, labels)]


def fit_with_each_solver(matrix: np.ndarray, k: int, seed: int) -> dict[str, dgc.Summary]:
    graph = dgc.load(matrix)
    return {
        name: dgc.compress(graph, k, "least-squares", seed=seed, solver=solver)
        for name, solver in SOLVERS.items()
    }


def compute_error(matrix: np.ndarray, summary: dgc.Summary) -> float:
    return np.linalg.norm(matrix - summary.reduced[np.ix_(summary.labels, summary.labels)]) / N**2


def run_lossless_trial(k: int, seed: int) -> dict[str, float]:
    matrix = sample_block_matrix(k, np.random.default_rng([seed, k]))[1]
    return {
        name: compute_error(matrix, summary)
        for name, summary in fit_with_each_solver(matrix, k, seed).items()
    }


def run_noisy_trial(noise_std: float, seed: int) -> dict[str, float]:
    rng, k = np.random.default_rng(seed), N // 10
    matrix = sample_block_matrix(k, rng)[1]
    noise = symmetrize_upper(rng.normal(scale=noise_std, size=(N, N)))
    errors = {
        name: compute_error(matrix, summary)
        for name, summary in fit_with_each_solver(matrix + noise, k, seed).items()
    }
    return errors | {"the noise itself": np.linalg.norm(noise) / N**2}


def run_bernoulli_trial(k: int, seed: int) -> dict[str, float]:
    rng = np.random.default_rng([seed, k])
    labels, probabilities = sample_block_matrix(k, rng, zero_fraction=0.5)
    adjacency = symmetrize_upper(np.triu(rng.random((N, N)) < probabilities, 1))
    return {
        name: dgc.compare(labels, summary).agreement
        for name, summary in fit_with_each_solver(adjacency, k, seed).items()
    }


def sweep_parameter(
    axes: Axes, trial: Trial, parameter_name: str, levels: list, seeds: range, scale: float
) -> None:
    """Plot and print each method's mean score at each of `levels`, multiplied by `scale`."""
    results, rows = [[trial(level, seed) for seed in seeds] for level in levels], []
    for name, color, marker in zip(results[0][0], COLORS, "os^", strict=False):
        values = scale * np.array([[result[name] for result in runs] for runs in results])
        means, deviations = values.mean(axis=1), values.std(axis=1)
        axes.errorbar(levels, means, deviations, color=color, marker=marker, capsize=3, label=name)
        rows.append([name, *(f"{mean:.2f}" for mean in means)])
    axes.set(xscale="log", xlabel=parameter_name)
    axes.set_xticks(levels, map(str, levels))
    axes.minorticks_off()
    print(f"{axes.get_title()}: {axes.get_ylabel()}\n")
    print_table([parameter_name, *map(str, levels)], rows)


def run_figure_4_2(config: ExperimentConfig) -> None:
    """Recovery of planted blocks: exact, with noise, and from sampled edges."""
    seeds, figure = config.get_seeds(40, quick_count=5), Figure((10, 3.3), layout="constrained")
    lossless_axes, noisy_axes, bernoulli_axes = figure.subplots(1, 3)
    lossless_axes.set(title="(a) An exact answer exists", ylabel="error in units of 0.0001")
    noisy_axes.set(title="(b) Gaussian noise, k = 40", ylabel="error in units of 0.0001")
    bernoulli_axes.set(title="(c) Edges drawn at random", ylabel="accuracy")
    sweep_parameter(lossless_axes, run_lossless_trial, "k", BLOCK_COUNTS, seeds, 1e4)
    sweep_parameter(noisy_axes, run_noisy_trial, "standard deviation", NOISE_LEVELS, seeds, 1e4)
    sweep_parameter(bernoulli_axes, run_bernoulli_trial, "k", BLOCK_COUNTS, seeds, 1)
    figure.legend(*noisy_axes.get_legend_handles_labels(), loc="outside lower center", ncols=3)
    config.save_figure(figure, "planted")


def run_figure_4_3(config: ExperimentConfig) -> None:
    """The objective of the thesis's solver, at each iteration."""
    figure, rows = Figure((6.5, 3.1), layout="constrained"), []
    axes = figure.subplots()
    for k, color, marker in zip(BLOCK_COUNTS, COLORS, "os^vDP", strict=True):
        matrix = sample_block_matrix(k, np.random.default_rng([0, k]))[1]
        # Low effort is a single random start, as in the thesis.
        history = dgc.compress(matrix, k, solver="multiplicative", effort="low").history
        axes.plot(history, color=color, marker=marker, markevery=[-1], label=f"k = {k}")
        increase_count = int((np.diff(history) > 0).sum())
        rows.append(
            [k, len(history) - 1, increase_count, f"{history[0]:,.0f}", f"{history[-1]:,.0f}"]
        )
    axes.set(xlabel="step", ylabel="objective f(Y, R)")
    axes.locator_params(integer=True)
    figure.legend(loc="outside right center", frameon=False)
    print_table(["k", "steps", "steps that increased", "first", "last"], rows)
    config.save_figure(figure, "objective")
