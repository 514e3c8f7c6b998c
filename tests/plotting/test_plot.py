import numpy as np
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text

import dgc
from dgc.plotting.ordering import order_blocks
from dgc.plotting.passes import compute_bin_means
from dgc.summary.html_repr import render_result_html


def test_bin_means_match_dense_computation(labeled_graph, small_slabs):
    graph, dense = labeled_graph[0], labeled_graph[0].to_scipy().toarray()
    observed = 1 - np.eye(40) * (graph.n_loops == 0)
    if graph.masked:
        observed -= graph.channels.mask.read_rows(0, 40).to_dense(40)
    if graph.n_left:
        observed *= (np.arange(40) < 20)[:, None] != (np.arange(40) < 20)
    binnings = [(np.arange(40) // 8).astype(np.int16), (np.arange(40) % 5).astype(np.int16)]
    for bins, means in zip(binnings, compute_bin_means(graph, binnings, 5), strict=True):
        indicator = np.eye(5)[bins]
        pair_counts = indicator.T @ observed @ indicator
        assert np.allclose(means, indicator.T @ dense @ indicator / pair_counts.clip(1))


def test_every_graph_kind_can_be_plotted(labeled_graph):
    summary = dgc.summarize(*labeled_graph)
    figure = summary.plot(labeled_graph[0])
    assert len(figure.axes[2].collections[-1].get_offsets()) == summary.k
    assert "data:image/png" in summary._repr_html_()


def test_ordered_matrix_is_block_diagonal():
    labels = np.random.default_rng(0).permutation(np.arange(30) % 3)
    cliques = (labels[:, None] == labels) & ~np.eye(30, dtype=bool)
    figure = dgc.plot(labels, cliques, "matrix")
    input_order, block_order = (
        np.asarray(ax.images[0].get_array())[..., 0] < 255 for ax in figure.axes
    )
    assert np.array_equal(input_order, cliques)
    assert np.array_equal(block_order, np.kron(np.eye(3), np.ones((10, 10))) - np.eye(30))


def test_similar_blocks_are_adjacent():
    groups = np.random.default_rng(0).permutation(np.arange(24) % 4)
    sums = 1 + 10 * (groups[:, None] == groups) + 100 * np.eye(24)
    assert np.count_nonzero(np.diff(groups[order_blocks(sums)])) == 3


@pytest.mark.parametrize("matrix", [np.zeros((1, 1)), np.zeros((3, 3)), np.ones((2, 2))])
def test_degenerate_graphs_can_be_plotted(matrix):
    summary = dgc.summarize(matrix, np.arange(len(matrix)))
    assert summary.plot(matrix)._repr_png_().startswith(b"\x89PNG")
    assert summary.plot().axes[0].get_title().startswith("Means")


def test_verdict_and_history_plots_match_results(make_graph):
    graph, labels = make_graph("plain", n=120)
    report, partition = dgc.check_regularity(graph, labels), dgc.regular_partition(graph)
    pixels = np.asarray(dgc.plot(report).axes[0].images[0].get_array()).reshape(-1, 4)
    _, color_counts = np.unique(pixels, axis=0, return_counts=True)
    assert sorted(color_counts) == sorted(np.unique(report.codes, return_counts=True)[1])
    assert "certified" in render_result_html(report)
    assert "RegularPartition" in render_result_html(partition)
    line = dgc.plot(partition, kind="history").axes[0].lines[-1]
    assert list(line.get_ydata()) == [step.irregularity for step in partition.history]
    summary, ax = dgc.compress(graph, effort="low"), Figure().subplots()
    assert summary.plot(kind="history", ax=ax) is ax.figure
    assert np.array_equal(ax.lines[0].get_ydata(), summary.history)
    assert "nats" in ax.get_ylabel()


@pytest.mark.parametrize("feature_count", [1, 2, 30])
def test_scatter_plot_separates_clusters_and_escapes_labels(feature_count):
    labels = np.arange(60) % 2
    points = np.random.default_rng(0).normal(size=(60, feature_count)) + 20 * labels[:, None]
    ax = dgc.plot(np.array(["$a", "$b$"])[labels], points, "points").axes[0]
    first_x, second_x = (collection.get_offsets()[:, 0] for collection in ax.collections)
    assert len(first_x) == len(second_x) == 30
    assert abs(first_x.mean() - second_x.mean()) > 15
    assert [text.get_text() for text in ax.texts] == [r"\$a", r"\$b\$"]


def test_large_kernel_is_subsampled(monkeypatch):
    monkeypatch.setattr("dgc.plotting.matrices.MAX_KERNEL_POINTS", 50)
    graph = dgc.kernel_graph(np.arange(200.0)[:, None])
    figure = dgc.plot(np.arange(200) // 100, graph, "matrix")
    assert "50 points" in figure.axes[0].get_title()


def test_html_repr_is_truncated_and_escaped():
    html = dgc.summarize(1 - np.eye(30), [f"<script>{i}" for i in range(30)])._repr_html_()
    assert "<script>" not in html
    assert "and 22 more" in html
    assert len(html) < 20_000


@pytest.mark.parametrize(
    ("suffix", "magic_bytes"), [("png", b"\x89PNG"), ("svg", b"<?xml"), ("pdf", b"%PDF")]
)
def test_command_overwrites_only_figures_written_by_dgc(run_dgc, tmp_path, suffix, magic_bytes):
    dgc.summarize(1 - np.eye(4), [0, 0, 1, 1]).save("s.zarr")
    path = tmp_path / f"p.{suffix}"
    arguments = "plot", "s.zarr", "--kind", "reduced", "--dpi", 40, "-o", path
    assert run_dgc(*arguments, "--json").json["k"] == 2
    original_bytes = path.read_bytes()
    assert original_bytes.startswith(magic_bytes)
    assert "already exists" in run_dgc(*arguments).error
    assert run_dgc(*arguments, "--force").exit_code == 0
    assert path.read_bytes() == original_bytes
    Figure((1, 1)).savefig(path)
    assert "even --force" in run_dgc(*arguments, "--force").error


def test_command_plots_the_history_of_a_summary(run_dgc, tmp_path):
    dgc.summarize(1 - np.eye(4), [0, 0, 1, 1]).save("s.zarr")
    assert run_dgc("plot", "s.zarr", "--kind", "history", "-o", "p.svg").exit_code == 0
    assert "History of the search" in (tmp_path / "p.svg").read_text()


def test_command_accepts_graph_or_points(run_dgc, tmp_path):
    (tmp_path / "edges.txt").write_text("0 1\n1 2\n2 3\n")
    (tmp_path / "labels.csv").write_text("id,block\n0,0\n1,0\n2,1\n3,1\n")
    (tmp_path / "points.csv").write_text("x,y,kind\n0,0,a\n0,1,a\n5,5,b\n5,6,b\n")
    for kind, *arguments in (
        ["matrix", "edges.txt"],
        ["verdicts", "edges.txt"],
        ["points", "points.csv", "--ignore", "kind"],
    ):
        result = run_dgc(
            "plot", "labels.csv", *arguments, "--kind", kind, "-o", f"{kind}.svg", "--json"
        )
        assert result.json["n_vertices"] == 4
    assert "Give the graph" in run_dgc("plot", "labels.csv", "-o", "p.png").error
    assert (
        "needs the graph"
        in run_dgc("plot", "labels.csv", "--kind", "verdicts", "-o", "p.png").error
    )
    assert ".png, .svg or .pdf" in run_dgc("plot", "labels.csv", "-o", "p.bmp").error


@pytest.mark.parametrize("figure_size", [(3, 1.6), (5, 2.3), (10, 4.6)])
@pytest.mark.parametrize("prefix", ["", "Team "])
@pytest.mark.parametrize("sizes", [[60, 40, *[2] * 36], [6, *[5] * 19]])
def test_block_labels_do_not_overlap(monkeypatch, figure_size, prefix, sizes):
    blocks = np.repeat(np.arange(len(sizes)), sizes)
    edges = np.triu(np.random.default_rng(0).random((len(blocks),) * 2) < 0.2, 1)
    summary = dgc.summarize(edges | edges.T, [f"{prefix}{block}" for block in blocks])
    figure = Figure(figure_size)
    means_ax, network_ax = figure.subplots(1, 2)
    summary.plot(ax=[means_ax, network_ax])
    rendered_texts, draw_text = [], Text.draw

    def record_and_draw(text, renderer):
        rendered_texts.append(text)
        draw_text(text, renderer)

    monkeypatch.setattr(Text, "draw", record_and_draw)
    figure.draw_without_rendering()
    for texts in (means_ax.get_xticklabels(), means_ax.get_yticklabels(), network_ax.texts):
        visible_texts = [text for text in texts if text in rendered_texts]
        assert len(visible_texts) >= 2
        assert f"{prefix}0" in [text.get_text() for text in visible_texts]
        boxes = [text.get_window_extent() for text in visible_texts]
        assert all(box.count_overlaps(boxes) == 1 for box in boxes)
