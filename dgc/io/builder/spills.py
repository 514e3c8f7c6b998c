"""Storage for the arrays that pass between build stages: in memory up to a limit, then on disk."""

from collections.abc import Callable
from functools import partial
from struct import Struct
from threading import Lock
from typing import Any

import numpy as np

from dgc.errors import StoreError
from dgc.storage.paths import get_filesystem, is_remote, path_exists, remove_path, write_bytes
from dgc.storage.temporary_directory import FINGERPRINT_FILE

#: An array's name, and the start and stop of a slice of it.
type SpillSlice = tuple[str, int, int]

#: The header of a spill file: the array's dtype and length.
_HEADER = Struct("8sq")


class SpillStore:
    """Named one-dimensional arrays, of which up to `memory_bytes` stay in memory.

    `get_directory` is first called when a file is written. Other processes can share the store
    only if `memory_bytes` is 0.
    """

    def __init__(self, get_directory: Callable[[], str], memory_bytes: int = 0) -> None:
        self.get_directory, self._available_bytes = get_directory, memory_bytes
        self._arrays: dict[str, np.ndarray] = {}
        self._lock, self.on_disk = Lock(), memory_bytes == 0

    def __reduce__(self) -> tuple[Any, ...]:
        return SpillStore, (partial(str, self.get_directory()),)

    def write(self, name: str, values: np.ndarray) -> None:
        with self._lock:
            if self._available_bytes > values.nbytes:
                self._available_bytes -= values.nbytes
                self._arrays[name] = values
                return
            self.on_disk, url = True, self._get_url(name)
        write_bytes(url, _HEADER.pack(values.dtype.str.encode(), len(values)), values.data)

    def read(self, name: str, start: int = 0, stop: int | None = None) -> np.ndarray:
        """Return an array or a slice of it. The caller must not modify the result."""
        if name in self._arrays:
            return self._arrays[name][start:stop]
        with self._open_file(name) as file:
            header = file.read(_HEADER.size)
            if len(header) < _HEADER.size or not any(header):
                raise self._invalidate_spills(name)
            dtype, length = _HEADER.unpack(header)
            out = np.empty((length if stop is None else stop) - start, dtype.rstrip(b"\0").decode())
            return self._read_into(file, name, start, out)

    def read_slices(self, slices: list[SpillSlice], dtype: Any) -> np.ndarray:
        """Return the concatenation of `slices` as a new array."""
        result, offset = np.empty(sum(stop - start for _, start, stop in slices), dtype), 0
        for name, start, stop in slices:
            out, offset = result[offset : offset + stop - start], offset + stop - start
            if name in self._arrays:
                out[:] = self._arrays[name][start:stop]
            elif len(out):
                with self._open_file(name) as file:
                    self._read_into(file, name, start, out)
        return result

    def run_step_once(self, step: str, function: Callable[..., Any], *arguments: Any) -> np.ndarray:
        """Return `function(*arguments)` as a flat int64 array, or the saved result of `step`."""
        name = f"done/{step}"
        if name in self._arrays or (self.on_disk and path_exists(self._get_url(name))):
            return self.read(name)
        result = np.asarray(function(*arguments), np.int64).reshape(-1)
        self.write(name, result)
        return result

    def delete(self, *directories: str) -> None:
        """Delete every array under each of `directories`."""
        for directory in directories:
            with self._lock:
                for name in [name for name in self._arrays if name.startswith(f"{directory}/")]:
                    self._available_bytes += self._arrays.pop(name).nbytes
            if self.on_disk:
                remove_path(self._get_url(directory))

    def _get_url(self, name: str) -> str:
        return f"{self.get_directory()}/{name}"

    def _open_file(self, name: str) -> Any:
        try:
            if is_remote(url := self._get_url(name)):
                return get_filesystem(url).open(url, cache_type="none")
            return open(url, "rb")
        except FileNotFoundError:
            raise self._invalidate_spills(name) from None

    def _read_into(self, file: Any, name: str, start: int, out: np.ndarray) -> np.ndarray:
        file.seek(_HEADER.size + start * out.itemsize)
        if file.readinto(out.view(np.uint8)) != out.nbytes:
            raise self._invalidate_spills(name)
        return out

    def _invalidate_spills(self, name: str) -> StoreError:
        """Prevent resumption from this directory, and return the error for a corrupt file."""
        remove_path(self._get_url(FINGERPRINT_FILE))
        return StoreError(
            f"The scratch file {self._get_url(name)} is missing or truncated. "
            "Repeat the command to restart the build."
        )
