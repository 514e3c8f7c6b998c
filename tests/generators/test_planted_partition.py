"""Generated graphs have the specified edge probabilities and weights."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dgc
from dgc.generators import block_model
from dgc.generators.block_model import BlockModel, WeightDistribution
from dgc.generators.output import write_edges


def sample_adjacency(model):
    n = len(model.labels)
    edge_counts = np.zeros((n, n))
    for part in range(model.part_count):
        np.add.at(edge_counts, model.sample_part(part)[:2], 1)
    return (
        edge_counts
        if model.directed
        else edge_counts + edge_counts.T - np.diag(edge_counts.diagonal())
    )


@given(
    st.lists(st.integers(0, 2), min_size=1, max_size=20),
    st.booleans(),
    st.booleans(),
    st.integers(1, 50),
)
def test_edges_with_probability_one_are_sampled_exactly_once(
    labels, directed, loops, edges_per_part
):
    rates = np.array([[1, 0, 1], [0, 0, 1], [1 - directed, 1, 1]])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(block_model, "EDGES_PER_PART", edges_per_part)
        model = BlockModel(np.array(labels), rates, directed=directed, loops=loops)
    expected = rates[np.ix_(labels, labels)] * (1 - np.eye(len(labels)) * (not loops))
    np.testing.assert_array_equal(sample_adjacency(model), expected)


@pytest.mark.parametrize("directed", [False, True])
def test_edge_frequencies_match_probabilities(monkeypatch, directed):
    monkeypatch.setattr(block_model, "EDGES_PER_PART", 8)
    labels, factors = np.arange(10) % 2, np.array([0, 0.3, 0.6, 0.9, 1, 1.1, 1.5, 1.9, 2, 5])
    rates, sample_count = np.array([[0.4, 0.1], [0.1, 0.25]]), 600
    probabilities = np.minimum(rates[np.ix_(labels, labels)] * np.outer(factors, factors), 1)
    np.fill_diagonal(probabilities, 0)
    models = (
        BlockModel(labels, rates, [factors], directed=directed, seed=s) for s in range(sample_count)
    )
    frequencies = sum(map(sample_adjacency, models)) / sample_count
    assert (
        abs(frequencies - probabilities)
        <= 4 * np.sqrt(probabilities * (1 - probabilities) / sample_count)
    ).all()


def test_weights_have_specified_mean_and_log_std():
    labels, means = np.arange(200) % 2, np.array([[2.0, -5.0], [-5.0, 30.0]])
    weights = WeightDistribution(means, log_std=0.5)
    graph, _ = write_edges(BlockModel(labels, np.full((2, 2), 0.5), weights=weights))
    entries = graph.to_scipy().tocoo()
    ratios = entries.data / means[labels[entries.row], labels[entries.col]]
    assert (ratios.mean(), np.log(ratios).std()) == pytest.approx((1, 0.5), abs=0.02)


@pytest.mark.parametrize("assortative", [True, False])
@pytest.mark.parametrize("degree_corrected", [True, False])
def test_degree_and_mixing_match_arguments(assortative, degree_corrected):
    planted = dgc.generate(
        4000, 4, degree=12, mixing=0.3, assortative=assortative, degree_corrected=degree_corrected
    )
    entries = planted.graph.to_scipy().tocoo()
    is_preferred = planted.labels[entries.row] == planted.labels[entries.col] ^ (not assortative)
    assert (entries.nnz / 4000, is_preferred.mean()) == pytest.approx((12, 0.7), rel=0.03)
    assert (np.bincount(entries.row).max() > 80) == degree_corrected


@pytest.mark.parametrize("name", ["g.zarr", "g.txt", "g.csv.gz"])
def test_all_output_formats_contain_same_graph(run_dgc, monkeypatch, name):
    monkeypatch.setattr(block_model, "EDGES_PER_PART", 500)
    expected = dgc.generate(300, shares=[1, 2], matrix=[[0.1, 0.2], [0.02, 0.1]], seed=3)
    command = (
        "generate",
        "-n",
        300,
        "--shares",
        "1,2",
        "--matrix",
        "0.1 0.2; 0.02 0.1",
        "--seed",
        3,
    )
    command += ("-o", name, "--labels", "truth.csv", "--json")
    assert run_dgc(*command).json["n_edges"] == expected.n_edges
    assert "already exists" in run_dgc(*command).error
    assert run_dgc(*command, "--force").exit_code == 0
    assert (dgc.load(name).to_scipy() != expected.graph.to_scipy()).nnz == 0
    saved_labels = np.loadtxt("truth.csv", int, delimiter=",", skiprows=1)
    assert saved_labels[:, 1].tolist() == expected.labels.tolist()
    assert np.bincount(expected.labels).tolist() == [100, 200]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-n", 0], "n_vertices must"),
        (["-k", 101], "k must be"),
        (["--degree", 90], "too small for a degree of 90"),
        (["--mixing", "nan"], "mixing must be"),
        (["--matrix", "0.1 0.2; 3"], "must be square"),
        (["--matrix", "x"], "--matrix takes numbers"),
        (["--matrix", "0.1", "-k", 2], "disagree"),
        (["--shares", "1 9999"], "leave a block empty"),
        (["-k", 2, "-o", "g.xlsx"], "Use the suffix"),
        (["-n", 2**31 - 1, "--memory", "8GiB"], "GiB of memory"),
    ],
)
def test_invalid_arguments_report_error_and_write_no_files(run_dgc, tmp_path, arguments, message):
    result = run_dgc("generate", "-n", 100, "-o", "g.zarr", "--labels", "t.csv", *arguments)
    assert message in result.error
    assert not list(tmp_path.iterdir())
