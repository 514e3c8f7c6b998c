"""Tests of `dgc cluster`."""

import pandas as pd
import pytest

import dgc

TWO_TRIANGLES = "a b\nb c\nc a\nc x\nx y\ny z\nz x\n"
POINTS = "id,x,y,kind\np,0,0,u\nq,0,1,u\n=r,1,0,u\ns,9,9,v\nt,9,8,v\n"


@pytest.fixture(autouse=True)
def input_files(tmp_path):
    (tmp_path / "edges.txt").write_text(TWO_TRIANGLES)
    (tmp_path / "points.csv").write_text(POINTS)


def test_graph_is_clustered_and_labels_are_saved(run_dgc):
    report = run_dgc("cluster", "edges.txt", "--labels", "out.csv", "--json").json
    assert (report["n_vertices"], report["n_edges"], report["sizes"]) == (6, 7, [3, 3])
    assert pd.read_csv("out.csv").to_dict("list") == {
        "id": list("abcxyz"),
        "cluster": [0, 0, 0, 1, 1, 1],
    }
    assert "out.csv" in run_dgc("cluster", "edges.txt", "--labels", "out.csv").error
    assert run_dgc("cluster", "edges.txt", "--labels", "out.csv", "--force").exit_code == 0


def test_saved_summary_is_clustered_by_its_blocks(run_dgc):
    dgc.summarize("edges.txt", [0, 0, 1, 2, 3, 3]).save("summary.zarr")
    report = run_dgc("cluster", "summary.zarr", "--json").json
    assert (report["n_blocks"], report["sizes"]) == (4, [3, 3])
    assert dgc.cluster("summary.zarr").n_blocks == 4


def test_level_of_a_nested_summary_is_selected(run_dgc):
    levels = {"block": [0, 0, 1, 2, 3, 3], "level_1": [0, 0, 0, 1, 1, 1]}
    labels = pd.DataFrame({"id": list("abcxyz"), **levels})
    dgc.summarize("edges.txt", labels).save("summary.zarr")
    assert run_dgc("cluster", "summary.zarr", "--level", "1", "--json").json["n_blocks"] == 2


def test_modularity_and_resolution_are_reported(run_dgc):
    assert "0.3571 at resolution 1" in run_dgc("cluster", "edges.txt").stdout
    options = "--directed --use-directions --resolution 0.5 --json"
    report = run_dgc("cluster", "edges.txt", *options.split()).json
    assert (report["modularity"], report["resolution"]) == (pytest.approx(30 / 49), 0.5)


def test_points_are_clustered_by_their_neighbors(run_dgc):
    options = "--points --ignore kind --neighbors 1 --json"
    report = run_dgc("cluster", "points.csv", *options.split()).json
    assert (report["method"], report["n_edges"], report["sizes"]) == ("modularity", 3, [3, 2])


def test_soft_method_writes_membership_columns(run_dgc, tmp_path):
    options = "--points --ignore kind --standardize -n 2 --method soft -o out.csv"
    assert "5 in 2 columns: x, y" in run_dgc("cluster", "points.csv", *options.split()).stdout
    table = pd.read_csv(tmp_path / "out.csv")
    assert table.id.tolist() == ["p", "q", "'=r", "s", "t"]
    assert table.cluster.tolist() == (table.p1 > table.p0).tolist() == [0, 0, 0, 1, 1]


@pytest.mark.parametrize("text", ["id,label\na,left\nb,\nz,right\n", "label,id\nleft,a\nright,z\n"])
def test_known_labels_are_propagated(run_dgc, tmp_path, text):
    (tmp_path / "known.csv").write_text(text)
    assert run_dgc("cluster", "edges.txt", "--known", "known.csv", "-o", "out.csv").exit_code == 0
    assert pd.read_csv("out.csv").cluster.tolist() == ["left"] * 3 + ["right"] * 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("points.csv --points", "text in column 'kind'"),
        ("points.csv --standardize", "requires --points"),
        ("points.csv edges.txt --points", "one table"),
        ("points.csv --points -o points.csv --force", "also an input"),
        ("points.csv --neighbors 2", "--neighbors requires --points"),
        ("points.csv --points --neighbors 2 --bandwidth 1", "--neighbors excludes"),
        ("points.csv --points --metric cosine", "requires --neighbors"),
        ("edges.txt --level 1", "only to a summary"),
        ("edges.txt --use-directions --method soft", "requires modularity"),
        ("edges.txt -n 9", "only 6 vertices"),
        ("edges.txt --known points.csv -n 2", "--known"),
        ("missing.zarr --points", "missing.zarr"),
    ],
)
def test_invalid_arguments_print_one_error(run_dgc, arguments, message):
    assert message in run_dgc("cluster", *arguments.split()).error
