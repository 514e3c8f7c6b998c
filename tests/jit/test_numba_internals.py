"""Each test fails if the private numba API that the tested function uses changes."""

import importlib
import sys

import numba
import numpy as np
import pytest

import dgc
from dgc.execution.process_memory import MIB, estimate_compilation_bytes
from dgc.jit import decorators
from dgc.jit.decorators import jit_helper, jit_inline
from dgc.jit.numba_internals import hash_module_source, is_cached_on_disk, listen_for_compilation
from dgc.jit.simd import load_overlaid, load_vector, store_vector

KERNEL_SOURCE = """
from dgc.jit.decorators import jit_kernel
from dgc.probe_constants import OFFSET

@jit_kernel
def add_offset(value):
    return value + OFFSET
"""


def unload_probe_modules():
    hash_module_source.cache_clear()
    for name in ("probe_constants", "probe_kernel"):
        sys.modules.pop(f"dgc.{name}", None)
        vars(dgc).pop(name, None)


@pytest.fixture
def import_kernel(tmp_path, monkeypatch):
    """`import_kernel(offset)` reimports a kernel whose constant is defined in another module."""
    registry = []
    monkeypatch.setattr(decorators, "KERNELS", registry)
    monkeypatch.setattr("dgc.execution.process_memory.KERNELS", registry)
    monkeypatch.setattr(dgc, "__path__", [*dgc.__path__, str(tmp_path)])
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (tmp_path / "probe_kernel.py").write_text(KERNEL_SOURCE)

    def import_with_offset(offset):
        (tmp_path / "probe_constants.py").write_text(f"OFFSET = {offset}\n")
        unload_probe_modules()
        registry.clear()
        importlib.invalidate_caches()
        return importlib.import_module("dgc.probe_kernel").add_offset

    yield import_with_offset
    unload_probe_modules()


def test_cache_key_changes_with_an_imported_constant(import_kernel):
    results = []
    for offset in (1, 1, 2):
        events = []
        with listen_for_compilation(lambda events=events: events.append("compile")):
            results.append((import_kernel(offset)(10), bool(events)))
    assert results == [(11, True), (11, False), (12, True)]


def test_cache_separates_bounds_checked_builds(import_kernel, monkeypatch):
    was_compiled = []
    for is_checked in (0, 1, 0, 1):
        monkeypatch.setattr(numba.config, "BOUNDSCHECK", is_checked)
        kernel = import_kernel(1)
        kernel(10)
        was_compiled.append(not kernel.stats.cache_hits)
    assert was_compiled == [True, True, False, False]


def test_bounds_check_covers_every_lane_of_a_vector(monkeypatch):
    monkeypatch.setattr(numba.config, "BOUNDSCHECK", 1)
    copy_vector = numba.njit(lambda array, i: store_vector(array, 0, load_vector(array, i)))
    copy_vector(np.zeros(20, np.float32), 4)
    for offset in (-1, 5):
        with pytest.raises(IndexError):
            copy_vector(np.zeros(20, np.float32), offset)


def test_kernel_is_cached_on_disk_after_its_first_call(import_kernel):
    kernel = import_kernel(1)
    assert not is_cached_on_disk(kernel)
    kernel(10)
    assert is_cached_on_disk(import_kernel(1))


def test_memory_estimate_counts_registered_kernels_that_need_compilation(import_kernel):
    assert estimate_compilation_bytes() == 0
    kernel = import_kernel(1)
    assert estimate_compilation_bytes() == (48 + 12) * MIB
    kernel(10)
    assert estimate_compilation_bytes() == 0
    import_kernel(1)
    assert estimate_compilation_bytes() == 0


@pytest.mark.parametrize("decorator", [jit_inline, jit_helper], ids=["inline", "helper"])
def test_helper_is_compiled_without_the_runtime_or_wrappers(decorator):
    helper = decorator(lambda values: values[1])
    assert numba.njit(lambda values: helper(values))(np.arange(3)) == 1
    (llvm_ir,) = helper.inspect_llvm().values()
    assert not any(symbol in llvm_ir for symbol in ("cpython", "cfunc"))
    allocate = decorator(lambda: np.zeros(3)[0])
    with pytest.raises(numba.NumbaError, match="NRT required"):
        numba.njit(lambda: allocate())()


def test_intrinsics_access_array_fields_and_call_llvm():
    @numba.njit
    def round_and_overlay(source, target, overlay):
        store_vector(target, 0, load_vector(source, 0))
        return load_overlaid(target, overlay, 2, 3), load_overlaid(target, overlay, 2, 4)

    source, target = np.arange(16, dtype=np.float32) + 0.75, np.zeros(16, np.int8)
    assert round_and_overlay(source, target, np.array([-1, -2], np.int8)) == (-2, 5)
    assert target.tolist() == list(range(1, 17))
