"""Compare clustering with scikit-learn, Leiden, NetworKit's PLM and dask-ml.

    python benchmarks/clustering.py [--full] [--large]

It requires the `bench` extra. Public data is read from ../shared/data, and skipped if absent.
"""

import argparse
import random
import sys
import tempfile
import warnings
from itertools import chain
from pathlib import Path

import numpy as np
from harness import MIB, TargetTable, measure_time, run_dgc, run_job

DATA_DIRECTORY = Path(__file__).resolve().parents[2] / "shared" / "data"
UCI_FILES = (
    "iris/iris.csv",
    "wine/wine.csv",
    "pima/pima-indians-diabetes.csv",
    "haberman/haberman.csv",
    "breast-wisconsin/breast-cancer-wisconsin.data",
    "sonar/sonar.csv",
    "ionosphere/ionosphere.csv",
    "ecoli/ecoli.csv",
)
REAL_GRAPH_FILES = (
    "berkeley13/Berkeley13.mat",
    "dblp-2010/dblp-2010.npz",
    "com-dblp/com-dblp.ungraph.txt.gz",
    "ogbn-arxiv/ogbn-arxiv.npz",
    "cnr-2000/cnr-2000.npz",
)
#: Vertices, mixing, mean degree, and the minimum and maximum community size.
LFR_PARAMETERS = [
    (1000, 0.1, 20, 10, 50),
    (1000, 0.3, 10, 20, 100),
    (1000, 0.5, 20, 10, 50),
    (5000, 0.4, 8, 20, 100),
    (5000, 0.6, 20, 20, 100),
    (5000, 0.7, 20, 20, 100),
    (20_000, 0.4, 20, 20, 200),
]


def compute_nmi(true_labels, labels):
    from sklearn.metrics import normalized_mutual_info_score

    return normalized_mutual_info_score(true_labels, labels)


def compute_accuracy(true_labels, labels):
    from scipy.optimize import linear_sum_assignment
    from sklearn.metrics.cluster import contingency_matrix

    table = contingency_matrix(true_labels, labels)
    return table[linear_sum_assignment(-table)].sum() / len(true_labels)


def benchmark_shapes(targets):
    from sklearn import datasets
    from sklearn.cluster import SpectralClustering

    import dgc

    data_sets = {
        "blobs": datasets.make_blobs(1500, centers=6, random_state=11),
        "moons": datasets.make_moons(1500, noise=0.07, random_state=11),
        "circles": datasets.make_circles(1500, noise=0.05, factor=0.5, random_state=11),
        "digits": datasets.load_digits(return_X_y=True),
    }
    dgc.cluster(dgc.kernel_graph(data_sets["blobs"][0]), 2)  # Loads the compiled kernels.
    for name, (points, true_labels) in data_sets.items():
        cluster_count = true_labels.max() + 1
        with measure_time() as peer_seconds:
            peer = SpectralClustering(cluster_count, affinity="nearest_neighbors", random_state=0)
            minimum = compute_nmi(true_labels, peer.fit_predict(points)) - 0.05
        with measure_time() as dgc_seconds:
            labels = dgc.cluster(dgc.kernel_graph(points), cluster_count).labels
        targets.check_at_least(
            f"{name}: NMI (scikit-learn's minus 0.05)", compute_nmi(true_labels, labels), minimum
        )
        targets.add_row(
            f"{name}: CPU, dgc and scikit-learn",
            f"{dgc_seconds['cpu']:.2f}, {peer_seconds['cpu']:.2f} s",
        )


def benchmark_cluster_counts(targets):
    from sklearn.datasets import make_blobs

    import dgc

    for dimension in 2, 10:
        correct_count = 0
        for cluster_count in range(2, 21):
            rng, centers = np.random.default_rng(cluster_count), np.empty((0, dimension))
            while len(centers) < cluster_count:
                center = rng.uniform(0, 90 if dimension == 2 else 20, dimension)
                if (np.linalg.norm(centers - center, axis=1) > 10).all():
                    centers = np.vstack([centers, center])
            points = make_blobs(1000, centers=centers, random_state=cluster_count)[0]
            correct_count += dgc.cluster(dgc.kernel_graph(points)).n_clusters == cluster_count
        targets.check_at_least(
            f"correct cluster counts (2 to 20), {dimension} dimensions", correct_count, 19
        )


