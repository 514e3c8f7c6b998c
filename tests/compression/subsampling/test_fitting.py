from dataclasses import replace

import numpy as np
import pytest
from scipy.sparse import csr_array

import dgc
from dgc.compression.subsampling import sample_size
from dgc.compression.subsampling.fitting import extend_partition
from dgc.compression.subsampling.vertex_sample import sample_vertex_indices
from dgc.graph.graph import Channels
from dgc.graph.kernel_matrix import KernelMatrix
from dgc.graph.matrix import DenseMatrix
from dgc.storage import chunked_array


def test_blocks_and_statistics_are_estimated_for_every_graph_kind(planted_case, compute_purity):
    summary = dgc.compress(planted_case.graph, sample=300)
    assert summary.sample_size == 300
    assert compute_purity(planted_case.labels, summary.labels) >= 0.99
    assert (np.diff(summary.sizes) <= 0).all()
    assert summary.ids.tolist() == planted_case.graph.ids.tolist()
    assert (summary.n_edges, summary.n_left) == (
        planted_case.graph.n_edges,
        planted_case.graph.n_left,
    )

    means = planted_case.compute_block_means(summary.labels)
    assert (np.abs(summary.reduced - means) <= 4.5 * summary.standard_errors + 1e-9).all()
    assert summary.standard_errors.max() < 0.01
    assert summary.pairs.sum() == pytest.approx(planted_case.observed.sum(), rel=0.01)
    residuals = (
        planted_case.values - means[np.ix_(summary.labels, summary.labels)]
    ) * planted_case.observed
    assert summary.fit.error == pytest.approx(np.linalg.norm(residuals), rel=0.02)
    for degrees, axis in ((summary.out_degrees, 1), (summary.in_degrees, 0)):
        assert np.bincount(summary.labels, degrees) == pytest.approx(summary.sums.sum(axis=axis))
        true_degrees = planted_case.values.sum(axis=axis)
        assert (
            np.abs(degrees - true_degrees).mean()
            < 0.15 * np.abs(planted_case.values).sum(axis=axis).mean()
        )
    if planted_case.graph.weighted:
        assert summary.counts.sum() == pytest.approx(
            np.count_nonzero(planted_case.values), rel=0.02
        )


@pytest.mark.parametrize("model", ["least-squares", "bernoulli", "degree-corrected"])
def test_sampled_description_length_approximates_full_fit(make_planted_case, compute_purity, model):
    planted_case = make_planted_case("dense")
    sampled_fit, full_fit = (
        dgc.compress(planted_case.graph, 4, model, size) for size in (400, None)
    )
    assert (sampled_fit.model, sampled_fit.k) == (model, 4)
    assert compute_purity(planted_case.labels, sampled_fit.labels) >= 0.99
    assert vars(sampled_fit.fit) == pytest.approx(vars(full_fit.fit), rel=0.05)


@pytest.mark.parametrize("directed", [False, True])
def test_standard_errors_match_empirical_standard_deviation(directed):
    # Vertex effects make the entries within a block strongly correlated.
    rng, n = np.random.default_rng(0), 600
    labels, vertex_effects = np.arange(n) % 2, rng.normal(0, 0.1, n)
    values = (
        1
        + 3 * (labels[:, None] == labels)
        + vertex_effects[:, None]
        + vertex_effects * (1 + directed)
    )
    np.fill_diagonal(values, 0)
    graph, estimates, errors = dgc.load(values), [], []
    for seed in range(80):
        indices = sample_vertex_indices(graph, 150, seed)
        summary = extend_partition(graph, indices, labels[indices])
        estimates.append(summary.reduced)
        errors.append(summary.standard_errors)
    assert np.mean(errors, axis=0) == pytest.approx(np.std(estimates, axis=0), rel=0.25)


def test_auto_recovers_blocks_from_constant_size_sample(make_planted_case, compute_purity):
    planted_case = make_planted_case("plain", 2400)
    summary = dgc.compress(planted_case.graph, sample="auto")
    assert summary.sample_size == 512
    assert compute_purity(planted_case.labels, summary.labels) == 1


@pytest.mark.parametrize("k", [None, 4])
@pytest.mark.parametrize("seed", range(3))
def test_insufficient_sample_is_enlarged(make_planted_case, compute_purity, k, seed):
    planted_case = make_planted_case("plain")
    summary = dgc.compress(planted_case.graph, k, sample=10, seed=seed)
    assert 64 <= summary.sample_size <= 600
    assert summary.k == 4
    assert compute_purity(planted_case.labels, summary.labels) >= 0.95


@pytest.mark.parametrize("sample", ["auto", 1.0, 5000])
def test_large_sample_falls_back_to_full_fit(make_planted_case, sample):
    graph = make_planted_case("plain", 300).graph
    summary = dgc.compress(graph, sample=sample)
    assert (summary.sample_size, summary.standard_errors) == (None, None)
    assert np.array_equal(summary.labels, dgc.compress(graph).labels)


@pytest.mark.parametrize("k", [None, 3])
def test_noise_raises_input_error_at_maximum_sample_size(monkeypatch, k):
    monkeypatch.setattr(sample_size, "MAX_DENSE_SIZE", 128)
    values = np.random.default_rng(0).normal(size=(600, 600))
    with pytest.raises(dgc.InputError, match="128 of the 600 vertices shows no blocks"):
        dgc.compress(values + values.T, k, sample=64)
    assert dgc.compress(values + values.T, 1, sample=64).k == 1


def test_blocks_overfitted_to_outliers_raise_input_error(monkeypatch):
    monkeypatch.setattr(sample_size, "MAX_DENSE_SIZE", 256)
    values = np.random.default_rng(0).lognormal(0, 4, (1100, 1100))
    with pytest.raises(dgc.InputError, match="do not generalize"):
        dgc.compress(values + values.T, 8, "least-squares", sample=128)


