"""Tests of `dgc regularity`."""

import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def adjacency(tmp_path):
    """The adjacency matrix of a 4-block graph, also written to edges.txt with formula-like ids."""
    densities = np.array(
        [[0, 0.2, 0.4, 0.6], [0.2, 0, 0.1, 0.15], [0.4, 0.1, 0, 0.25], [0.6, 0.15, 0.25, 0]]
    )
    upper = np.triu(np.random.default_rng(0).random((400, 400)) < np.tile(densities, (100, 100)), 1)
    matrix = (upper | upper.T).astype(float)
    lines = (f"=v{u} =v{v}\n" for u, v in np.argwhere(np.triu(matrix)))
    (tmp_path / "edges.txt").write_text("".join(lines))
    return matrix


def test_saved_partition_reproduces_verdict_counts(run_dgc, adjacency):
    outputs = "--labels", "classes.csv", "--communities", "communities.parquet"
    report = run_dgc("regularity", "edges.txt", *outputs, "--json").json
    assert (report["n_vertices"], report["k"], report["regular"]) == (400, 4, True)
    for table in outputs[1::2]:
        check_report = run_dgc("regularity", "edges.txt", "--check", table, "--json").json
        assert check_report["counts"] == report["counts"]
    assert "exists" in run_dgc("regularity", "edges.txt", *outputs).error


def test_witness_densities_deviate_by_more_than_epsilon(run_dgc, adjacency, tmp_path):
    rows = (f"=v{i};{'xyzz'[i % 4]}\n" for i in range(400))
    (tmp_path / "partition.csv").write_text("Vertex;Class\n" + "".join(rows))
    arguments = "regularity", "edges.txt", "--check", "partition.csv"
    assert "classes x and z have density" in run_dgc(*arguments).stdout
    report = run_dgc(*arguments, "--witnesses", "witnesses.csv", "--json").json
    witnesses = pd.read_csv(tmp_path / "witnesses.csv").groupby(["row_class", "column_class"])
    assert len(witnesses) == report["counts"]["irregular"] > 0
    for (r, s), table in witnesses:
        vertices = table["id"].str.removeprefix("'=v").astype(int)
        x, y = (vertices[table["subset"] == name].to_numpy() for name in ("rows", "columns"))
        density = adjacency[np.ix_(x, y)].sum() / (x[:, None] != y).sum()
        assert abs(density - report["densities"]["xyz".index(r)]["xyz".index(s)]) > 0.1


def test_irregular_partition_reports_minimum_class_size(run_dgc, adjacency):
    options = "--min-size", 200, "-e", 0.01
    for method in "alon", "frieze-kannan":
        stdout = run_dgc("regularity", "edges.txt", "--method", method, *options).stdout
        assert "smallest class size, 200" in stdout


def test_sample_verdicts_are_reported_separately(run_dgc, adjacency, tmp_path):
    arguments = "regularity", "edges.txt", "--sample", 250
    report = run_dgc(*arguments, "--json").json
    assert (report["sample_size"], report["regular"], report["sample"]["regular"]) == (
        250,
        None,
        True,
    )
    assert "Not checked" in run_dgc(*arguments).stdout
    assert run_dgc(*arguments, "--witnesses", "witnesses.csv", "--json").json["regular"]
    assert pd.read_csv(tmp_path / "witnesses.csv").empty


def test_invalid_arguments_print_one_error(run_dgc, adjacency, tmp_path):
    (tmp_path / "incomplete.csv").write_text("id,block\n=v0,0\n")
    for options, message in [
        (["--check", "incomplete.csv"], "no label"),
        (["--check", "missing.csv"], "missing.csv"),
        (["--check", "incomplete.csv", "--method", "alon"], "--method"),
        (
            ["--check", "incomplete.csv", "--witnesses", "incomplete.csv", "--force"],
            "also an input",
        ),
        (["--epsilon", 2], "epsilon"),
    ]:
        assert message in run_dgc("regularity", "edges.txt", *options).error
