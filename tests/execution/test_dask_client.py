"""Passes on a Dask cluster give the same results as on threads, even if workers fail."""

import os
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, contextmanager, nullcontext

import dask
import dask.array as da
import numpy as np
import psutil
import pytest
from distributed import Client, LocalCluster, get_client, worker_client

import dgc
from dgc.execution import dask_client, pass_runner
from dgc.execution.pass_runner import PassRunner
from dgc.execution.progress import use_progress_callback
from dgc.execution.reductions import CHAIN, COLLECT, SUM, get_reduction, reduce_with
from dgc.execution.slab_cache import SLAB_CACHE
from dgc.execution.tree_reduction import run_tasks
from dgc.io.builder import bucket_sort, external_graph, spills
from dgc.storage.chunked_array import StoredArray


def compute_labels(graph, **options):
    return dgc.compress(graph, effort="low", **options).labels.tolist()


def get_cached_bytes(client):
    sizes = client.run(lambda: sys.modules["dgc.execution.slab_cache"].SLAB_CACHE.nbytes)
    return sum(sizes.values())


def record_calls(monkeypatch, owner, name):
    """Wrap `owner.name`, and return the list to which each call's arguments are appended."""
    function, calls = getattr(owner, name), []
    monkeypatch.setattr(owner, name, lambda *args: calls.append(args) or function(*args))
    return calls


