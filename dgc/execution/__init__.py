"""Dask scheduling: passes, reductions, the memory budget and checkpoints."""
