"""Each public graph loads with default options and matches the counts in its index."""

import csv
import re

import dgc


def test_counts_match_index(shared_data):
    with open(shared_data / "INDEX.tsv", encoding="utf-8") as file:
        entries = [entry for entry in csv.DictReader(file, delimiter="\t") if entry["edges"]]
    assert len(entries) > 50
    for entry in entries:
        graph, name, notes = dgc.load(shared_data / entry["file"]), entry["file"], entry["notes"]
        graph_size = graph.n_vertices, graph.n_edges - graph.n_loops
        assert graph_size == (int(entry["vertices"]), int(entry["edges"])), name
        if direction_match := re.search(r"\b(un)?directed", entry["kind"]):
            assert graph.directed == (not direction_match[1]), name
        if isolated_match := re.search(r"(\d+) isolated", notes):
            assert graph.report.isolated == int(isolated_match[1]), name
        if weight_range_match := re.search(r"values (\S+)\.\.([^\s;]+)", notes):
            weights = graph.to_scipy().data
            assert (f"{weights.min():g}", f"{weights.max():g}") == weight_range_match.groups(), name


def test_graph_split_across_ten_files_loads(shared_data):
    graph = dgc.load(str(shared_data / "graphchallenge/2017/50000_parts/*Sample_[0-9]*.tsv"))
    assert (graph.n_vertices, graph.n_edges, graph.directed) == (50_000, 1_018_039, True)
