"""numba kernels that sort edges and intern string ids."""
