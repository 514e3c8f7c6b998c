"""Tests of `dgc predict`."""

import csv

import pytest

import dgc


@pytest.fixture(autouse=True)
def two_folds(monkeypatch):
    monkeypatch.setattr("dgc.link_prediction.model._MAX_FOLD_COUNT", 2)


@pytest.fixture
def edge_file(tmp_path):
    """An edge list of two 12-cliques with one edge removed. Also writes pairs.csv."""
    cliques = [[f"{prefix}{i}" for i in range(12)] for prefix in "a="]
    edges = [(u, v) for clique in cliques for u in clique for v in clique if u < v]
    edges.remove(("=2", "=5"))
    (tmp_path / "edges.csv").write_text("".join(f"{u},{v}\n" for u, v in edges))
    (tmp_path / "pairs.csv").write_text("source,target\n=5,=2\na1,=1\n")
    return "edges.csv"


def test_top_ranked_links_are_printed_by_default(run_dgc, edge_file):
    report = run_dgc("predict", edge_file, "--json").json
    assert (report["n_vertices"], report["n_edges"], report["n_links"]) == (24, 131, 10)
    assert list(report["links"][0].values())[:2] == ["=2", "=5"]
    lines = run_dgc("predict", edge_file, "--of", "=5", "--top", 1).stdout.splitlines()
    assert lines[-1].split()[:2] == ["=5", "=2"]


def test_saved_predictor_scores_pair_file(run_dgc, edge_file, tmp_path):
    assert "links" not in run_dgc("predict", edge_file, "--save", "links.zarr", "--json").json
    expected = dgc.predict_links(tmp_path / edge_file, tmp_path / "pairs.csv")
    (tmp_path / edge_file).unlink()
    assert run_dgc("predict", "links.zarr", "--pairs", "pairs.csv", "-o", "out.csv").exit_code == 0
    header, *rows = csv.reader((tmp_path / "out.csv").read_text().splitlines())
    assert header == ["source", "target", "probability"]
    assert [row[:2] for row in rows] == [["'=5", "'=2"], ["a1", "'=1"]]
    assert [float(row[2]) for row in rows] == pytest.approx(expected)
    assert "already fitted" in run_dgc("predict", "links.zarr", "--observed", "pairs.csv").error


def test_mask_limits_candidates_and_evaluation_is_reported(run_dgc, edge_file):
    report = run_dgc("predict", edge_file, "--unobserved", "pairs.csv", "--json").json
    assert [link["source"] for link in report["links"]] == ["=2", "=1"]
    report = run_dgc("predict", edge_file, "--hidden", 0.3, "--json").json
    assert "links" not in report
    assert report["evaluation"]["auc"] > 0.95
    assert report["evaluation"]["hidden"] == 0.3
    assert "Calibration" in run_dgc("predict", edge_file, "--evaluate").stdout


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--of", "zed"], "'zed' is not in the graph"),
        (["--pairs", "unknown_ids.csv"], "'x', 'y' are not in the graph"),
        (["--pairs", "missing.csv"], "missing.csv"),
        (["--pairs", "pairs.csv", "--top", "3"], "cannot be combined"),
        (["--side", "0"], "requires --of"),
        (["--by", "weight"], "no weights"),
        (["--pairs", "pairs.csv", "-o", "pairs.csv", "--force"], "also an input"),
        (["-o", "pairs.csv", "--force"], "even --force"),
        (["-o", "links.xlsx"], "Unknown table format"),
    ],
)
def test_invalid_arguments_fail_before_fitting(
    run_dgc, edge_file, tmp_path, monkeypatch, options, message
):
    monkeypatch.setattr("dgc.link_prediction.driver.fit_link_model", None)
    (tmp_path / "unknown_ids.csv").write_text("a1,x\ny,a2\n")
    assert message in run_dgc("predict", edge_file, *options).error