def benchmark_uci(targets, full):
    import pandas as pd
    from sklearn.cluster import KMeans
    from sklearn.metrics import adjusted_rand_score
    from sklearn.preprocessing import scale

    import dgc

    methods = ["spectral", "kernel-kmeans", *["dominant-sets", "two-phase", "soft"] * full]
    scores = {method: [] for method in ["k-means", *methods]}
    for name in UCI_FILES:
        table = pd.read_csv(DATA_DIRECTORY / f"uci-{name}", header=None, na_values="?").dropna()
        table = table[table[7].isin(["cp", "im", "pp"])] if "ecoli" in name else table
        points, true_labels = table.iloc[:, int("breast" in name) : -1], table.iloc[:, -1]
        graph, cluster_count = dgc.kernel_graph(points, standardize=True), true_labels.nunique()
        labels_by_method = {
            method: dgc.cluster(graph, cluster_count, method).labels for method in methods
        }
        labels_by_method["k-means"] = KMeans(cluster_count, n_init=10, random_state=0).fit_predict(
            scale(points)
        )
        for method, labels in labels_by_method.items():
            scores[method].append(
                [compute_accuracy(true_labels, labels), adjusted_rand_score(true_labels, labels)]
            )
    means = {method: np.mean(rows, axis=0) for method, rows in scores.items()}
    minimums = {"spectral": (0.745, 0.35), "kernel-kmeans": means["k-means"].tolist()}
    for method, (accuracy, ari) in means.items():
        if minimum := minimums.get(method):
            targets.check_at_least(f"UCI, {method}: accuracy", accuracy, minimum[0])
            targets.check_at_least(f"UCI, {method}: ARI", ari, minimum[1])
        else:
            targets.add_row(f"UCI, {method}: accuracy, ARI", f"{accuracy:.4f}, {ari:.4f}")


def iterate_labeled_networks():
    import igraph
    import networkit

    networkit.setNumberOfThreads(1)
    for n, mixing, degree, min_size, max_size in LFR_PARAMETERS:
        networkit.setSeed(7, False)
        generator = networkit.generators.LFRGenerator(n)
        generator.generatePowerlawDegreeSequence(degree, 50, -2)
        generator.generatePowerlawCommunitySizeSequence(min_size, max_size, -1)
        generator.setMu(mixing)
        graph = igraph.Graph(n, list(generator.generate().iterEdges()))
        yield f"LFR {n:,}, mixing {mixing}", graph, generator.getPartition().getVector()
    if DATA_DIRECTORY.is_dir():
        football = igraph.Graph.Read_GML(str(DATA_DIRECTORY / "football" / "football.gml"))
        yield "football", football, np.array(football.vs["value"], int)
        stem = DATA_DIRECTORY / "email-eu-core" / "email-Eu-core"
        email = igraph.Graph.Read_Edgelist(f"{stem}.txt", directed=False).simplify()
        yield "email-Eu-core", email, np.loadtxt(f"{stem}-department-labels.txt", int)[:, 1]


def iterate_neighbor_graphs():
    import igraph
    from scipy.sparse import triu
    from sklearn import datasets

    import dgc

    sizes = np.geomspace(40, 8000, 10).astype(int)
    data_sets = {
        "digits": datasets.load_digits(return_X_y=True),
        "unequal blobs": datasets.make_blobs(sizes, 30, random_state=0),
    }
    for name, (points, true_labels) in data_sets.items():
        edges = np.column_stack(triu(dgc.build_knn_graph(points).to_scipy()).nonzero())
        yield f"neighbors of {name}", igraph.Graph(len(points), edges), true_labels


def benchmark_networks(targets):
    from sklearn.metrics import adjusted_rand_score

    import dgc

    scores = []
    for name, graph, true_labels in chain(iterate_labeled_networks(), iterate_neighbor_graphs()):
        random.seed(0)
        matrix = graph.get_adjacency_sparse()
        with measure_time() as peer_seconds:
            peer_labels = graph.community_leiden("modularity", n_iterations=-1).membership
        with measure_time() as dgc_seconds:
            labels = dgc.cluster(matrix).labels
        scores.append([adjusted_rand_score(true_labels, x) for x in (labels, peer_labels)])
        minimum = compute_nmi(true_labels, peer_labels) - 0.02
        targets.check_at_least(
            f"{name}: NMI (Leiden's minus 0.02)", compute_nmi(true_labels, labels), minimum
        )
        if len(true_labels) > 10_000:
            targets.add_row(
                f"{name}: CPU, dgc and Leiden",
                f"{dgc_seconds['cpu']:.2f}, {peer_seconds['cpu']:.2f} s",
            )
    targets.check_at_least("labeled graphs: mean ARI (Leiden's)", *np.mean(scores, axis=0))


