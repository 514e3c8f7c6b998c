"""Check a partition for regularity, and use a witness to locate the structure that it misses.

The graph is sampled from the four-community model of Xu, Ni and Zhu (2020), in which no community
has an internal edge. The partition under test merges two of the communities.
"""

import numpy as np

import dgc

EDGE_PROBABILITIES = [
    [0, 0.2, 0.4, 0.6],
    [0.2, 0, 0.1, 0.15],
    [0.4, 0.1, 0, 0.25],
    [0.6, 0.15, 0.25, 0],
]


def main() -> None:
    planted = dgc.generate(2000, matrix=EDGE_PROBABILITIES)
    graph, true_labels = planted.graph, planted.labels

    report = dgc.check_regularity(graph, np.minimum(true_labels, 2))
    print(report, report.verdicts, sep="\n")

    rows, columns = report.witness(0, 2)
    witness_density = graph.to_scipy()[rows][:, columns].mean()
    print(
        f"\nClasses 0 and 2 have density {report.densities[0, 2]:.2f}, but {len(rows)} x "
        f"{len(columns)} of their vertices have {witness_density:.2f}. The columns come from the "
        f"true communities {np.unique(true_labels[columns]).tolist()}."
    )

    partition = dgc.regular_partition(graph)
    print(f"\n{partition}\n{partition.report}")
    print("Reduced graph:", partition.reduced.round(2), sep="\n")
    print(
        "Communities against the planted partition:",
        dgc.compare(partition.communities, true_labels),
    )

    print()
    for k in (1, 2, 4):
        print(f"Against a summary of k = {k}:", dgc.cut_norm(graph, dgc.compress(graph, k=k)))


if __name__ == "__main__":
    main()
