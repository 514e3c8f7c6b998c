from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score

import dgc
from dgc.compression.multiplicative.descent import open_relaxation
from dgc.compression.multiplicative.solver import fit_multiplicative_model
from dgc.errors import InputError
from dgc.execution.context import use_resources
from dgc.execution.memory_budget import MemoryBudget
from dgc.io.masking import mask_index_pairs

PROBLEM_PARAMETERS = st.tuples(
    st.integers(0, 999),
    st.sampled_from([0.3, 1.0]),
    st.sampled_from(["undirected", "directed", "two-mode"]),
    st.booleans(),
    st.sampled_from([None, "unobserved", "observed"]),
)


def make_small_problem(seed, density, graph_kind, has_loops, mask, n=7):
    """Return a graph, its entries, its observed pairs and the sides of three blocks."""
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(n, n)) * (rng.random((n, n)) < density)
    values[0, 1] = values[1, 0] = 1.5
    values = values if graph_kind == "directed" else np.triu(values) + np.triu(values, 1).T
    np.fill_diagonal(values, values.diagonal() * has_loops)
    observed = np.ones((n, n), bool)
    pairs = rng.integers(0, n, (40 if mask == "observed" else 8, 2))
    if graph_kind == "two-mode":
        graph, is_second_side = dgc.load(values[:3, 3:]), np.arange(n) >= 3
        observed = is_second_side[:, None] != is_second_side
    else:
        graph = dgc.load(values, directed=graph_kind == "directed")
    if mask:
        graph = mask_index_pairs(graph, **{mask: pairs})
        in_mask = np.zeros((n, n), bool)
        in_mask[tuple(pairs.T)] = True
        observed &= (in_mask | (in_mask.T & (graph_kind != "directed"))) == (mask == "observed")
    if not (values * observed).diagonal().any():
        np.fill_diagonal(observed, False)
    return graph, values, observed, np.array([False, False, graph_kind == "two-mode"])


def iter_terms(observed, k):
    """Yield (i, j, r, s) for each term of the objective. A self-loop has terms only for r == s."""
    for (i, j), r, s in product(np.argwhere(observed), range(k), range(k)):
        if i != j or r == s:
            yield i, j, r, s


def compute_objective(values, observed, y, reduced):
    return sum(
        y[i, r] * (y[j, s] if i != j else 1) * (values[i, j] - reduced[r, s]) ** 2
        for i, j, r, s in iter_terms(observed, len(reduced))
    )


def update_means(values, observed, y):
    """Return R by equations (4.7) and (4.8)."""
    sums, pair_counts = np.zeros((2, y.shape[1], y.shape[1]))
    for i, j, r, s in iter_terms(observed, y.shape[1]):
        probability = y[i, r] * (y[j, s] if i != j else 1)
        sums[r, s] += probability * values[i, j]
        pair_counts[r, s] += probability
    return np.where(pair_counts > 0, sums / np.where(pair_counts > 0, pair_counts, 1), 0)


def update_memberships(values, observed, y, reduced):
    """Return the next Y by equations (4.16) and (4.19)."""
    gradient, updated_memberships = np.zeros_like(y), np.zeros_like(y)
    for i, j, r, s in iter_terms(observed, y.shape[1]):
        error = (values[i, j] - reduced[r, s]) ** 2
        gradient[i, r] += error * (y[j, s] if i != j else 1)
        gradient[j, s] += error * y[i, r] * (i != j)
    for i, support in enumerate(y > 0):
        has_zero_gradient = support & (gradient[i] < 1e-20)
        if has_zero_gradient.any():
            updated_memberships[i, has_zero_gradient] = y[i, has_zero_gradient]
        else:
            updated_memberships[i, support] = y[i, support] / gradient[i, support]
    return updated_memberships / updated_memberships.sum(axis=1, keepdims=True)


def read_memberships(relaxation, iterate):
    layout = relaxation.layout
    return np.vstack(
        [layout.shards.read_shard(f"y{iterate.handle.slot}", start) for start in layout.slab_starts]
    )


