"""The Python call and the command of each feature, and their input files."""

import shutil
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

import dgc

#: By default, k is proportional to n, which exposes any O(n k) cost.
BLOCK_SIZE = 500
DEGREE = 20


class Feature(NamedTuple):
    """A call and a command. Both run in the directory of `write_inputs` and write to `out`."""

    call: Callable[[], object]
    command: str


def _make_compress_feature(store: str, **options: str) -> Feature:
    flags = "".join(f" --{name} {value}" for name, value in options.items())
    return Feature(lambda: dgc.compress(store, **options), f"compress {store}{flags}")


FEATURES = {
    "read": Feature(lambda: dgc.load("edges.txt"), "info edges.txt"),
    "read-names": Feature(lambda: dgc.load("named.csv"), "info named.csv"),
    "ingest": Feature(
        lambda: dgc.ingest("edges.txt", "out/graph.zarr"), "ingest edges.txt -o out/graph.zarr"
    ),
    "degree-corrected": _make_compress_feature("graph.zarr"),
    "bernoulli": _make_compress_feature("graph.zarr", model="bernoulli"),
    "least-squares": _make_compress_feature("graph.zarr", model="least-squares"),
    "directed": _make_compress_feature("directed.zarr"),
    "weighted": _make_compress_feature("weighted.zarr"),
    "masked": _make_compress_feature("graph.zarr", unobserved="pairs.csv"),
    "sampled": _make_compress_feature("graph.zarr", sample="auto"),
    "regularity-check": Feature(
        lambda: dgc.check_regularity("graph.zarr", "summary.zarr"),
        "regularity graph.zarr --check summary.zarr",
    ),
    "regular-partition": Feature(
        lambda: dgc.regular_partition("graph.zarr"), "regularity graph.zarr"
    ),
    "lift": Feature(
        lambda: dgc.lift("summary.zarr", output="out/lifted.zarr"),
        "lift summary.zarr -o out/lifted.zarr",
    ),
    "predict": Feature(
        lambda: dgc.predict_links("graph.zarr", "pairs.csv"),
        "predict graph.zarr --pairs pairs.csv -o out/scores.csv",
    ),
    "memberships": Feature(
        lambda: dgc.memberships("graph.zarr", "summary.zarr"),
        "memberships graph.zarr --summary summary.zarr",
    ),
    "cluster-graph": Feature(lambda: dgc.cluster("graph.zarr"), "cluster graph.zarr"),
    "cluster-points": Feature(
        lambda: dgc.cluster(dgc.kernel_graph("points.csv"), 5), "cluster points.csv --points -n 5"
    ),
    "block-table": Feature(
        lambda: dgc.describe_blocks("summary.zarr", "graph.zarr"), "blocks summary.zarr graph.zarr"
    ),
    "export": Feature(
        lambda: dgc.load_summary("summary.zarr").export("out/labels.csv"),
        "export summary.zarr -o out/labels.csv",
    ),
    "plot": Feature(
        lambda: dgc.plot(dgc.load_summary("summary.zarr"), "graph.zarr").savefig("out/plot.png"),
        "plot summary.zarr graph.zarr -o out/plot.png",
    ),
}


def clear_outputs(directory: Path) -> None:
    shutil.rmtree(directory / "out", ignore_errors=True)
    (directory / "out").mkdir()


def write_inputs(directory: Path, n: int, seed: int, k: int | None = None) -> None:
    """Write a planted graph of n vertices in several formats, n / 10 pairs and n points."""
    from scipy.sparse import triu

    directory.mkdir(parents=True)
    rng, k = np.random.default_rng(seed), k or max(2, n // BLOCK_SIZE)
    planted = dgc.generate(n, k, degree=DEGREE, seed=seed, output=directory / "graph.zarr")
    dgc.generate(
        n, k, degree=DEGREE / 2, directed=True, seed=seed, output=directory / "directed.zarr"
    )
    dgc.summarize(planted.graph, planted.labels).save(directory / "summary.zarr")

    upper_triangle = triu(planted.graph.to_scipy(), format="coo").astype(float)
    edges = list(zip(upper_triangle.row.tolist(), upper_triangle.col.tolist(), strict=True))
    (directory / "edges.txt").write_text("".join(f"{u} {v}\n" for u, v in edges))
    (directory / "named.csv").write_text("from,to\n" + "".join(f"v{u},v{v}\n" for u, v in edges))
    upper_triangle.data = rng.lognormal(size=upper_triangle.nnz)
    dgc.ingest(upper_triangle + upper_triangle.T, directory / "weighted.zarr")

    sources = rng.integers(n, size=n // 10)
    pairs = np.column_stack([sources, (sources + rng.integers(1, n, len(sources))) % n])
    np.savetxt(directory / "pairs.csv", pairs, "%d", ",", header="source,target", comments="")
    points = 6 * np.eye(5)[rng.integers(5, size=n)] + rng.normal(size=(n, 5))
    np.savetxt(directory / "points.csv", points, "%.4f", ",", header="a,b,c,d,e", comments="")
