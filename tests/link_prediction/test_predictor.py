import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.metrics import average_precision_score, roc_auc_score

import dgc
from dgc.execution.memory_budget import MemoryBudget
from dgc.link_prediction.evaluation import HoldoutPredictions, evaluate_predictions
from tests.link_prediction.random_graphs import sample_matrix, sample_pairs


def assert_calibrated(evaluation):
    large_bins = [item for item in evaluation.calibration if item.predicted >= 200]
    assert len(large_bins) >= 3
    for _, _, predicted, observed in large_bins:
        assert observed == pytest.approx(predicted, rel=0.2)


def test_predictions_approximate_the_expected_values(graph_type):
    matrix, expected_matrix = sample_matrix(graph_type, 120)
    pairs = sample_pairs(matrix)
    expected = expected_matrix[tuple(pairs.T)]
    predicted = dgc.predict_links(matrix, pairs, unobserved=pairs)
    assert np.mean((predicted - expected) ** 2) < 0.06 * expected.var()
    assert predicted.mean() == pytest.approx(expected.mean(), rel=0.1)


@pytest.mark.parametrize("convert", [np.array, sp.csr_array])
def test_unobserved_values_do_not_affect_predictions(graph_type, convert, two_folds):
    matrix, _ = sample_matrix(graph_type, 36)
    unobserved, modified_matrix = sample_pairs(matrix), matrix.copy()
    # Asymmetric weights: unobserved values must not affect the inferred graph type either.
    modified_matrix[tuple(unobserved.T)] = (
        np.random.default_rng(2).integers(3, size=len(unobserved)) * 7.5
    )
    pairs = np.argwhere(np.ones_like(matrix))
    expected, actual = (
        dgc.predict_links(convert(m), pairs, unobserved) for m in (matrix, modified_matrix)
    )
    assert np.array_equal(expected, actual)


def test_small_observed_fraction_does_not_bias_predictions():
    matrix, expected = sample_matrix("undirected", 180)
    observed, pairs = sample_pairs(matrix, 0.3), sample_pairs(matrix, 0.1, seed=5)
    predicted = dgc.predict_links(matrix, pairs, observed=observed)
    assert np.abs(predicted - expected[tuple(pairs.T)]).mean() < 0.05


def test_vertex_without_observed_pairs_gets_the_mean_density():
    matrix, _ = sample_matrix("undirected")
    pairs = [(0, v) for v in range(1, 60)]
    assert dgc.predict_links(matrix, pairs, pairs).mean() == pytest.approx(matrix.mean(), rel=0.1)


def test_prey_pairs_of_a_bait_and_prey_screen_are_calibrated(shared_data, two_folds):
    matrix = dgc.load(shared_data / "caltech36" / "Caltech36.mat").to_scipy()
    pairs = np.column_stack(np.triu_indices(matrix.shape[0], 1))
    has_bait = (pairs % 4 == 0).any(axis=1)
    prey_pairs = pairs[~has_bait][::3]
    predicted = dgc.predict_links(matrix, prey_pairs, observed=pairs[has_bait])
    assert predicted.sum() == pytest.approx(matrix[tuple(prey_pairs.T)].sum(), rel=0.2)


def test_reciprocity_is_learned():
    rng = np.random.default_rng(0)
    is_reciprocal = np.triu(rng.random((100, 100)) < 0.1, 1)
    matrix = (is_reciprocal | is_reciprocal.T) & (rng.random((100, 100)) < 0.9)
    assert dgc.evaluate_links(matrix).auc > 0.8


def test_predictions_scale_with_the_weights():
    matrix, _ = sample_matrix("weighted")
    pairs = sample_pairs(matrix)
    unscaled, scaled = (dgc.predict_links(matrix * scale, pairs, pairs) for scale in (1, 2.0**-40))
    assert np.allclose(unscaled, scaled * 2.0**40, rtol=1e-3)


def test_reversed_pairs_loops_and_same_side_pairs():
    predictor = dgc.fit_links(sample_matrix("undirected")[0])
    forward_prediction, reverse_prediction, loop_prediction = predictor.predict(
        [(3, 8), (8, 3), (4, 4)]
    )
    assert forward_prediction == reverse_prediction > loop_prediction == 0
    assert predictor.predict([]).shape == (0,)
    matrix, _ = sample_matrix("loops")
    assert dgc.predict_links(matrix, [(4, 4)]) == pytest.approx(matrix.diagonal().mean())
    graph = dgc.load([("ann", "Up"), ("bo", "Up"), ("bo", "Jaws")], bipartite=True)
    pairs = [("ann", "Jaws"), ("Jaws", "ann"), ("ann", "bo")]
    forward_prediction, reverse_prediction, same_side_prediction = dgc.predict_links(graph, pairs)
    assert forward_prediction == reverse_prediction > same_side_prediction == 0


@pytest.mark.parametrize(
    "matrix",
    [
        np.zeros((1, 1)),
        np.zeros((6, 6)),
        np.eye(4) * 2,
        1 - np.eye(2),
        2.5 * (1 - np.eye(2)),
        2.5 * (1 - np.eye(7)),
        np.eye(3, k=2),
        np.pad(np.ones((1, 30)), ((0, 30), (1, 0))),
        np.ones((1, 5)),
    ],
)
def test_degenerate_graphs_give_finite_predictions(matrix, two_folds):
    pairs = np.argwhere(np.ones_like(matrix))
    for unobserved in (None, pairs):
        predictor = dgc.fit_links(matrix, unobserved)
        links = predictor.score(pairs)
        assert ((links.probability >= 0) & (links.probability <= 1)).all()
        assert np.isfinite(links.prediction).all()
        assert len(predictor.best_links(3)) <= 3


