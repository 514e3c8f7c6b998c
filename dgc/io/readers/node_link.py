"""Reader of node-link JSON, as written by NetworkX, D3, Cytoscape, graphology and vis.js."""

import json
from typing import Any

from dgc.errors import InputError
from dgc.graph.edge_source import EdgeSource
from dgc.io.readers.delimited.line_blocks import TextFile, make_line_error
from dgc.io.readers.gml import read_content
from dgc.io.readers.options import ReadOptions
from dgc.io.readers.report_notes import make_unused_note
from dgc.io.readers.vertex_declarations import GraphCollector

_TABLE_HINT = "For edge records, pass the table that pandas.read_json reads to `dgc.load`"
_USED_KEYS = ("nodes", "directed", "multigraph", "options")


def read_node_link(text: TextFile, options: ReadOptions) -> EdgeSource:
    name, document = text.file.name, _parse_document(text, options)
    wrappers = (document.get("elements"), document.get("graph"))
    graph = next((g for g in (document, *wrappers) if isinstance(g, dict) and "nodes" in g), {})
    edge_key = next((key for key in ("links", "edges") if key in graph), "")
    if not edge_key:
        raise InputError(
            f"{name} is JSON without the lists 'nodes' and 'links' or 'edges'. Save the graph with "
            f"networkx.node_link_data. {_TABLE_HINT}."
        )
    nodes, edges = (_flatten_records(graph[key], key, name) for key in ("nodes", edge_key))

    def make_error(location: int, cause: str) -> InputError:
        key, index = (
            ("nodes", location) if location < len(nodes) else (edge_key, location - len(nodes))
        )
        return InputError(f"{name}, {key}[{index}]: {cause}.")

    id_key = next((key for key in ("id", "key", "name") if nodes and key in nodes[0]), "")
    ids = [node.pop(id_key, None) if id_key else index for index, node in enumerate(nodes)]
    keys = ("from", "to") if edges and "from" in edges[0] else ("source", "target")
    endpoints = [[edge.pop(key, None) for key in keys] for edge in edges]
    # D3 and early versions of NetworkX refer to a node by its index.
    are_indices = all(type(v) is int and 0 <= v < len(ids) for pair in endpoints for v in pair)
    if are_indices and (id_key == "name" or not any(_format_value(v).isdecimal() for v in ids)):
        endpoints = [[ids[index] for index in pair] for pair in endpoints]
    collector = GraphCollector(options, make_error)
    for location, (vertex_id, node) in enumerate(zip(ids, nodes, strict=True)):
        index = collector.add_vertex(_format_value(vertex_id), location)
        for key, value in node.items():
            collector.set_vertex_attribute(index, key, _format_value(value), location)
    for location, ((source, target), edge) in enumerate(
        zip(endpoints, edges, strict=True), len(ids)
    ):
        direction = 0 if edge.pop("undirected", False) else -1
        collector.add_edge(_format_value(source), _format_value(target), direction, location)
        for key, value in edge.items():
            if value is not None:
                collector.set_edge_attribute(key, _format_value(value), location)
    directed = graph.get("directed")
    if isinstance(settings := graph.get("options"), dict) and "type" in settings:  # graphology
        directed = settings["type"] != "undirected"
    unused_keys = (k for k, v in graph.items() if v and k not in (*_USED_KEYS, edge_key))
    collector.notes += make_unused_note("keys", unused_keys)
    declared_directed = None if directed is None else directed not in (False, "false")
    return collector.build_edge_source(
        name, "node-link JSON", declared_directed, prefer_labels=False
    )


def _parse_document(text: TextFile, options: ReadOptions) -> dict[str, Any]:
    name, content = text.file.name, read_content(text, options)
    options.reserve_bytes(name, 16 * len(content))
    try:
        document = json.loads(content)
    except json.JSONDecodeError as error:
        if error.msg == "Extra data":
            raise InputError(f"{name} is JSON Lines. {_TABLE_HINT}.") from None
        raise make_line_error(name, error.lineno, f"the JSON is invalid ({error.msg})") from None
    except (RecursionError, ValueError) as error:
        raise InputError(f"Cannot read {name} as JSON: {error}.") from None
    return document if isinstance(document, dict) else {}


def _flatten_records(records: Any, key: str, name: str) -> list[dict[str, Any]]:
    """Return the objects in `records`, each merged with its nested object of attributes."""
    if not isinstance(records, list) or not all(isinstance(record, dict) for record in records):
        raise InputError(f"In {name}, {key!r} must be a list of objects.")
    for index, record in enumerate(records):
        for nested_key in ("data", "attributes"):
            if isinstance(record.get(nested_key), dict):
                records[index] = record = record.pop(nested_key) | record
    return records


def _format_value(value: Any) -> str:
    """Return `value` as text. After a D3 simulation, an endpoint is the node's object."""
    value = value.get("id") if isinstance(value, dict) else value
    return "" if value is None else str(tuple(value) if isinstance(value, list) else value)
