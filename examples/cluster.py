"""Compress a stored graph on two worker processes, and compare the labels with a threaded run.

On a real cluster, only the `Client` changes, and the store must be accessible to all workers.
"""

import tempfile
from pathlib import Path

from distributed import Client, LocalCluster

import dgc


def main() -> None:
    with tempfile.TemporaryDirectory() as directory:
        # Large enough for two slabs. A single-slab graph is always processed locally.
        graph = dgc.generate(40_000, 8, degree=100, output=Path(directory) / "graph.zarr").graph
        thread_summary = dgc.compress(graph, effort="low")

        cluster = LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            # By default, the scheduler's HTTP server may listen on every interface.
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        )
        with cluster, Client(cluster):
            cluster_summary = dgc.compress(graph, effort="low")

    print(cluster_summary)
    print(
        "Labels equal those of the threaded run:",
        (cluster_summary.labels == thread_summary.labels).all(),
    )


# Each worker process imports this file, and must not start a cluster of its own.
if __name__ == "__main__":
    main()
