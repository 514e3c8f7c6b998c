"""Graphs with declared vertices, as in GraphML, GML, GEXF, Pajek, NetworkX and igraph."""

import math
from array import array
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dgc.errors import InputError
from dgc.graph.edge_source import EdgeBatch, EdgeSource, split_into_parts
from dgc.io.readers.delimited.column_names import find_weight_columns
from dgc.io.readers.delimited.line_blocks import LONG_ID_MESSAGE, MAX_ID_BYTES, quote_value
from dgc.io.readers.delimited.number_parsing import is_number
from dgc.io.readers.matrices import parse_ids
from dgc.io.readers.options import ReadOptions
from dgc.io.readers.report_notes import make_unused_note

#: The vertex attributes in which NetworkX and igraph store the sides of a two-mode graph.
SIDE_ATTRIBUTES = ("bipartite", "type")
_SIDE_VALUES = {"0": False, "1": True, "false": False, "true": True, "0.0": False, "1.0": True}


@dataclass(frozen=True)
class DeclaredGraph:
    """Vertex ids in declaration order, and edges between their indices."""

    name: str
    format_name: str
    ids: np.ndarray
    edges: EdgeBatch
    #: One value for all edges, one value per edge, or None if undeclared.
    directed: bool | np.ndarray | None
    weight_name: str | None = None
    #: One Boolean per vertex, or None if the sides are undeclared.
    is_second_side: np.ndarray | None = None
    notes: tuple[str, ...] = ()

    def to_edge_source(self, options: ReadOptions, declared_by: str = "file") -> EdgeSource:
        if options.has_endpoint_column:
            raise InputError(f"{self.name} has no columns to select with --source or --target.")
        if not len(self.ids):
            raise InputError(f"There are no vertices in {self.name}.")
        edges = self.edges._replace(weight=None) if options.unweighted else self.edges
        declared_directed, notes, format_name = self.directed, self.notes, self.format_name
        if isinstance(declared_directed, np.ndarray):
            is_arc, declared_directed = (
                declared_directed,
                bool(declared_directed.any()) if len(declared_directed) else None,
            )
            if declared_directed and not is_arc.all() and options.directed is not False:
                edges = _add_reverse_arcs(edges, ~is_arc)
                notes += ("it mixes arcs with undirected edges, each of which counts as two arcs",)
        directed, reason = options.resolve_direction(declared_directed, declared_by)
        vertices: tuple[np.ndarray, ...] = (np.arange(len(self.ids)),)
        if (sides := self._resolve_sides(edges, bool(directed), options.bipartite)) is not None:
            source, target, weight = edges[:3]
            is_reversed = sides[source]
            source, target = (
                np.where(is_reversed, target, source),
                np.where(is_reversed, source, target),
            )
            edges = EdgeBatch(source, target, weight)
            vertices = np.flatnonzero(~sides), np.flatnonzero(sides)
        if self.weight_name and edges.weight is not None:
            format_name += f", weights from {quote_value(self.weight_name)}"
        return EdgeSource(
            split_into_parts(edges),
            format_name,
            directed=directed,
            direction_reason=reason,
            bipartite=sides is not None,
            sums_repeats=edges.weight is not None,
            vertices=vertices,
            expected_records=len(edges.source),
            notes=notes,
            names=self.ids[np.concatenate(vertices)],
        )

    def _resolve_sides(
        self, edges: EdgeBatch, directed: bool, bipartite: bool | None
    ) -> np.ndarray | None:
        """Return the second-side mask, or None if the graph is to be read as one-mode."""
        if bipartite is False or (self.is_second_side is None and not bipartite):
            return None
        if (sides := self.is_second_side) is None:
            sides = np.zeros(len(self.ids), bool)
            sides[edges.target] = True
        elif directed and sides[edges.source].all():
            sides = ~sides
        has_invalid_edge = (sides[edges.source] == sides[edges.target]).any()
        has_invalid_arc = directed and sides[edges.source].any()
        if 0 < sides.sum() < len(sides) and not (has_invalid_edge or has_invalid_arc):
            return sides
        if bipartite:
            raise InputError(
                f"Cannot read {self.name} as two-mode: not all edges lead from one side to the "
                "other. Set the vertex attribute 'bipartite' to 0 or 1, and drop any directions "
                "with --undirected."
            )
        return None


def reject_column_options(options: ReadOptions, name: str) -> None:
    """Raise InputError if `options` select a column, since the file `name` has none."""
    if options.has_endpoint_column or options.weight_name:
        raise InputError(f"{name} has no columns to select with --source, --target or --weight.")


