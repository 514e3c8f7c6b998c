"""Tests of the graph builder, partly against a pure Python reference implementation."""

import subprocess
import sys
import threading
import time
from collections import defaultdict
from functools import partial

import dask
import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dgc
from dgc.errors import InputError
from dgc.execution.context import use_resources
from dgc.graph.edge_source import EdgeBatch, EdgeSource
from dgc.io.builder import builder, id_columns, plan
from dgc.io.builder.builder import build_graph


def make_id_column(ids):
    if all(isinstance(value, int) for value in ids):
        return np.array(ids, np.int64)
    return pa.array(list(map(str, ids)))


def make_edge_source(records, part_length=1000, **attributes):
    parts = []
    for start in range(0, len(records), part_length):
        sources, targets, *weights = zip(*records[start : start + part_length], strict=True)
        batch = EdgeBatch(
            make_id_column(sources), make_id_column(targets), *(np.array(w, float) for w in weights)
        )
        parts.append(partial(iter, [batch]))
    return EdgeSource(parts, "test", expected_records=len(records), **attributes)


def get_entries(graph, channel="out_matrix"):
    n, ids = graph.n_vertices, graph.ids.tolist()
    matrix = getattr(graph.channels, channel).read_rows(0, n).to_scipy(n)
    assert matrix.has_canonical_format
    return {(ids[u], ids[v]): w for (u, v), w in matrix.todok().items()}


def build_reference(records, directed):
    has_strings = any(isinstance(vertex, str) for record in records for vertex in record[:2])
    records = [(str(u), str(v), w) if has_strings else (u, v, w) for u, v, w in records]
    ids = sorted({vertex for record in records for vertex in record[:2]})
    weighted = any(w not in (0, 1) for *_, w in records)
    sums = defaultdict(float)
    for u, v, w in records:
        sums[u, v] = sums[u, v] + w if weighted else max(sums[u, v], w)
    sums = {pair: w for pair, w in sums.items() if w}
    is_reciprocated = [(v, u) in sums for u, v in sums if u != v]
    is_symmetric = all(sums.get((v, u)) == w for (u, v), w in sums.items())
    if directed is None:
        directed = any(is_reciprocated) and not is_symmetric
    if not directed and not is_symmetric:
        pairs = {*sums, *((v, u) for u, v in sums)}
        sums = {(u, v): sums.get((u, v), 0) + sums.get((v, u), 0) * (u != v) for u, v in pairs}
    return ids, directed, {pair: w if weighted else 1 for pair, w in sums.items() if w}


def override_plan(patch, **overrides):
    def plan_build(*arguments, **options):
        return plan.plan_build(*arguments, **options)._replace(**overrides)

    patch.setattr(builder, "plan_build", plan_build)


ID_STRATEGIES = [
    st.integers(0, 5),
    st.integers(-4, 20),
    st.sampled_from([-(2**63), 5, 25000001, 4000000000, 2**53 + 1, 2**63 - 1]),
    st.sampled_from([7, 100000, "007", "7", "1e5", "NA", "é", "a b", ""]),
]
WEIGHT_STRATEGIES = [st.just(1), st.sampled_from([0, 1]), st.sampled_from([-2, 0, 1, 2, 2**24])]
RECORDS = st.tuples(st.sampled_from(ID_STRATEGIES), st.sampled_from(WEIGHT_STRATEGIES)).flatmap(
    lambda strategies: st.lists(st.tuples(strategies[0], strategies[0], strategies[1]), max_size=30)
)


@pytest.mark.parametrize(
    ("run_length", "memory_bytes"), [(1000, 10**6), (4, 10**6), (7, 0), (7, 300)]
)
@given(RECORDS, st.sampled_from([None, None, True, False]), st.booleans())
def test_build_matches_the_reference_implementation(
    run_length, memory_bytes, records, directed, mirrored
):
    records = records + [(v, u, w) for u, v, w in records] * mirrored
    with pytest.MonkeyPatch.context() as patch:
        override_plan(patch, run_length=run_length, memory_bytes=memory_bytes)
        graph = build_graph(make_edge_source(records, 5, directed=directed))
    ids, directed, sums = build_reference(records, directed)
    assert (graph.ids.tolist(), graph.directed, get_entries(graph)) == (ids, directed, sums)
    if directed:
        assert get_entries(graph, "in_matrix") == {(v, u): w for (u, v), w in sums.items()}
    report = graph.report
    assert graph.n_entries == len(sums)
    assert report.loops == graph.n_loops == sum(u == v for u, v in sums)
    assert report.isolated == len(
        set(ids) - {vertex for u, v in sums for vertex in (u, v) if u != v}
    )
    assert report.records == len(records) == report.edges + report.merged + report.zeros
    assert report.merged >= 0


def test_summed_weights_do_not_depend_on_record_order():
    rng = np.random.default_rng(0)
    records = [
        (int(u), 9, w)
        for u, w in zip(rng.integers(3, size=99), rng.lognormal(0, 9, 99), strict=True)
    ]
    assert get_entries(build_graph(make_edge_source(records))) == get_entries(
        build_graph(make_edge_source(records[::-1], 7))
    )


