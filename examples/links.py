"""Choose which protein pairs to test next, after a screen that covered 20% of them.

The interactions are simulated, so the choice can be checked against the ground truth.
"""

import tempfile
from pathlib import Path

import numpy as np

import dgc

PROTEIN_COUNT, TEST_COUNT = 600, 200

true_adjacency = dgc.generate(
    PROTEIN_COUNT, 12, degree=30, mixing=0.15, degree_corrected=True
).graph.to_scipy()
pairs = np.column_stack(np.triu_indices(PROTEIN_COUNT, 1))
tested_pairs = pairs[np.random.default_rng(0).random(len(pairs)) < 0.2]
# Only the tested pairs are observed. The others are missing data, not non-edges.
screen = dgc.masked(true_adjacency, observed=tested_pairs)
print(f"{len(tested_pairs):,} of {len(pairs):,} pairs tested, with {screen.n_edges:,} hits")

evaluation = dgc.evaluate_links(screen)
print(f"On tested pairs that were held out, the AUC is {evaluation.auc:.2f}")

predictor = dgc.fit_links(screen)
top_links = predictor.best_links(TEST_COUNT)
hit_count = int(true_adjacency[tuple(top_links.pairs.T)].sum())
random_hit_count = TEST_COUNT * screen.n_edges / len(tested_pairs)
print(
    f"The top {TEST_COUNT} untested pairs should give {top_links.probability.sum():.0f} hits. "
    f"They give {hit_count}, and random pairs would give {random_hit_count:.0f}."
)

with tempfile.TemporaryDirectory() as directory:
    predictor.save(Path(directory, "screen.zarr"))
    links = dgc.load_predictor(Path(directory, "screen.zarr")).best_links(3, of=17)
for (source, target), probability in zip(links.pairs, links.probability, strict=True):
    print(f"Protein {source} binds {target} with probability {probability:.2f}")