def _add_reverse_arcs(edges: EdgeBatch, mask: np.ndarray) -> EdgeBatch:
    source, target, weight = edges[:3]
    mask = mask & (source != target)
    weight = None if weight is None else np.r_[weight, weight[mask]]
    return EdgeBatch(np.r_[source, target[mask]], np.r_[target, source[mask]], weight)


def parse_sides(values: Iterable[Any]) -> np.ndarray | None:
    """Convert a vertex attribute to a second-side mask. Return None unless it is Boolean."""
    sides = [_SIDE_VALUES.get(str(value).strip().lower()) for value in values]
    return None if None in sides or not sides else np.array(sides)


def select_weight_attribute(keys: Sequence[str], options: ReadOptions, name: str) -> str | None:
    """Return the weight among the edge attributes `keys`, or None for an unweighted graph."""
    if options.weight_name not in (None, *keys):
        raise InputError(f"No edge in {name} has the attribute {options.weight_name!r}.")
    default_keys = (keys[index] for index in find_weight_columns(keys))
    return None if options.unweighted else options.weight_name or next(default_keys, None)


def select_ids(
    attributes: dict[str, list[Any]], candidates: Sequence[str], options: ReadOptions, name: str
) -> tuple[list[Any], tuple[str, ...]]:
    """Return the first unique attribute among `candidates`, else "id", and the report's notes."""

    def is_unique(key: str) -> bool:
        values = attributes.get(key, [""])
        return "" not in values and None not in values and len(set(values)) == len(values)

    if options.ids is not None:
        if not is_unique(options.ids):
            raise InputError(f"Not every vertex in {name} has a unique {options.ids!r}.")
        return attributes[options.ids], ()
    if key := next(filter(is_unique, candidates), None):
        note = f"ids are the vertices' {key}s (see --ids)"
        return attributes[key], () if attributes[key] == attributes["id"] else (note,)
    key = next((key for key in candidates if key in attributes), None)
    return attributes["id"], (f"ids are numbers, as {key}s repeat or are missing",) if key else ()


