"""Readers of input files and in-memory objects: graphs, points, features, labels and pairs."""
