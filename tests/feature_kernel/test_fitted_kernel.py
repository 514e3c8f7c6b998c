import csv

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import zarr
from scipy.special import rel_entr, softmax
from sklearn.metrics import roc_auc_score

import dgc
from dgc.errors import InputError
from dgc.feature_kernel.kernel_forms import fit_kernel_forms

#: Vertices with an index of at least `TRAINING_COUNT` are excluded from training.
VERTEX_COUNT, TRAINING_COUNT = 900, 700
ASSORTATIVE = 0.005 + 0.1 * np.eye(3)
CYCLE = np.roll(ASSORTATIVE, 1, axis=1)


def generate_dataset(matrix):
    """Return the adjacency matrix, features (two informative), new vertices' pairs and labels."""
    planted, rng = dgc.generate(VERTEX_COUNT, matrix=matrix), np.random.default_rng(0)
    features = rng.normal(size=(VERTEX_COUNT, 12))
    features[:, :2] += np.array([[0, 3], [3, -2], [-3, -2]])[planted.labels]
    pairs = np.argwhere(
        ~np.eye(VERTEX_COUNT, dtype=bool)
        & (np.maximum(*np.indices((VERTEX_COUNT, VERTEX_COUNT))) >= TRAINING_COUNT)
    )[::5]
    return planted.graph.to_scipy().toarray(), features, pairs, planted.labels


@pytest.fixture(scope="module")
def fitted_case():
    adjacency, features, pairs, _ = generate_dataset(ASSORTATIVE)
    return (
        dgc.fit_kernel(adjacency[:TRAINING_COUNT, :TRAINING_COUNT], features),
        adjacency,
        features,
        pairs,
    )


@pytest.mark.parametrize("form_name", ["distance", "bilinear"])
def test_planted_kernel_is_recovered(form_name):
    means = np.random.default_rng(0).normal(size=(12, 2))
    theta = np.array([0.8, 0.2] if form_name == "distance" else [[-0.7, 0.3], [0.3, 0.4]])
    sigma = means @ theta @ means.T if theta.ndim == 2 else (means[:, None] - means) ** 2 @ theta
    form = fit_kernel_forms(means, np.exp(-sigma), np.ones((12, 12)), False)[0][form_name]
    assert form.theta == pytest.approx(theta, abs=0.01)
    left, right = form.compute_factors(means)
    assert left @ right.T == pytest.approx(-sigma, abs=0.05)


def test_divergence_matches_the_definition_in_the_paper():
    rng = np.random.default_rng(1)
    means, densities = rng.normal(size=(6, 2)), rng.random((6, 6)) * (rng.random((6, 6)) < 0.8)
    densities += densities.T
    forms, null_divergence = fit_kernel_forms(means, densities, np.ones((6, 6)), False)
    assert (forms["distance"].theta >= 0).all()
    assert forms["bilinear"].theta == pytest.approx(forms["bilinear"].theta.T)
    for form in forms.values():
        left, right = form.compute_factors(means)
        rows = densities / densities.sum(axis=1, keepdims=True), softmax(left @ right.T, axis=1)
        assert form.divergence == pytest.approx(rel_entr(*rows).sum() / 6)
        assert form.divergence <= null_divergence + 1e-12


@pytest.mark.parametrize(
    ("matrix", "method"),
    [(ASSORTATIVE, "distance"), (0.11 - ASSORTATIVE, "bilinear"), (CYCLE, "bilinear")],
)
def test_predictions_for_new_vertices_approximate_the_true_probabilities(matrix, method):
    adjacency, features, pairs, labels = generate_dataset(matrix)
    kernel, is_edge = (
        dgc.fit_kernel(adjacency[:TRAINING_COUNT, :TRAINING_COUNT], features),
        adjacency[tuple(pairs.T)],
    )
    optimal_auc = roc_auc_score(is_edge, matrix[tuple(labels[pairs].T)])
    probabilities = kernel.predict(pairs)
    assert roc_auc_score(is_edge, probabilities) > optimal_auc - 0.03
    assert roc_auc_score(is_edge, kernel.predict(pairs, method=method)) > optimal_auc - 0.05
    for tercile in np.array_split(np.argsort(probabilities), 3):
        assert is_edge[tercile].sum() == pytest.approx(
            probabilities[tercile].sum(), rel=0.2, abs=40
        )


