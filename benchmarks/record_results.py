"""Print two digests per feature and input, for fixed seeds: python benchmarks/record_results.py

The first covers only labels and other discrete results, and the second covers all results.
A change that must not alter results is checked by comparing this output before and after it.
The script uses only the public API, so it runs against any commit.
"""

import hashlib
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

import dgc

type Case = tuple[str, Callable[[], Any]]


def compute_digest(values: Any) -> str:
    """Return the first 16 hex digits of the SHA-256 of a sequence of arrays and scalars."""
    digest = hashlib.sha256()
    for value in values:
        array = np.asarray(value)
        is_numeric = array.dtype.kind in "biuf"
        digest.update(array.astype(float).tobytes() if is_numeric else str(array.tolist()).encode())
    return digest.hexdigest()[:16]


def make_graphs() -> dict[str, Any]:
    """Return one small seeded graph of each kind, by name."""
    rng = np.random.default_rng(0)
    undirected_graph = dgc.generate(600, 5, degree=16, mixing=0.3, degree_corrected=True).graph
    upper_triangle = sp.triu(undirected_graph.to_scipy()).astype(float)
    upper_triangle.data = rng.lognormal(size=upper_triangle.nnz)
    labels = np.arange(150) % 3
    noise = rng.normal(size=(150, 150))
    rates = 0.03 + 0.3 * (np.arange(200)[:, None] % 4 == np.arange(120) % 4)
    return {
        "undirected": undirected_graph,
        "directed": dgc.generate(600, 4, degree=20, directed=True, assortative=False).graph,
        "weighted": dgc.load(sp.csr_array(upper_triangle + upper_triangle.T)),
        "dense": dgc.load(3.0 * (labels[:, None] == labels) + noise + noise.T),
        "two-mode": dgc.load(sp.csr_array(rng.random(rates.shape) < rates)),
        "masked": dgc.masked(undirected_graph, rng.integers(0, 300, (900, 2)) + np.array([0, 300])),
    }


def fit_summary(graph: Any, **options: Any) -> tuple[Any, ...]:
    summary = dgc.compress(graph, **options)
    return summary.labels, summary.fit.description_length or 0, summary.reduced


def get_attributes(result: Any, *names: str) -> list[Any]:
    return [getattr(result, name) for name in names]


def iterate_graph_cases(graph: Any) -> Iterator[Case]:
    """Yield the cases that run on every kind of graph."""
    summary = dgc.compress(graph)
    yield "compress", lambda: fit_summary(graph)
    yield "bernoulli", lambda: fit_summary(graph, model="bernoulli", seed=1, effort="low")
    yield "least-squares", lambda: fit_summary(graph, k=6, model="least-squares", seed=2)
    yield "memberships", lambda: [dgc.memberships(graph, summary).probabilities]
    yield "lift", lambda: [dgc.lift(summary, 200).graph.to_scipy().toarray()]
    yield "blocks", lambda: dgc.describe_blocks(summary, graph).columns().values()
    yield "estimate", lambda: [summary.estimate.degrees()]
    yield "links", lambda: get_attributes(dgc.fit_links(graph).best_links(), "pairs", "probability")
    yield (
        "regularity",
        lambda: get_attributes(dgc.check_regularity(graph, summary), "verdicts", "bounds"),
    )


def iterate_other_cases(graph: Any, directory: Path) -> Iterator[Case]:
    """Yield the cases that run once. `graph` is undirected and unweighted."""
    rng = np.random.default_rng(1)
    summary = dgc.compress(graph)
    points = rng.normal(size=(300, 4)) + 4 * np.eye(4)[np.arange(300) % 3]
    features = rng.normal(size=(600, 6)) + np.eye(6)[summary.labels % 6]
    kernel = dgc.kernel_graph(points)
    large_graph = dgc.generate(150_000, 12, degree=30, mixing=0.4).graph
    path = directory / "edges.txt"
    dgc.generate(2000, 4, degree=60, output=path)
    named_path = directory / "names.csv"
    named_path.write_text(
        "".join(f"vertex {i},vertex {i * i % 97},{i % 5 + 1}\n" for i in range(400))
    )
    pairs = [(0, 1), (5, 400), (17, 599)]
    yield "several slabs", lambda: fit_summary(large_graph)
    yield "store", lambda: fit_summary(dgc.ingest(path, directory / "graph.zarr"))
    yield "text ids", lambda: fit_summary(named_path)
    yield "sample", lambda: fit_summary(path, sample=500)
    yield "high effort", lambda: fit_summary(graph, effort="high")
    yield "init", lambda: fit_summary(graph, init=np.arange(600) % 7)
    yield "multiplicative", lambda: fit_summary(graph, k=5, solver="multiplicative")
    yield "place", lambda: [dgc.place(summary, [(900, 1), (900, 2), (901, 500)]).labels]
    yield "compare", lambda: get_attributes(dgc.compare(summary, np.arange(600) % 5), "nmi", "ari")
    yield "cut norm", lambda: get_attributes(dgc.cut_norm(graph, summary), "lower", "upper")
    yield "evaluate", lambda: get_attributes(dgc.evaluate_links(graph), "auc", "average_precision")
    yield "communities", lambda: [dgc.cluster(graph).labels]
    yield "kernel PCA", lambda: [dgc.kernel_pca(kernel).coordinates]
    yield "spread", lambda: [dgc.spread_labels(kernel, {0: "a", 1: "b", 2: "c"}).labels]
    yield "latent", lambda: [dgc.latent_features(summary, features).components]
    yield "kernel", lambda: [dgc.fit_kernel(graph, features).predict(pairs, features)]
    for method in ("blocks", "alon", "frieze-kannan"):
        yield method, lambda name=method: [dgc.regular_partition(path, 0.3, method=name).labels]
    for method in ("spectral", "kernel-kmeans", "dominant-sets", "two-phase", "soft"):
        yield method, lambda name=method: [dgc.cluster(kernel, 3, name).labels]
    yield "motzkin-straus", lambda: [dgc.cluster(kernel, method="motzkin-straus").labels]


def print_digests(prefix: str, cases: Iterator[Case]) -> None:
    for name, compute in cases:
        try:
            values = list(compute())
            discrete_values = [value for value in values if np.asarray(value).dtype.kind != "f"]
            digest = f"{compute_digest(discrete_values)}\t{compute_digest(values)}"
        except dgc.InputError as error:
            print(f"{prefix}{name}: {error}", file=sys.stderr)
            digest = type(error).__name__
        print(f"{prefix}{name}\t{digest}", flush=True)


if __name__ == "__main__":
    graphs = make_graphs()
    for kind, graph in graphs.items():
        print_digests(f"{kind} ", iterate_graph_cases(graph))
    with tempfile.TemporaryDirectory() as directory:
        print_digests("", iterate_other_cases(graphs["undirected"], Path(directory)))
