"""Readers of NumPy, SciPy, MATLAB and HDF5 files and of workbooks. No content is unpickled."""

import io
import math
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from types import SimpleNamespace
from typing import IO, Any

import numpy as np
import scipy.sparse as sp
from numpy.lib import format as npy

from dgc.errors import InputError
from dgc.io.readers.container_variables import list_hdf5_variables, list_mat_variables
from dgc.io.readers.input_files import DirectoryGetter, InputFile, resolve_files
from dgc.io.readers.isolation import SUBPROCESS_BYTES, open_isolated_reader
from dgc.io.readers.matrices import GraphOrEdges
from dgc.io.readers.named_arrays import read_variables, translate_read_errors
from dgc.io.readers.options import ReadOptions
from dgc.io.readers.report_notes import make_unused_note
from dgc.io.readers.variables import Variable, make_compressed_matrix
from dgc.io.readers.workbooks import list_sheets, select_sheet

_CSR_KEYS = ("data", "indices", "indptr", "shape")


@contextmanager
def _open_seekable_stream(
    file: InputFile, options: ReadOptions, description: str
) -> Iterator[IO[bytes]]:
    """Open `file`, decompressed into memory if needed. Read errors name its `description`."""
    with translate_read_errors(file.name, description):
        with file.open() as stream:
            if file.seekable:
                yield stream
                return
            buffer = io.BytesIO()
            while chunk := stream.read(1 << 24):
                options.reserve_bytes(file.name, 2 * len(chunk))
                buffer.write(chunk)
        buffer.seek(0)
        yield buffer


def _make_npy_variable(open_stream: Callable[[], Any]) -> Variable:
    """Parse only the .npy header, so that the array's size is known before it is allocated."""
    with open_stream() as stream:
        is_version_1 = npy.read_magic(stream) == (1, 0)
        read_header = npy.read_array_header_1_0 if is_version_1 else npy.read_array_header_2_0
        shape, _, dtype = read_header(stream)

    def read_values() -> np.ndarray:
        with open_stream() as stream:
            # Expose only `read`: NumPy bypasses a decompressor that has a file descriptor.
            return npy.read_array(SimpleNamespace(read=stream.read), allow_pickle=False)

    return Variable(shape, math.prod(shape) * dtype.itemsize, read_values, dtype.kind in "biuf")


def read_npy(file: InputFile, options: ReadOptions) -> GraphOrEdges:
    with translate_read_errors(file.name, "a NumPy array"):
        variables = {"": _make_npy_variable(file.open)}
        return read_variables(variables, options, file.name, "NumPy array")


def read_npz(file: InputFile, options: ReadOptions) -> GraphOrEdges:
    with _open_seekable_stream(file, options, "a .npz file") as stream:
        archive = zipfile.ZipFile(stream)
        variables = {
            member.removesuffix(".npy"): _make_npy_variable(partial(archive.open, member))
            for member in archive.namelist()
        }
        for key in [key for key in variables if key.endswith("shape")]:
            prefix = key.removesuffix("shape")
            if variables[key].shape == (2,) and f"{prefix}data" in variables:
                variables[prefix.rstrip("._")] = _pop_sparse_variable(variables, prefix, stream)
        return read_variables(variables, options, file.name, "NumPy archive")


def _pop_sparse_variable(variables: dict[str, Variable], prefix: str, stream: Any) -> Variable:
    """Remove and combine the arrays of `save_npz`, or CSR arrays with a `prefix` such as adj_."""
    arrays = {k.removeprefix(prefix): v for k, v in variables.items() if k.startswith(prefix)}
    for key in (*_CSR_KEYS, "coords", "format", "row", "col", "offsets", "_is_array"):
        variables.pop(prefix + key, None)
    if arrays["shape"].required_bytes > 16:
        raise InputError(f"The array '{prefix}shape' must contain two integers.")
    shape = tuple(map(int, arrays["shape"].read()))

    def read_sparse_matrix() -> Any:
        if not prefix and "format" in arrays:
            stream.seek(0)
            return sp.load_npz(stream)
        return make_compressed_matrix("csr", *(arrays[k].read() for k in _CSR_KEYS))

    return Variable(
        shape, 2 * sum(array.required_bytes for array in arrays.values()), read_sparse_matrix
    )


def read_mat(file: InputFile, options: ReadOptions) -> GraphOrEdges:
    # Deflate compresses indices about fourfold, and SciPy keeps two copies while it reads.
    sparse_bytes = 10 * file.estimated_size
    list_variables = partial(list_mat_variables, sparse_bytes=sparse_bytes)
    options.reserve_bytes(file.name, SUBPROCESS_BYTES)
    with (
        _open_seekable_stream(file, options, "a MATLAB file") as stream,
        open_isolated_reader(stream, list_variables, sparse_bytes) as variables,
    ):
        return read_variables(variables, options, file.name, "MATLAB")


@contextmanager
def open_hdf5(file: InputFile, options: ReadOptions) -> Iterator[dict[str, Variable]]:
    """Yield the variables of an HDF5 file, which a subprocess parses."""
    if find_spec("h5py") is None:
        raise InputError(
            f"{file.name} is an HDF5 file, which requires h5py. h5py is not installed, because it "
            "has no build for Python 3.15 or later. Run dgc under Python 3.14 to read this file."
        )
    metadata_bytes = min(file.estimated_size, 1 << 27)
    with (
        _open_seekable_stream(file, options, "an HDF5 file") as stream,
        open_isolated_reader(stream, list_hdf5_variables, metadata_bytes) as variables,
    ):
        yield variables


def read_hdf5(file: InputFile, options: ReadOptions) -> GraphOrEdges:
    """Read an AnnData file, a MATLAB 7.3 file or another HDF5 file."""
    is_matlab = file.read_head(6) == b"MATLAB"
    with open_hdf5(file, options) as variables:
        format_name = "MATLAB" if is_matlab else "AnnData" if "obs_names" in variables else "HDF5"
        return read_variables(variables, options, file.name, format_name)


@contextmanager
def open_sheet(
    file: InputFile,
    options: ReadOptions,
    get_temp_directory: DirectoryGetter = lambda: None,
    is_graph: bool = True,
) -> Iterator[tuple[InputFile, ReadOptions, tuple[str, ...]]]:
    """Yield a workbook's sheet as a temporary CSV file, its options, and the report's notes."""
    # The XML of a sheet is about ten times the size of the compressed workbook.
    parsed_bytes = 20 * file.estimated_size
    options.reserve_bytes(file.name, SUBPROCESS_BYTES + parsed_bytes)
    with (
        _open_seekable_stream(file, options, "a workbook") as stream,
        open_isolated_reader(stream, list_sheets, parsed_bytes) as sheets,
    ):
        key = select_sheet(list(sheets), options.variable, file.name, is_graph)
        options.reserve_bytes(file.name, sheets[key].required_bytes)
        csv_stream = io.BytesIO(sheets[key].read())
    csv_stream.name = f"{file.name}, sheet {key!r}"
    notes = make_unused_note("sheets", (name for name in sheets if name != key), "--variable")
    options = replace(options, delimiter=",", encoding="utf-8", decimal=".")
    with resolve_files([csv_stream], get_temp_directory) as (csv_file,):
        yield csv_file, replace(options, comments=options.comments or ""), notes


ARRAY_READERS = {"npy": read_npy, "npz": read_npz, "mat": read_mat, "hdf5": read_hdf5}
