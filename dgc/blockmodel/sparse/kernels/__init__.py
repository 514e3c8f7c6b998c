"""numba kernels: functions from arrays to arrays."""
