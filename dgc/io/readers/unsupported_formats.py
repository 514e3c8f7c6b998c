"""Recognition of formats that dgc does not read, which would otherwise be misread as edge lists."""

import re

from dgc.errors import InputError
from dgc.io.readers.input_files import InputFile


def _format_conversion_hint(function: str) -> str:
    return f"Read it with {function}, and pass the graph to `dgc.load` or save it as GraphML"


_GEPHI_HINT = "Open it in Gephi, and export it as GraphML"
_DOT_COMMENTS = rb"(?:\s++|/\*(?s:.*?)\*/|(?://|#).*+)*+"
#: The description with a hint, the content signature and the suffixes of each format.
_FORMATS: list[tuple[str, bytes | None, tuple[str, ...]]] = [
    (
        "a pickle, which can execute code. Unpickle it first, if you trust it",
        rb"\x80[\x02-\x05]",
        (),
    ),
    (
        "an Arrow file. Pass the table that pyarrow reads from it, or save it as Parquet",
        rb"ARROW1\0",
        (),
    ),
    ("an ORC or Avro file. Save the table as Parquet", rb"ORC[\x00-\x08\n\x11]|Obj\x01", ()),
    ("an SQLite database. Export the edge table as CSV", rb"SQLite format 3\0", ()),
    (
        "an R data file. Save the graph with igraph's write_graph as GraphML",
        rb"RD[XA]\d\n|X\n\0",
        (),
    ),
    ("a graph-tool file. Save the graph as GraphML", rb"\xe2\x9b\xbe gt", ()),
    ("a web page. Download the file that it links to", rb"(?i)\s*<(!doctype html|html)", ()),
    (
        "an XGMML file. Export the network from Cytoscape as GraphML",
        rb"\s*<(?s:.*?)/XGMML",
        (".xgmml",),
    ),
    ("a Git LFS pointer. Fetch its content with `git lfs pull`", rb"version https://git-lfs", ()),
    (
        "a DOT file. " + _format_conversion_hint("networkx.nx_pydot.read_dot"),
        rb"(?i)" + _DOT_COMMENTS + rb'(strict\s+)?(di)?graph(\s+("[^"]*"|[\w.]+))?\s*\{(?![\'}])',
        (),
    ),
    (f"a GDF file. {_GEPHI_HINT}", rb"(?i)\s*nodedef>", ()),
    (f"a Netdraw VNA file. {_GEPHI_HINT}", rb"(?i)\s*\*(node|tie) (data|properties)", ()),
    (f"a Tulip file. {_GEPHI_HINT}", rb'\s*\(tlp "', ()),
    (
        "a UCINET DL file. " + _format_conversion_hint("igraph.Graph.Read_DL"),
        rb"(?i)\s*dl[\s,]+(n[rcm]?\s*=|n[rcm]?\s+\d+\s+(format|labels|data|n[rcm])|format\s*=)",
        (),
    ),
    (
        "an LGL file. " + _format_conversion_hint("igraph.Graph.Read_Lgl"),
        rb"(?=.*\n[^#]* \d+\.\d)(# \S+\n([^\s#.]+ [\d.e+-]+\n)++){2}",
        (".lgl",),
    ),
    ("a LEDA file. " + _format_conversion_hint("networkx.read_leda"), rb"(#.*\n)*LEDA\.GRAPH", ()),
    (
        "a graph6 or sparse6 file. "
        + _format_conversion_hint("networkx.read_graph6 or read_sparse6"),
        rb">>(graph|sparse)6<<",
        (".g6", ".s6"),
    ),
    (
        "a multiline adjacency list. " + _format_conversion_hint("networkx.read_multiline_adjlist"),
        rb"(#.*\n)*+(.+[ ,\t]0\n)*+[^{\n]+[ ,\t]\d+\n[^ ,\t\n]+[ ,\t]\{['\"}]",
        (".multiline_adjlist",),
    ),
    ("a Trivial Graph Format file. Open it in yEd, and save it as GraphML", None, (".tgf",)),
    (
        "an hMETIS file. Remove its header and any weights, and pass --format hyperedges",
        None,
        (".hgr",),
    ),
    ("a Harwell-Boeing file. Download or save the matrix as Matrix Market", None, (".hb", ".rb")),
]


def reject_unsupported_format(file: InputFile, *heads: bytes) -> None:
    """Raise InputError if the file's suffix or one of `heads` identifies such a format."""
    for description, signature, suffixes in _FORMATS:
        if file.suffix in suffixes or (
            signature and any(re.match(signature, head) for head in heads)
        ):
            raise InputError(f"{file.name} is {description}.")
