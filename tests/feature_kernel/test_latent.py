import io

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import zarr
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import subspace_angles

import dgc
from dgc.errors import InputError


@pytest.fixture(scope="module")
def planted_case():
    """Return a planted graph, its 40 features, and a basis of the plane of the 4 block means."""
    rng, planted = np.random.default_rng(0), dgc.generate(2000, 4, degree=60, mixing=0.1)
    plane_basis = np.linalg.qr(rng.normal(size=(40, 2)))[0]
    block_means = 2 * np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]])
    return (
        planted,
        block_means[planted.labels] @ plane_basis.T + rng.normal(size=(2000, 40)),
        plane_basis,
    )


@given(st.integers(0, 99), st.integers(2, 9), st.sampled_from([0.5, 0.8, 0.95]))
def test_matches_algorithm_1_without_standardizing_and_denoising(seed, k, variance):
    labels = np.arange(5 * k) % k
    values = np.random.default_rng(seed).normal(size=(5 * k, 6)) + 100
    means = np.array([values[labels == label].mean(axis=0) for label in range(k)])
    axes, eigenvalues, _ = np.linalg.svd(np.cov(means.T))
    rank = int(np.argmax(np.cumsum(eigenvalues) / eigenvalues.sum() > variance)) + 1
    latent = dgc.latent_features(
        labels, values, variance=variance, standardize=False, denoise=False
    )
    assert np.abs(latent.components @ axes[:, :rank]) == pytest.approx(np.eye(rank), abs=1e-6)
    assert latent.variance_shares == pytest.approx(eigenvalues[:rank] / eigenvalues.sum())
    assert latent.transform(means) == pytest.approx(latent.class_means)


def test_planted_subspace_is_recovered(planted_case):
    planted, values, plane_basis = planted_case
    regular_partition = dgc.regular_partition(planted.graph)
    for partition in (regular_partition, regular_partition.report, dgc.compress(planted.graph)):
        latent = dgc.latent_features(partition, values)
        assert latent.n_components == 2
        assert np.degrees(subspace_angles(latent.components.T, plane_basis)).max() < 8


def test_column_scales_and_correlated_noise_yield_no_components(planted_case):
    labels, rng = planted_case[0].labels, np.random.default_rng(1)
    values = rng.normal(size=(2000, 300)) + 3 * rng.normal(size=(2000, 1))
    values[:, 0], values[:, 1], values[:, 2] = 1e9 * values[:, 0], 0.1, 1e15 / 3
    assert dgc.latent_features(labels, values).n_components == 0
    values[:, 5] = 1e-6 * (2 * labels + rng.normal(size=2000))
    latent = dgc.latent_features(labels, values)
    assert latent.n_components == 1
    assert next(iter(latent.explained)) == next(iter(latent.leading(0))) == "5"


def test_too_few_regular_pairs_raise_input_error(planted_case):
    planted, values, _ = planted_case
    arbitrary_labels = np.arange(2000) % 4
    with pytest.raises(InputError, match="too little block structure"):
        dgc.latent_features(arbitrary_labels, values, graph=planted.graph)
    assert dgc.latent_features(planted.labels, values, graph=planted.graph).regular_share == 1
    with pytest.raises(InputError, match="pass graph="):
        dgc.latent_features(arbitrary_labels, values, regularity=0.5)


def write_anndata(path, matrix, ids):
    root = zarr.open_group(path, mode="w")
    group = root.create_group("X", attributes={"encoding-type": f"{matrix.format}_matrix"})
    group.attrs["shape"] = matrix.shape
    for name in ("data", "indices", "indptr"):
        group.create_array(name, data=getattr(matrix, name))
    index = root.create_group("obs", attributes={"_index": "name", "encoding-type": "dataframe"})
    index.create_array("name", shape=(len(ids),), dtype=str)[:] = ids.astype(str)
    return path


