"""Coarsening: cluster the nodes of a graph by local moves, and contract the clusters.

A node is a vertex, or a cluster of a finer graph.
"""
