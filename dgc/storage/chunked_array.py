"""The zarr arrays of dgc's own stores, chunked along their first axis.

zarr writes their metadata. Chunks are encoded directly with its codec libraries, because zarr
reads a missing chunk as zeros, and routes every chunk through one thread and several copies.
"""

from dataclasses import dataclass, field, replace
from functools import partial
from math import prod
from typing import Any, Self

import numpy as np

from dgc.errors import StoreError
from dgc.storage.manifest import peek_manifest
from dgc.storage.paths import read_bytes, write_bytes

CHUNK_ENTRIES = 1 << 19
#: String chunks are smaller, because they are decoded to Python objects.
CHUNK_STRINGS = 1 << 16
_STRING_DTYPE = "string"
_COMPRESSION_LEVEL = 5
#: The CRC-32C of any message followed by its CRC-32C. Checking the residue avoids a copy.
_CRC_RESIDUE = 0x48674BC7


@dataclass(frozen=True)
class StoredArray:
    """An array in a store. It holds no file handle or credential, so any worker can use it."""

    store: str
    name: str
    shape: tuple[int, ...]
    dtype: str
    #: The length of a chunk along the first axis.
    chunk_length: int
    #: The identity in the store's manifest when it was opened.
    identity: str = ""
    #: An object to keep alive, such as the temporary directory of the store.
    owner: Any = field(default=None, compare=False)

    @classmethod
    def create_empty(
        cls,
        store: str,
        name: str,
        shape: tuple[int, ...],
        dtype: Any,
        chunk_length: int | None = None,
        fill_value: int | None = None,
    ) -> Self:
        """Write the metadata of a new array, whose chunks any worker may then write."""
        import zarr
        from zarr.codecs import BloscCodec, Crc32cCodec

        is_text = np.dtype(dtype).kind in "OUT"
        default_length = (CHUNK_STRINGS if is_text else CHUNK_ENTRIES) // max(1, prod(shape[1:]))
        chunk_length = max(1, min(chunk_length or default_length, shape[0]))
        dtype = _STRING_DTYPE if is_text else np.dtype(dtype).name
        blosc = BloscCodec(cname="lz4", clevel=_COMPRESSION_LEVEL, shuffle="shuffle")
        # zarr writes to a dict, because it would parse a `#` or `?` in the path as part of a URL.
        metadata: dict[str, Any] = {}
        zarr.create_array(
            metadata,
            shape=shape,
            dtype=str if is_text else dtype,
            chunks=(chunk_length, *(max(1, length) for length in shape[1:])),
            compressors=[blosc, Crc32cCodec()],
            fill_value=fill_value,
            zarr_format=3,
        )
        write_bytes(f"{store}/{name}/zarr.json", metadata["zarr.json"].to_bytes())
        return cls(store, name, shape, dtype, chunk_length)

    @property
    def manifest_entry(self) -> dict[str, Any]:
        return {"shape": self.shape, "dtype": self.dtype, "chunk": self.chunk_length}

    def write(self, start: int, values: np.ndarray) -> None:
        """Write whole chunks from row `start`. No two writers may share a chunk."""
        for offset in range(0, len(values) if values.size else 0, self.chunk_length):
            chunk = values[offset : offset + self.chunk_length]
            if len(chunk) < self.chunk_length:
                chunk = np.zeros_like(self._allocate_rows(self.chunk_length))
                chunk[: len(values) - offset] = values[offset:]
            self._write_chunk((start + offset) // self.chunk_length, chunk)

    def read(self, start: int = 0, stop: int | None = None) -> np.ndarray:
        stop, length = self.shape[0] if stop is None else stop, self.chunk_length
        values = self._allocate_rows(stop - start)
        for offset in range(start - start % length, stop if values.size else 0, length):
            row_start, row_stop = max(start, offset), min(stop, offset + length)
            if row_stop - row_start == length:
                self._read_chunk(offset // length, values[row_start - start : row_stop - start])
            else:
                chunk = self._read_chunk(offset // length, self._allocate_rows(length))
                values[row_start - start : row_stop - start] = chunk[
                    row_start - offset : row_stop - offset
                ]
        self._check_identity()
        return values

    def take_rows(self, rows: np.ndarray, columns: np.ndarray | None = None) -> np.ndarray:
        """Return ascending `rows` of a matrix, reading only the chunks that contain them."""
        column_count = self.shape[1] if columns is None else len(columns)
        values = np.empty((len(rows), column_count), self.dtype)
        buffer = self._allocate_rows(self.chunk_length)
        indices, starts = np.unique(rows // self.chunk_length, return_index=True)
        for index, start, stop in zip(indices, starts, np.r_[starts, len(rows)][1:], strict=True):
            selected = self._read_chunk(index, buffer)[rows[start:stop] % self.chunk_length]
            values[start:stop] = selected if columns is None else selected[:, columns]
        self._check_identity()
        return values

    def __reduce__(self) -> tuple[Any, ...]:
        return StoredArray, tuple(vars(replace(self, owner=None)).values())

    def _allocate_rows(self, row_count: int) -> np.ndarray:
        dtype = np.dtypes.StringDType() if self.dtype == _STRING_DTYPE else self.dtype
        return np.empty((row_count, *self.shape[1:]), dtype)

    def _get_chunk_key(self, chunk_index: int) -> str:
        return f"{self.name}/c/{chunk_index}" + "/0" * (len(self.shape) - 1)

    def _write_chunk(self, chunk_index: int, values: np.ndarray) -> None:
        import google_crc32c
        from numcodecs import VLenUTF8, blosc

        if self.dtype == _STRING_DTYPE:
            uncompressed = VLenUTF8().encode(values.astype(np.dtypes.StringDType()).astype(object))
        else:
            uncompressed = np.ascontiguousarray(values, self.dtype)
        payload = blosc.compress(uncompressed, b"lz4", _COMPRESSION_LEVEL, blosc.SHUFFLE)
        checksum = google_crc32c.value(payload).to_bytes(4, "little")
        write_bytes(f"{self.store}/{self._get_chunk_key(chunk_index)}", payload, checksum)

    def _read_chunk(self, chunk_index: int, out: np.ndarray) -> np.ndarray:
        import google_crc32c
        from numcodecs import VLenUTF8, blosc

        key = self._get_chunk_key(chunk_index)
        try:
            encoded = read_bytes(f"{self.store}/{key}")
        except FileNotFoundError:
            raise self._make_chunk_error(key, "is missing") from None
        payload = memoryview(encoded)[:-4]
        if not payload or google_crc32c.value(encoded) != _CRC_RESIDUE:
            raise self._make_chunk_error(key, "fails its checksum")
        if self.dtype == _STRING_DTYPE:
            out[...] = VLenUTF8().decode(blosc.decompress(payload)).reshape(out.shape)
        elif (
            byte_count := int.from_bytes(payload[4:8], "little")
        ) == out.nbytes:  # Blosc's header.
            blosc.decompress(payload, out.reshape(-1).view(np.uint8))
        else:
            raise self._make_chunk_error(key, f"has {byte_count:,} bytes, expected {out.nbytes:,}")
        return out

    def _make_chunk_error(self, key: str, cause: str) -> StoreError:
        self._check_identity()
        return StoreError(f"{self.store} is corrupt: the chunk {key} {cause}.")

    def _check_identity(self) -> None:
        if (manifest := peek_manifest(self.store)) is None:
            raise StoreError(
                f"{self.store} was deleted, or this process cannot access it. On a cluster, a "
                "store must be on a disk that all workers share, or at a URL."
            )
        if manifest.get("identity") != self.identity:
            raise StoreError(f"{self.store} was replaced after it was opened. Reopen it.")


def open_arrays(url: str, manifest: dict[str, Any], owner: Any = None) -> dict[str, StoredArray]:
    """Return the arrays that `manifest` lists, by name."""
    make_array = partial(StoredArray, url, identity=manifest["identity"], owner=owner)
    return {
        name: make_array(name, tuple(entry["shape"]), entry["dtype"], entry["chunk"])
        for name, entry in manifest["arrays"].items()
    }