@pytest.mark.parametrize("id_type", [int, str])
def test_bipartite_sides_are_numbered_separately_with_declared_vertices(id_type):
    records = [(id_type(1), id_type(1)), (id_type(2), id_type(1)), (id_type(1), id_type(2))]
    declared_ids = (make_id_column([id_type(5)]), make_id_column([id_type(0)]))
    graph = build_graph(make_edge_source(records, bipartite=True, vertices=declared_ids))
    assert graph.ids.tolist() == list(map(id_type, [1, 2, 5, 0, 1, 2]))
    assert (graph.n_left, graph.n_edges, graph.n_loops, graph.directed) == (3, 3, 0, False)
    assert graph.to_scipy().toarray()[:3, 3:].tolist() == [[0, 1, 1], [0, 1, 0], [0, 0, 0]]
    assert graph.report.isolated == 2


@pytest.mark.parametrize("bipartite", [False, True])
def test_overlap_error_is_raised_only_for_shared_ids(bipartite):
    options = {"bipartite": bipartite, "overlap_error": "shared ids"}
    assert build_graph(make_edge_source([(1, 2), (3, 2)], **options)).n_vertices == 3
    with pytest.raises(InputError, match="shared ids"):
        build_graph(make_edge_source([(1, 2), (2, 3)], **options))


def test_sort_keys_wider_than_32_bits_do_not_overflow():
    n = 100_000
    graph = build_graph(make_edge_source([(n - 1, n - 2), (0, n - 1)], vertices=(np.arange(n),)))
    assert set(get_entries(graph)) == {(n - 1, n - 2), (n - 2, n - 1), (0, n - 1), (n - 1, 0)}


def test_weight_overflow_raises_input_error():
    with pytest.raises(InputError, match="sum to more than"):
        build_graph(make_edge_source([(1, 2, 1e308), (1, 2, 1e308)]))


def test_temporary_store_is_deleted_with_its_last_reference(tmp_path, monkeypatch):
    monkeypatch.setattr(builder, "fits_in_memory", lambda *_: False)
    with use_resources(scratch=tmp_path):
        graph = build_graph(make_edge_source([("a", "b"), ("b", "c")]))
    assert not graph.channels.resident
    read_ids = graph.read_ids
    del graph
    assert read_ids().tolist() == ["a", "b", "c"]
    del read_ids
    assert not list(tmp_path.iterdir())


def test_small_build_imports_no_heavy_dependencies():
    script = """
import sys
import numpy as np
from dgc.graph.edge_source import EdgeBatch, EdgeSource
from dgc.io.builder.builder import build_graph
for scale in (1, 10**9):
    batch = EdgeBatch(*np.random.default_rng(0).integers(1000, size=(2, 5000)) * scale)
    build_graph(EdgeSource([lambda: iter([batch])] * 3, "test", expected_records=15000)).ids
assert not {"dask", "zarr", "pandas", "fsspec"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_hub_larger_than_a_run_and_a_slab_is_built_and_compressed(small_scale, tmp_path):
    leaves = np.random.default_rng(0).integers(1, 9000, 40_000)
    graph = build_graph(
        make_edge_source([(0, int(leaf)) for leaf in leaves]), tmp_path / "star.zarr"
    )
    assert graph.n_edges == len(set(leaves)) > small_scale["dgc.graph.graph.SLAB_ENTRIES"]
    assert dgc.compress(graph, k=2, effort="low").labels.tolist() == [1] + [0] * graph.n_edges


@given(
    st.lists(st.text("a\0é", max_size=12) | st.text("ab", min_size=7, max_size=9)), st.booleans()
)
def test_factorize_ids_handles_hash_collisions(strings, force_collisions):
    strings = strings + [s[::-1] for s in strings] + strings
    with pytest.MonkeyPatch.context() as patch:
        if force_collisions:
            patch.setattr(
                id_columns, "hash_ids", lambda ids: np.full(len(ids), 2**32 - 1, np.uint32)
            )
        unique_ids, codes = id_columns.factorize_ids(
            pa.array(["sliced out", *strings], pa.large_string())[1:]
        )
    assert unique_ids.to_pylist() == list(dict.fromkeys(strings))
    assert [unique_ids[code].as_py() for code in codes] == strings


def test_read_error_cancels_other_parts(monkeypatch):
    start_event, batches = threading.Event(), iter(range(10_000))

    def iter_slow_part():
        for _ in batches:
            start_event.set()
            time.sleep(0.001)
            yield EdgeBatch(np.array([1]), np.array([2]))

    def iter_invalid_part():
        start_event.wait(60)
        raise InputError("invalid line")

    override_plan(monkeypatch, run_length=100)
    with dask.config.set(num_workers=2), pytest.raises(InputError, match="invalid line"):
        build_graph(EdgeSource([iter_slow_part, iter_invalid_part], "test", expected_records=1000))
    assert next(batches, None) is not None
