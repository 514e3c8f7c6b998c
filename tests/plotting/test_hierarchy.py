"""Plots of nested summaries, and of summaries with many blocks."""

import tracemalloc

import numpy as np
import pytest
from matplotlib.image import imread
from scipy.sparse import csr_array

import dgc
from dgc.plotting.hierarchy import BlockTree
from dgc.plotting.ordering import order_blocks
from dgc.plotting.treemap_layout import compute_treemap
from dgc.summary.from_levels import build_nested_summary


def make_summary(graph, levels):
    return build_nested_summary(graph, "degree-corrected", levels, [1.0] * len(levels), 2.0)


@pytest.fixture(scope="module")
def nested_summary():
    planted = dgc.generate(300, [12, 5, 2], degree=8, shares=np.arange(12) + 6)
    return make_summary(planted.graph, planted.levels)


def test_rectangles_have_block_areas_and_tile_their_parents(nested_summary):
    rectangles = [*compute_treemap(nested_summary.levels), np.array([[0, 0, 1, 1]])]
    for index, level in enumerate(nested_summary.levels):
        starts, extents = np.hsplit(rectangles[index], 2)
        parent_starts, parent_extents = np.hsplit(rectangles[index + 1][level.parents], 2)
        assert extents.prod(1) == pytest.approx(level.sizes / 300)
        assert (starts >= parent_starts - 1e-9).all()
        assert (starts + extents <= parent_starts + parent_extents + 1e-9).all()
        stops = starts + extents
        overlaps = np.minimum(stops[:, None], stops) - np.maximum(starts[:, None], starts)
        assert overlaps.clip(0).prod(2).sum() == pytest.approx(1)


def test_matrix_order_keeps_every_block_contiguous(nested_summary):
    tree = BlockTree(nested_summary)
    vertices = np.argsort(np.argsort(tree.orders[0])[nested_summary.labels])
    for level, order in zip(tree.levels, tree.orders, strict=True):
        np.testing.assert_array_equal(level.labels[vertices], order.repeat(level.sizes[order]))


def test_every_graph_kind_has_a_hierarchy_plot(labeled_graph):
    graph, labels = labeled_graph
    sides = np.arange(40) >= (graph.n_left or 40)
    summary = make_summary(graph, [2 * labels + sides, 2 * (labels % 2) + sides])
    figure = summary.plot(graph)
    assert figure.axes[2].get_title() == "Hierarchy"
    assert len(figure.axes[2].collections[0].get_paths()) == summary.k


def test_command_plots_the_selected_level(run_dgc, tmp_path, nested_summary):
    nested_summary.save("nested.zarr")
    result = run_dgc("plot", "nested.zarr", "--level", 1, "-o", "p.svg", "--json")
    assert result.json["k"] == 5
    assert "5 / 2 blocks" in (tmp_path / "p.svg").read_text()
    assert "levels 0 to 2" in run_dgc("plot", "nested.zarr", "--level", 3, "-o", "q.svg").error


def test_many_blocks_are_ordered_by_component():
    permutation = np.random.default_rng(0).permutation(900)
    components = np.r_[np.arange(600) // 3, 200 + np.arange(300)][permutation]
    sums = csr_array(components[:, None] == components, dtype=float)
    components = components.clip(max=200)[order_blocks(sums)]
    assert np.count_nonzero(np.diff(components)) == 200


def test_many_blocks_are_plotted_without_a_dense_matrix(monkeypatch):
    monkeypatch.setattr("dgc.plotting.network.MAX_NODES", 50)
    monkeypatch.setattr("dgc.plotting.ordering.MAX_LINKAGE_BLOCKS", 50)
    planted = dgc.generate(80_000, [40_000, 10], degree=1)
    summary = make_summary(planted.graph, planted.levels[:1])
    tracemalloc.start()
    figure = summary.plot()
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 40_000**2 / 16
    assert "the 50 largest of 40,000" in figure.axes[1].get_title()
    is_colored = np.asarray(figure.axes[0].images[0].get_array())[..., 0] < 255
    assert is_colored.diagonal().all()


def test_strips_render_the_same_image(monkeypatch, tmp_path, nested_summary):
    figure = nested_summary.plot(kind="matrix")
    figure.draw_without_rendering()
    figure.set_layout_engine(None)
    figure.savefig(tmp_path / "whole.png", dpi=60)
    monkeypatch.setattr("dgc.plotting.matrices._STRIP_PIXELS", 10_000)
    figure.savefig(tmp_path / "strips.png", dpi=60)
    np.testing.assert_array_equal(imread(tmp_path / "strips.png"), imread(tmp_path / "whole.png"))


def test_large_canvas_is_rejected_before_the_inputs_are_read(run_dgc, nested_summary):
    nested_summary.save("nested.zarr")
    arguments = "plot", "nested.zarr", "missing.txt", "-o", "p.png", "--memory", "400MiB"
    assert "The plot needs" in run_dgc(*arguments, "--dpi", 1200).error
