"""numba decorators, SIMD intrinsics and counter-based random numbers."""
