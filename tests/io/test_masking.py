import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dgc
from dgc.errors import InputError
from dgc.io.masking import masked


def make_random_matrix(rng, n, density, weighted, directed, loops):
    values = (rng.random((n, n)) < density) * (rng.integers(1, 4, (n, n)) if weighted else 1.0)
    if not directed:
        values = np.triu(values) + np.triu(values, 1).T
    if not loops:
        np.fill_diagonal(values, 0)
    return values.astype(float)


def to_dense(matrix):
    return matrix.read_rows(0, matrix.n).to_dense(matrix.n)


def snapshot_graph(graph):
    attributes = (
        graph.n_edges,
        graph.n_loops,
        graph.weighted,
        graph.directed,
        graph.borders.tolist(),
    )
    slab = graph.channels.read_slab(0, graph.n_vertices)
    return attributes, [part.tolist() for rows in slab[3:] for part in rows]


@given(
    st.integers(0, 999),
    st.sampled_from([0.1, 0.55, 0.95]),
    st.tuples(st.booleans(), st.booleans(), st.booleans()),
    st.lists(st.booleans(), min_size=1, max_size=3),
)
def test_repeated_masks_match_a_dense_reference(seed, density, flags, lists_observed):
    rng, n = np.random.default_rng(seed), 12
    weighted, directed, loops = flags
    values = make_random_matrix(rng, n, density, weighted, directed, loops)
    graph, is_observed = dgc.load(values, directed=directed), np.ones((n, n), bool)
    for observed in lists_observed:
        pairs = rng.integers(0, n, (150 if observed else 12, 2))
        in_mask = np.zeros((n, n), bool)
        in_mask[tuple(pairs.T)] = True
        in_mask |= in_mask.T & (not directed)
        is_observed &= in_mask == observed
        graph = masked(graph, **{"observed" if observed else "unobserved": pairs})
    observed_values = values * is_observed
    expected_mask = is_observed == graph.mask_lists_observed
    if not observed_values.diagonal().any():
        np.fill_diagonal(expected_mask, False)
    assert (graph.to_scipy().toarray() == observed_values).all()
    assert (to_dense(graph.channels.mask) == expected_mask).all()
    if directed:
        assert (to_dense(graph.channels.in_matrix) == observed_values.T).all()
        assert (to_dense(graph.channels.mask_in) == expected_mask.T).all()
    assert graph.n_entries == np.count_nonzero(observed_values)
    assert graph.n_loops == np.count_nonzero(observed_values.diagonal())
    assert graph.weighted == (observed_values > 1).any()
    rows, columns = np.array([1, 4, 5, 11]), np.array([0, 4, 9])
    for matrix in filter(None, graph.channels):
        assert (matrix.read_offsets() == matrix.read_rows(0, n).indptr).all()
        assert (
            matrix.take_rows(rows, columns).to_dense(3) == to_dense(matrix)[rows][:, columns]
        ).all()


@pytest.mark.parametrize("density", [0.1, 0.5, 0.9])
@pytest.mark.parametrize("directed", [False, True])
def test_masked_values_do_not_affect_the_graph(density, directed, monkeypatch):
    monkeypatch.setattr("dgc.graph.graph.SLAB_ENTRIES", 300)
    rng = np.random.default_rng(0)
    values = make_random_matrix(rng, 30, density, False, directed, False)
    unobserved = np.r_[rng.integers(0, 30, (150, 2)), [[3, 3]]]
    expected = snapshot_graph(masked(values, unobserved))
    for fill_value in (0, 1, rng.normal(size=len(unobserved))):
        modified_values = values.copy()
        modified_values[tuple(unobserved.T)] = fill_value
        assert snapshot_graph(masked(modified_values, unobserved)) == expected


@pytest.mark.parametrize("unobserved", [[(0, 2, 1)], [(0, 2, 1), (2, 0, 5)]])
def test_masked_edges_do_not_affect_direction_inference(unobserved):
    edges = [(0, 1, 1), (1, 0, 1), (1, 2, 1), (2, 1, 1)]
    assert snapshot_graph(masked(edges + unobserved, [(0, 2)])) == snapshot_graph(
        masked(edges, [(0, 2)])
    )


def test_masking_does_not_copy_a_stored_graph(tmp_path):
    values = make_random_matrix(np.random.default_rng(0), 400, 0.3, True, False, False)
    graph = masked(dgc.ingest(values, tmp_path / "graph.zarr"), [(0, 1), (5, 2)])
    assert not graph.channels.resident
    assert len(pickle.dumps(graph.channels)) < graph.n_entries
    values[[0, 1, 5, 2], [1, 0, 2, 5]] = 0
    assert (graph.to_scipy().toarray() == values).all()


def test_invalid_pair_error_names_the_ids():
    with pytest.raises(InputError, match="'zed' is not in the graph"):
        masked([("ann", "bo")], [("ann", "zed")])
    two_mode_graph = dgc.load([("ann", "tea"), ("bo", "tea")], bipartite=True)
    with pytest.raises(InputError, match="'ann' and 'bo' are on one side"):
        masked(two_mode_graph, [("ann", "bo")])


@pytest.mark.parametrize(
    "text",
    [
        "from to\nann bo\n",
        "score,target,source\n0.5,to,from\n1,bo,ann\n",
        "\ufeffprotein A;protein B\r\nfrom;to\r\nann;bo\r\n",
    ],
)
def test_pairs_are_read_from_files_of_any_dialect(text, tmp_path):
    (tmp_path / "pairs.txt").write_text(text, "utf-8")
    graph = masked([("ann", "bo"), ("from", "to"), ("bo", "to")], tmp_path / "pairs.txt")
    assert graph.n_edges == 1
