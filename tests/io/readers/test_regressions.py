"""Regression tests for defects that are known from other graph tools."""

import csv
import gzip
import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.metrics import normalized_mutual_info_score

import dgc
from dgc.graph.csr_rows import NO_DATA, CsrRows
from dgc.graph.graph import Channels, Graph
from dgc.graph.matrix import Matrix
from tests.io.readers.samples import get_edge_weights, load_text


def make_planted_matrix(seed=0, n=120):
    rng, true_labels = np.random.default_rng(seed), np.arange(n) % 3
    upper_triangle = np.triu(
        rng.random((n, n)) < np.where(true_labels[:, None] == true_labels, 0.5, 0.03), 1
    )
    return upper_triangle | upper_triangle.T


def compress_and_read_ids(run_dgc, tmp_path, text):
    (tmp_path / "edges.txt").write_text(text)
    assert run_dgc("compress", "edges.txt", "-k", 1, "--labels", "out.csv").exit_code == 0
    with open(tmp_path / "out.csv", newline="") as file:
        return [row["id"] for row in csv.DictReader(file)]


def test_large_ids_use_bounded_memory(run_dgc, tmp_path):
    text = "310000007 25000001\n5 4000000000\n"
    assert compress_and_read_ids(run_dgc, tmp_path, text) == [
        "5",
        "25000001",
        "310000007",
        "4000000000",
    ]
    tracemalloc.start()
    load_text(tmp_path, text)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 1 << 24


def test_gaps_in_ids_add_no_vertices(tmp_path):
    assert load_text(tmp_path, "1 5\n5 9\n9 1\n").ids.tolist() == [1, 5, 9]


def test_noncanonical_ids_at_end_of_file_remain_distinct(run_dgc, tmp_path):
    text = "7 100000\n" * 300_000 + "007 1e5\nNA 7\n"
    assert compress_and_read_ids(run_dgc, tmp_path, text) == ["007", "100000", "1e5", "7", "NA"]


def test_large_integer_ids_stay_exact_with_float_weights(tmp_path):
    large_id = 2**53
    assert get_edge_weights(load_text(tmp_path, f"{large_id} {large_id + 1} 0.5\n")) == {
        (large_id, large_id + 1): 0.5
    }
    assert load_text(tmp_path, f"{2**64 + 1} 1 0.5\n").ids.tolist() == ["1", str(2**64 + 1)]


def test_ids_may_contain_comment_characters_and_spaces(tmp_path):
    assert load_text(tmp_path, "C# F#\nF# a#b\n").ids.tolist() == ["C#", "F#", "a#b"]
    text = "1\t2\n" * 500 + "New York\tIssue # 5\n"
    assert load_text(tmp_path, text).ids.tolist() == ["1", "2", "Issue # 5", "New York"]


@pytest.mark.parametrize(
    "text",
    [
        "1 2\n3\n",
        "1,2\n,3\n",
        "1 2 1\n2 3 NaN\n",
        "1 2 1\n2 3 inf\n",
        gzip.compress(b"1 2\n3 4")[:-6],
    ],
    ids=["one field", "null id", "nan", "inf", "truncated"],
)
def test_errors_name_file_and_line(tmp_path, text):
    with pytest.raises(dgc.InputError, match=r"edges\.txt, line [12]:"):
        load_text(tmp_path, text)


def test_invalid_indices_are_rejected_before_kernels_run(tmp_path, monkeypatch):
    monkeypatch.setattr("dgc.graph.in_memory.scan_rows", None)
    with pytest.raises(dgc.InputError, match="line 3"):
        load_text(tmp_path, "%%MatrixMarket matrix coordinate pattern general\n2 2 1\n0 1\n")
    with pytest.raises(dgc.InputError, match="index 7"):
        dgc.compress(sp.csr_array(([1.0], [7], [0, 1, 1]), shape=(2, 2)))


def test_empty_rows_keep_their_indices():
    matrix = np.zeros((130, 130))
    matrix[5:125, 5:125] = make_planted_matrix()
    labels = dgc.compress(sp.csr_array(matrix)).labels
    assert len(labels) == 130
    assert normalized_mutual_info_score(labels[5:125], np.arange(120) % 3) == pytest.approx(1)
    assert dgc.compress(sp.csr_array((4, 4))).labels.tolist() == [0] * 4


