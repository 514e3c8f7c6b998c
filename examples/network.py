"""Fit blocks to an edge list, describe and plot them, and export them for Gephi or igraph.

The network is a company's simulated email, so the true partition is known: three teams that write
mostly among themselves, managers who write to everyone, and customers who write only to support.
Customers never write to each other, so assortative community detection would miss them.

Pass a directory as the argument to keep the outputs.
"""

import csv
import sys
import tempfile
from pathlib import Path

import numpy as np

import dgc

ROLE_SIZES = {"engineer": 240, "designer": 120, "support": 80, "manager": 30, "customer": 530}
EDGE_PROBABILITIES = [
    [0.10, 0.01, 0.01, 0.08, 0.00],
    [0.01, 0.20, 0.01, 0.15, 0.00],
    [0.01, 0.01, 0.25, 0.10, 0.10],
    [0.08, 0.15, 0.10, 0.80, 0.00],
    [0.00, 0.00, 0.10, 0.00, 0.00],
]


def write_inputs(directory: Path) -> None:
    """Write the edge list mail.csv and the attribute table people.csv."""
    planted = dgc.generate(
        sum(ROLE_SIZES.values()),
        matrix=EDGE_PROBABILITIES,
        shares=list(ROLE_SIZES.values()),
        output=directory / "mail.csv",
    )
    roles = np.array(list(ROLE_SIZES))[planted.labels]
    years = np.random.default_rng(0).gamma(3, np.where(roles == "manager", 4, 1)).round(1)
    with open(directory / "people.csv", "w", newline="") as file:
        rows = zip(range(len(roles)), roles, years, strict=True)
        csv.writer(file).writerows([("id", "role", "years"), *rows])


def analyze_network(directory: Path) -> None:
    graph = dgc.load(directory / "mail.csv")
    summary = dgc.compress(graph)
    print(graph, summary, sep="\n")

    table = summary.blocks(graph, attributes=directory / "people.csv", top=2)
    print(f"\n{table}\n")
    outlier_id = table.worst(1)["id"][0]
    contact_count = len(dgc.neighbours(graph, outlier_id))
    print(f"Person {outlier_id} fits their block worst, with {contact_count} contacts.")

    with open(directory / "people.csv", newline="") as file:
        roles = {row["id"]: row["role"] for row in csv.DictReader(file)}
    print("Comparison with the roles:", dgc.compare(summary, roles))
    central_ids = summary.ids[np.argsort(-summary.estimate.pagerank())[:3]]
    print(
        "Highest estimated PageRank:", {int(person): roles[str(person)] for person in central_ids}
    )

    summary.plot(graph).savefig(directory / "blocks.png")
    summary.export(directory / "blocks.graphml")
    summary.export(directory / "labels.csv")
    print(f"Wrote blocks.png, blocks.graphml and labels.csv in {directory}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory:
        output_directory = Path(sys.argv[1] if sys.argv[1:] else temporary_directory)
        output_directory.mkdir(exist_ok=True)
        write_inputs(output_directory)
        analyze_network(output_directory)
