"""Kernels for local moves and contraction."""
