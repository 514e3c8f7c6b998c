"""The graphs of `peers.py`: planted ones from `dgc.generate`, and public ones from a directory."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

import dgc


class PlantedModel(NamedTuple):
    vertex_count: int
    block_count: int
    degree: float
    #: The fraction of edges within blocks.
    within_fraction: float

    def generate_graph(self, seed: int) -> tuple[Any, np.ndarray]:
        """Return the graph and its true labels."""
        planted = dgc.generate(
            self.vertex_count,
            self.block_count,
            degree=self.degree,
            mixing=1 - self.within_fraction,
            degree_corrected=True,
            seed=seed,
        )
        return planted.graph, planted.labels


PLANTED_GRAPHS = {
    "planted-1k": PlantedModel(1_000, 8, 20, 0.7),
    "planted-100k": PlantedModel(5_000, 20, 40, 0.65),
    "planted-1m": PlantedModel(50_000, 40, 40, 0.65),
    "planted-20m": PlantedModel(1_000_000, 120, 40, 0.65),
}

#: A million edges each: varying density, block count and signal-to-noise ratio.
SHAPE_GRAPHS = [
    f"planted:{vertex_count},{block_count},{degree},{within_fraction}"
    for vertex_count, degree in ((170_000, 12), (80_000, 25), (32_000, 64))
    for block_count in (4, 30, 200)
    for within_fraction in (0.55, 0.8)
]
#: The hardest cases for dgc: hundreds of blocks, and up to half of the edges between blocks.
MANY_BLOCK_GRAPHS = [
    f"planted:{vertex_count},{block_count},{degree},{within_fraction}"
    for vertex_count, degree in ((200_000, 10), (125_000, 16), (50_000, 40))
    for block_count in (100, 400)
    for within_fraction in (0.5, 0.75)
]

#: Each graph's path in the data directory, and k for the methods that require it.
PUBLIC_GRAPHS = {
    "caltech": ("caltech36/Caltech36.mat", 30),
    "eu-core": ("email-eu-core/email-Eu-core.txt", 30),
    "polblogs": ("polblogs/polblogs.edges", 30),
    "grqc": ("formats/ca-GrQc.txt", 100),
    "facebook": ("ego-facebook/facebook_combined.txt", 100),
    "wiki-vote": ("wiki-vote/wiki-Vote.txt", 100),
    "challenge-5k": ("graphchallenge/2022/static_highOverlap_highBlockSizeVar_5000_nodes.tsv", 30),
    "enron": ("email-enron/email-Enron.txt.gz", 100),
    "astroph": ("ca-astroph/ca-AstroPh.txt", 100),
    "berkeley": ("berkeley13/Berkeley13.mat", 100),
    "dblp-2010": ("dblp-2010/dblp-2010.npz", 100),
    "arxiv": ("ogbn-arxiv/ogbn-arxiv.npz", 100),
    "cnr": ("cnr-2000/cnr-2000.npz", 100),
    "dblp": ("com-dblp/com-dblp.ungraph.txt.gz", 100),
}


@dataclass(frozen=True)
class PreparedGraph:
    """A simple undirected graph, saved in the formats that the methods load."""

    directory: Path
    matrix: sparse.csr_array
    k: int
    true_labels: np.ndarray | None

    @property
    def job_arguments(self) -> tuple[Path, int, int]:
        return self.directory, self.matrix.shape[0], self.k


def parse_planted_model(name: str) -> PlantedModel | None:
    """Return the model for a key of `PLANTED_GRAPHS` or a name like `planted:20000,30,16,0.5`."""
    if not name.startswith("planted:"):
        return PLANTED_GRAPHS.get(name)
    vertex_count, block_count, degree, within_fraction = name.removeprefix("planted:").split(",")
    return PlantedModel(int(vertex_count), int(block_count), float(degree), float(within_fraction))


def prepare_graph(name: str, seed: int, data_directory: Path, directory: Path) -> PreparedGraph:
    if model := parse_planted_model(name):
        (graph, true_labels), k = model.generate_graph(seed), model.block_count
    else:
        file, k = PUBLIC_GRAPHS[name]
        graph, true_labels = dgc.load(data_directory / file), None
    adjacency = graph.to_scipy() != 0
    upper_triangle = sparse.triu(adjacency + adjacency.T, k=1, format="csr").astype(np.int8)
    matrix = sparse.csr_array(upper_triangle + upper_triangle.T)
    # scikit-learn accepts only 32-bit indices.
    matrix.indices, matrix.indptr = sparse.safely_cast_index_arrays(matrix)
    directory.mkdir(exist_ok=True)
    sparse.save_npz(directory / "matrix.npz", matrix, compressed=False)
    np.save(directory / "edges.npy", np.column_stack(upper_triangle.nonzero()).astype(np.int64))
    return PreparedGraph(directory, matrix, k, true_labels)
