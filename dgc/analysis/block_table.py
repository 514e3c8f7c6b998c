"""The result of `dgc.describe_blocks`."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from dgc.errors import InputError
from dgc.summary.html_repr import format_cell, render_table_html

if TYPE_CHECKING:
    from dgc.analysis.attribute_enrichment import Enrichment
    from dgc.summary.summary import Summary

#: The maximum number of rows in the `repr` of a `BlockTable`.
_MAX_ROWS = 12


class Connection(NamedTuple):
    """A neighboring block, its fraction of this block's edge weight, and the pair's density."""

    block: int
    share: float
    density: float

    def __str__(self) -> str:
        percentage = f"{self.share:.0%}" if self.share >= 0.01 else "under 1%"
        return f"{self.block} ({percentage})"


class BlockRow(NamedTuple):
    """One row of a `BlockTable`."""

    block: int
    size: int
    #: The mean entry within the block.
    density: float
    #: The mean weighted degree of its vertices, or out-degree if the graph is directed.
    degree: float
    #: The fraction of its edge weight that is internal.
    inside: float
    ties: tuple[Connection, ...]
    #: Vertex ids by decreasing overlap. Empty if `graph` is None.
    typical: tuple[Any, ...]
    #: Empty if `attributes` is None.
    traits: tuple[Enrichment, ...]


@dataclass(frozen=True, eq=False, repr=False)
class BlockTable:
    """The result of `dgc.describe_blocks`: `table[r]` is the row of block r.

    Attributes
    ----------
    rows : each has `block`, `size`, `density`, `degree`, `inside`, `ties`, `typical` and `traits`
    overlap : the similarity of each vertex's observed and expected edges per block, from 0 to 1
    misfit : a lower confidence bound on 1 - overlap, which discounts low-degree vertices

    Examples
    --------
    >>> import dgc, numpy as np
    >>> cliques = np.kron(np.eye(2), np.ones((5, 5))) - np.eye(10)
    >>> table = dgc.summarize(cliques, [0] * 6 + [1] * 4).blocks(cliques)
    >>> table[0].typical, table.worst(1)["id"].tolist()
    ((0, 1, 2), [5])
    """

    summary: Summary
    rows: tuple[BlockRow, ...]
    overlap: np.ndarray | None = None
    misfit: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, block: int) -> BlockRow:
        return self.rows[block]

    def worst(self, count: int = 10) -> dict[str, np.ndarray]:
        """Return the `count` worst-fitting vertices, as `id`, `block`, `overlap` and `misfit`."""
        if self.overlap is None or self.misfit is None:
            raise InputError("worst() requires edges. Pass the graph to `dgc.describe_blocks`.")
        order = np.argsort(-self.misfit, kind="stable")[: max(count, 0)]
        columns = {"id": self.summary.ids, "block": self.summary.labels}
        columns |= {"overlap": self.overlap, "misfit": self.misfit}
        return {name: column[order] for name, column in columns.items()}

    def columns(self) -> dict[str, np.ndarray]:
        """Return the table as a dict of columns, with each tuple joined into a string."""
        columns = {}
        for name, cells in zip(BlockRow._fields, zip(*self.rows, strict=True), strict=True):
            if not isinstance(cells[0], tuple):
                columns[name] = np.array(cells)
            elif any(cells):
                joined_cells = ["; ".join(map(str, items)) for items in cells]
                columns[name] = np.array(joined_cells, np.dtypes.StringDType())
            if name == "size" and self.summary.names is not None:
                columns["label"] = self.summary.names
            if name == "size" and self.summary.next_level is not None:
                columns["parent"] = self.summary.parents
        return columns

    def to_pandas(self) -> Any:
        """Return `columns` as a pandas DataFrame."""
        from dgc.summary.export import make_data_frame

        return make_data_frame(self.columns())

    def __repr__(self) -> str:
        lines = format_table({name: cells[:_MAX_ROWS] for name, cells in self.columns().items()})
        footer = [f"and {len(self) - _MAX_ROWS:,} more"] * (len(self) > _MAX_ROWS)
        return "\n".join([f"<BlockTable: {len(self):,} blocks>", *lines, *footer])

    def _repr_html_(self) -> str:
        return render_table_html(self, self.columns())


def format_table(columns: dict[str, np.ndarray]) -> list[str]:
    """Return `columns` as lines of text, with numeric columns right-aligned."""
    padded_columns = []
    for name, values in columns.items():
        cells = [name, *map(format_cell, values)]
        pad = str.rjust if values.dtype.kind in "iuf" else str.ljust
        width = max(map(len, cells))
        padded_columns.append([pad(text, width) for text in cells])
    return ["  ".join(row).rstrip() for row in zip(*padded_columns, strict=True)]
