"""Subspace iteration on the residual matrix, and k-means on its rows."""
