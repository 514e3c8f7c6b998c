"""The data sets of the two papers: public ones from a directory, and generated ones."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import pdist
from sklearn.datasets import make_blobs, make_moons

import dgc

TABLE_FILES = {
    "Iris": "uci-iris/iris.csv",
    "Pima": "uci-pima/pima-indians-diabetes.csv",
    "Haberman": "uci-haberman/haberman.csv",
    "Wine": "uci-wine/wine.csv",
    "Ecoli": "uci-ecoli/ecoli.csv",
    "Auto MPG": "uci-auto-mpg/mpg.csv",
    "Auto origin": "uci-auto-mpg/mpg.csv",
    "Breast": "uci-breast-wisconsin/breast-cancer-wisconsin.data",
    "Sonar": "uci-sonar/sonar.csv",
    "Glass": "uci-glass/glass.csv",
    "Ionosphere": "uci-ionosphere/ionosphere.csv",
    "BloodT": "uci-transfusion/transfusion.data",
    "Liver": "uci-bupa/bupa.data",
}
NETWORK_FILES = {
    "Ecoli proteins": "protein230/Protein230.mat",
    "Caltech": "caltech36/Caltech36.mat",
    "Macaque": "macaque47/macaque47.mat",
    "Lesmis": "lesmis/out.moreno_lesmis",
    "Karate": "karate/karate.edges",
    "Dolphins": "dolphins/dolphins.edges",
    "Jazz": "jazz/jazz.graph",
}
_TABLES_WITH_HEADER = ("Auto MPG", "Auto origin", "BloodT", "Liver")


class LabeledGraph(NamedTuple):
    """A graph with each vertex's class, numbered from 0."""

    graph: dgc.Graph
    classes: np.ndarray

    @property
    def class_count(self) -> int:
        return int(self.classes.max()) + 1

    @property
    def majority_fraction(self) -> float:
        """The accuracy of assigning all vertices to one cluster."""
        return np.bincount(self.classes).max() / len(self.classes)

    def compute_accuracy(self, labels: np.ndarray) -> float:
        return dgc.compare(self.classes, labels).agreement


def make_kernel_graph(points: object, classes: object, unscaled: bool) -> LabeledGraph:
    """Return the Gaussian kernel graph. `unscaled` uses raw columns and the median distance."""
    points = np.asarray(points, float)
    options = {"bandwidth": np.median(pdist(points))} if unscaled else {"standardize": True}
    graph = dgc.kernel_graph(points, **options)
    return LabeledGraph(graph, np.unique(classes, return_inverse=True)[1])


def load_table(directory: Path, name: str) -> tuple[pd.DataFrame, pd.Series]:
    """Return a UCI table's points and classes, restricted as in the thesis."""
    rows = pd.read_csv(
        directory / TABLE_FILES[name],
        header=0 if name in _TABLES_WITH_HEADER else None,
        na_values="?",
    )
    rows = rows.dropna()
    points, classes = rows.iloc[:, :-1], rows.iloc[:, -1]
    if name == "Breast":
        points = points.iloc[:, 1:]
    elif name == "Ecoli":
        in_largest_classes = classes.isin(["cp", "im", "pp"])
        points, classes = points[in_largest_classes], classes[in_largest_classes]
    elif name == "Glass":
        classes = classes.clip(upper=5)  # Types 5 to 7 are non-window glass.
    elif name == "Auto MPG":
        points, classes = rows.loc[:, "cylinders":"model_year"], rows.mpg > rows.mpg.median()
    elif name == "Auto origin":
        points, classes = rows.loc[:, "mpg":"model_year"], rows.origin
    return points, classes


def load_network(directory: Path, name: str) -> np.ndarray:
    """Return the Boolean adjacency matrix; for Caltech, of the largest component (as published)."""
    options = {"directed": False} if name == "Ecoli proteins" else {}  # One triangle is stored.
    adjacency = dgc.load(directory / NETWORK_FILES[name], **options).to_scipy().toarray() != 0
    if name == "Caltech":
        components = connected_components(adjacency)[1]
        is_kept = components == np.bincount(components).argmax()
        return adjacency[np.ix_(is_kept, is_kept)]
    return adjacency


def generate_toy_points(name: str) -> tuple[np.ndarray, np.ndarray]:
    """Return points and classes like a toy set of the appendix, which gives only size and shape."""
    if name == "Two bananas":
        return make_moons(500, noise=0.08, random_state=0)
    n, center_count, center_distance = {
        "Five Gaussians": (500, 5, 8),
        "Three close Gaussians": (450, 3, 4.5),
        "Seven Gaussians": (700, 7, 8),
    }[name]
    # Adjacent centers lie on a circle, `center_distance` standard deviations apart.
    centers = (
        np.exp(2j * np.pi * np.arange(center_count) / center_count)
        * center_distance
        / (2 * np.sin(np.pi / center_count))
    )
    return make_blobs(n, centers=np.c_[centers.real, centers.imag], random_state=0)


def symmetrize_upper(matrix: np.ndarray) -> np.ndarray:
    return np.triu(matrix) + np.triu(matrix, 1).T
