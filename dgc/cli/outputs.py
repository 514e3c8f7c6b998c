"""Validation, locking and writing of outputs. Validation runs first, so a long job fails early."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from itertools import permutations, product
from pathlib import PurePath
from typing import TYPE_CHECKING

from dgc.cli.output_format import CommandResult, format_vertex_count, make_rows
from dgc.errors import InputError
from dgc.execution.progress import report_progress
from dgc.graph.read_report import format_count

if TYPE_CHECKING:
    import numpy as np


@contextmanager
def reserve_outputs(
    inputs: Sequence[str], *, force: bool, store: str | None = None, labels: str | None = None
) -> Iterator[None]:
    """Validate and lock the paths `store` and `labels`, unless None, and enable checkpoints.

    Checkpoints are kept next to the outputs until the `with` block exits without an error.
    """
    from dgc.execution.checkpoint import enable_checkpoints
    from dgc.io.table_writer import LABEL_COLUMNS, TABLE_SUFFIXES, reserve_table
    from dgc.storage.atomic_write import reserve_output

    check_distinct_paths(inputs, [store, labels])
    if store and store.lower().endswith(TABLE_SUFFIXES):
        raise InputError(f"{store} has a table suffix, but -o writes a zarr store (a directory).")
    with ExitStack() as stack:
        directory = None
        if labels is not None:
            directory = stack.enter_context(reserve_table(labels, LABEL_COLUMNS, force=force))
        if store is not None:
            directory = stack.enter_context(reserve_output(store, force=force))
        if directory is not None:
            stack.enter_context(enable_checkpoints(directory))
        yield


def reserve_optional_table(
    path: str | None, key_columns: Sequence[str], force: bool
) -> AbstractContextManager[object]:
    """Validate and lock `path`, unless None, for a table that starts with `key_columns`."""
    from dgc.io.table_writer import reserve_table

    return reserve_table(path, key_columns, force=force) if path else nullcontext()


def reserve_optional_store(
    path: str | None, kind: str, force: bool
) -> AbstractContextManager[object]:
    """Validate and lock `path`, unless None, for a store of the given `kind`."""
    from dgc.storage.array_group import check_store_replaceable
    from dgc.storage.atomic_write import reserve_output

    if not path:
        return nullcontext()
    check_store_replaceable(path, kind)
    return reserve_output(path, force=force)


def check_distinct_paths(inputs: Sequence[str | None], outputs: Sequence[str | None]) -> None:
    """Raise `InputError` if an output overlaps an input or another output. None is ignored."""
    from dgc.storage.paths import is_remote, resolve_location

    def is_inside(inner_path: str, outer_path: str) -> bool:
        return PurePath(resolve_location(inner_path)).is_relative_to(resolve_location(outer_path))

    if "" in outputs:
        raise InputError("An output path is empty.")
    input_paths, output_paths = list(filter(None, inputs)), list(filter(None, outputs))
    # An input URL may have a query string, which `resolve_location` rejects.
    urls = (path.rstrip("/") if is_remote(path) else resolve_location(path) for path in input_paths)
    roles = dict.fromkeys(urls, "an input")
    for output in output_paths:
        if role := roles.get(url := resolve_location(output)):
            raise InputError(f"{output} is also {role}. Each output needs a distinct path.")
        roles[url] = "another output"
    for store, output in product(input_paths, output_paths):
        if store.rstrip("/").endswith(".zarr") and is_inside(output, store):
            raise InputError(f"{output} is inside the input {store}. Choose a path outside it.")
    for outer_path, inner_path in permutations(output_paths, 2):
        if is_inside(inner_path, outer_path):
            raise InputError(
                f"{inner_path} is inside the output {outer_path}. Choose a path outside it."
            )


def describe_output(path: str, key: str = "output", heading: str = "Saved") -> CommandResult:
    return CommandResult({key: path}, [(heading, path)])


def describe_generated_graph(path: str, n: int, edge_count: int, k: int) -> CommandResult:
    counts = format_vertex_count(n), format_count(edge_count, "edge"), format_count(k, "block")
    json_fields = {"n_vertices": n, "n_edges": edge_count, "k": k}
    return CommandResult(json_fields, [("Graph", ", ".join(counts))]) + describe_output(path)


def save_labels(
    path: str, ids: np.ndarray, labels: np.ndarray, n_left: int | None, *, force: bool
) -> CommandResult:
    """Write the table of `--labels`, and return its description."""
    from dgc.io.table_writer import write_labels

    report_progress(f"writing {path}")
    escaped_count = write_labels(path, ids, labels, n_left, force=force)
    note = (
        "A leading apostrophe stops spreadsheets from evaluating "
        f"{format_count(escaped_count, 'id')} as a formula. dgc removes it when reading, and a "
        ".parquet file needs none."
    )
    rows = make_rows("Labels", [path, note] if escaped_count else [path])
    return CommandResult({"labels": path, "ids_marked_as_text": escaped_count}, rows)
