"""The experiments of Xu, Ni and Zhu (2020), section 5."""

import numpy as np
import papers_published as published
from harness import print_table
from matplotlib.figure import Figure
from papers_data import NETWORK_FILES
from papers_run import ExperimentConfig
from regularity import PAPER_DENSITIES
from scipy.io import loadmat

import dgc

METHODS = ("blocks", "alon")
EPSILON = 0.1
#: The column of Facebook100's `local_info` with each student's residence; 0 means unknown.
_RESIDENCE_COLUMN = 4


def run_block_model_experiment(panels: np.ndarray) -> None:
    graphs = [dgc.generate(784, matrix=PAPER_DENSITIES, seed=seed) for seed in range(10)]
    rows = []
    for method in METHODS:
        partitions = [
            dgc.regular_partition(planted.graph, EPSILON, method=method) for planted in graphs
        ]
        agreements = [
            dgc.compare(partition.communities, planted.labels).agreement
            for partition, planted in zip(partitions, graphs, strict=True)
        ]
        class_count = np.median([partition.k for partition in partitions])
        round_count = np.median([len(partition.history) for partition in partitions])
        max_irregularity = max(partition.report.irregularity for partition in partitions)
        exact_recoveries = f"{agreements.count(1)} of {len(agreements)}"
        rows.append(
            [
                f"`{method}`",
                exact_recoveries,
                f"{class_count:g}",
                f"{round_count:g}",
                f"{max_irregularity:.1%}",
            ]
        )
        if method == "blocks":
            dgc.plot(partitions[0].communities, graphs[0].graph, "matrix", ax=panels)
    rows.append(["published", "1 of 1", "not given", 7, "0%"])
    print_table(["method", "exact recovery", "classes", "rounds", "irregular"], rows)


def run_facebook_experiment(config: ExperimentConfig, panels: np.ndarray) -> None:
    path, rows = config.data_directory / NETWORK_FILES["Caltech"], []
    graph, residences = dgc.load(path), loadmat(path)["local_info"][:, _RESIDENCE_COLUMN]
    for method in METHODS:
        partition = dgc.regular_partition(graph, EPSILON, method=method)
        nmi = dgc.compare(partition.communities[residences > 0], residences[residences > 0]).nmi
        cells = f"{partition.report.irregularity:.1%}", "yes" if partition.regular else "no"
        rows.append([f"`{method}`", partition.k, *cells, partition.n_communities, f"{nmi:.2f}"])
        if method == "blocks":
            dgc.plot(partition.communities, graph, "matrix", ax=panels)
            panels[1].set(xticks=[], yticks=[])  # The tick labels would overlap.
    irregular_count, pair_count = published.FACEBOOK_PAIRS
    class_count = round((2 * pair_count) ** 0.5 + 0.5)  # k classes form k (k - 1) / 2 pairs.
    rows.append(
        [
            "published",
            class_count,
            f"{irregular_count / pair_count:.1%}",
            "no",
            "not given",
            "not given",
        ]
    )
    print_table(["method", "classes", "irregular", "regular", "communities", "NMI"], rows)


def run_section_5(config: ExperimentConfig) -> None:
    """Regular partitions of a block model and of a Facebook network."""
    figure = Figure((7.5, 6.6), layout="constrained")
    top_panels, bottom_panels = figure.subplots(2, 2)
    run_block_model_experiment(top_panels)
    if config.filter_available_data_sets(["Caltech"]):
        run_facebook_experiment(config, bottom_panels)
    config.save_figure(figure, "partitions")
