"""numba kernels that tokenize text and parse numbers."""
