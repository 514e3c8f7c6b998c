"""Cluster points and graphs through their compression."""

METHODS = (
    "spectral",
    "modularity",
    "kernel-kmeans",
    "dominant-sets",
    "two-phase",
    "soft",
    "motzkin-straus",
)
