"""Streaming readers of GraphML and GEXF. They neither expand entities nor fetch external DTDs."""

from abc import ABC, abstractmethod
from functools import partial
from xml.parsers import expat

from dgc.errors import InputError
from dgc.graph.edge_source import EdgeSource
from dgc.io.readers.delimited import line_blocks
from dgc.io.readers.delimited.line_blocks import MAX_LINE_BYTES, TextFile, make_line_error
from dgc.io.readers.options import ReadOptions
from dgc.io.readers.vertex_declarations import GraphCollector

_DIRECTIONS = {"true": 1, "1": 1, "directed": 1, "false": 0, "0": 0, "undirected": 0, "mutual": 0}
_TIME_ATTRIBUTES = {"start", "end", "startopen", "endopen", "timestamp"}


class _XmlReader(ABC):
    """The base parser of both formats: nodes and edges, with attributes declared by key."""

    def __init__(self, text: TextFile, options: ReadOptions) -> None:
        self.text, self.options = text, options
        self.parser = expat.ParserCreate(None if text.is_utf8 else "utf-8")
        self.collector = GraphCollector(options, partial(make_line_error, text.file.name))
        self.directed: bool | None = None
        #: The name of each attribute, by domain ("node", "edge" or "all") and key.
        self.attribute_names: dict[tuple[str, str], str] = {}
        #: The domain and the key of the current attribute declaration or value.
        self.domain = self.key = ""
        #: The tag and the vertex index (-1 unless it is a node) of each open element.
        self._stack: list[tuple[str, int]] = []
        self._has_graph = False
        self._captured_text: str | None = None

    def read_graph(self, format_name: str) -> EdgeSource:
        parser, name, byte_count = self.parser, self.text.file.name, 0
        parser.StartElementHandler = self._start_element
        parser.EndElementHandler = self._end_element
        parser.EntityDeclHandler = self._reject_entity
        parser.buffer_text = True
        self.options.reserve_bytes(name, 2 * self.text.file.estimated_size)
        try:
            for chunk in self.text.iter_chunks():
                parser.Parse(chunk if byte_count else chunk.lstrip())
                byte_count += len(chunk)
                if byte_count - parser.CurrentByteIndex > MAX_LINE_BYTES:
                    cause = f"a tag is longer than the limit of {MAX_LINE_BYTES >> 20} MiB"
                    raise self._make_error(cause)
                self.options.reserve_bytes(name, byte_count // 2)
            parser.Parse(b"", True)
        except InputError:
            raise
        except expat.ExpatError as error:
            cause = f"the XML is not well-formed ({expat.ErrorString(error.code)})"
            raise self._make_error(cause) from None
        except (LookupError, ValueError) as error:
            raise self._make_error(f"{error}. Set the encoding with --encoding") from None
        return self.collector.build_edge_source(name, format_name, self.directed, False)

    def _make_error(self, cause: str) -> InputError:
        return make_line_error(self.text.file.name, self.parser.CurrentLineNumber, cause)

    def _reject_entity(self, name: str, *_: object) -> None:
        raise self._make_error(f"the XML entity {line_blocks.quote_value(name)} is not allowed")

    def _start_element(self, tag: str, attributes: dict[str, str]) -> None:
        if len(self._stack) >= line_blocks.MAX_NESTING:
            raise self._make_error(line_blocks.DEEP_NESTING_MESSAGE)
        tag, index, line_number = tag.rpartition(":")[2], -1, self.parser.CurrentLineNumber
        if tag == "edge":
            edge_type = attributes.get("directed") or attributes.get("type", "")
            source, target = attributes.get("source", ""), attributes.get("target", "")
            self.collector.add_edge(source, target, _DIRECTIONS.get(edge_type, -1), line_number)
            if "weight" in attributes:
                self.collector.set_edge_attribute("weight", attributes["weight"], line_number)
        elif tag == "node":
            index = self.collector.add_vertex(attributes.get("id", ""), line_number)
            if "label" in attributes:
                self.collector.set_vertex_attribute(
                    index, "label", attributes["label"], line_number
                )
        elif tag == "graph" and len(self._stack) == 1:
            if self._has_graph:
                raise self._make_error("the file contains more than one graph")
            self._has_graph = True
            edge_type = attributes.get("edgedefault") or attributes.get("defaultedgetype", "")
            if edge_type in _DIRECTIONS:
                self.directed = bool(_DIRECTIONS[edge_type])
            if attributes.get("mode") == "dynamic":
                self.collector.notes += ("times are unused, so the edges of all times are merged",)
        elif tag == "hyperedge":
            raise self._make_error("hyperedges are not supported")
        elif tag == "default":
            self.capture_text()
        else:
            self.handle_element(tag, attributes)
        self._stack.append((tag, index))

    def _end_element(self, _: str) -> None:
        tag = self._stack.pop()[0]
        if self._captured_text is not None and tag in ("data", "default"):
            value, self._captured_text = self._captured_text, None
            self.parser.CharacterDataHandler = None
            if tag == "data":
                self.set_attribute(1, self.key, value)
                return
            attribute = self.attribute_names.get((self.domain, self.key), "")
            if self.domain in ("edge", "all"):
                self.collector.edge_defaults[attribute] = value
            if self.domain in ("node", "all"):
                self.collector.vertex_defaults[attribute] = value

    def capture_text(self) -> None:
        """Accumulate the character data of the current element until its end tag."""
        self._captured_text = ""
        self.parser.CharacterDataHandler = self._append_text

    def _append_text(self, characters: str) -> None:
        if self._captured_text is not None and len(self._captured_text) <= line_blocks.MAX_ID_BYTES:
            self._captured_text += characters

    def set_attribute(self, depth: int, key: str, value: str) -> None:
        """Set an attribute of the node or edge that is `depth` levels up the element stack."""
        tag, index = self._stack[-depth] if len(self._stack) >= depth else ("", -1)
        name = self.attribute_names.get((tag, key)) or self.attribute_names.get(("all", key), key)
        if tag == "edge":
            self.collector.set_edge_attribute(name, value, self.parser.CurrentLineNumber)
        elif tag == "node":
            self.collector.set_vertex_attribute(index, name, value, self.parser.CurrentLineNumber)

    @abstractmethod
    def handle_element(self, tag: str, attributes: dict[str, str]) -> None:
        """Process the start tag of a format-specific element."""


class _GraphmlReader(_XmlReader):
    def handle_element(self, tag: str, attributes: dict[str, str]) -> None:
        if tag == "data":
            self.key = attributes.get("key", "")
            self.capture_text()
        elif tag == "key":
            self.domain, self.key = attributes.get("for", "all"), attributes.get("id", "")
            self.attribute_names[self.domain, self.key] = attributes.get("attr.name", self.key)


class _GexfReader(_XmlReader):
    def __init__(self, text: TextFile, options: ReadOptions) -> None:
        super().__init__(text, options)
        self.directed = False
        #: The first value of each dynamic attribute of the current edge.
        self._dynamic_values: dict[str, str] = {}

    def handle_element(self, tag: str, attributes: dict[str, str]) -> None:
        if tag == "attvalue":
            key = attributes.get("for") or attributes.get("id", "")
            is_dynamic = not _TIME_ATTRIBUTES.isdisjoint(attributes)
            if is_dynamic and len(self._stack) > 1 and self._stack[-2][0] == "edge":
                self._check_constant_attribute(key, attributes.get("value", ""))
            self.set_attribute(2, key, attributes.get("value", ""))
        elif tag == "attvalues":
            self._dynamic_values.clear()
        elif tag == "attributes":
            self.domain = attributes.get("class", "")
        elif tag == "attribute":
            self.key = attributes.get("id", "")
            self.attribute_names[self.domain, self.key] = attributes.get("title", self.key)

    def _check_constant_attribute(self, key: str, value: str) -> None:
        """Make the attribute `key` invalid as a weight if the current edge has another value."""
        if self._dynamic_values.setdefault(key, value) != value:
            cause = "the weight changes over time. Export one time interval, or pass --weight none"
            name, line_number = (
                self.attribute_names.get(("edge", key), key),
                self.parser.CurrentLineNumber,
            )
            self.collector.weight_errors.setdefault(name, (line_number, cause))


def read_graphml(text: TextFile, options: ReadOptions) -> EdgeSource:
    return _GraphmlReader(text, options).read_graph("GraphML")


def read_gexf(text: TextFile, options: ReadOptions) -> EdgeSource:
    return _GexfReader(text, options).read_graph("GEXF")
