"""Group 100,000 customers by a similarity matrix that would take 80 GB, from a sample of it.

Then assign new customers to the blocks, and sample a small synthetic matrix from the summary.
"""

import numpy as np

import dgc

CUSTOMER_COUNT, NEW_CUSTOMER_COUNT = 100_000, 5

rng = np.random.default_rng(0)
centroids = rng.normal(0, 5, (6, 8))
segments = rng.choice(
    6, CUSTOMER_COUNT + NEW_CUSTOMER_COUNT, p=[0.35, 0.25, 0.15, 0.12, 0.08, 0.05]
)
customers = centroids[segments] + rng.normal(size=(CUSTOMER_COUNT + NEW_CUSTOMER_COUNT, 8))

similarities = dgc.kernel_graph(customers[:CUSTOMER_COUNT], bandwidth=8.0)
summary = dgc.compress(similarities, k=6, sample=500)
print(summary)
print(f"Fitted {summary.sample_size} customers. Blocks: {summary.sizes.tolist()}")
print(f"True segments: {np.bincount(segments[:CUSTOMER_COUNT]).tolist()}")
print(f"No mean similarity has a standard error above {summary.standard_errors.max():.4f}.")

extended_graph = dgc.kernel_graph(customers, bandwidth=8.0)
placement = dgc.place(summary, extended_graph)
for customer, block in zip(placement.ids, placement.labels, strict=True):
    print(f"Customer {customer} of segment {segments[customer]} joins block {block}.")

print("A synthetic graph:", dgc.lift(summary, 500).graph)