@pytest.mark.parametrize(("degree", "sample"), [(20, 0.01), (20, 0.5), (140, 0.4), (20, "auto")])
def test_sparse_graph_keeps_accuracy_and_has_exact_statistics(compute_purity, degree, sample):
    planted = dgc.generate(3000, 5, degree=degree, degree_corrected=True)
    summary, full_fit = dgc.compress(planted.graph, sample=sample), dgc.compress(planted.graph)
    accuracy = compute_purity(planted.labels, summary.labels)
    assert accuracy >= compute_purity(planted.labels, full_fit.labels) - 0.005
    assert summary.sums.sum() == 2 * planted.n_edges
    if sample == "auto":
        assert summary.sample_size is None
    else:
        assert summary.sample_size >= 500
        assert not summary.standard_errors.any()


def test_kernel_is_computed_only_against_sample(monkeypatch, compute_purity):
    rng, n = np.random.default_rng(0), 20_000
    labels = rng.integers(3, size=n)
    graph = dgc.kernel_graph(8 * np.eye(3)[labels] + rng.normal(size=(n, 3)), bandwidth=3.0)
    take_rows, entry_counts = KernelMatrix.take_rows, []

    def count_and_take_rows(self, rows, columns=None):
        entry_counts.append(len(rows) * (n if columns is None else len(columns)))
        return take_rows(self, rows, columns)

    monkeypatch.setattr(KernelMatrix, "take_rows", count_and_take_rows)
    summary = dgc.compress(graph, 3, sample=200)
    assert compute_purity(labels, summary.labels) > 0.999
    assert 200 * n <= sum(entry_counts) < 1.05 * 200 * n
    assert "borders" not in vars(graph)


@pytest.fixture
def dense_store(make_planted_case, tmp_path):
    planted_case = make_planted_case("signed", 2100)
    return planted_case, dgc.ingest(planted_case.graph, tmp_path / "dense.zarr")


def test_only_sampled_rows_of_dense_store_are_read(dense_store, monkeypatch, compute_purity):
    (planted_case, stored_graph), read_bytes, urls = dense_store, chunked_array.read_bytes, set()
    monkeypatch.setattr(chunked_array, "read_bytes", lambda url: urls.add(url) or read_bytes(url))
    summary = dgc.compress(stored_graph, 4, sample=200)
    assert len(urls) == 200 + 256
    assert compute_purity(planted_case.labels, summary.labels) > 0.99
    in_memory_summary = dgc.compress(planted_case.graph, 4, sample=200)
    assert np.array_equal(summary.labels, in_memory_summary.labels)
    assert summary.reduced == pytest.approx(in_memory_summary.reduced)
    assert summary.standard_errors == pytest.approx(in_memory_summary.standard_errors)


def test_dense_and_sparse_layouts_of_directed_graph_agree(make_planted_case):
    planted_case = make_planted_case("directed", 600)
    dense_graph = replace(
        planted_case.graph,
        channels=Channels(*map(DenseMatrix, (planted_case.values, planted_case.values.T))),
    )
    expected, actual = (
        dgc.compress(graph, 3, sample=100) for graph in (planted_case.graph, dense_graph)
    )
    assert np.array_equal(expected.labels, actual.labels)
    assert expected.sums == pytest.approx(actual.sums)
    assert expected.in_degrees == pytest.approx(actual.in_degrees)


def test_observed_and_unobserved_masks_are_equivalent(make_planted_case):
    planted_case = make_planted_case("masked", 600)
    observed_graph = dgc.masked(
        csr_array(planted_case.values), observed=np.argwhere(planted_case.observed)
    )
    expected, actual = (
        dgc.compress(graph, 4, "bernoulli", 280) for graph in (planted_case.graph, observed_graph)
    )
    assert expected.sample_size == 280
    assert np.array_equal(expected.labels, actual.labels)
    assert expected.reduced == pytest.approx(actual.reduced)


@pytest.mark.parametrize("kind", ["signed", "directed"])
def test_result_is_independent_of_scheduler_and_memory_budget(
    make_planted_case, tmp_path, monkeypatch, on_cluster, kind
):
    stored_graph = dgc.ingest(make_planted_case(kind, 600).graph, tmp_path / "graph.zarr")
    monkeypatch.setattr("dgc.graph.graph.SLAB_ENTRIES", 40_000)
    monkeypatch.setattr("dgc.graph_operations.subgraph.SAMPLING_SPAN", 200)
    local_summary = dgc.compress(stored_graph, 3, sample=150)
    with on_cluster():
        distributed_summary = dgc.compress(stored_graph, 3, sample=150, memory="16GiB")
    assert local_summary.sample_size == distributed_summary.sample_size is not None
    for name in ("labels", "sums", "standard_errors", "out_degrees"):
        assert np.array_equal(getattr(local_summary, name), getattr(distributed_summary, name))


def test_command_reports_and_saves_sample_size(make_planted_case, run_dgc):
    np.save("graph.npy", make_planted_case("dense", 800).values)
    output = run_dgc("compress", "graph.npy", "--sample", "30%", "-o", "s.zarr", "--json").json
    saved_summary = dgc.load_summary("s.zarr")
    assert (output["k"], output["sample_size"], saved_summary.sample_size) == (4, 240, 240)
    assert output["largest_standard_error"] == saved_summary.standard_errors.max() > 0


@pytest.mark.parametrize("text", ["0", "1.5", "-3", "nan", "some", "200%"])
def test_command_rejects_invalid_sample(run_dgc, text):
    assert "is not a count of vertices" in run_dgc("compress", "x.txt", f"--sample={text}").error
