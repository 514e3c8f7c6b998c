"""The flat fit from a coarsening, used for large networks with short cycles."""

import numpy as np
import pytest
from sklearn.metrics import normalized_mutual_info_score

import dgc
from dgc.blockmodel.problem import open_problem
from dgc.search.config import get_search_config
from dgc.search.driver import Search
from dgc.search.multilevel.flat_search import fit_clusters


@pytest.mark.parametrize("model", ["degree-corrected", "bernoulli"])
def test_every_graph_kind_gives_a_valid_partition(labeled_graph, model):
    graph = labeled_graph[0]
    with open_problem(graph, model) as problem:
        partition = fit_clusters(problem, 128, np.random.default_rng(0))
        assert partition.cost == pytest.approx(problem.evaluate_labels(partition.labels).cost)
    if graph.n_left is not None:
        assert not set(partition.labels[: graph.n_left]) & set(partition.labels[graph.n_left :])


@pytest.mark.parametrize("directed", [False, True])
def test_planted_communities_are_found_within_the_block_limit(directed, monkeypatch):
    monkeypatch.setattr("dgc.graph.graph.SLAB_ENTRIES", 30_000)
    planted = dgc.generate(3000, 60, degree=24, mixing=0.2, directed=directed)
    with open_problem(planted.graph, None) as problem:
        labels = fit_clusters(problem, 128, np.random.default_rng(0)).labels
        assert fit_clusters(problem, 20, np.random.default_rng(0)).k <= 20
    assert normalized_mutual_info_score(planted.labels, labels) > 0.98


def test_coauthor_description_length_is_below_that_of_graph_tool(shared_data):
    """79,829 nats is the median of three runs of graph-tool 2.98's minimize_blockmodel_dl."""
    config = get_search_config("normal")._replace(small_graph_entries=0)
    with open_problem(dgc.load(shared_data / "formats/ca-GrQc.txt"), None) as problem:
        search = Search(problem, None, config, 0, None)
        assert search.find_partition().cost < 79_829
    assert search.state.is_coarsened
