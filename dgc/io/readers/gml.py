"""Reader of GML files. It accepts duplicate edges, which NetworkX's reader rejects."""

import codecs
import html
import re

from dgc.errors import InputError
from dgc.graph.edge_source import EdgeSource
from dgc.io.readers.delimited import line_blocks
from dgc.io.readers.delimited.line_blocks import TextFile, count_lines, make_line_error, quote_value
from dgc.io.readers.options import ReadOptions
from dgc.io.readers.vertex_declarations import GraphCollector

_WORD = r"""[^\s\[\]"]++"""
#: One token. As a fast path, a complete edge with at most one attribute is a single token.
_TOKEN = re.compile(
    rf"""\s*+(?:
        (?P<edge>edge\s*+\[\s*+source\s++({_WORD})\s++target\s++({_WORD})
            (?:\s++(\w++)\s++({_WORD}))?\s*+\])
      | (?P<open>[^\W\d][\w.-]*+)\s*+\[
      | (?P<key>[^\W\d][\w.-]*+)(?:\s*+"(?P<string>[^"]*+)"|\s++(?P<word>{_WORD}))
      | (?P<close>\])
      | (?P<comment>\#[^\r\n]*+)
      | (?P<invalid>\S{{1,60}})
      | \Z
    )""",
    re.X,
)
#: The semicolon is required, because `&copy=1` in a URL is not a character reference.
_CHARACTER_REFERENCE = re.compile(r"&#?\w{1,10};")
#: The value and the character offset of each attribute of a node or an edge.
type _Attributes = dict[str, tuple[str, int]]


def read_gml(text: TextFile, options: ReadOptions) -> EdgeSource:
    name, content = text.file.name, read_content(text, options)

    def make_error(offset: int, cause: str) -> InputError:
        return make_line_error(name, count_lines(content[:offset].encode()) + 1, cause)

    collector = GraphCollector(options, make_error)
    path: list[str] = []
    attributes: _Attributes = {}
    directed, graph_count, element_offset = False, 0, 0
    for token in _TOKEN.finditer(content):
        offset = token.end()
        match token.lastgroup:
            case "edge" if path == ["graph"]:
                source, target, key, value = token.group(2, 3, 4, 5)
                collector.add_edge(source, target, -1, offset)
                if key:
                    collector.set_edge_attribute(key, value, offset)
            case "string" | "word" as value_type:
                key, value = token["key"], token[value_type]
                if len(path) == 2:
                    attributes[key] = _unescape_text(value) if "&" in value else value, offset
                elif path == ["graph"] and key.lower() == "directed":
                    directed = value.lower() not in ("0", "false")
            case "open":
                path.append(token["open"].lower())
                graph_count += path == ["graph"]
                if len(path) > line_blocks.MAX_NESTING:
                    raise make_error(offset, line_blocks.DEEP_NESTING_MESSAGE)
                if graph_count > 1:
                    raise make_error(offset, "the file contains more than one graph")
                if len(path) == 2:
                    attributes, element_offset = {}, offset
            case "close":
                if not path:
                    raise make_error(offset, "the closing bracket is unmatched")
                if len(path) == 2 and path[0] == "graph":
                    _add_element(collector, path[1], attributes, element_offset)
                path.pop()
            case "invalid":
                cause = f"expected a key and a value, got {quote_value(token['invalid'])}"
                raise make_error(offset, cause)
    if path:
        cause = f"the file is truncated inside {quote_value(path[-1])}"
        raise make_error(len(content.rstrip()), cause)
    return collector.build_edge_source(name, "GML", directed, prefer_labels=True)


def read_content(text: TextFile, options: ReadOptions) -> str:
    """Return the entire text. It is read in chunks, because it may be a single line."""
    data = bytearray()
    options.reserve_bytes(text.file.name, 4 * text.file.estimated_size)
    for chunk in text.iter_chunks():
        data += chunk
        options.reserve_bytes(text.file.name, 3 * len(data))
    return text.validate_text(0, data).removeprefix(codecs.BOM_UTF8).decode()


def _unescape_text(value: str) -> str:
    return _CHARACTER_REFERENCE.sub(lambda match: html.unescape(match[0]), value)


def _add_element(collector: GraphCollector, tag: str, attributes: _Attributes, offset: int) -> None:
    def pop_value(key: str) -> str:
        return attributes.pop(key, ("", offset))[0]

    if tag == "node":
        index = collector.add_vertex(pop_value("id"), offset)
        for key, (value, value_offset) in attributes.items():
            collector.set_vertex_attribute(index, key, value, value_offset)
    elif tag == "edge":
        collector.add_edge(pop_value("source"), pop_value("target"), -1, offset)
        for key, (value, value_offset) in attributes.items():
            collector.set_edge_attribute(key, value, value_offset)
