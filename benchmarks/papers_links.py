"""The thesis's experiments on predicting unobserved pairs."""

from collections.abc import Sequence

import numpy as np
import papers_published as published
from harness import print_table
from links import sample_family_probabilities
from papers_data import load_network, symmetrize_upper
from papers_run import ExperimentConfig, format_comparison
from sklearn.metrics import roc_auc_score

import dgc


class HoldoutSplit:
    """A graph with 20% of its pairs held out. An undirected pair is held out in both orders."""

    def __init__(self, adjacency: np.ndarray, rng: np.random.Generator) -> None:
        self.graph = dgc.load(adjacency)
        is_held_out = (rng.random(adjacency.shape) < 0.2) & ~np.eye(len(adjacency), dtype=bool)
        self.pairs = np.argwhere(is_held_out if self.graph.directed else np.triu(is_held_out))
        self.is_edge = adjacency[*self.pairs.T]

    def evaluate_matrix(self, predictions: np.ndarray) -> float:
        return roc_auc_score(self.is_edge, predictions[*self.pairs.T])

    def evaluate_block_model(self, k: int | None, model: str = "least-squares") -> float:
        """Return the AUC of X'RX. The thesis fits it by least squares."""
        summary = dgc.compress(self.graph, k, model, unobserved=self.pairs)
        return roc_auc_score(self.is_edge, summary.estimate.entries(self.pairs))

    def evaluate_predictor(self) -> float:
        return roc_auc_score(self.is_edge, dgc.predict_links(self.graph, self.pairs, self.pairs))


def format_cells(scores: list[list[float]], published_values: Sequence[float | None]) -> list[str]:
    """Return each column's mean with its published value, then the largest standard error."""
    standard_errors = np.std(scores, axis=0, ddof=1) / len(scores) ** 0.5
    return [
        *map(format_comparison, np.mean(scores, axis=0), published_values, strict=False),
        f"{standard_errors.max():.3f}",
    ]


def run_table_4_1(config: ExperimentConfig) -> None:
    """AUC on three families of random graphs."""
    seeds, rows = config.get_seeds(10), []
    for name, published_values in published.TABLE_4_1.items():
        scores = []
        for rng in map(np.random.default_rng, seeds):
            probabilities = sample_family_probabilities(name, rng)
            split = HoldoutSplit(
                symmetrize_upper(np.triu(rng.random(probabilities.shape) < probabilities, 1)), rng
            )
            scores.append(
                [
                    split.evaluate_block_model(None),
                    split.evaluate_predictor(),
                    split.evaluate_matrix(probabilities),
                ]
            )
        rows.append([name, *format_cells(scores, (*published_values, None))])
    print_table(
        ["family", "blocks", "`predict_links`", "true probabilities", "standard error"], rows
    )


def run_table_4_3(config: ExperimentConfig) -> None:
    """AUC on real networks."""
    seeds, rows, predictor_rows = config.get_seeds(10), [], []
    for name in config.filter_available_data_sets(published.TABLE_4_3):
        adjacency = load_network(config.data_directory, name)
        splits = [HoldoutSplit(adjacency, np.random.default_rng(seed)) for seed in seeds]
        *published_block_aucs, published_best_auc = published.TABLE_4_3[name]
        for model in "least-squares", "bernoulli":
            scores = [[split.evaluate_block_model(k, model) for k in (3, 5, 7)] for split in splits]
            rows.append([name, f"`{model}`", *format_cells(scores, published_block_aucs)])
        predictor_rows.append(
            [
                name,
                len(adjacency),
                *format_cells(
                    [[split.evaluate_predictor()] for split in splits], [published_best_auc]
                ),
            ]
        )
    print_table(["set", "model", "k = 3", "k = 5", "k = 7", "standard error"], rows)
    print_table(["set", "n", "`predict_links`", "standard error"], predictor_rows)
