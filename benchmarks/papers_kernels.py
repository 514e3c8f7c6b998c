"""The thesis's experiments on compressed kernels (sections 4.7.2 and 4.7.3)."""

import numpy as np
import papers_published as published
from harness import print_table
from matplotlib.figure import Figure
from papers_data import LabeledGraph
from papers_run import COLORS, ExperimentConfig, format_comparison
from scipy.linalg import orthogonal_procrustes
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import dgc


def compress_by_factor(data: LabeledGraph, factor: int) -> dgc.Summary:
    n = len(data.classes)
    if factor == 1:
        return dgc.summarize(data.graph, np.arange(n))
    return dgc.compress(data.graph, round(n / factor))


def run_table_4_2(config: ExperimentConfig) -> None:
    """Kernel k-means and the normalised cut using only a compressed kernel."""
    rows = {"kernel-kmeans": [], "spectral": []}
    for name in config.filter_available_data_sets(published.TABLE_4_2):
        data = config.load_kernel_graph(name)
        summaries = [compress_by_factor(data, factor) for factor in published.COMPRESSION_FACTORS]
        for method, published_values in published.TABLE_4_2[name].items():
            scores = [
                data.compute_accuracy(dgc.cluster(summary, data.class_count, method).labels)
                for summary in summaries
            ]
            rows[method].append(
                [name, *map(format_comparison, scores, published_values, strict=False)]
            )
    rates = [f"1/{factor}" if factor > 1 else "1" for factor in published.COMPRESSION_FACTORS]
    for method, method_rows in rows.items():
        print_table([f"`{method}`", *rates], method_rows)


def run_figure_4_4(config: ExperimentConfig) -> None:
    """Kernel PCA of a full kernel and of its compression to 1/16."""
    figure, rows = Figure((10, 2.7), layout="constrained"), []
    panels = iter(figure.subplots(1, 4, subplot_kw={"projection": "3d"}))
    for name in config.filter_available_data_sets(["Iris", "Ecoli"]):
        data = config.load_kernel_graph(name)
        compressed_summary = compress_by_factor(data, 16)
        exact_coordinates, approximate_coordinates = (
            dgc.kernel_pca(summary, 3).coordinates
            for summary in (compress_by_factor(data, 1), compressed_summary)
        )
        # Components have no fixed sign, and those with close eigenvalues have no fixed order.
        approximate_coordinates = (
            approximate_coordinates
            @ orthogonal_procrustes(approximate_coordinates, exact_coordinates)[0]
        )
        rows.append([name, compressed_summary.k])
        for title, points in (
            ("whole", exact_coordinates),
            (f"{compressed_summary.k} blocks", approximate_coordinates),
        ):
            axes = next(panels)
            for label in range(data.class_count):
                unique_points, counts = np.unique(
                    points[data.classes == label], axis=0, return_counts=True
                )
                style = {"color": COLORS[label], "marker": "os^"[label], "depthshade": False}
                axes.scatter(*unique_points.T, s=8 * counts, alpha=0.7, linewidths=0, **style)
            axes.set(title=f"{name}, {title}", xticklabels=[], yticklabels=[], zticklabels=[])
            classifier = LinearDiscriminantAnalysis().fit(points, data.classes)
            rows[-1].append(f"{classifier.score(points, data.classes):.2f}")
    print_table(["set", "blocks", "separation, whole", "compressed"], rows)
    config.save_figure(figure, "components")


def run_figure_4_5(config: ExperimentConfig) -> None:
    """Blocks used as clusters, compared with the Baum-Eagon model."""
    names, seeds = config.filter_available_data_sets(published.FIGURE_4_5), config.get_seeds(10)
    scores = {"compression": [], "Baum-Eagon model": []}
    for data in map(config.load_kernel_graph, names):
        summaries = (dgc.compress(data.graph, data.class_count, seed=seed) for seed in seeds)
        best_summary = min(summaries, key=lambda summary: summary.fit.error)
        scores["compression"].append(data.compute_accuracy(best_summary.labels))
        soft_clustering = dgc.cluster(data.graph, data.class_count, "soft")
        scores["Baum-Eagon model"].append(data.compute_accuracy(soft_clustering.labels))
    figure = Figure((6.5, 1.9), layout="constrained")
    axes, positions = figure.subplots(), np.arange(len(names))
    for (method, values), offset, color in zip(scores.items(), (-0.2, 0.2), COLORS, strict=False):
        bars = axes.barh(positions + offset, values, 0.38, color=color, label=method)
        axes.bar_label(bars, fmt="%.2f", padding=-30, color="white")
    axes.set(xlim=(0, 1), xlabel="accuracy", yticks=positions, yticklabels=names)
    axes.invert_yaxis()
    figure.legend(loc="outside right center", frameon=False)
    rows = [[method, *(f"{value:.2f}" for value in values)] for method, values in scores.items()]
    print_table(["method", *names], rows)
    config.save_figure(figure, "clusters")
