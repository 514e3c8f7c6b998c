"""Multi-slab graphs give identical labels on every scheduler and after a restart."""

import dask
import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.metrics import normalized_mutual_info_score as nmi

import dgc
from dgc.execution.checkpoint import Checkpoint, enable_checkpoints
from dgc.execution.progress import use_progress_callback


@pytest.fixture(autouse=True)
def small_slabs(monkeypatch):
    monkeypatch.setattr("dgc.graph.graph.SLAB_ENTRIES", 16_000)


def make_planted_graph(directed=False, weighted=False):
    rng = np.random.default_rng(0)
    labels = rng.integers(6, size=1200)
    entries = rng.random((1200, 1200)) < np.where(labels[:, None] == labels, 0.15, 0.012)
    entries = entries * (rng.lognormal(size=entries.shape) if weighted else 1.0)
    matrix = entries if directed else np.triu(entries, 1) + np.triu(entries, 1).T
    return sp.csr_array(matrix), labels


@pytest.mark.parametrize(
    "graph_options, options",
    [({}, {}), ({"weighted": True}, {"model": "least-squares", "k": 6, "effort": "low"})],
)
def test_threads_and_a_cluster_give_identical_labels(on_cluster, graph_options, options):
    matrix, _ = make_planted_graph(**graph_options)
    assert len(dgc.load(matrix).borders) > 3
    threaded_summary = dgc.compress(matrix, **options)
    with dask.config.set(num_workers=1):
        serial_summary = dgc.compress(matrix, **options)
    with on_cluster():
        distributed_summary = dgc.compress(matrix, **options)
    for actual in (serial_summary, distributed_summary):
        np.testing.assert_array_equal(actual.labels, threaded_summary.labels)
        assert actual.fit == threaded_summary.fit


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("weighted", [False, True])
def test_recovers_blocks_despite_stale_labels_across_slabs(directed, weighted):
    matrix, true_labels = make_planted_graph(directed, weighted)
    assert nmi(true_labels, dgc.compress(matrix).labels) > 0.99


@pytest.mark.parametrize("save_count", [1, 2, 3])
def test_an_interrupted_search_resumes_with_identical_labels(tmp_path, monkeypatch, save_count):
    matrix, _ = make_planted_graph(directed=True)
    expected = dgc.compress(matrix)

    save_state, attempt_counts, messages = Checkpoint.save_state, [], []

    def save_and_interrupt(checkpoint, state):
        save_state(checkpoint, state)
        attempt_counts.append(state["attempt_count"])
        if len(attempt_counts) == save_count:
            raise KeyboardInterrupt

    monkeypatch.setattr(Checkpoint, "save_state", save_and_interrupt)
    with enable_checkpoints(str(tmp_path)):
        with pytest.raises(KeyboardInterrupt):
            dgc.compress(matrix)
        with use_progress_callback(messages.append):
            resumed_summary = dgc.compress(matrix)
    assert "resuming from a checkpoint" in messages
    assert attempt_counts[save_count] > attempt_counts[save_count - 1], "an attempt was repeated"
    np.testing.assert_array_equal(resumed_summary.labels, expected.labels)
    np.testing.assert_array_equal(resumed_summary.history, expected.history)
