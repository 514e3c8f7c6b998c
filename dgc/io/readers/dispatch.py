"""Dispatch of an input to its reader. Readers with heavy dependencies are imported on demand."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from dgc.errors import InputError
from dgc.graph.graph import Graph
from dgc.io.readers.input_files import DirectoryGetter, is_path, resolve_files
from dgc.io.readers.matrices import GraphOrEdges, add_notes, apply_options
from dgc.io.readers.options import ReadOptions
from dgc.io.readers.table_directories import find_delta_table, select_table_files
from dgc.io.readers.zarr_inputs import ChunkedArray, ReadResult, is_store, read_store, read_zarr


@contextmanager
def open_input(
    data: Any, options: ReadOptions, get_temp_directory: DirectoryGetter = lambda: None
) -> Iterator[ReadResult]:
    """Yield the graph, edges or chunked array in `data`, valid until the context exits."""
    is_file_list = isinstance(data, list | tuple) and data and all(map(_is_file, data))
    inputs = list(data) if is_file_list else [data]
    if not _is_file(inputs[0]):
        yield _read_object(data, options)
    elif stores := [path for path in inputs if is_store(path)]:
        if len(inputs) > 1:
            raise InputError(f"{stores[0]} is a store, and cannot be read with other inputs.")
        yield read_store(stores[0], options)
    else:
        with _open_files(inputs, options, get_temp_directory) as source:
            yield source


@contextmanager
def _open_files(
    inputs: list[Any], options: ReadOptions, get_temp_directory: DirectoryGetter
) -> Iterator[GraphOrEdges]:
    from dgc.io.readers.format_detection import is_workbook, read_files

    with resolve_files(inputs, get_temp_directory) as all_files:
        files, partitions = select_table_files(all_files, inputs)
        if (url := find_delta_table(files, inputs)) is not None:
            from dgc.io.readers.delta_tables import read_delta

            yield read_delta(url, sum(file.size for file in files), options)
        elif len(files) == 1 and is_workbook(files[0]):
            from dgc.io.readers.array_files import open_sheet

            with open_sheet(files[0], options, get_temp_directory) as (sheet, options, notes):
                yield add_notes(read_files([sheet], [{}], options), notes)
        else:
            yield read_files(files, partitions, options)


def _is_file(value: Any) -> bool:
    return is_path(value) or (hasattr(type(value), "read") and hasattr(type(value), "seek"))


def _read_object(data: Any, options: ReadOptions) -> ReadResult:
    from dgc.io.readers.python_objects import get_defining_packages, read_object

    if isinstance(data, Graph):
        return apply_options(data, options)
    packages = get_defining_packages(data)
    if "zarr" in packages:
        return read_zarr(data, options, "the zarr group")
    if "dask" in packages and hasattr(data, "chunks"):
        if not (options.missing or options.format == "edges"):
            return ChunkedArray(data)
        options.reserve_bytes("the Dask array with these options", 3 * data.nbytes)
    return read_object(data, options)