@given(PROBLEM_PARAMETERS, st.sampled_from([40, 1 << 22]))
def test_updates_match_thesis_equations(parameters, slab_entries):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("dgc.graph.graph.SLAB_ENTRIES", slab_entries)
        graph, values, observed, sides = make_small_problem(*parameters)
        with open_relaxation(graph, 3) as relaxation:
            iterate = relaxation.initialize_iterate(sides, parameters[0])
            for _ in range(3):
                y = read_memberships(relaxation, iterate)
                assert iterate.reduced == pytest.approx(update_means(values, observed, y), abs=1e-9)
                assert iterate.objective == pytest.approx(
                    compute_objective(values, observed, y, iterate.reduced), abs=1e-9
                )
                expected = update_memberships(values, observed, y, iterate.reduced)
                iterate = relaxation.take_step(iterate)
                assert read_memberships(relaxation, iterate) == pytest.approx(expected, abs=1e-7)


@given(PROBLEM_PARAMETERS)
def test_objective_is_nonincreasing(parameters):
    graph, values, observed, sides = make_small_problem(*parameters, n=12)
    with open_relaxation(graph, 3) as relaxation:
        iterate = relaxation.initialize_iterate(sides, parameters[0])
        for _ in range(40):
            previous_objective, iterate = iterate.objective, relaxation.take_step(iterate)
            assert iterate.objective <= previous_objective + 1e-9
        iterate, history = relaxation.run_descent(
            relaxation.initialize_iterate(sides, parameters[0]), 100
        )
        assert (np.diff(history) <= 0).all()
        expected = compute_objective(
            values, observed, read_memberships(relaxation, iterate), iterate.reduced
        )
        assert history[-1] == pytest.approx(expected, abs=1e-7)


def test_block_with_zero_gradient_gets_full_membership():
    values = np.kron([[0, 1], [1, 0]], np.ones((3, 3)))
    with open_relaxation(dgc.load(values), 2) as relaxation:
        iterate = relaxation.initialize_iterate(np.zeros(2, bool), 0, np.repeat([0, 1], 3))
        y = read_memberships(relaxation, iterate)
        y[0] = 0.5
        relaxation.layout.shards.write_shard("y0", 0, y)
        assert read_memberships(relaxation, relaxation.take_step(iterate))[0].tolist() == [1, 0]


@given(PROBLEM_PARAMETERS, st.integers(2, 7))
def test_result_has_k_blocks_and_decreasing_history(parameters, k):
    graph = make_small_problem(*parameters)[0]
    summary = fit_multiplicative_model(graph, k, effort="low")
    assert summary.k == k
    assert np.isfinite(summary.reduced).all()
    assert (np.diff(summary.history) < 0).all()
    if graph.n_left:
        assert not set(summary.labels[:3]) & set(summary.labels[3:])


def make_planted_matrix(n=200, k=6):
    rng = np.random.default_rng(1)
    labels, means = rng.integers(k, size=n), rng.random((k, k))
    return (means + means.T)[labels][:, labels], labels


@pytest.mark.parametrize("unobserved_count", [0, 30_000])
def test_exact_factorization_is_recovered(unobserved_count):
    values, labels = make_planted_matrix()
    graph = dgc.masked(values, np.random.default_rng(0).integers(0, 200, (unobserved_count, 2)))
    summary = fit_multiplicative_model(graph, 6)
    assert adjusted_rand_score(labels, summary.labels) == 1
    assert summary.fit.error < 1e-4


def test_error_does_not_exceed_that_of_initial_labels():
    values, _ = make_planted_matrix(60)
    noise = np.random.default_rng(0).normal(size=values.shape)
    graph = dgc.load(values + noise + noise.T)
    initial_summary = dgc.compress(graph, 9)
    assert (
        dgc.compress(graph, init=initial_summary, solver="multiplicative").fit.error
        <= initial_summary.fit.error
    )
    assert fit_multiplicative_model(graph).k == dgc.compress(graph).k


def test_result_is_independent_of_shard_storage_and_scheduler(monkeypatch, on_cluster, tmp_path):
    monkeypatch.setattr("dgc.graph.graph.SLAB_ENTRIES", 2500)
    graph = dgc.masked(make_planted_matrix(60, 3)[0], [(0, 1), (7, 50)])
    assert len(graph.borders) > 2

    def compute_history():
        with use_resources(scratch=tmp_path):
            return fit_multiplicative_model(graph, 4, effort="low").history.tolist()

    expected = compute_history()
    with on_cluster():
        assert compute_history() == expected
    monkeypatch.setattr(MemoryBudget, "get_available_bytes", lambda _: 0)
    assert compute_history() == expected
    assert not list(tmp_path.iterdir())


def test_other_models_raise_input_error():
    with pytest.raises(InputError, match="only the least-squares model"):
        fit_multiplicative_model(dgc.load(np.ones((4, 4))), 2, "bernoulli")
