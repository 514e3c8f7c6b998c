import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dgc
from dgc.compression.subsampling.vertex_sample import sample_vertex_indices
from dgc.storage import chunked_array


@pytest.mark.parametrize("stored", [False, True])
def test_sample_is_induced_subgraph(planted_case, tmp_path, monkeypatch, stored):
    graph = (
        dgc.ingest(planted_case.graph, tmp_path / "graph.zarr") if stored else planted_case.graph
    )
    monkeypatch.setattr("dgc.graph.graph.SLAB_ENTRIES", 20_000)
    sample, indices = dgc.sample_graph(graph, 90, seed=3), sample_vertex_indices(graph, 90, 3)
    expected = planted_case.values[np.ix_(indices, indices)]
    assert np.array_equal(sample.to_scipy().toarray(), expected)
    assert sample.ids.tolist() == graph.ids[indices].tolist()
    assert sample.n_entries == np.count_nonzero(expected)
    assert sample.n_loops == np.count_nonzero(expected.diagonal())
    assert (sample.directed, sample.weighted) == (graph.directed, graph.weighted)
    if graph.directed:
        assert np.array_equal(sample.channels.in_matrix.read_rows(0, 90).to_dense(90), expected.T)
    if graph.masked:
        unobserved = ~planted_case.observed[np.ix_(indices, indices)] & ~np.eye(90, dtype=bool)
        assert np.array_equal(sample.channels.mask.read_rows(0, 90).to_dense(90), unobserved)


def test_vertices_are_sampled_uniformly(monkeypatch):
    monkeypatch.setattr("dgc.graph_operations.subgraph.SAMPLING_SPAN", 16)
    graph = dgc.load(np.zeros((40, 40)))
    counts = np.bincount(
        np.concatenate([sample_vertex_indices(graph, 10, seed) for seed in range(300)])
    )
    assert len(counts) == 40
    assert 0.5 < ((counts - 75) ** 2).mean() / (75 * 0.75) < 1.7


@given(st.integers(1, 30), st.integers(1, 30), st.integers(2, 70), st.booleans(), st.integers(0, 9))
def test_samples_with_same_seed_are_nested(left_count, right_count, size, two_mode, seed):
    shape = (left_count, right_count) if two_mode else (left_count + right_count,) * 2
    graph = dgc.load(np.ones(shape), bipartite=two_mode)
    size = min(size, left_count + right_count)
    small_sample, large_sample = (
        sample_vertex_indices(graph, min(count, left_count + right_count), seed)
        for count in (size, size + 7)
    )
    assert len(set(small_sample)) == size
    assert set(small_sample) <= set(large_sample)
    assert not two_mode or small_sample[0] < left_count <= small_sample[-1]


def test_sample_is_independent_of_data_generated_with_same_seed():
    data = np.random.default_rng(0).random(1000)
    indices = sample_vertex_indices(dgc.load(np.zeros((1000, 1000))), 200, 0)
    assert data[indices].mean() == pytest.approx(0.5, abs=0.08)


def test_small_bipartite_side_is_fully_sampled():
    sample = dgc.sample_graph(np.ones((2000, 12)), 100)
    assert (sample.n_left, sample.n_vertices) == (88, 100)


def test_string_ids_are_preserved():
    sample = dgc.sample_graph([(f"v{i}", f"v{i + 1}") for i in range(50)], 0.5)
    assert sample.n_vertices == 26
    indices = {int(vertex_id[1:]) for vertex_id in sample.ids}
    assert sample.n_edges == sum(index + 1 in indices for index in indices)


def test_small_sample_of_sparse_store_reads_few_chunks(tmp_path, monkeypatch):
    monkeypatch.setattr(chunked_array, "CHUNK_ENTRIES", 2000)
    monkeypatch.setattr("dgc.graph_operations.subgraph.CHUNK_ENTRIES", 2000)
    graph, urls = dgc.generate(1000, 2, degree=100).graph, set()
    stored_graph, read_bytes = dgc.ingest(graph, tmp_path / "graph.zarr"), chunked_array.read_bytes
    monkeypatch.setattr(chunked_array, "read_bytes", lambda url: urls.add(url) or read_bytes(url))
    assert dgc.sample_graph(stored_graph, 5).n_edges == dgc.sample_graph(graph, 5).n_edges
    assert 0 < sum("/indices/" in url for url in urls) <= 10


@pytest.mark.parametrize("sample", [0, -1, 1.5, 0.0, float("nan"), True, "half", [3]])
@pytest.mark.parametrize("function", [dgc.sample_graph, dgc.compress])
def test_invalid_sample_size_raises_input_error(function, sample):
    with pytest.raises(dgc.InputError, match="sample must be"):
        function(np.ones((4, 4)), sample=sample)


def test_sample_over_memory_budget_raises_before_computation():
    graph = dgc.kernel_graph(np.random.default_rng(0).normal(size=(100_000, 2)), bandwidth=1.0)
    with pytest.raises(dgc.BudgetError, match="A sample of 50,000 vertices needs"):
        dgc.sample_graph(graph, 0.5, memory="8GiB")
