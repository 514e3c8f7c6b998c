"""Tests of `dgc.build_knn_graph`."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.datasets import make_blobs
from sklearn.neighbors import kneighbors_graph
from sklearn.preprocessing import scale

import dgc

POINTS = np.random.default_rng(0).normal(size=(400, 5)) * [1, 2, 3, 4, 5] + 2


def build_expected_matrix(points, metric="euclidean"):
    matrix = kneighbors_graph(points, 6, metric=metric).toarray()
    return np.maximum(matrix, matrix.T)


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_graph_equals_that_of_scikit_learn(metric, standardize):
    actual = dgc.build_knn_graph(POINTS, 6, metric=metric, standardize=standardize).to_scipy()
    expected = build_expected_matrix(scale(POINTS) if standardize else POINTS, metric)
    np.testing.assert_array_equal(actual.toarray(), expected)


@pytest.mark.parametrize("points", [POINTS * 1e-60, POINTS * 1e60, POINTS + 1e8])
def test_graph_depends_on_neither_scale_nor_offset(points):
    actual = dgc.build_knn_graph(points, 6).to_scipy().toarray()
    np.testing.assert_array_equal(actual, build_expected_matrix(POINTS))


def test_approximate_search_finds_nearly_all_neighbors(monkeypatch):
    monkeypatch.setattr("dgc.io.knn_graph.MAX_EXACT_POINTS", 10)
    monkeypatch.setattr("dgc.io.knn_graph._BATCH_SIZE", 150)
    points = make_blobs(1500, 30, centers=8, random_state=0)[0]
    actual, expected = (
        dgc.build_knn_graph(points, 6).to_scipy().toarray(),
        build_expected_matrix(points),
    )
    assert (actual != expected).sum() < 0.01 * expected.sum()


def test_duplicate_points_are_not_their_own_neighbors():
    graph = dgc.build_knn_graph(np.repeat([[0.0], [9.0]], 20, axis=0), 3)
    assert (graph.n_loops, graph.to_scipy().sum(axis=1).min()) == (0, 3)


def test_clusters_of_an_anndata_object_are_written_to_its_obs():
    obs = pd.DataFrame(index=[f"cell{index}" for index in range(6)])
    embedding = np.array([[0.0], [9], [1], [10], [2], [11]])
    data = SimpleNamespace(
        X=np.sort(embedding, 0), obsm={"X_pca": embedding}, obs=obs, obs_names=obs.index
    )
    dgc.cluster(dgc.build_knn_graph(data, 2)).annotate(data)
    assert obs["cluster"].tolist() == [0, 1, 0, 1, 0, 1]
    clustering = dgc.cluster(dgc.build_knn_graph(data, 2, variable="X"))
    assert clustering.labels.tolist() == [0, 0, 0, 1, 1, 1]
    with pytest.raises(dgc.InputError, match="no matrix 'X_umap'"):
        dgc.build_knn_graph(data, 2, variable="X_umap")
    data.obs_names = ["cell"] * 6
    with pytest.raises(dgc.InputError, match="obs_names must be unique"):
        dgc.build_knn_graph(data, 2)


def write_h5ad(path, obs_names, embedding=None):
    h5py, matrix = pytest.importorskip("h5py"), sp.csr_array(POINTS)
    with h5py.File(path, "w") as file:
        file.create_group("X").attrs.update({"encoding-type": "csr_matrix", "shape": matrix.shape})
        for key in "data", "indices", "indptr":
            file[f"X/{key}"] = getattr(matrix, key)
        file["obs/_index"] = obs_names
        file["obs"].attrs.update({"encoding-type": "dataframe", "_index": "_index"})
        if embedding is not None:
            file["obsm/X_pca"] = embedding
    return path


def test_h5ad_file_gives_its_embedding_and_obs_names(tmp_path):
    obs_names = [f"cell{index}" for index in range(400)]
    graph = dgc.build_knn_graph(write_h5ad(tmp_path / "a.h5ad", obs_names, POINTS[:, :2]), 6)
    np.testing.assert_array_equal(graph.to_scipy().toarray(), build_expected_matrix(POINTS[:, :2]))
    assert graph.ids.tolist() == obs_names


def test_h5ad_file_without_embedding_or_unique_names_gives_x_and_row_indices(tmp_path):
    graph = dgc.build_knn_graph(write_h5ad(tmp_path / "a.h5ad", ["cell"] * 400), 6)
    np.testing.assert_array_equal(graph.to_scipy().toarray(), build_expected_matrix(POINTS))
    assert graph.ids.tolist() == list(range(400)) and "not unique" in graph.report.notes[-1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"neighbor_count": 0}, "positive integer"),
        ({"neighbor_count": 400}, "more than 400 points"),
        ({"metric": "city"}, "euclidean or cosine"),
        ({"kernel": "linear"}, "does not apply"),
    ],
)
def test_invalid_options_raise_input_error(options, message):
    with pytest.raises(dgc.InputError, match=message):
        dgc.build_knn_graph(POINTS, **options)


def test_zero_row_is_not_a_hub_under_the_cosine_metric():
    points = np.random.default_rng(0).normal(size=(200, 60))
    points[0] = 0
    assert dgc.build_knn_graph(points, 5, metric="cosine").to_scipy()[[0]].nnz == 5
