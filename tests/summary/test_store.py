import pickle
import shutil
from dataclasses import fields, replace
from pathlib import Path

import numpy as np
import pytest
import zarr
from scipy.sparse import csr_array

import dgc
from dgc.summary.store_writer import SPARSE_FIELDS
from dgc.summary.summary import Fit, Summary

V1_STORE = Path(__file__).parents[1] / "data" / "summary-v1.zarr"


@pytest.fixture
def summary():
    """Return a summary of a 3 x 2 two-mode graph, with all optional fields set."""
    return Summary(
        labels=np.array([0, 0, 0, 1, 1], np.int32),
        sums_sparse=csr_array([[0.0, 15.0], [0.0, 0.0]]),
        out_degrees=np.array([5.0, 7.0, 3.0, 0.0, 0.0]),
        in_degrees=np.array([0.0, 0.0, 0.0, 9.0, 6.0]),
        model="least-squares",
        fit=Fit(error=1.5, explained=0.75, description_length=20.25, one_block_length=21.5),
        history=np.array([21.5, 20.25]),
        n_edges=5,
        n_loops=1,
        directed=True,
        weighted=True,
        n_left=3,
        seed=2**63 - 1,
        sample_size=4,
        standard_errors=np.array([[0.0, 0.25], [0.0, 0.0]]),
        counts_sparse=csr_array([[0.0, 5.0], [0.0, 0.0]]),
        read_ids=np.array(["007", "7", "=1+1", "Erdős", "NA"], np.dtypes.StringDType()).copy,
    )


def assert_summaries_equal(actual, expected):
    names = {field.name for field in fields(Summary)} - {"read_ids", "next_level", *SPARSE_FIELDS}
    for name in names | {"ids", "sizes", "parents", "reduced", "sums", "pairs", "counts"}:
        np.testing.assert_array_equal(getattr(actual, name), getattr(expected, name), err_msg=name)


def test_all_fields_round_trip(summary, tmp_path):
    summary.save(tmp_path / "s.zarr")
    loaded_summary = dgc.load_summary(tmp_path / "s.zarr")
    shutil.rmtree(tmp_path / "s.zarr")
    assert_summaries_equal(pickle.loads(pickle.dumps(loaded_summary)), summary)


def test_summary_without_optional_fields_round_trips(summary, tmp_path):
    minimal_summary = replace(
        summary,
        read_ids=None,
        standard_errors=None,
        counts_sparse=None,
        directed=False,
        in_degrees=summary.out_degrees,
        history=np.array([]),
        fit=replace(summary.fit, description_length=float("inf")),
    )
    minimal_summary.save(tmp_path / "s.zarr")
    assert_summaries_equal(dgc.load_summary(tmp_path / "s.zarr"), minimal_summary)


def test_version_1_store_loads(summary):
    assert_summaries_equal(dgc.load_summary(V1_STORE), summary)


def test_store_is_readable_with_zarr(summary, tmp_path):
    summary.save(tmp_path / "s.zarr")
    group = zarr.open_group(tmp_path / "s.zarr", mode="r")
    assert group["ids"][:].tolist() == ["007", "7", "=1+1", "Erdős", "NA"]
    assert group["reduced"][:].tolist() == [[0, 2.5], [0, 0]]
    assert group.attrs["dgc"]["attributes"]["k"] == 2


def test_overwrite_requires_force(summary, tmp_path):
    summary.save(tmp_path / "s.zarr")
    replacement = replace(dgc.load_summary(tmp_path / "s.zarr"), seed=1)
    with pytest.raises(dgc.StoreError, match="already exists"):
        replacement.save(tmp_path / "s.zarr")
    replacement.save(tmp_path / "s.zarr", force=True)
    assert_summaries_equal(dgc.load_summary(tmp_path / "s.zarr"), replacement)


def test_missing_chunk_raises(tmp_path):
    store = shutil.copytree(V1_STORE, tmp_path / "s.zarr")
    (store / "labels" / "c" / "0").unlink()
    with pytest.raises(dgc.StoreError, match=r"s\.zarr is corrupt"):
        dgc.load_summary(store)


def test_info_describes_sampled_summary(run_dgc):
    output = run_dgc("info", V1_STORE, "--json").json
    assert (output["sample_size"], output["largest_standard_error"]) == (4, 0.25)
    text = run_dgc("info", V1_STORE).stdout
    assert "5 vertices, 5 edges, directed, weighted, two-mode" in text
    assert "4 vertices; largest standard error" in text


def test_results_keep_ids_after_graph_store_is_replaced(tmp_path):
    graph = dgc.ingest([("a", "b"), ("b", "c")], tmp_path / "graph.zarr")
    results = dgc.compress(graph), dgc.cluster(tmp_path / "graph.zarr")
    dgc.ingest([("x", "y"), ("y", "z")], tmp_path / "graph.zarr", force=True)
    assert [result.ids.tolist() for result in results] == [["a", "b", "c"]] * 2


def test_outputs_do_not_overwrite_ingested_graph(run_dgc):
    dgc.compress(dgc.ingest([("a", "b"), ("b", "c")], "graph.zarr")).save("summary.zarr")
    assert "ingested graph" in run_dgc("lift", "summary.zarr", "-o", "graph.zarr", "--force").error
    assert (
        "inside the input"
        in run_dgc("compress", "graph.zarr", "--labels", "graph.zarr/a.csv").error
    )
    assert dgc.load("graph.zarr").ids.tolist() == ["a", "b", "c"]