def test_uninformative_features_predict_the_density(fitted_case):
    _, adjacency, features, pairs = fitted_case
    kernel = dgc.fit_kernel(adjacency[:TRAINING_COUNT, :TRAINING_COUNT], features[:, 2:])
    assert kernel.latent.n_components == 0
    for method in ("blend", "distance", "bilinear"):
        assert kernel.predict(pairs, method=method).mean() == pytest.approx(
            adjacency.mean(), rel=0.1
        )


def test_weighted_graph_gives_expected_weights():
    labels = np.arange(200) % 2
    weights = np.where(labels[:, None] == labels, 50.0, 10.0) * (1 - np.eye(200))
    kernel = dgc.fit_kernel(weights, np.r_[labels, 0, 0, 1])
    for method in ("blend", "distance"):
        predictions = kernel.predict([(200, 201), (200, 202)], method=method)
        assert predictions == pytest.approx([50, 10], rel=0.1)


@pytest.mark.parametrize("mask_keyword", ["unobserved", "observed"])
def test_unobserved_pairs_are_ignored_and_not_counted_as_non_edges(fitted_case, mask_keyword):
    _, adjacency, features, pairs = fitted_case
    is_unobserved = np.triu(
        np.random.default_rng(0).random((TRAINING_COUNT, TRAINING_COUNT)) < 0.5, 1
    )
    is_unobserved |= is_unobserved.T
    mask = {mask_keyword: np.argwhere(is_unobserved == (mask_keyword == "unobserved"))}
    zero_filled_predictions, nonzero_filled_predictions = (
        dgc.fit_kernel(
            np.where(is_unobserved, value, adjacency[:TRAINING_COUNT, :TRAINING_COUNT]),
            features,
            **mask,
        ).predict(pairs)
        for value in (0, 7)
    )
    assert (zero_filled_predictions == nonzero_filled_predictions).all()
    assert zero_filled_predictions.mean() == pytest.approx(adjacency.mean(), rel=0.1)


def test_best_links_are_the_highest_predictions(fitted_case, monkeypatch):
    monkeypatch.setattr("dgc.feature_kernel.scoring._MAX_TASK_PAIRS", 300)
    kernel = fitted_case[0]
    top_links = kernel.best_links([850, 3], top=4)
    for vertex, ids, scores in zip([850, 3], *top_links, strict=True):
        probabilities = kernel.predict([(vertex, target) for target in range(TRAINING_COUNT)])
        probabilities[np.arange(TRAINING_COUNT) == vertex] = 0
        assert scores == pytest.approx(np.sort(probabilities)[:-5:-1], rel=1e-4)
        assert scores == pytest.approx(probabilities[ids], rel=1e-4)


def test_stored_features_on_a_cluster_give_equal_predictions(
    fitted_case, tmp_path, on_cluster, monkeypatch
):
    kernel, adjacency, features, pairs = fitted_case
    monkeypatch.setattr("dgc.io.feature_matrix.BATCH_ENTRIES", 3000)
    monkeypatch.setattr("dgc.feature_kernel.scoring._MAX_TASK_PAIRS", 200)
    zarr.create_array(tmp_path / "features.zarr", data=features, chunks=(100, 12))
    with on_cluster():
        predictions = dgc.fit_kernel(
            adjacency[:TRAINING_COUNT, :TRAINING_COUNT], tmp_path / "features.zarr"
        ).predict(pairs[::99])
    assert predictions == pytest.approx(kernel.predict(pairs[::99]), rel=1e-3)
    assert predictions == pytest.approx(
        kernel.predict(pairs[::99], sp.csr_array(features)), rel=1e-3
    )


def test_save_and_load_preserve_predictions(fitted_case, tmp_path):
    kernel, _, features, pairs = fitted_case
    kernel.save(tmp_path / "kernel.zarr")
    loaded_kernel = dgc.load_kernel(tmp_path / "kernel.zarr")
    assert (loaded_kernel.predict(pairs, features) == kernel.predict(pairs)).all()
    with pytest.raises(InputError, match="has no features"):
        loaded_kernel.predict(pairs)


