"""Generated hierarchies have the specified levels, degrees and mixing."""

import numpy as np
import pytest

import dgc
from dgc.generators import block_model
from dgc.generators.hierarchy import HierarchyModel


@pytest.mark.parametrize("directed", [False, True])
def test_edge_frequencies_match_calibrated_probabilities(monkeypatch, directed):
    monkeypatch.setattr(block_model, "EDGES_PER_PART", 8)
    sizes, vertices, sample_count = np.array([3, 4, 3, 5, 3]), np.arange(18), 400
    factors = np.random.default_rng(0).pareto(1.5, 18) + 0.5
    model = HierarchyModel(sizes, [2], vertices, factors, 3, 0.5, directed, 0)
    rates = np.full((18, 18), model.levels[-1].rates[0])
    for labels, level in reversed(list(zip(model.make_labels(), model.levels, strict=False))):
        rates = np.where(labels[:, None] == labels, level.rates[labels], rates)
    probabilities = np.minimum(rates * np.outer(factors, factors), 1) * (1 - np.eye(18))
    assert probabilities.max() == 1
    assert probabilities.sum() / 18 == pytest.approx(3, rel=1e-3)
    edge_counts = np.zeros((18, 18))
    for model.seed in range(sample_count):
        for part in range(model.part_count):
            np.add.at(edge_counts, model.sample_part(part)[:2], 1)
    frequencies = (edge_counts if directed else edge_counts + edge_counts.T) / sample_count
    tolerances = 4.5 * np.sqrt(probabilities * (1 - probabilities) / sample_count)
    assert (abs(frequencies - probabilities) <= tolerances).all()


@pytest.mark.parametrize("degree_corrected", [False, True])
def test_levels_are_nested_and_match_mixing(degree_corrected):
    planted = dgc.generate(6000, [150, 20, 3], mixing=0.4, degree_corrected=degree_corrected)
    entries = planted.graph.to_scipy().tocoo()
    assert planted.block_counts == [150, 20, 3]
    assert np.unique(planted.levels, axis=1).shape[1] == 150
    assert planted.graph.report.merged == 0
    assert entries.nnz / 6000 == pytest.approx(20, rel=0.02)
    fractions = [(labels[entries.row] != labels[entries.col]).mean() for labels in planted.levels]
    assert fractions == pytest.approx([0.4, 0.16, 0.064], rel=0.05)
    assert (np.bincount(entries.row).max() > 100) == degree_corrected


def test_many_blocks_need_no_block_matrix():
    planted = dgc.generate(200_000, [50_000, 100], degree=2, memory="2GiB")
    assert planted.matrix is None
    assert repr(planted).startswith("<Planted: 200,000 vertices in 50,000 / 100 blocks")


def test_command_writes_the_same_graph_and_every_level(run_dgc):
    expected = dgc.generate(400, [8, 4, 2], directed=True, seed=5)
    options = "--directed", "--seed", 5, "--labels", "truth.csv", "--json"
    result = run_dgc("generate", "-n", 400, "-k", "8,4,2", "-o", "g.txt", *options)
    assert (result.json["k"], result.json["block_counts"]) == (8, [8, 4, 2])
    assert (dgc.load("g.txt").to_scipy() != expected.graph.to_scipy()).nnz == 0
    columns = np.loadtxt("truth.csv", int, delimiter=",", skiprows=1).T
    np.testing.assert_array_equal(columns[1:], expected.levels)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-k", "2,8"], "from the finest level"),
        (["-k", "4,1"], "at least 2"),
        (["-k", "4,2.5"], "k must be an integer"),
        (["-k", "20,2"], "maximum degree at mixing=0.2 is 5."),
        (["-k", "4,2", "--disassortative"], "is assortative"),
    ],
)
def test_invalid_hierarchies_are_rejected(run_dgc, arguments, message):
    assert message in run_dgc("generate", "-n", 100, "-o", "g.txt", *arguments).error
