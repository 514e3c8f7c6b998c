"""Write a link model as a predictor store. docs/links.md specifies the format."""

from contextlib import suppress
from typing import Any

import numpy as np

from dgc.errors import StoreError
from dgc.execution.job import make_graph_job
from dgc.graph.graph import Graph
from dgc.io.builder.store_writer import fill_store
from dgc.link_prediction.model import LinkModel
from dgc.storage.array_group import check_store_replaceable, get_store_kind, write_array
from dgc.storage.atomic_write import write_store_atomically
from dgc.storage.graph_store import open_graph
from dgc.storage.manifest import read_manifest, write_manifest
from dgc.storage.paths import Location

KIND = "predictor"


def save_link_model(model: LinkModel, path: Location, force: bool) -> None:
    check_store_replaceable(path, KIND)
    graph = model.vertex_statistics.graph
    replaces_source = get_store_kind(path) == KIND and _is_stored_in(graph, path)
    with write_store_atomically(path, force=force) as staging_url:
        fill_store(graph, f"{staging_url}/graph", make_graph_job(graph))
        graph_arrays = read_manifest(f"{staging_url}/graph", "graph")["arrays"]
        arrays = {f"graph/{name}": entry for name, entry in graph_arrays.items()}
        attributes: dict[str, Any] = {"seed": model.seed}
        for component, values in _make_key_table(model).items():
            for key, value in (values or {}).items():
                scalars, name = attributes.setdefault(component, {}), f"{component}_{key}"
                if isinstance(value, np.ndarray):
                    arrays[name] = write_array(staging_url, name, value)
                else:
                    scalars[key] = value
        write_manifest(staging_url, KIND, arrays, attributes)
    if replaces_source:  # The store that the model read its edges from no longer exists.
        object.__setattr__(model.vertex_statistics, "graph", open_embedded_graph(path))


def open_embedded_graph(path: Location) -> Graph:
    return open_graph(f"{str(path).rstrip('/')}/graph")


def _make_key_table(model: LinkModel) -> dict[str, Any]:
    """Return the values by version 1 component name and key. An absent component is None."""
    statistics, ensemble, coverage = model.vertex_statistics, model.ensemble, model.coverage
    table: dict[str, Any] = {
        "survey": {
            "scoring": statistics.weight_transform,  # A list in field order.
            "degrees": statistics.degrees,
            "listed": statistics.mask_counts,
            "strengths": statistics.strengths,
            "loop_rates": statistics.loop_rates,
            "mean_weight": statistics.mean_weight,
        },
        "ensemble": {
            "labels": ensemble.labels,
            "sizes": ensemble.block_counts,
            "tables": ensemble.tables,
            "folds": ensemble.fold_count,
        },
        "chances": model.probability_glm.to_stored(),
        "weights": model.weight_glm and model.weight_glm.to_stored(),
    }
    if coverage:
        thresholds = {"vertex": coverage.vertex_threshold, "pair": coverage.pair_threshold}
        table["coverage"] = thresholds | {"uneven": coverage.is_uneven}
    return table | {"pathless": model.fallback_glm and model.fallback_glm.to_stored()}


def _is_stored_in(graph: Graph, path: Location) -> bool:
    with suppress(StoreError):  # A corrupt store can still be replaced.
        stored_matrix: Any = open_embedded_graph(path).channels.out_matrix
        return getattr(graph.channels.out_matrix, "identity", None) == stored_matrix.identity
    return False