def test_dtypes_and_noncanonical_storage_give_same_labels():
    canonical_matrix = sp.csr_array(make_planted_matrix().astype(float))
    variants = [canonical_matrix.astype(dtype) for dtype in (bool, np.int8, np.float32)]
    variants.append(
        sp.csr_array(
            (
                canonical_matrix.data,
                canonical_matrix.indices.astype(int),
                canonical_matrix.indptr.astype(int),
            )
        )
    )
    order = np.lexsort((-canonical_matrix.indices, canonical_matrix.tocoo().row))
    variants.append(
        sp.csr_array(
            (canonical_matrix.data, canonical_matrix.indices[order], canonical_matrix.indptr)
        )
    )
    variants.append(read_only_matrix := canonical_matrix.copy())
    for array in (read_only_matrix.data, read_only_matrix.indices, read_only_matrix.indptr):
        array.flags.writeable = False
    variants.append(explicit_zeros := sp.csr_array(np.ones(canonical_matrix.shape)))
    explicit_zeros.data = canonical_matrix.toarray().ravel()
    labels = dgc.compress(canonical_matrix).labels
    for variant in variants:
        np.testing.assert_array_equal(dgc.compress(variant).labels, labels)


def test_duplicates_across_files_are_merged_and_counted(tmp_path):
    for index, line in enumerate(["1 2", "2 1", "1 2"]):
        (tmp_path / f"{index}.txt").write_text(line)
    graph = dgc.load(tmp_path)
    assert get_edge_weights(graph) == {(1, 2): 1}
    assert (graph.report.records, graph.report.edges, graph.report.merged) == (3, 1, 2)


def test_reciprocal_edges_with_equal_weights_are_not_doubled(tmp_path):
    for options in ({}, {"directed": False}):
        graph = load_text(tmp_path, "a b 2\nb a 2\nb c 3\nc b 3\n", **options)
        assert get_edge_weights(graph) == {("a", "b"): 2, ("b", "c"): 3}


@pytest.mark.parametrize("text", ["a b 2\nb a 11\n", "b a 11\na b 2\n"])
def test_unequal_reciprocal_weights_are_summed_if_undirected(tmp_path, text):
    graph = load_text(tmp_path, text, directed=False)
    assert graph.to_scipy().toarray().tolist() == [[0, 13], [13, 0]]
    assert "added up" in str(graph.report)


def test_unit_weights_give_unweighted_graph(tmp_path):
    assert not load_text(tmp_path, "a b 1\nb c 1.0\n").weighted


def test_labels_are_invariant_to_edge_order_file_split_and_hash_seed(tmp_path, spawn_dgc):
    rng = np.random.default_rng(0)
    pairs = np.char.add("v", np.argwhere(np.triu(make_planted_matrix())).astype(str))
    np.savetxt(tmp_path / "all.txt", pairs, "%s")
    for index, batch in enumerate(np.array_split(rng.permuted(rng.permutation(pairs), axis=1), 3)):
        np.savetxt(tmp_path / f"part-{index}.txt", batch, "%s")
    summary = dgc.compress(tmp_path / "all.txt")
    spawn_dgc("compress", "part-*.txt", "--labels", "out.csv", PYTHONHASHSEED="7")
    with open(tmp_path / "out.csv", newline="") as file:
        actual = [(row["id"], int(row["block"])) for row in csv.DictReader(file)]
    assert actual == list(zip(summary.ids.tolist(), summary.labels.tolist(), strict=True))


class CompleteGraphMatrix(Matrix):
    """A complete graph with self-loops, whose rows are generated on demand."""

    n = 50_000

    def read_offsets(self):
        return np.arange(self.n + 1) * self.n

    def read_rows(self, start, stop):
        columns = np.tile(np.arange(self.n, dtype=np.int32), stop - start)
        return CsrRows(self.read_offsets()[: stop - start + 1], columns, NO_DATA)


