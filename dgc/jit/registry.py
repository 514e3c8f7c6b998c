"""The kernels that this process has defined. Importing this module does not import numba."""

from typing import Any

#: The numba dispatcher of each function that is decorated with `jit_kernel`.
KERNELS: list[Any] = []
