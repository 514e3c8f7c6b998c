"""Passes on threads: results, the slab cache, the memory budget and checkpoints."""

import re
import threading
import time

import dask
import numpy as np
import pytest
from threadpoolctl import threadpool_info

import dgc
from dgc.errors import BudgetError, InputError
from dgc.execution import job, memory_budget
from dgc.execution.checkpoint import Checkpoint, enable_checkpoints
from dgc.execution.context import use_resources
from dgc.execution.memory_budget import HEADROOM_BYTES, MemoryBudget
from dgc.execution.memory_forecast import record_input_size
from dgc.execution.pass_runner import PassRunner
from dgc.execution.process_memory import MIB, read_cgroup_limits
from dgc.execution.reductions import CHAIN, COLLECT, CONCATENATE, SUM, reduce_with
from dgc.execution.slab_cache import SLAB_CACHE
from dgc.execution.tree_reduction import run_tasks
from dgc.storage.byte_sizes import parse_size


@pytest.fixture
def graph(monkeypatch):
    monkeypatch.setattr("dgc.graph.graph.SLAB_ENTRIES", 1000)
    return dgc.generate(500, 2).graph


@pytest.fixture
def baseline_bytes(monkeypatch):
    """Patch the measured RSS to 100 MiB, and return that plus `HEADROOM_BYTES`."""
    for module in (memory_budget, job):
        monkeypatch.setattr(module, "get_baseline_rss", lambda: 100 * MIB)
    monkeypatch.setattr(MemoryBudget, "get_committed_bytes", lambda _: 100 * MIB)
    return 100 * MIB + HEADROOM_BYTES


@reduce_with(CONCATENATE, SUM)
def count_entries(slab):
    return np.diff(slab.out_rows.indptr), len(slab.out_rows.indices)


def test_results_are_reduced_in_slab_order(graph):
    get_start = reduce_with(COLLECT)(lambda slab: slab.start)
    with PassRunner(graph) as runner:
        degrees, entry_count = runner.run_pass(count_entries)
        assert runner.run_pass(get_start, slab_indices=[2, 5]) == graph.borders[[2, 5]].tolist()
        assert runner.run_on_spans(reduce_with(COLLECT)(lambda span: span)) == runner.spans
    assert entry_count == graph.n_entries
    np.testing.assert_array_equal(degrees, graph.to_scipy().sum(axis=1))


def test_runners_nest_in_the_driver_and_in_a_task(graph):
    @reduce_with(SUM)
    def run_inner_pass(_):
        with PassRunner(graph) as runner:
            return runner.run_pass(count_entries)[1]

    with PassRunner(graph) as outer_runner:
        assert run_inner_pass(None) == graph.n_entries
        assert outer_runner.run_pass(run_inner_pass, slab_indices=[0, 1, 2]) == 3 * graph.n_entries


def test_blas_is_single_threaded_in_tasks_and_restored_afterwards(graph):
    @reduce_with(CHAIN)
    def get_blas_thread_counts(_=None):
        # An earlier test may have loaded the BLAS that Faiss bundles, which no task calls.
        pools = [pool for pool in threadpool_info() if "faiss" not in pool["filepath"]]
        return [pool["num_threads"] for pool in pools if pool["user_api"] == "blas"]

    original_counts = get_blas_thread_counts()
    assert set(run_tasks(get_blas_thread_counts, [0, 1])) <= {1}
    assert get_blas_thread_counts() == original_counts


@pytest.mark.parametrize(("free_mib", "max_cached_count"), [(5, 0), (25, 2), (1000, 100)])
def test_slab_cache_uses_the_remaining_budget(graph, baseline_bytes, free_mib, max_cached_count):
    prepared_starts = []

    def prepare_slab(slab):
        prepared_starts.append(slab.start)
        return slab, np.empty(10 * MIB, np.uint8)

    limit = (baseline_bytes + (free_mib + 12) * MIB) * 32 // 31
    with (
        dask.config.set(num_workers=1),
        use_resources(limit),
        PassRunner(graph, prepare_slab) as runner,
    ):
        for _ in range(3):
            runner.run_pass(reduce_with(SUM)(lambda _: 1))
        slab_count = len(runner.spans)
        assert len(prepared_starts) == 3 * slab_count - 2 * min(slab_count, max_cached_count)
        MemoryBudget(limit).reserve_memory("Another step", limit - baseline_bytes - MIB)
        assert SLAB_CACHE.nbytes <= MIB
    assert SLAB_CACHE.nbytes == 0


