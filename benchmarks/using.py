"""Measure the speed of summary operations, the memory of plotting, and the errors of estimates.

    python benchmarks/using.py                    # the product, and the plot of a 10M-edge store
    python benchmarks/using.py --full             # the plot of a 100M-edge store
    python benchmarks/using.py --data DIRECTORY   # only the errors, on the graphs in DIRECTORY

The product needs 2 GiB for its dense matrix, and --full needs 2 GB of disk.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from harness import MIB, TargetTable, print_table, run_dgc, run_job

import dgc

#: Each graph's file in the data directory, and its reader options.
GRAPHS = {
    "football": ("football/football.gml", {}),
    "Caltech36": ("caltech36/Caltech36.mat", {"variable": "A"}),
    "ego-Facebook": ("ego-facebook/facebook_combined.txt", {}),
    "ca-AstroPh": ("ca-astroph/ca-AstroPh.txt", {}),
    "email-Eu-core": ("email-eu-core/email-Eu-core.txt", {"directed": True}),
    "wiki-Vote": ("wiki-vote/wiki-Vote.txt", {"directed": True}),
    "US airports": ("usairport/out.opsahl-usairport", {}),
}
POINTS_FILE = "uci-wine/wine.csv"
EIGENVECTOR_COUNT, TOP_COUNT = 5, 20


def time_products(n: int, k: int) -> dict[str, float]:
    """Return the CPU seconds of one product. NumPy gets float32, which doubles its speed."""
    rng = np.random.default_rng(0)
    labels, means = rng.integers(k, size=n), rng.random((k, k), np.float32)
    dense_matrix = np.empty((n, n), np.float32)
    for start in range(0, n, 500):
        rows = means[labels[start : start + 500]][:, labels]
        dense_matrix[start : start + 500] = rows + 0.1 * rng.random(rows.shape, np.float32)
    operator = dgc.summarize(dense_matrix, labels).estimate.operator()
    vector, seconds = rng.random(n, np.float32), {}
    for name, matrix, repeat_count in (("numpy", dense_matrix, 2), ("operator", operator, 500)):
        times = []
        for _ in range(5):
            start_time = time.process_time()
            for _ in range(repeat_count):
                matrix @ vector
            times.append((time.process_time() - start_time) / repeat_count)
        seconds[name] = float(np.median(times))
    return seconds | {"error": compute_relative_error(operator @ vector, dense_matrix @ vector)}


def make_store(directory: str, edge_count: int) -> int:
    planted = dgc.generate(edge_count // 20, 50, degree=40, output=f"{directory}/graph.zarr")
    dgc.summarize(planted.graph, planted.labels).save(f"{directory}/summary.zarr")
    return planted.n_edges


def time_neighbor_queries(directory: str) -> float:
    """Return the CPU seconds of one `neighbours` query on a store."""
    graph = dgc.load(f"{directory}/graph.zarr")
    dgc.neighbours(graph, 0)
    start_time = time.process_time()
    for vertex in np.random.default_rng(0).integers(graph.n_vertices, size=50):
        dgc.neighbours(graph, vertex)
    return (time.process_time() - start_time) / 50


def benchmark_operations(edge_count: int) -> int:
    targets, seconds = TargetTable(), run_job(time_products, 20_000, 50, threads=1).json_result
    speedup = seconds["numpy"] / seconds["operator"]
    targets.check_at_least(
        "product, 20,000 dense vertices, 50 blocks: speedup over NumPy", speedup, 100, "x"
    )
    targets.add_row("  relative error", f"{seconds['error']:.1e}")
    with tempfile.TemporaryDirectory() as directory:
        stored_edge_count = run_job(make_store, directory, edge_count).json_result
        stores = f"{directory}/summary.zarr", f"{directory}/graph.zarr"
        usage = run_dgc("plot", *stores, "--kind", "matrix", "-o", f"{directory}/matrix.png")
        targets.check_at_most(
            f"ordered matrix, {stored_edge_count:,} edges: peak",
            usage.peak_bytes / MIB,
            1024,
            "MiB",
        )
        targets.add_row("  CPU time", f"{usage.cpu_seconds:.1f} s")
        usage = run_dgc("blocks", *stores, "--memory", "1GiB")
        targets.add_row(
            "block table with the graph",
            f"{usage.cpu_seconds:.1f} s, {usage.peak_bytes / MIB:.0f} MiB",
        )
        targets.add_row(
            "neighbours of one id",
            f"{1000 * run_job(time_neighbor_queries, directory).json_result:.1f} ms",
        )
    return targets.print_report()


def compute_relative_error(estimated_values: np.ndarray, exact_values: np.ndarray) -> float:
    return float(np.linalg.norm(estimated_values - exact_values) / np.linalg.norm(exact_values))


def format_error_row(name: str, graph: dgc.Graph) -> list[str]:
    import igraph
    from scipy.sparse import diags_array
    from scipy.sparse.linalg import eigs, eigsh

    summary, matrix, n = dgc.compress(graph), graph.to_scipy(), graph.n_vertices
    estimate, rng = summary.estimate, np.random.default_rng(0)
    operator = estimate.operator()
    positive_vector = rng.random(n)
    gaussian_probes = rng.standard_normal((n, 64))
    solve = eigs if graph.directed else eigsh
    eigenvalues, eigenvectors = solve(matrix, EIGENVECTOR_COUNT, v0=np.ones(n))
    leading_index = np.abs(eigenvalues).argmax()
    estimated_values, estimated_vectors = estimate.eigenvectors(min(EIGENVECTOR_COUNT, summary.k))
    overlaps = np.linalg.qr(eigenvectors)[0].conj().T @ np.linalg.qr(estimated_vectors)[0]
    entries = matrix.tocoo()
    network = igraph.Graph(n, np.column_stack(entries.coords), directed=True)
    ranks = np.array(network.pagerank(weights=entries.data.tolist()))
    estimated_ranks = estimate.pagerank()
    common_top_vertices = np.intersect1d(
        np.argsort(-ranks)[:TOP_COUNT], np.argsort(-estimated_ranks)[:TOP_COUNT]
    )
    loop_free_matrix = matrix - diags_array(matrix.diagonal())
    triangle_counts = (loop_free_matrix @ loop_free_matrix).multiply(loop_free_matrix.T).sum(1) / (
        2 - graph.directed
    )
    return [
        name,
        f"{n:,}",
        str(summary.k),
        # For Gaussian probe vectors, the error of the product estimates the Frobenius error.
        f"{compute_relative_error(operator @ gaussian_probes, matrix @ gaussian_probes):.0%}",
        f"{compute_relative_error(operator @ positive_vector, matrix @ positive_vector):.1%}",
        f"{compute_relative_error(estimate.degrees(), matrix.sum(1)):.1%}",
        f"{abs(estimated_values[0]) / abs(eigenvalues[leading_index]) - 1:+.1%}",
        f"{abs(estimated_vectors[:, 0].conj() @ eigenvectors[:, leading_index]):.3f}",
        f"{np.linalg.norm(overlaps) ** 2 / EIGENVECTOR_COUNT:.2f}",
        f"{np.abs(estimated_ranks - ranks).sum() / 2:.1%}",
        str(len(common_top_vertices)),
        f"{estimate.triangles().sum() / triangle_counts.sum() - 1:+.1%}",
        f"{compute_relative_error(estimate.triangles(), triangle_counts):.0%}",
    ]


def print_estimate_errors(directory: Path) -> None:
    rows = [
        format_error_row(name, dgc.load(directory / file, **options))
        for name, (file, options) in GRAPHS.items()
    ]
    rows.append(
        format_error_row(
            "wine, kernel", dgc.kernel_graph(directory / POINTS_FILE, standardize=True, ignore=[14])
        )
    )
    header = ["graph", "n", "k", "entries", "product", "degrees", "eigenvalue", "eigenvector"]
    header += [
        f"span of {EIGENVECTOR_COUNT}",
        "PageRank",
        f"top {TOP_COUNT}",
        "triangles",
        "per vertex",
    ]
    print_table(header, rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--full", action="store_true", help="plot 100M edges, not 10M")
    parser.add_argument(
        "--data", type=Path, help="measure the errors on the graphs in this directory"
    )
    options = parser.parse_args()
    sys.exit(
        print_estimate_errors(options.data)
        if options.data
        else benchmark_operations(10**8 if options.full else 10**7)
    )
