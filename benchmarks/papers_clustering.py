"""The thesis's experiments on clustering by dominant sets: chapter 3 and the appendix."""

import numpy as np
import papers_published as published
from harness import print_table
from papers_data import NETWORK_FILES, LabeledGraph
from papers_run import ExperimentConfig, format_comparison, format_count_comparison

import dgc


def format_accuracy(
    data: LabeledGraph, clustering: dgc.Clustering, published_value: float | None, digits: int = 1
) -> str:
    return format_comparison(
        100 * data.compute_accuracy(clustering.labels), published_value, digits
    )


def run_table_3_1(config: ExperimentConfig) -> None:
    """Two-phase clustering compared with single-phase dominant sets."""
    rows = []
    for name in config.filter_available_data_sets(published.TABLE_3_1):
        data = config.load_kernel_graph(name)
        published_two_phase, published_single_phase, published_size = published.TABLE_3_1[name]
        two_phase = dgc.cluster(data.graph, data.class_count, "two-phase")
        # Singleton blocks disable compression.
        uncompressed = dgc.summarize(data.graph, np.arange(len(data.classes)))
        single_phase = dgc.cluster(
            data.graph, data.class_count, "dominant-sets", summary=uncompressed
        )
        scores = (
            format_accuracy(data, two_phase, published_two_phase),
            format_accuracy(data, single_phase, published_single_phase),
        )
        sizes = len(data.classes), data.class_count, f"{100 * data.majority_fraction:.1f}"
        rows.append([name, *sizes, *scores, f"{two_phase.n_blocks} ({published_size})"])
    print_table(["set", "n", "classes", "one cluster", "two-phase", "plain", "reduced size"], rows)


def evaluate_two_phase(data: LabeledGraph, epsilon: float, method: str) -> tuple[float, float]:
    """Return accuracy and compression in %. `dgc.cluster` has no epsilon parameter."""
    partition = dgc.regular_partition(data.graph, epsilon, method=method)
    matrix, has_class = data.graph.to_scipy().toarray(), partition.labels >= 0
    summary = dgc.summarize(matrix[np.ix_(has_class, has_class)], partition.labels[has_class])
    clustering = dgc.cluster(summary, min(data.class_count, summary.k), "dominant-sets")
    # Assign each exceptional vertex to the cluster of highest mean similarity.
    membership_weights = np.eye(clustering.n_clusters)[clustering.labels] / clustering.sizes
    labels = (matrix[:, has_class] @ membership_weights).argmax(axis=1)
    labels[has_class] = clustering.labels
    return 100 * data.compute_accuracy(labels), 100 * (1 - partition.k / len(labels))


def run_table_3_2(config: ExperimentConfig) -> None:
    """Two-phase clustering of Breast as a function of epsilon."""
    for name in config.filter_available_data_sets(["Breast"]):
        data, rows = config.load_kernel_graph(name), []
        for epsilon, (published_accuracy, published_compression) in published.TABLE_3_2.items():
            rows.append([epsilon])
            for method in "alon", "blocks":
                accuracy, compression = evaluate_two_phase(data, epsilon, method)
                rows[-1] += [
                    format_comparison(accuracy, published_accuracy, 1),
                    format_comparison(compression, published_compression, 1),
                ]
        header = "epsilon", "`alon`: accuracy", "compression", "`blocks`: accuracy", "compression"
        print_table(header, rows)


def run_table_a_1(config: ExperimentConfig) -> None:
    """Clustering with an estimated number of clusters."""
    rows = []
    for name in [
        *published.TABLE_A_1_TOYS,
        *config.filter_available_data_sets(published.TABLE_A_1_UCI),
    ]:
        data = config.load_kernel_graph(name)
        published_count, *published_accuracies = (
            published.TABLE_A_1_TOYS | published.TABLE_A_1_UCI
        )[name]
        clustering = dgc.cluster(data.graph, method="motzkin-straus")
        baselines = [
            dgc.cluster(data.graph, data.class_count, method)
            for method in ("kernel-kmeans", "spectral")
        ]
        rows.append(
            [
                name,
                data.class_count,
                format_count_comparison(clustering.n_clusters, published_count, data.class_count),
            ]
        )
        for result, published_value in zip(
            [clustering, *baselines], published_accuracies, strict=True
        ):
            rows[-1].append(format_accuracy(data, result, published_value, 0))
        rows[-1].append(dgc.cluster(data.graph).n_clusters)
    header = "set", "classes", "detected", "accuracy", "k-means", "normalised cut", "default count"
    print_table(header, rows)
    _run_table_a_1_networks(config)


def _run_table_a_1_networks(config: ExperimentConfig) -> None:
    rows = []
    for name in config.filter_available_data_sets(published.TABLE_A_1_NETWORKS):
        path = config.data_directory / NETWORK_FILES[name]
        published_count, published_accuracy = published.TABLE_A_1_NETWORKS[name]
        clustering, score, class_count = dgc.cluster(path, method="motzkin-straus"), "", None
        if (class_path := path.with_suffix(".clusters")).exists():
            comparison = dgc.compare(class_path, clustering)
            score = format_comparison(100 * comparison.agreement, published_accuracy, 0)
            class_count = comparison.k[0]
        default_count = dgc.cluster(path).n_clusters
        rows.append(
            [
                name,
                class_count or "",
                format_count_comparison(clustering.n_clusters, published_count, class_count),
                score,
                default_count,
            ]
        )
    print_table(["network", "classes", "detected", "accuracy", "default count"], rows)
