import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist
from sklearn.datasets import load_digits, make_blobs, make_circles, make_moons
from sklearn.decomposition import KernelPCA
from sklearn.metrics import normalized_mutual_info_score as nmi

import dgc
from dgc.clustering import METHODS
from dgc.graph.kernel_matrix import KernelMatrix


def make_grid_blobs(n, n_clusters, feature_count=2, seed=0):
    """Return points and labels of Gaussian blobs on a grid, 14 standard deviations apart."""
    centers = np.zeros((n_clusters, feature_count))
    centers[:, :2] = 14 * np.column_stack(np.divmod(np.arange(n_clusters), 4))
    return make_blobs(n, centers=centers, random_state=seed)


@pytest.mark.parametrize(
    ("dataset", "min_nmi"),
    [
        (make_moons(700, noise=0.06, random_state=4), 0.99),
        (make_circles(700, noise=0.05, factor=0.5, random_state=4), 0.99),
        (
            make_blobs(
                [400, 200, 30],
                2,
                centers=[[0, 0], [20, 0], [22, 0]],
                random_state=4,
                cluster_std=[3, 0.2, 0.2],
            ),
            0.99,
        ),
        (load_digits(return_X_y=True), 0.8),
    ],
    ids=["moons", "circles", "unbalanced", "digits"],
)
def test_defaults_recover_nonconvex_and_unbalanced_clusters(dataset, min_nmi):
    points, true_labels = dataset
    assert (
        nmi(true_labels, dgc.cluster(dgc.kernel_graph(points), true_labels.max() + 1).labels)
        > min_nmi
    )


@pytest.mark.parametrize("feature_count", [2, 10])
@pytest.mark.parametrize("n_clusters", [1, 2, 3, 7, 20])
def test_cluster_count_of_blobs_is_estimated(n_clusters, feature_count):
    points, _ = make_grid_blobs(800, n_clusters, feature_count)
    assert dgc.cluster(dgc.kernel_graph(points)).n_clusters == n_clusters


@pytest.mark.parametrize("method", METHODS)
def test_every_method_extends_from_sample_to_new_points(method):
    points, true_labels = make_grid_blobs(1100, 4)
    n_clusters = None if method == "motzkin-straus" else 4
    result = dgc.cluster(dgc.kernel_graph(points[:1000]), n_clusters, method, sample=300)
    assert (result.sample_size, result.n_clusters) == (300, 4)
    predictions = pickle.loads(pickle.dumps(result)).predict(points[1000:])
    assert nmi(true_labels, np.r_[result.labels, predictions]) > 0.99


def test_closest_blobs_are_merged_if_n_clusters_is_too_small():
    centers = [[0, 0], [200, 0], [0, 30], [200, 30], [400, 400], [430, 400]]
    points, true_labels = make_blobs(600, centers=centers, random_state=0)
    labels = dgc.cluster(dgc.kernel_graph(points), 3).labels
    assert nmi(np.array([0, 1, 0, 1, 2, 2])[true_labels], labels) == pytest.approx(1)


def test_sampled_kernel_has_positive_definite_reduced_matrix():
    points, true_labels = make_grid_blobs(5000, 4, 10)
    summary = dgc.compress(dgc.kernel_graph(points), 4)
    assert summary.sample_size == 2048
    assert nmi(true_labels, summary.labels) > 0.95
    assert np.linalg.eigvalsh(summary.reduced).min() > 0


def test_large_kernel_is_only_partially_computed(monkeypatch):
    entry_counts, take_rows = [], KernelMatrix.take_rows

    def count_and_take_rows(self, rows, columns=None):
        entry_counts.append(len(rows) * (self.n if columns is None else len(columns)))
        return take_rows(self, rows, columns)

    monkeypatch.setattr(KernelMatrix, "take_rows", count_and_take_rows)
    points, true_labels = make_moons(30_000, noise=0.06, random_state=0)
    assert nmi(true_labels, dgc.cluster(dgc.kernel_graph(points), 2).labels) > 0.99
    assert sum(entry_counts) < len(points) ** 2 / 50


def test_sample_is_independent_of_data_generated_with_same_seed():
    true_labels = np.random.default_rng(0).random(2000) > 0.5
    points = np.random.default_rng(1).normal(size=(2000, 2)) + 20 * true_labels[:, None]
    assert nmi(true_labels, dgc.cluster(dgc.kernel_graph(points), 2, sample=200).labels) == 1


def test_distributed_and_local_labels_are_equal(on_cluster):
    graph = dgc.kernel_graph(make_blobs(15_000, centers=3, cluster_std=2, random_state=1)[0])
    local_clustering = dgc.cluster(graph, 3, "kernel-kmeans", sample=400, memory="8GiB")
    with on_cluster():
        distributed_clustering = dgc.cluster(graph, 3, "kernel-kmeans", sample=400)
    np.testing.assert_array_equal(local_clustering.labels, distributed_clustering.labels)


def test_negative_entries_select_kernel_kmeans():
    points, true_labels = make_grid_blobs(400, 3)
    result = dgc.cluster(dgc.kernel_graph(points - points.mean(axis=0), "linear"), 3, sample=300)
    assert (result.method, nmi(true_labels, result.labels)) == ("kernel-kmeans", 1)


def test_duplicate_points_get_equal_labels():
    points = np.repeat([[0, 0], [0, 1], [9, 9], [9, 8]], 100, axis=0)
    assert dgc.cluster(dgc.kernel_graph(points), 2).labels.tolist() == [0] * 200 + [1] * 200
    assert dgc.cluster(dgc.kernel_graph(np.ones((300, 2)))).n_clusters == 1


def test_one_label_per_class_propagates_along_moons():
    points, true_labels = make_moons(2500, noise=0.05, random_state=1)
    names = np.array(["upper", "lower"])[true_labels]
    result = dgc.spread_labels(dgc.kernel_graph(points), pd.Series(names).drop_duplicates())
    np.testing.assert_array_equal(result.labels, names)
    assert result.predict([[0, 1], [1, -0.5]]).tolist() == ["upper", "lower"]


def test_sampled_kernel_pca_approximates_exact_kernel_pca():
    points = make_blobs([500, 300, 200], 3, random_state=2)[0]
    result = dgc.kernel_pca(dgc.kernel_graph(points[50:], bandwidth=5), 2, sample=500)
    reference = KernelPCA(2, kernel="rbf", gamma=1 / 25).fit(points[50:])
    np.testing.assert_allclose(result.eigenvalues, reference.eigenvalues_, rtol=0.15)
    coordinates = np.vstack([result.transform(points[:50]), result.coordinates])
    # Sampling rotates components with similar eigenvalues, so compare pairwise distances.
    assert np.corrcoef(pdist(coordinates), pdist(reference.transform(points)))[0, 1] > 0.999


def test_new_points_are_matched_by_column_name():
    frame = pd.DataFrame(make_grid_blobs(60, 2)[0], columns=["x", "y"])
    result = dgc.cluster(dgc.kernel_graph(frame), 2)
    np.testing.assert_array_equal(result.predict(frame[["y", "x"]]), result.labels)
    with pytest.raises(dgc.InputError, match="have 3 columns"):
        result.predict([[1, 2, 3]])


def test_rectangular_float_array_raises_input_error():
    with pytest.raises(dgc.InputError, match="kernel_graph"):
        dgc.cluster(np.random.default_rng(0).random((80, 4)))