def test_predictions_are_equal_in_memory_from_a_store_and_on_a_cluster(
    tmp_path, monkeypatch, on_cluster
):
    monkeypatch.setattr("dgc.graph.graph.SLAB_ENTRIES", 1300)
    # Use the settings for large graphs, which minimize the number of passes.
    monkeypatch.setattr("dgc.link_prediction.model._MAX_FOLD_COUNT", 1)
    monkeypatch.setattr("dgc.link_prediction.ensemble.LARGE_GRAPH_EDGE_COUNT", 0)
    matrix, _ = sample_matrix("directed")
    graph, pairs = dgc.load(sp.csr_array(matrix)), sample_pairs(matrix)
    stored_graph = dgc.ingest(graph, tmp_path / "graph.zarr")
    assert len(stored_graph.borders) > 2
    expected = dgc.predict_links(graph, pairs, pairs)
    assert np.array_equal(dgc.predict_links(stored_graph, pairs, pairs, memory="4GiB"), expected)
    with on_cluster():
        assert np.array_equal(dgc.predict_links(stored_graph, pairs, pairs), expected)


def test_invalid_arguments_raise_specific_errors():
    matrix, _ = sample_matrix("undirected")
    with pytest.raises(dgc.InputError, match="ids 77, 99 are not in the graph"):
        dgc.predict_links(matrix, [(1, 77), (99, 2)])
    with pytest.raises(dgc.InputError, match=r"shape \(m, 2\)"):
        dgc.predict_links(matrix, [1, 2, 3])
    with pytest.raises(dgc.InputError, match="seed"):
        dgc.fit_links(matrix, seed=-1)
    with pytest.raises(dgc.InputError, match="between 0 and 1"):
        dgc.evaluate_links(matrix, 20)
    with pytest.raises(dgc.InputError, match="No edge is among"):
        dgc.evaluate_links(np.zeros((9, 9)))
    with pytest.raises(dgc.BudgetError):
        dgc.fit_links(matrix, memory="1MiB")


def test_auc_and_average_precision_match_scikit_learn():
    rng = np.random.default_rng(0)
    probability = rng.random(500).round(1)
    true_weights, sample_weight = (rng.random(500) < probability) * 1.0, rng.uniform(1, 9, 500)
    predictions = HoldoutPredictions(true_weights, probability, probability, sample_weight)
    evaluation = evaluate_predictions(predictions, 0.2, sampled=True, weighted=False)
    arguments = {"y_true": true_weights, "y_score": probability, "sample_weight": sample_weight}
    assert evaluation.auc == pytest.approx(roc_auc_score(**arguments))
    assert evaluation.average_precision == pytest.approx(average_precision_score(**arguments))


def test_sampled_evaluation_approximates_exhaustive_evaluation(monkeypatch, two_folds):
    graph = dgc.generate(700, 7, degree=40, degree_corrected=True).graph
    exhaustive = dgc.evaluate_links(graph)
    monkeypatch.setattr("dgc.link_prediction.evaluation.MAX_ENUMERATED_PAIRS", 0)
    sampled = dgc.evaluate_links(graph)
    assert sampled.sampled and not exhaustive.sampled
    assert sampled.auc == pytest.approx(exhaustive.auc, abs=0.015)
    assert sampled.average_precision == pytest.approx(exhaustive.average_precision, rel=0.1)
    assert sampled.n_pairs == pytest.approx(exhaustive.n_pairs, rel=0.03)
    assert_calibrated(exhaustive)
    assert_calibrated(sampled)


def test_auc_of_an_unstructured_graph_is_one_half():
    graph = dgc.generate(400, 1, degree=30).graph
    assert dgc.evaluate_links(graph, 0.3).auc == pytest.approx(0.5, abs=0.02)


def test_evaluation_of_a_complete_weighted_graph_reports_weight_errors():
    evaluation = dgc.evaluate_links(sample_matrix("complete")[0])
    assert np.isnan(evaluation.auc)
    assert evaluation.weight_error < 0.55 * evaluation.weight_spread


def test_predictions_on_caltech36_are_calibrated(shared_data):
    evaluation = dgc.evaluate_links(shared_data / "caltech36" / "Caltech36.mat")
    assert evaluation.auc > 0.94
    assert_calibrated(evaluation)


def test_predictor_remains_usable_after_overwriting_its_store(run_dgc):
    dgc.fit_links(1 - np.eye(9), unobserved=[(2, 5)]).save("links.zarr")
    predictor = dgc.load_predictor("links.zarr")
    predictor.save("links.zarr", force=True)
    assert predictor.best_links().pairs.tolist() == [[2, 5]]
    assert dgc.load_predictor("links.zarr").best_links().pairs.tolist() == [[2, 5]]
    metadata = run_dgc("info", "links.zarr", "--json").json
    assert (metadata["kind"], metadata["n_vertices"]) == ("predictor", 9)


def test_budget_error_for_scoring_precedes_the_fit(monkeypatch):
    monkeypatch.delattr("dgc.link_prediction.model.fit_ensemble")
    graph = dgc.generate(2000, 2).graph
    budget = MemoryBudget("1TiB")
    limit_bytes = budget.limit - budget.get_available_bytes() + (32 << 20)
    with pytest.raises(dgc.BudgetError, match=r"^Scoring"):
        dgc.fit_links(graph, memory=limit_bytes)
