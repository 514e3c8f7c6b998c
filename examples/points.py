"""Cluster 200,000 points on two spirals and in a blob, whose kernel matrix would take 320 GB."""

import numpy as np

import dgc

rng = np.random.default_rng(0)
shapes = rng.choice(3, 200_000, p=[0.45, 0.45, 0.1])
radius = np.sqrt(rng.uniform(4, 64, len(shapes)))
angle = radius + np.pi * shapes
points = radius[:, None] * np.column_stack([np.cos(angle), np.sin(angle)])
points[shapes == 2] = [13, 0]
points += rng.normal(size=points.shape) * np.where(shapes == 2, 0.7, 0.2)[:, None]

graph = dgc.kernel_graph(points)
clustering = dgc.cluster(graph, 3)
print(clustering, "with sizes", clustering.sizes.tolist())

contingency_table = np.zeros((3, 3), int)
np.add.at(contingency_table, (shapes, clustering.labels), 1)
print(f"Accuracy: {contingency_table.max(axis=1).sum() / len(points):.2%}")
print("A new point at (13, 1) joins cluster", clustering.predict([[13, 1]])[0])

# Propagate the labels of one point per shape.
names = np.array(["first spiral", "second spiral", "blob"])
known_labels = {int(np.argmax(shapes == shape)): name for shape, name in enumerate(names.tolist())}
propagation = dgc.spread_labels(graph, known_labels)
print(f"Accuracy from three known labels: {np.mean(propagation.labels == names[shapes]):.2%}")