def benchmark_modularity(targets):
    """Compare modularity at resolution 1 and CPU time, with each tool on one thread."""
    import dask
    import igraph
    import networkit
    from scipy.sparse import triu

    import dgc

    networkit.setNumberOfThreads(1)
    speedups = []
    for file in REAL_GRAPH_FILES:
        matrix = dgc.load(DATA_DIRECTORY / file).to_scipy() != 0
        upper_triangle = triu(matrix + matrix.T, k=1)
        graph, edges = (
            dgc.load(upper_triangle + upper_triangle.T),
            np.array(upper_triangle.nonzero(), np.uint64),
        )
        leiden_graph = igraph.Graph(graph.n_vertices, edges.T.tolist())
        plm_graph = networkit.Graph(graph.n_vertices)
        plm_graph.addEdges(tuple(edges))
        random.seed(0)
        with measure_time() as leiden_seconds:
            leiden_labels = leiden_graph.community_leiden("modularity").membership
        with measure_time() as plm_seconds:
            plm_labels = networkit.community.PLM(plm_graph).run().getPartition().getVector()
        with dask.config.set(num_workers=1), measure_time() as seconds:
            modularity = dgc.cluster(graph, resolution=1).modularity
        name, plm_labels = Path(file).parent, np.unique(plm_labels, return_inverse=True)[1]
        minimum = leiden_graph.modularity(leiden_labels) - 0.001
        targets.check_at_least(f"{name}: modularity (Leiden's minus 0.001)", modularity, minimum)
        minimum = leiden_graph.modularity(plm_labels.tolist())
        targets.check_at_least(f"{name}: modularity (PLM's)", modularity, minimum)
        speedups.append(np.array([leiden_seconds["cpu"], plm_seconds["cpu"]]) / seconds["cpu"])
    leiden_speedup, plm_speedup = np.exp(np.log(speedups).mean(axis=0))
    targets.check_at_least("speedup over Leiden, geometric mean", leiden_speedup, 3)
    targets.check_at_least("speedup over PLM, geometric mean", plm_speedup, 2)


def benchmark_stored_hierarchy(targets):
    import dgc

    with tempfile.TemporaryDirectory() as directory:
        options = {"degree": 26, "mixing": 0.3, "degree_corrected": True}
        dgc.generate(8_000_000, [80_000, 6500, 540], output=f"{directory}/g.zarr", **options)
        arguments = "--resolution", 2000, "--memory", "1.5GiB"
        usage = run_dgc("cluster", f"{directory}/g.zarr", *arguments)
    targets.check_at_most("104M edges: peak memory", usage.peak_bytes / MIB, 1536, "MiB")


def cluster_blobs(tool, n):
    """Return the time, with imports, and the accuracy for n points in 8 overlapping blobs."""
    rng = np.random.default_rng(5)
    true_labels = rng.integers(0, 8, n)
    points = rng.normal(size=(n, 10))
    points += rng.uniform(-4, 4, (8, 10))[true_labels]
    with measure_time() as seconds:
        if tool == "dgc":
            import dgc

            labels = dgc.cluster(dgc.kernel_graph(points), 8).labels
        else:
            import dask.array as da
            from dask_ml.cluster import SpectralClustering

            # Gamma is one over the dimension, as in scikit-learn's rbf_kernel.
            peer = SpectralClustering(8, gamma=0.1, random_state=0, persist_embedding=True)
            labels = np.asarray(peer.fit(da.from_array(points, chunks=(n // 16, 10))).labels_)
    return seconds | {"accuracy": compute_accuracy(true_labels, labels)}


def benchmark_million_points(targets):
    dgc_usage, peer_usage = (run_job(cluster_blobs, tool, 1_000_000) for tool in ("dgc", "dask-ml"))
    for clock in "cpu", "wall":
        dgc_time, peer_time = dgc_usage.json_result[clock], peer_usage.json_result[clock]
        targets.add_row(
            f"1M points: {clock} time, dgc and dask-ml", f"{dgc_time:.2f}, {peer_time:.2f} s"
        )
        targets.check_at_least(f"1M points: speedup over dask-ml, {clock}", peer_time / dgc_time, 2)
    targets.check_at_most("1M points: peak memory", dgc_usage.peak_bytes / MIB, 1024, "MiB")
    targets.add_row("1M points: dask-ml's peak memory", f"{peer_usage.peak_bytes / MIB:,.0f} MiB")
    targets.check_at_least(
        "1M points: accuracy (dask-ml's)",
        dgc_usage.json_result["accuracy"],
        peer_usage.json_result["accuracy"],
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true", help="run every method on the UCI sets")
    parser.add_argument("--no-million", action="store_true", help="skip the million points")
    parser.add_argument("--large", action="store_true", help="add a stored graph of 104M edges")
    options, targets = parser.parse_args(), TargetTable()
    warnings.simplefilter("ignore")
    benchmark_shapes(targets)
    benchmark_cluster_counts(targets)
    if DATA_DIRECTORY.is_dir():
        benchmark_uci(targets, options.full)
    benchmark_networks(targets)
    if DATA_DIRECTORY.is_dir():
        benchmark_modularity(targets)
    if options.large:
        benchmark_stored_hierarchy(targets)
    if not options.no_million:
        benchmark_million_points(targets)
    return targets.print_report()


if __name__ == "__main__":
    sys.exit(main())
