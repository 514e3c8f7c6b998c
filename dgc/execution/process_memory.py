"""Measure, predict and reduce the memory use of this process. Sizes are in bytes."""

import ctypes
import os
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import psutil

from dgc.execution.slab_cache import SLAB_CACHE
from dgc.jit.registry import KERNELS

MIB = 1 << 20
#: The measured growth of the resident size when each library is imported, in MiB.
_IMPORT_MIB = {
    "numba": 80,
    "dask.threaded": 8,
    "zarr": 12,
    "pyarrow.compute": 36,
    "scipy.sparse": 10,
}
#: The memory that stays resident after compilation: for the compiler, and for each kernel.
_COMPILER_BYTES, _BYTES_PER_KERNEL = 48 * MIB, 12 * MIB
#: Parameter numbers of glibc's `mallopt`.
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_LIBC = ctypes.CDLL(None) if os.name == "posix" else None

# Keyed by process id, so that a forked child does not measure its parent.
_get_process: Any = cache(psutil.Process)


def get_baseline_rss() -> int:
    """Return the resident set size of this process, excluding cached slabs."""
    return _get_process(os.getpid()).memory_info().rss - SLAB_CACHE.nbytes


def estimate_import_bytes() -> int:
    """Return the memory of the libraries that a job may still import."""
    return MIB * sum(size for name, size in _IMPORT_MIB.items() if name not in sys.modules)


def estimate_compilation_bytes() -> int:
    """Return the memory that compiling the registered kernels may still add to the process."""
    if not (kernels := list(KERNELS)):
        return 0
    from dgc.jit.numba_internals import is_cached_on_disk

    uncached_kernels = [kernel for kernel in kernels if not is_cached_on_disk(kernel)]
    pending_count = sum(not kernel.signatures for kernel in uncached_kernels)
    compiler_bytes = _COMPILER_BYTES * (0 < pending_count == len(uncached_kernels))
    if 2 * len(uncached_kernels) <= len(kernels):
        # After the first run, the uncached kernels serve rare inputs, and a job calls few of them.
        pending_count = min(pending_count, 2)
    return compiler_bytes + _BYTES_PER_KERNEL * pending_count


def get_available_memory() -> int:
    return psutil.virtual_memory().available


@cache
def get_total_memory() -> int:
    """Return the physical memory of the machine, or this process's cgroup limit if it is lower."""
    limits = [psutil.virtual_memory().total]
    with suppress(OSError):
        limits += read_cgroup_limits(Path("/proc/self/cgroup").read_text(), Path("/sys/fs/cgroup"))
    return min(limits)


def read_cgroup_limits(membership: str, root: Path) -> list[int]:
    """Return the v1 and v2 memory limits of the cgroups and their ancestors, which Slurm nests."""
    limits = []
    for line in membership.splitlines():
        cgroup = Path(line.split(":", 2)[2].lstrip("/"))
        for path in (cgroup, *cgroup.parents):
            for limit_file in (path / "memory.max", "memory" / path / "memory.limit_in_bytes"):
                with suppress(OSError, ValueError):
                    limits.append(int((root / limit_file).read_text()))
    return limits


def release_freed_memory() -> None:
    """Return freed memory to the operating system. glibc and Arrow otherwise keep it resident."""
    if "pyarrow" in sys.modules:
        sys.modules["pyarrow"].default_memory_pool().release_unused()
    if malloc_trim := getattr(_LIBC, "malloc_trim", None):
        malloc_trim(0)


def set_heap_reuse(enabled: bool) -> None:
    """Override or restore the `MALLOC_TRIM_THRESHOLD_` that a Dask nanny sets for its worker.

    With the nanny's value, page faults on newly allocated arrays take a quarter of a task's time.
    """
    threshold = _get_initial_trim_threshold(os.getpid())
    if threshold and (mallopt := getattr(_LIBC, "mallopt", None)):
        # By default, glibc raises its thresholds to these values after a large array is freed.
        mallopt(_M_TRIM_THRESHOLD, 64 * MIB if enabled else int(threshold))
        mallopt(_M_MMAP_THRESHOLD, 32 * MIB if enabled else MIB // 8)


@cache
def _get_initial_trim_threshold(pid: int) -> str | None:
    # glibc reads the environment at startup. A nanny also sets `os.environ` later, to no effect.
    return _get_process(pid).environ().get("MALLOC_TRIM_THRESHOLD_")