def test_invalid_arguments_raise_specific_errors(fitted_case):
    kernel, adjacency, features, _ = fitted_case
    with pytest.raises(InputError, match="The id 900 is not in the features"):
        kernel.predict([(0, 900)])
    with pytest.raises(InputError, match="new vertices need ids"):
        kernel.predict([(0, 1)], features[:2])
    with pytest.raises(InputError, match="cannot be negative"):
        dgc.fit_kernel(-adjacency, features, np.zeros(VERTEX_COUNT, int))
    with pytest.raises(InputError, match="two modes"):
        dgc.fit_kernel(adjacency[:9], features)


def test_default_method_outperforms_kernel_forms_and_cosine_on_cora(shared_data):
    archive = np.load(shared_data / "cora" / "cora.npz")
    citations, words = (
        sp.csr_array(tuple(archive[f"{name}_{part}"] for part in ("data", "indices", "indptr")))
        for name in ("adj", "attr")
    )
    citations.resize((2708, 2708))
    adjacency, rng = (citations + citations.T).toarray() > 0, np.random.default_rng(0)
    is_new = rng.random(2708) < 0.2
    kernel = dgc.fit_kernel(adjacency & ~is_new & ~is_new[:, None], words)
    pairs = np.argwhere(is_new[:, None] & (adjacency | (rng.random(adjacency.shape) < 0.01)))
    source_words, target_words = (words[vertices] for vertices in pairs.T)
    cosine = (source_words * target_words).sum(axis=1) / np.sqrt(
        source_words.sum(axis=1) * target_words.sum(axis=1)
    )
    scores = [kernel.predict(pairs, method=method) for method in ("blend", "distance", "bilinear")]
    stacked_auc, *other_aucs = (
        roc_auc_score(adjacency[tuple(pairs.T)], pair_scores) for pair_scores in (*scores, cosine)
    )
    assert stacked_auc > max(other_aucs)


def test_features_command_writes_loadings_coordinates_and_links(run_dgc, tmp_path):
    planted = dgc.generate(400, 2, degree=40, mixing=0.05)
    names = np.array([f"p{i}" for i in range(403)])
    edges = pd.DataFrame(names[np.argwhere(np.triu(planted.graph.to_scipy().toarray()))])
    edges.to_csv(tmp_path / "edges.csv", index=False, header=["source", "target"])
    blocks, rng = np.r_[planted.labels, 0, 0, 1], np.random.default_rng(0)
    people = pd.DataFrame({"id": names, "=age": 30 + 20 * blocks, "shoe": rng.normal(size=403)})
    people[::-1].to_csv(tmp_path / "people.csv", index=False)
    (tmp_path / "pairs.txt").write_text("p400 p401\np400 p402\n")

    def read_rows(name):
        with open(tmp_path / name) as file:
            return list(csv.DictReader(file))

    command = "features", "edges.csv", "--features", "people.csv"
    outputs = "--loadings", "loadings.csv", "--coordinates", "points.csv", "--save", "kernel.zarr"
    output = run_dgc(*command, *outputs, "--top", 2, "-o", "links.csv", "--json").json
    assert (output["n_components"], next(iter(output["leading"][0]))) == (1, "=age")
    assert [row["column"] for row in read_rows("loadings.csv")] == ["'=age", "shoe"]
    assert len(read_rows("points.csv")) == 403
    link_blocks = [
        blocks[[int(row[key][1:]) for key in ("source", "target")]]
        for row in read_rows("links.csv")
    ]
    assert np.array(link_blocks).tolist() == [[1, 1]] * 2 + [[0, 0]] * 4
    assert "already exists" in run_dgc(*command, "--pairs", "pairs.txt", "-o", "links.csv").error
    stdout = run_dgc(*command, "--pairs", "pairs.txt", "-o", "links.csv", "--force").stdout
    within_block_probability, between_block_probability = (
        float(row["probability"]) for row in read_rows("links.csv")
    )
    assert "=age +1.00" in stdout
    assert within_block_probability > 5 * between_block_probability
    people[1:].to_csv(tmp_path / "people.csv", index=False)
    assert "'p0' is not in the features" in run_dgc(*command).error
