import numpy as np
import pytest

import dgc
from dgc.link_prediction.model import LinkModel
from tests.link_prediction.random_graphs import sample_matrix, sample_pairs

pytestmark = pytest.mark.usefixtures("two_folds")


def compute_top_predictions(predictor, pairs, k):
    return np.sort(predictor.predict(pairs))[::-1][:k]


def list_non_edges(matrix, graph):
    is_non_edge = matrix == 0
    if graph.n_left is None:
        is_non_edge &= ~(np.eye if graph.directed else np.tri)(len(matrix), dtype=bool)
    return np.argwhere(is_non_edge)


@pytest.mark.parametrize("graph_type", ["undirected", "directed", "weighted", "two-mode"])
def test_search_matches_exhaustive_scoring(graph_type, monkeypatch):
    matrix, is_two_mode = sample_matrix(graph_type)[0], graph_type == "two-mode"
    predictor = dgc.fit_links(matrix)
    graph_top_k = compute_top_predictions(predictor, list_non_edges(matrix, predictor.graph), 15)
    vertex_pairs = [(7, v) for v in np.flatnonzero(matrix[7] == 0) if v != 7 or is_two_mode]
    vertex_top_k = compute_top_predictions(predictor, vertex_pairs, 5)
    monkeypatch.setattr("dgc.link_prediction.top_k._BATCH_SIZE", 1 << 15)
    for max_pair_count in (10**6, 0):
        monkeypatch.setattr("dgc.link_prediction.top_k.MAX_EXHAUSTIVE_PAIRS", max_pair_count)
        links = predictor.best_links(15)
        assert np.allclose(links.prediction, graph_top_k, rtol=1e-4)
        assert np.allclose(links.prediction, predictor.predict(links.pairs), rtol=1e-4)
        assert not matrix[tuple(links.pairs.T)].any()
        links = predictor.best_links(5, of=7, side=0 if is_two_mode else None)
        assert np.allclose(links.prediction, vertex_top_k, rtol=1e-4)


def test_search_of_a_large_graph_scores_a_small_fraction_of_pairs(monkeypatch):
    matrix = dgc.generate(3000, 30, degree=8, mixing=0.1).graph.to_scipy().tolil()
    matrix[:12, :12] = 1 - np.eye(12)
    matrix[3, 9] = matrix[9, 3] = 0
    predictor = dgc.fit_links(matrix.tocsr())
    batch_sizes, score_batch = [], LinkModel.score_batch

    def record_batch_size(model, batch):
        batch_sizes.append(len(batch.pairs))
        return score_batch(model, batch)

    monkeypatch.setattr(LinkModel, "score_batch", record_batch_size)
    assert predictor.best_links(1).pairs.tolist() == [[3, 9]]
    assert 0 < sum(batch_sizes) < 0.05 * 3000**2 / 2


@pytest.mark.parametrize("mask_keyword", ["unobserved", "observed"])
def test_masked_graph_yields_only_unobserved_pairs(mask_keyword):
    matrix, _ = sample_matrix("undirected")
    mask_pairs, in_mask = sample_pairs(matrix, 0.5), np.zeros(matrix.shape, bool)
    in_mask[tuple(mask_pairs.T)] = True
    is_unobserved = in_mask if mask_keyword == "unobserved" else np.triu(~in_mask, 1)
    predictor = dgc.fit_links(matrix, **{mask_keyword: mask_pairs})
    all_links = predictor.best_links(10**6)
    assert sorted(all_links.pairs.tolist()) == np.argwhere(is_unobserved).tolist()
    assert (np.diff(all_links.probability) <= 0).all()
    vertex_links = predictor.best_links(4, of=[31, 2])
    assert vertex_links.pairs[:, 0].tolist() == [31] * 4 + [2] * 4
    assert (is_unobserved | is_unobserved.T)[tuple(vertex_links.pairs.T)].all()


def test_side_selects_vertices_and_invalid_arguments_raise():
    predictor = dgc.fit_links(sample_matrix("two-mode")[0])
    assert set(predictor.best_links(3, of=5, side=1).pairs[:, 1]) == {5}
    for arguments, message in [
        ({"of": 5}, "both sides"),
        ({"of": 55, "side": 1}, "55 is not in side 1"),
        ({"top": 0}, "at least 1"),
        ({"by": "weight"}, "no weights"),
        ({"by": "degree"}, "'degree'"),
    ]:
        with pytest.raises(dgc.InputError, match=message):
            predictor.best_links(**arguments)


def test_by_selects_the_ranking_key():
    predictor = dgc.fit_links(sample_matrix("signed")[0])
    assert (np.diff(predictor.best_links(500).expected_weight) <= 0).all()
    assert (np.diff(predictor.best_links(500, by="probability").probability) <= 0).all()
