"""Searches that start from a coarsening of the graph, for flat and for nested partitions."""
