"""Group the customers and products in a CSV export of a spreadsheet, without preprocessing."""

import tempfile
from pathlib import Path

import numpy as np

import dgc

rng = np.random.default_rng(0)
segments, categories = np.arange(300) % 3, np.arange(90) % 3
purchases = np.argwhere(
    rng.random((300, 90)) < np.where(segments[:, None] == categories, 0.4, 0.02)
)
rows = [
    f"2024-03-{rng.integers(1, 29):02};{customer + 1};{item + 1}" for customer, item in purchases
]

with tempfile.TemporaryDirectory() as directory:
    export_path = Path(directory, "orders.csv")
    lines = ["Orders in March;;", ";;", "Date;Customer ID;Product ID", *rows]
    export_path.write_text("\r\n".join(lines), encoding="utf-8-sig", newline="")
    try:
        graph = dgc.load(export_path)
    except dgc.InputError as error:
        # Customers and products are both numbered from 1, so the ids are ambiguous.
        print(error, end="\n\n")
        graph = dgc.load(export_path, bipartite=True)

print(graph.report, end="\n\n")
summary = dgc.compress(graph)
print(summary)
print(summary.to_arrow().group_by(["side", "block"]).aggregate([("id", "count")]).to_pylist())