class GraphCollector:
    """Accumulates vertices and edges. A `location` is the line or offset for `make_error`."""

    def __init__(self, options: ReadOptions, make_error: Callable[[int, str], InputError]) -> None:
        self.options, self.make_error = options, make_error
        self.edge_defaults: dict[str, str] = {}
        self.vertex_defaults: dict[str, str] = {}
        self.notes: tuple[str, ...] = ()
        #: The cause of the error, and its location, if an attribute is selected as the weight.
        self.weight_errors: dict[str, tuple[int, str]] = {}
        #: The index of each vertex key, in order of first reference.
        self._index_by_key: dict[str, int] = {}
        self._declaration_order: list[int] = []
        self._undeclared_locations: dict[int, int] = {}
        self._endpoints, self._directions = array("q"), array("b")
        self._retained_attributes = {"name", "label", *SIDE_ATTRIBUTES, options.ids}
        self._vertex_attributes: dict[str, dict[int, str]] = {}
        self._is_weight: dict[str, bool] = {}
        #: The edge indices and values of each attribute that may be the weight.
        self._weights: dict[str, tuple[array[int], array[float]]] = {}

    def add_vertex(self, key: str, location: int) -> int:
        index = (
            self._index_by_key[key] if key in self._index_by_key else self._add_key(key, location)
        )
        if self._undeclared_locations.pop(index, None) is None:
            raise self.make_error(location, f"the vertex {quote_value(key)} is declared twice")
        self._declaration_order.append(index)
        return index

    def set_vertex_attribute(self, index: int, attribute: str, value: str, location: int) -> None:
        values = self._vertex_attributes.setdefault(attribute, {})
        if attribute in self._retained_attributes:
            if len(value) > MAX_ID_BYTES:
                raise self.make_error(location, LONG_ID_MESSAGE)
            values[index] = value

    def add_edge(self, source: str, target: str, direction: int, location: int) -> None:
        """Add an edge. `direction` is 1 (directed), 0 (undirected) or -1 (the graph's default)."""
        index_by_key, endpoints = self._index_by_key, self._endpoints
        endpoints.append(
            index_by_key[source] if source in index_by_key else self._add_key(source, location)
        )
        endpoints.append(
            index_by_key[target] if target in index_by_key else self._add_key(target, location)
        )
        self._directions.append(direction)

    def set_edge_attribute(self, attribute: str, value: str, location: int) -> None:
        """Record an attribute of the most recent edge, if it may be the weight."""
        if self._register_edge_attribute(attribute):
            edge_indices, values = self._weights[attribute]
            edge_indices.append(len(self._directions) - 1)
            values.append(self._parse_weight(attribute, value, location))

    def _register_edge_attribute(self, attribute: str) -> bool:
        """Return whether `attribute` may be the weight."""
        if attribute not in self._is_weight:
            is_requested = attribute == self.options.weight_name
            self._is_weight[attribute] = is_requested or bool(find_weight_columns([attribute]))
            if self._is_weight[attribute]:
                self._weights[attribute] = array("q"), array("d")
        return self._is_weight[attribute]

    def _parse_weight(self, attribute: str, value: str, location: int) -> float:
        try:
            if math.isfinite(weight := float(value)):
                return weight
        except ValueError:
            pass
        cause = f"the weight {quote_value(value)} is not a finite number"
        self.weight_errors.setdefault(attribute, (location, cause))
        return math.nan

    def _add_key(self, key: str, location: int) -> int:
        if not key or len(key) > MAX_ID_BYTES:
            raise self.make_error(location, LONG_ID_MESSAGE if key else "an id is missing")
        index = self._index_by_key[key] = len(self._index_by_key)
        self._undeclared_locations[index] = location
        return index

    def build_edge_source(
        self, name: str, format_name: str, directed: bool | None, prefer_labels: bool
    ) -> EdgeSource:
        """Return the edges. With `prefer_labels`, unique labels or names replace keys as ids."""
        keys, order = list(self._index_by_key), self._declaration_order
        for index, location in self._undeclared_locations.items():
            cause = f"an edge refers to {quote_value(keys[index])}, which is not declared"
            raise self.make_error(location, cause)
        source, target = np.argsort(order)[np.array(self._endpoints, np.int64).reshape(-1, 2).T]
        directions = np.array(self._directions, np.int8)
        is_arc = np.where(directions < 0, bool(directed), directions > 0)
        vertex_keys = list({**self._vertex_attributes, **self.vertex_defaults})
        attributes = {
            k: self._get_vertex_values(k) for k in vertex_keys if k in self._retained_attributes
        }
        attributes["id"] = [keys[index] for index in order]
        has_generated_keys = all(key == f"n{index}" for index, key in enumerate(attributes["id"]))
        candidates = ["label", "name"] if prefer_labels else ["name"] if has_generated_keys else []
        ids, notes = select_ids(attributes, candidates, self.options, name)
        side_key = next((key for key in SIDE_ATTRIBUTES if key in attributes), "")
        sides = parse_sides(attributes.get(side_key, ()))
        weight_name, weight = self._select_weights(name)
        unused_keys = (
            key
            for key in vertex_keys
            if attributes.get(key) != ids and (key != side_key or sides is None)
        )
        notes += make_unused_note("vertex attributes", unused_keys, "--ids")
        unused_keys = (key for key in self._is_weight if key != weight_name)
        notes += make_unused_note("edge attributes", unused_keys, "--weight") + self.notes
        edges = EdgeBatch(source, target, weight)
        declared_directed = is_arc if (directions >= 0).any() else directed
        return DeclaredGraph(
            name, format_name, parse_ids(ids), edges, declared_directed, weight_name, sides, notes
        ).to_edge_source(self.options)

    def _get_vertex_values(self, attribute: str) -> list[str]:
        values = self._vertex_attributes.get(attribute, {})
        default = self.vertex_defaults.get(attribute, "")
        return [values.get(index, default) for index in self._declaration_order]

    def _select_weights(self, name: str) -> tuple[str | None, np.ndarray | None]:
        numeric_defaults = [
            key for key, text in self.edge_defaults.items() if is_number(text.strip())
        ]
        for key in self.edge_defaults:
            self._register_edge_attribute(key)
        # An attribute such as "value" or "score" is not a weight if none of its values is numeric.
        explicit_keys = "weight", self.options.weight_name, *numeric_defaults
        keys = [
            k for k, (_, v) in self._weights.items() if k in explicit_keys or not np.isnan(v).all()
        ]
        if (attribute := select_weight_attribute(keys, self.options, name)) is None:
            return None, None
        default = self._parse_weight(attribute, self.edge_defaults.get(attribute, "1"), 1)
        if attribute in self.weight_errors:
            raise self.make_error(*self.weight_errors[attribute])
        edge_indices, values = self._weights[attribute]
        weight = np.full(len(self._directions), default)
        weight[np.array(edge_indices, np.int64)] = values
        return attribute, weight
