"""The peak memory of each command, from which a `BudgetError` forecasts the required budget."""

import os
from typing import Any

from dgc.execution.memory_forecast import Footprint, record_input_size

#: A lower bound on the mean length of a row with two ids or an id and a label, in a large file.
_MIN_ROW_BYTES = 8

_GRAPH_ONLY = Footprint(bytes_per_vertex=64, has_search=False, has_dense_blocks=False)
_SUMMARY_ONLY = Footprint(has_search=False, has_dense_blocks=False)
#: `count_node_graph_bytes` with weights, since `BudgetError` may precede column detection.
_NESTED_SEARCH = Footprint(bytes_per_vertex=768, bytes_per_edge=736, has_search=False)

#: A command that is not listed has the footprint of a search.
_FOOTPRINTS = {
    "blocks": _SUMMARY_ONLY,
    "compare": _SUMMARY_ONLY,
    "export": _SUMMARY_ONLY,
    "features": Footprint(fixed_bytes=192 << 20),
    "generate": Footprint(bytes_per_vertex=64, has_search=False),
    "info": _GRAPH_ONLY,
    "ingest": _GRAPH_ONLY,
    "lift": _SUMMARY_ONLY,
    "memberships": Footprint(has_search=False),
    "plot": _SUMMARY_ONLY,
    "predict": Footprint(bytes_per_vertex=192, fixed_bytes=192 << 20),
}


def get_footprint(command_name: str, options: dict[str, Any]) -> Footprint | None:
    return _NESTED_SEARCH if options.get("nested") else _FOOTPRINTS.get(command_name)


def record_file_sizes(*paths: str) -> None:
    """Record the sizes of all `paths`, so that a `BudgetError` on the first includes the rest.

    A store has its counts in its manifest. Each row of a local file may be a vertex and an edge.
    """
    from dgc.storage.array_group import get_input_kind, read_group

    for path in paths:
        if os.path.isfile(path):
            row_count = os.path.getsize(path) // _MIN_ROW_BYTES
            record_input_size(row_count, row_count)
        elif (kind := get_input_kind(path)) in ("graph", "summary"):
            counts = read_group(path, kind).attributes
            record_input_size(counts["n_vertices"], counts["n_edges"], counts.get("k", 0))