def test_all_feature_formats_give_equal_components(tmp_path, monkeypatch, on_cluster):
    monkeypatch.setattr("dgc.io.feature_matrix.BATCH_ENTRIES", 100)
    rng, labels = np.random.default_rng(0), np.arange(60) % 3
    values = rng.poisson(0.5 + 4 * np.eye(3, 5)[labels]).astype(float)
    values[7, 1] = np.nan
    order = rng.permutation(60)
    frame = pd.DataFrame(values[order], index=order, columns=list("abcde"))
    frame.to_csv(tmp_path / "index.csv")
    frame.rename_axis("id").to_csv(
        tmp_path / "excel.csv", sep=";", decimal=",", encoding="utf-8-sig"
    )
    frame.rename_axis("id").reset_index().to_parquet(tmp_path / "table.parquet")
    np.save(tmp_path / "dense.npy", values)
    sp.save_npz(tmp_path / "sparse.npz", sp.csc_array(values))
    zarr.create_array(tmp_path / "dense.zarr", data=values, chunks=(7, 2))
    for sparse_type in (sp.csr_array, sp.csc_array):
        write_anndata(tmp_path / f"{sparse_type.__name__}.zarr", sparse_type(values[order]), order)
    expected = dgc.latent_features(labels, values)
    assert (expected.n_components, expected.n_missing) == (2, 1)
    sources = [
        frame,
        frame.rename_axis("paper").reset_index(),
        sp.coo_matrix(values),
        np.ma.masked_invalid(values),
        da.from_array(values, 9),
        zarr.open(tmp_path / "dense.zarr", mode="r"),
        dgc.read_features(values[order], ids=order),
    ]
    with on_cluster():
        for source in [*sources, *tmp_path.iterdir()]:
            latent = dgc.latent_features(labels, source)
            assert latent.components == pytest.approx(expected.components), source


def test_series_is_aligned_by_index():
    sizes = pd.Series([1.5, 1.5, 9.0, 9.0, 9.0], name="size")[::-1]
    assert dgc.latent_features([0, 0, 1, 1, 1], sizes).explained == {"size": pytest.approx(1)}


def test_categories_are_unicode_normalized():
    table = {"id": [1, 2, 3], "town": ["Orl\u00e9ans", "Orle\u0301ans ", "NA"]}
    assert dgc.read_features(table).names == ("town=Orl\u00e9ans",)


def test_text_columns_are_categorical_and_unique_text_is_skipped():
    labels = np.arange(300) % 2
    table = {"id": range(300), "who": [f"p{i}" for i in range(300)], "dorm": 10 + labels}
    table["town"] = np.where(labels, "Ely", "Ayr")
    features = dgc.read_features(table, categories="dorm")
    assert features.skipped == ("who",)
    latent = dgc.latent_features(labels, features)
    assert list(latent.loadings) == ["dorm=10", "dorm=11", "town=Ayr", "town=Ely"]
    new_vertex = {"town": ["Ely"], "id": ["new"], "dorm": [11], "shoe": [40]}
    assert latent.transform(new_vertex)[0] == pytest.approx(latent.class_means[1])
    with pytest.raises(InputError, match="'town"):
        latent.transform({"id": ["new"], "dorm": [11]})


def test_two_mode_graph_with_common_ids_requires_a_side_column():
    summary = dgc.compress(np.kron(np.eye(2), np.ones((20, 30))), 4)
    table = pd.DataFrame({"id": summary.ids, "x": summary.labels * 1.5})
    with pytest.raises(InputError, match="several rows"):
        dgc.latent_features(summary, table)
    with pytest.raises(InputError, match="column named side"):
        dgc.latent_features(summary, table[40:])
    table["side"] = (np.arange(100) >= 40).astype(int)
    assert dgc.latent_features(summary, table[::-1]).explained == {"x": pytest.approx(1)}


@pytest.mark.parametrize(
    ("features", "message"),
    [
        ("id,x\n0,1\n2,5\n9,9\n", "The id 1 is not in the features"),
        ("id,x\n0,1\n1,2\n1,3\n2,4\n", "The id 1 has several rows"),
        ("id\n0\n1\n2\n", "no columns of features"),
        ("id,x,x\n0,1,1\n1,2,2\n2,3,3\n", "two columns named 'x'"),
        ("id,x\n" + "".join(f"{i},{i}\n" for i in range(20)) + "20,tall\n", "line 22"),
        ([[1, 2], [3], [4]], "not all equally long"),
        (np.ones((2, 4)), "The id 2 is not in the features"),
        (np.array([[1], [np.inf], [2]]), "infinite in row 1"),
        (np.array([["a"], ["b"], ["c"]]), "Features are numbers"),
    ],
)
def test_invalid_features_raise_specific_errors(features, message):
    with pytest.raises(InputError, match=message):
        dgc.latent_features([0, 0, 1], io.StringIO(features) if type(features) is str else features)
