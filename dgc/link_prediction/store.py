"""Read a predictor store. docs/links.md specifies the format."""

from math import prod
from typing import Any

import numpy as np

from dgc.execution.context import MemoryLimit, bind_resources
from dgc.execution.memory_budget import MemoryBudget
from dgc.link_prediction.coverage import Coverage
from dgc.link_prediction.ensemble import Ensemble
from dgc.link_prediction.model import LinkModel
from dgc.link_prediction.passes.row_entries import WeightTransform
from dgc.link_prediction.predictor import LinkPredictor
from dgc.link_prediction.stacking_glm import StackingGLM
from dgc.link_prediction.store_writer import KIND, open_embedded_graph
from dgc.link_prediction.vertex_statistics import VertexStatistics
from dgc.storage.array_group import read_group
from dgc.storage.paths import Location


@bind_resources
def load_predictor(path: Location, *, memory: MemoryLimit = None) -> LinkPredictor:
    """Return the predictor that `LinkPredictor.save` or `dgc predict --save` wrote.

    The edges stay in the store and are read for each query.

    Examples
    --------
    >>> import dgc, numpy as np, tempfile
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     dgc.fit_links(1 - np.eye(9), unobserved=[(2, 5)]).save(f"{directory}/links.zarr")
    ...     dgc.load_predictor(f"{directory}/links.zarr").best_links().pairs.tolist()
    [[2, 5]]
    """
    group = read_group(path, KIND)
    arrays = {name: array for name, array in group.arrays.items() if "/" not in name}
    byte_count = sum(prod(a.shape) * np.dtype(a.dtype).itemsize for a in arrays.values())
    MemoryBudget().reserve_memory(f"Reading {path}", byte_count)
    stored_values: dict[str, Any] = {name: array.read() for name, array in arrays.items()}
    for component, scalars in group.attributes.items():
        if isinstance(scalars, dict):
            stored_values |= {f"{component}_{key}": value for key, value in scalars.items()}
    graph, transform = open_embedded_graph(path), WeightTransform(*stored_values["survey_scoring"])
    keys = "degrees", "listed", "strengths", "loop_rates", "mean_weight"
    statistics = VertexStatistics(
        graph, transform, *(stored_values[f"survey_{key}"] for key in keys)
    )
    ensemble = Ensemble(
        *(stored_values[f"ensemble_{k}"] for k in ("labels", "sizes", "tables", "folds"))
    )
    coverage_values = group.attributes.get("coverage")
    coverage = coverage_values and Coverage(
        coverage_values["vertex"], coverage_values["pair"], coverage_values["uneven"]
    )
    glms = (
        StackingGLM.from_stored(stored_values, key) for key in ("chances_", "weights_", "pathless_")
    )
    return LinkPredictor(LinkModel(statistics, ensemble, group.attributes["seed"], coverage, *glms))