@contextmanager
def start_extra_worker(client):
    """Yield an additional worker process, which the test may kill."""
    worker_count = len(client.nthreads())
    command = [sys.executable, "-m", "distributed.cli.dask_worker", client.scheduler.address]
    command += ["--no-nanny", "--no-dashboard", "--nthreads", "1", "--host", "127.0.0.1"]
    command += ["--dashboard-address", "127.0.0.1:0"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as worker:
        try:
            client.wait_for_workers(worker_count + 1, timeout=120)
            yield worker
        finally:
            worker.kill()
    for _ in range(600):
        if len(client.nthreads()) > worker_count:
            time.sleep(0.05)


def test_labels_do_not_depend_on_budget_or_threads(edge_files, reference, tmp_path, monkeypatch):
    stored_graph, expected_labels = dgc.ingest(edge_files, tmp_path / "g.zarr"), reference[1]
    with dask.config.set(num_workers=5):
        assert compute_labels(stored_graph, memory="64GiB") == expected_labels.tolist()
    monkeypatch.setattr(SLAB_CACHE, "admit_slab", lambda *_: None)
    with dask.config.set(num_workers=1):
        assert compute_labels(stored_graph) == expected_labels.tolist()


def test_driver_reads_no_edges_during_ingestion_and_compression(
    edge_files, reference, tmp_path, on_cluster, monkeypatch
):
    expected_graph, expected_labels = reference
    read_calls = record_calls(monkeypatch, StoredArray, "read")
    monkeypatch.setattr(spills.SpillStore, "read_slices", None)
    with on_cluster() as client:
        graph = dgc.ingest(edge_files, tmp_path / "g.zarr")
        assert compute_labels(graph) == expected_labels.tolist()
        assert get_cached_bytes(client) == 0
    assert {array.name for array, *_ in read_calls} == {"indptr", "ids"}
    assert graph.report == expected_graph.report
    assert graph.ids.tolist() == expected_graph.ids.tolist()
    assert sorted(os.listdir(tmp_path)) == ["edges", "g.zarr"]


def test_resident_graph_is_sent_once_and_prepared_slabs_are_cached(
    small_scale, client, monkeypatch
):
    graph = dgc.load(np.ones((200, 200)))
    sent_spans = record_calls(monkeypatch, graph.channels.out_matrix, "read_rows")
    get_token = reduce_with(COLLECT)(lambda prepared_slab: prepared_slab[0])
    sum_entries = reduce_with(SUM)(lambda prepared_slab: prepared_slab[1].sum())
    with PassRunner(graph, prepare=lambda slab: (os.urandom(8), slab.out_rows.data + 1)) as runner:
        tokens = {token for _ in range(4) for token in runner.run_pass(get_token)}
        assert runner.run_pass(sum_entries, slab_indices=[0]) == 400 * runner.spans[0][1]
        assert get_cached_bytes(client) >= 200 * 200 * 8
    assert sent_spans == runner.spans
    assert len(tokens) <= 2 * len(runner.spans)


def test_lazy_and_persisted_dask_arrays_are_readable(small_scale, client, monkeypatch):
    monkeypatch.setattr(external_graph, "MAX_IN_MEMORY_ENTRIES", 0)
    sum_entries = reduce_with(SUM)(lambda slab: slab.out_rows.data.sum())
    lazy_array = da.ones((99, 99), chunks=50)
    for array, is_resident in ((lazy_array, False), (lazy_array.persist(), True)):
        graph = external_graph.open_array(array)
        assert graph.channels.resident == is_resident
        with PassRunner(graph) as runner:
            assert runner.run_pass(sum_entries) == 99 * 99


def test_labels_are_unchanged_if_a_worker_joins_and_is_killed(reference, client, monkeypatch):
    graph, expected_labels = reference  # In memory, so the killed worker's slabs are lost.
    run_pass, tasks, extra_workers = PassRunner.run_pass, [], []

    def run_pass_with_fault(runner, task, *state, **options):
        tasks.append(task)
        if len(tasks) == 4:
            extra_workers.append(exit_stack.enter_context(start_extra_worker(client)))
        pid = extra_workers[0].pid if len(tasks) > 5 else None

        @reduce_with(get_reduction(task))
        def run_or_crash(*arguments):
            if os.getpid() == pid:
                os.kill(pid, 9)
            return task(*arguments)

        return run_pass(runner, run_or_crash, *state, **options)

    monkeypatch.setattr(PassRunner, "run_pass", run_pass_with_fault)
    with ExitStack() as exit_stack:
        assert compute_labels(graph) == expected_labels.tolist()
        assert extra_workers[0].wait(60) == -9


def test_edges_are_unchanged_if_a_worker_is_killed_during_ingestion(
    edge_files, tmp_path, on_cluster, monkeypatch
):
    expected_graph = dgc.load(edge_files)
    with on_cluster() as client, start_extra_worker(client) as worker:
        pid = worker.pid

        @reduce_with(get_reduction(bucket_sort._merge_bucket))
        def merge_or_crash(*arguments):
            if os.getpid() == pid:
                (tmp_path / "killed").touch()
                os.kill(pid, 9)
            for _ in range(1200):  # Block the other workers until the extra one takes a bucket.
                if not (tmp_path / "killed").exists():
                    time.sleep(0.05)
            return bucket_sort._merge_bucket(*arguments)

        monkeypatch.setattr(bucket_sort, "_merge_bucket", merge_or_crash)
        graph = dgc.ingest(edge_files, tmp_path / "g.zarr")
        assert worker.wait(60) == -9
    assert (graph.to_scipy() != expected_graph.to_scipy()).nnz == 0


def test_loss_of_the_last_worker_is_reported_and_times_out(monkeypatch):
    monkeypatch.setattr(dask_client, "WORKER_POLL_INTERVAL", 0.1)
    monkeypatch.setattr(dask_client, "WORKER_TIMEOUT", 0.2)
    local_options = {"host": "127.0.0.1", "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    messages = []
    with (
        LocalCluster(n_workers=0, dashboard_address=None, **local_options) as empty_cluster,
        Client(empty_cluster, set_as_default=False) as client,
        client.as_current(),
        start_extra_worker(client),
        use_progress_callback(messages.append),
        pytest.raises(dgc.DgcError, match="No worker joined"),
    ):
        run_tasks(reduce_with(COLLECT)(lambda _: os.kill(os.getpid(), 9)), range(2))
    assert messages == ["waiting for a worker"]


def test_broadcast_arrays_are_sent_once(small_scale, client, monkeypatch):
    first_array, second_array, third_array = (np.full(5, value) for value in (1, 10, 100))
    sum_difference = reduce_with(COLLECT)(
        lambda _, sign, minuend, subtrahend: sign * (minuend - subtrahend).sum()
    )
    with PassRunner(dgc.load(np.ones((200, 200)))) as runner:
        runner.run_pass(reduce_with(SUM)(lambda _: 0))
        send_calls = record_calls(monkeypatch, pass_runner, "send_to_cluster")
        sums = [
            runner.run_pass(sum_difference, -1, broadcast=arrays)[0]
            for arrays in [
                (first_array, second_array),
                (second_array, third_array),
                (third_array, third_array),
            ]
        ]
    assert (sums, len(send_calls)) == ([45, 450, 0], 3)


def test_runner_reduces_the_batching_interval_while_open(small_scale, client):
    original_interval = client.scheduler_comm.interval
    with PassRunner(dgc.load(np.ones((200, 200)))):
        assert client.scheduler_comm.interval < original_interval
    assert client.scheduler_comm.interval == original_interval


def test_version_mismatch_error_names_the_worker(reference, client):
    address = next(iter(client.nthreads()))

    def set_version(version):
        __import__("dgc").__version__ = version

    client.run(set_version, "0.0.1", workers=[address])
    try:
        with pytest.raises(dgc.DgcError, match=f"worker at {address} has dgc 0.0.1"):
            compute_labels(reference[0])
    finally:
        client.run(set_version, dgc.__version__)


@pytest.mark.parametrize(("name", "hint"), [("edges", "Put the input"), ("probe", "`scratch`")])
def test_error_names_a_path_inaccessible_to_workers(edge_files, tmp_path, client, name, hint):
    def hide_paths(component):
        from dgc.execution import dask_client
        from dgc.storage.paths import path_exists

        dask_client.path_exists = lambda url: path_exists(url) and component not in url.split("/")

    client.run(hide_paths, name)
    try:
        with pytest.raises(dgc.InputError, match=f"cannot see .*{name}.*{hint}"):
            dgc.ingest(edge_files, tmp_path / "g.zarr")
    finally:
        client.run(hide_paths, None)
    assert os.listdir(tmp_path) == ["edges"]


def test_reservation_above_the_worker_limit_raises(reference, client):
    with pytest.raises(dgc.BudgetError, match="on each worker"), PassRunner(reference[0]) as runner:
        runner.reserve_memory("The step", task_bytes=2**50)


def test_scheduler_option_runs_the_command_on_the_cluster(edge_files, cluster, run_dgc):
    command = ("ingest", edge_files, "-o", "g.zarr", "--json", "--scheduler")
    assert "Cannot connect to the scheduler" in run_dgc(*command, "nonsense://127.0.0.1").error
    initial_task_count = cluster.scheduler.n_tasks
    assert run_dgc(*command, cluster.scheduler_address).json["n_vertices"] == 900
    assert cluster.scheduler.n_tasks > initial_task_count
    with pytest.raises(ValueError, match="No clients found"):
        Client.current()


def test_threaded_scheduler_opens_no_port(reference):
    @reduce_with(CHAIN)
    def list_listening_addresses(_=None):
        return [
            connection.laddr
            for connection in psutil.Process().net_connections()
            if connection.status == "LISTEN"
        ]

    initial_addresses = set(list_listening_addresses())
    with PassRunner(reference[0]) as runner:
        assert set(runner.run_pass(list_listening_addresses)) <= initial_addresses


def test_finalizer_array_stays_on_the_workers_until_fetched(small_scale, client):
    def scale_counts(row_counts, factor):
        return np.array(row_counts) * factor, len(row_counts)

    count_rows = reduce_with(COLLECT)(lambda slab: slab.stop - slab.start)
    sum_array = reduce_with(SUM)(lambda _, array: array.sum())
    with PassRunner(dgc.load(np.ones((200, 200)))) as runner:
        future, slab_count = runner.start_pass(count_rows)(scale_counts, 3)
        assert not isinstance(future, np.ndarray)
        assert runner.run_pass(sum_array, slab_indices=[1], broadcast=[future]) == 600
        assert slab_count == len(runner.fetch_array(future)) == len(runner.spans)


@contextmanager
def start_thread_cluster(worker_count):
    """Yield the current client of a cluster of one-thread workers inside this process."""
    options = {"processes": False, "threads_per_worker": 1, "dashboard_address": None}
    options |= {"protocol": "tcp://", "host": "127.0.0.1"}
    options |= {"scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with LocalCluster(n_workers=worker_count, **options) as cluster, Client(cluster) as client:
        yield client


def test_adaptive_cluster_without_workers_scales_up(small_scale, monkeypatch):
    monkeypatch.setattr(dask_client, "WORKER_TIMEOUT", 60)
    with start_thread_cluster(0) as client, PassRunner(dgc.load(np.ones((200, 200)))) as runner:
        client.cluster.adapt(minimum=0, maximum=1, interval="50ms")
        assert runner.run_pass(reduce_with(SUM)(lambda slab: slab.stop - slab.start)) == 200


@pytest.mark.parametrize("has_seceded", [False, True])
def test_call_inside_a_user_task_does_not_deadlock(has_seceded):
    def list_task_threads():
        get_client()
        with worker_client() if has_seceded else nullcontext():
            get_thread = reduce_with(COLLECT)(lambda _: threading.get_ident())
            return threading.get_ident(), run_tasks(get_thread, range(3))

    with start_thread_cluster(1) as client:
        caller_thread, task_threads = client.submit(list_task_threads).result(timeout=60)
    assert [thread != caller_thread for thread in task_threads] == [has_seceded] * 3
