"""Each test fails if the private or undocumented Dask API that the tested function uses changes."""

import os
import warnings

from dask.task_spec import Task
from distributed import get_worker

from dgc.execution.dask_internals import (
    get_cpu_count,
    get_worker_limits,
    is_client_running,
    reduce_batching_interval,
    submit_graph,
)


def test_cpu_count_is_within_the_affinity_mask():
    assert 1 <= get_cpu_count() <= os.process_cpu_count()


def test_worker_limits_match_the_scheduler_info(client):
    workers = client.scheduler_info()["workers"]
    expected = {key: (info["memory_limit"], info["nthreads"]) for key, info in workers.items()}
    assert client.run(lambda dask_worker: get_worker_limits(dask_worker)) == expected


def test_client_is_running_until_it_is_closed(on_cluster):
    with on_cluster() as client:
        assert is_client_running(client)
    assert not is_client_running(client)


def test_batching_interval_is_restored_by_the_outermost_exit(client):
    assert client.scheduler_comm.interval == 0.01
    with reduce_batching_interval(client):
        with reduce_batching_interval(client):
            pass
        assert client.scheduler_comm.interval == 0.0005
    assert client.scheduler_comm.interval == 0.01


def test_affinities_reach_the_scheduler_as_loose_restrictions(client, cluster):
    affinities = {("locate", i): [address] for i, address in enumerate(client.nthreads())}
    tasks = {key: Task(key, lambda: get_worker().address) for key in affinities}
    futures = submit_graph(client, tasks, list(tasks), affinities)
    assert set(client.gather(futures)) <= set(client.nthreads())
    for key, addresses in affinities.items():
        assert cluster.scheduler.tasks[key].worker_restrictions == set(addresses)
        assert cluster.scheduler.tasks[key].loose_restrictions


def test_large_graph_does_not_warn(client):
    key = ("measure", 0)
    with warnings.catch_warnings(action="error", category=UserWarning):
        futures = submit_graph(client, {key: Task(key, len, bytes(20_000_000))}, [key])
    assert client.gather(futures) == [20_000_000]
