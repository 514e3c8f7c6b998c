"""Compress a graph whose adjacency matrix is larger than the memory limit of the process.

The edges are written to a store as they are generated, and read back one slab at a time. For an
existing edge list, `dgc.ingest(path, store, memory=...)` creates the store.
"""

import resource
import sys
import tempfile
from pathlib import Path

import dgc

MIB = 1 << 20
# The limit covers the whole process, including the compiler on a first run.
MEMORY_LIMIT = 700 * MIB

with tempfile.TemporaryDirectory() as directory:
    store = Path(directory, "graph.zarr")
    planted = dgc.generate(200_000, 8, degree=350, output=store, memory=MEMORY_LIMIT)
    graph = dgc.load(store, memory=MEMORY_LIMIT)
    print(graph)
    print(f"As a SciPy matrix it would take {12 * graph.n_entries // MIB} MiB.")

    summary = dgc.compress(graph, memory=MEMORY_LIMIT)
    print(summary)
    print("Comparison with the planted partition:", dgc.compare(summary, planted.labels))
    print(f"Vertex 7 has {len(dgc.neighbours(graph, 7))} neighbours, read from the store.")

peak_bytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
peak_bytes *= 1 if sys.platform == "darwin" else 1024
print(f"Peak memory: {peak_bytes // MIB} MiB of {MEMORY_LIMIT // MIB} MiB.")