def test_small_budget_runs_one_task_at_a_time(graph, baseline_bytes):
    @reduce_with(COLLECT)
    def get_thread_id(_):
        time.sleep(0.002)
        return threading.get_ident()

    with (
        dask.config.set(num_workers=4),
        use_resources(baseline_bytes + 500 * MIB),
        PassRunner(graph) as runner,
    ):
        runner.reserve_memory("The step", resident_bytes=100 * MIB, task_bytes=200 * MIB)
        assert len(set(runner.run_pass(get_thread_id))) == 1


def test_budget_error_reports_a_sufficient_limit(graph, baseline_bytes):
    def reserve_with_limit(limit):
        with use_resources(limit):
            PassRunner(graph).reserve_memory("The step", 900 * MIB, 300 * MIB)

    pattern = r"^The step needs (\S+) of memory, but the budget is 1.00GiB"
    with pytest.raises(BudgetError, match=pattern) as exception_info:
        reserve_with_limit("1GiB")
    reserve_with_limit(re.match(pattern, str(exception_info.value))[1])


def test_budget_error_accounts_for_later_steps(baseline_bytes):
    def run_steps(limit):
        with use_resources(limit):
            record_input_size(edge_count=10**7)  # The vertex count is not known yet.
            MemoryBudget().reserve_memory("Reading", 100 * MIB)
            MemoryBudget().reserve_memory("Searching", 100 * 10**7 + 96 * 3000**2)

    with pytest.raises(BudgetError, match=r"^Reading") as exception_info:
        run_steps("64MiB")
    total_limit, step_limit = re.findall(r"needs (?:at least )?(\S+B)", str(exception_info.value))
    run_steps(total_limit)
    with pytest.raises(BudgetError, match=r"^Searching"):
        run_steps(step_limit)


def test_parse_size_accepts_decimal_and_binary_units():
    sizes = ["2GiB", "1.5 gb", "512MiB", 4096, "1e9", "3G"]
    assert list(map(parse_size, sizes)) == [2**31, 15 * 10**8, 2**29, 4096, 10**9, 3 * 10**9]
    for size in ("", "lots", "-1GiB", 0, "2 GiBs"):
        with pytest.raises(InputError, match="not a valid memory size"):
            parse_size(size)


def test_limits_of_ancestor_cgroups_are_read(tmp_path):
    (tmp_path / "slurm/job/step").mkdir(parents=True)
    (tmp_path / "slurm/job/step/memory.max").write_text("max\n")
    (tmp_path / "slurm/job/memory.max").write_text("1000\n")
    assert read_cgroup_limits("0::/slurm/job/step\n", tmp_path) == [1000]


def test_checkpoint_is_keyed_by_graph_and_settings(graph, tmp_path):
    Checkpoint(graph, {"k": 2}).save_state({"round": 1})
    with enable_checkpoints(tmp_path):
        assert Checkpoint(graph, {"k": 2}).load_state() is None
        state = {"round": 3, "labels": np.arange(4)}
        Checkpoint(graph, {"k": 2}).save_state(state)
        equal_graph = dgc.load(graph.to_scipy())
        np.testing.assert_equal(Checkpoint(equal_graph, {"k": 2}).load_state(), state)
        assert Checkpoint(graph, {"k": 3}).load_state() is None
        assert Checkpoint(dgc.load(graph.to_scipy() * 2), {"k": 2}).load_state() is None
        (file,) = tmp_path.iterdir()
        file.write_bytes(file.read_bytes().replace(np.arange(4).tobytes(), bytes(32)))
        assert Checkpoint(graph, {"k": 2}).load_state() is None
        Checkpoint(graph, {"k": 2}).delete_state()
    assert not list(tmp_path.iterdir())
