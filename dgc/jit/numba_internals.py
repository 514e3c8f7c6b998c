"""Uses of numba's private APIs: compiler options, the disk cache, events and code generation."""

import hashlib
import re
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from llvmlite import ir
from numba.core import cgutils, config, event
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.cpython.unsafe.numbers import trailing_zeros

KERNEL_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
#: Without the numba runtime (NRT), array arguments and results are not reference-counted.
HELPER_OPTIONS: dict[str, Any] = KERNEL_OPTIONS | {"_nrt": False, "no_cpython_wrapper": True}
#: Returns the number of trailing zero bits of an integer. It is callable only from kernels.
count_trailing_zeros: Any = trailing_zeros
#: Emit a counted loop, as a context manager, and the address of a strided array's element.
emit_loop: Any = cgutils.for_range
emit_element_address: Any = cgutils.get_item_pointer


def _is_bounds_checked() -> bool:
    return bool(config.BOUNDSCHECK)  # type: ignore[attr-defined]  # numba sets it at import.


class _DependencyAwareCache(FunctionCache):
    """A cache whose key covers imported modules and `NUMBA_BOUNDSCHECK`, unlike numba's."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # The base method first imports the whole compiler and SciPy's BLAS, which takes 0.3 s.
        # Because this one does not, no kernel may call BLAS or a reduction such as `array.max()`.
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)

    def _index_key(self, sig: Any, codegen: Any) -> tuple[Any, ...]:
        source_hash = hash_module_source(self._py_func.__module__)
        return (*super()._index_key(sig, codegen), source_hash, _is_bounds_checked())


@cache
def hash_module_source(module_name: str) -> str:
    """Return a hash of a module's source and of every dgc module that it imports, recursively.

    numba compiles imported functions, constants and record types into the importing kernel.
    """
    source = Path(str(sys.modules[module_name].__file__)).read_bytes()
    digest = hashlib.sha256(source)
    imported_modules = {
        name.decode() for name in re.findall(rb"^from (dgc\.\S+) import", source, re.M)
    }
    values = vars(sys.modules[module_name]).values()
    imported_modules |= {value.__name__ for value in values if isinstance(value, ModuleType)}
    for name in sorted(imported_modules):
        if name.startswith("dgc.") and not name.startswith(f"{module_name}."):
            digest.update(hash_module_source(name).encode())
    return digest.hexdigest()


def enable_disk_cache(dispatcher: Any) -> None:
    with suppress(RuntimeError):  # No cache directory is writable, so each process compiles.
        dispatcher._cache = _DependencyAwareCache(dispatcher.py_func)


@cache
def is_cached_on_disk(dispatcher: Any) -> bool:
    """Return whether the disk cache had code for `dispatcher` when this was first called."""
    cache_file = getattr(dispatcher._cache, "_cache_file", None)
    return cache_file is not None and bool(cache_file._load_index())


def listen_for_compilation(callback: Callable[[], object]) -> AbstractContextManager[object]:
    """Return a context manager in which `callback` is called whenever a compilation starts."""

    class CompilationListener(event.Listener):
        def on_start(self, _: object) -> None:
            callback()

        def on_end(self, _: object) -> None:
            pass

    return event.install_listener("numba:compile", CompilationListener())


def unpack_array(context: Any, builder: Any, array_type: Any, array: Any) -> tuple[Any, Any]:
    """Emit code that returns the data pointer and the element count of an array."""
    fields = context.make_array(array_type)(context, builder, array)
    return fields.data, fields.nitems


def emit_bounds_check(context: Any, builder: Any, offset: Any, length: int, size: Any) -> None:
    """With `NUMBA_BOUNDSCHECK`, emit code that raises unless 0 <= offset <= size - length."""
    if _is_bounds_checked():
        for index in (offset, builder.add(offset, offset.type(length - 1))):
            cgutils.do_boundscheck(context, builder, index, size)


def emit_call(builder: Any, name: str, return_type: Any, *args: Any) -> Any:
    """Emit a call of the LLVM intrinsic `name`."""
    signature = ir.FunctionType(return_type, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), args)