def test_offsets_and_sums_are_exact(tmp_path):
    n = CompleteGraphMatrix.n
    graph = Graph(Channels(CompleteGraphMatrix()), n * (n + 1) // 2, n)
    assert graph.n_entries == n * n > 2**31
    assert graph.borders[-1] == n
    assert np.ptp(np.diff(graph.borders)) <= 1
    text = "".join(f"{v} {v + 1}\n" for v in range(70_000))
    assert get_edge_weights(load_text(tmp_path, text)) == {(v, v + 1): 1 for v in range(70_000)}
    assert get_edge_weights(load_text(tmp_path, f"1 2 {2**24}\n1 2 1\n1 2 1\n")) == {
        (1, 2): 2**24 + 2
    }
    weights = np.array([2**24, 1, 1], np.float32)
    assert dgc.load(sp.coo_array((weights, ([0] * 3, [0] * 3)))).to_scipy().sum() == 2**24 + 2


def test_clique_density_is_one_and_singleton_blocks_are_finite():
    clique = 1 - np.eye(6)
    assert dgc.compress(clique, k=1).reduced.tolist() == [[1]]
    assert np.isfinite(dgc.compress(clique, k=6).reduced).all()


def test_random_graph_has_one_block():
    pairs = np.argwhere(np.triu(np.random.default_rng(0).random((300, 300)) < 0.05, 1))
    assert dgc.compress(dgc.load(pairs, format="edges")).k == 1


def test_compression_terminates_on_degenerate_graphs(tmp_path):
    ring = "".join(f"{v} {(v + 1) % 12} 0.1\n" for v in range(12))
    for text, n in (("a b\n", 2), (ring, 12)):
        assert len(dgc.compress(load_text(tmp_path, text)).labels) == n
    for left_count, right_count in ((1, 9), (4, 6)):
        edges = [(u, left_count + v) for u in range(left_count) for v in range(right_count)]
        assert dgc.compress(edges, k=2).labels.tolist() == [1] * left_count + [0] * right_count


def test_vertex_degree_may_exceed_slab_size(tmp_path, monkeypatch):
    monkeypatch.setattr("dgc.graph.graph.SLAB_ENTRIES", 200)
    graph = load_text(tmp_path, "".join(f"0 {v}\n" for v in range(1, 301)))
    assert dgc.compress(graph, k=2).labels.tolist() == [1] + [0] * 300


def test_budget_error_states_required_bytes():
    with pytest.raises(dgc.BudgetError, match=r"needs [\d.]+GiB"):
        dgc.compress(sp.coo_array((2 * 10**9, 2 * 10**9)), memory="4GiB")
    with pytest.raises(dgc.BudgetError, match=r"needs [\d.]+[GT]iB"):
        dgc.compress(sp.eye_array(200_000, k=1, format="csr"), k=10_000, memory="2GiB")


def test_formula_like_ids_are_escaped_in_csv(run_dgc, tmp_path):
    assert compress_and_read_ids(run_dgc, tmp_path, "=1+1 <b>\n@x <b>\n") == ["<b>", "'=1+1", "'@x"]


@pytest.mark.parametrize("structure", ["directions", "signs", "two modes"])
def test_blocks_are_recovered_from_file_with_default_options(tmp_path, structure):
    rng, n = np.random.default_rng(1), 300
    true_labels = np.arange(n) % 3
    u, v = np.nonzero(np.triu(rng.random((n, n)) < 0.15, 1))
    is_same_block, header = true_labels[u] == true_labels[v], ""
    if structure == "directions":
        is_reversed = (true_labels[v] - true_labels[u]) % 3 == 2
        arcs = np.c_[np.where(is_reversed, v, u), np.where(is_reversed, u, v)]
        rows = np.r_[arcs, arcs[is_same_block, ::-1]]
    elif structure == "signs":
        rows = np.c_[u, v, np.where(is_same_block, 1, -1)]
    else:
        rows = np.argwhere(
            rng.random((n, n)) < np.where(true_labels[:, None] == true_labels, 0.2, 0.01)
        )
        true_labels, header = np.r_[true_labels, true_labels + 3], "% bip unweighted"
    np.savetxt(tmp_path / "edges.txt", rows, "%d", header=header, comments="")
    assert (
        normalized_mutual_info_score(dgc.compress(tmp_path / "edges.txt").labels, true_labels)
        >= 0.99
    )
