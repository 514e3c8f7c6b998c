"""Decorators that compile functions with numba.

None enables `fastmath`: reassociation and fused multiply-add make rounding depend on the CPU.
"""

from collections.abc import Callable
from typing import Any

import numba

from dgc.jit.numba_internals import HELPER_OPTIONS, KERNEL_OPTIONS, enable_disk_cache
from dgc.jit.registry import KERNELS


def jit_kernel(function: Callable[..., Any]) -> Any:
    """Compile a serial function that releases the GIL, and cache its machine code on disk."""
    dispatcher = numba.njit(**KERNEL_OPTIONS)(function)
    enable_disk_cache(dispatcher)
    KERNELS.append(dispatcher)
    return dispatcher


#: Inlines a function into its callers. It can neither allocate arrays nor be called from Python.
jit_inline: Any = numba.njit(forceinline=True, **HELPER_OPTIONS)
#: Like `jit_inline` without the inlining, which is slow to compile for long functions.
jit_helper: Any = numba.njit(**HELPER_OPTIONS)
