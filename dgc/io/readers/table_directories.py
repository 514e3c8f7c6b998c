"""Tables that are stored as directories: Spark output, hive partitions and Delta tables."""

import os
import re
from collections.abc import Sequence
from typing import Any
from urllib.parse import unquote

from dgc.errors import InputError
from dgc.io.readers.input_files import InputFile, is_path
from dgc.storage.paths import get_filesystem, resolve_location

_HIDDEN_DIRECTORY = re.compile(r"[._][^=.][^=]*")
#: The value of each partition column of one file.
type PartitionValues = dict[str, str | None]


def select_table_files(
    files: Sequence[InputFile], inputs: Sequence[Any]
) -> tuple[list[InputFile], list[PartitionValues]]:
    """Return the files that contain data, and the partition values of each.

    A glob may match files in a hidden directory, such as Spark's `_temporary`.
    """
    entries = list(zip(files, _list_subdirectories(files, inputs), strict=True))
    entries = [e for e in entries if not any(map(_HIDDEN_DIRECTORY.fullmatch, e[1]))] or entries
    entries = [entry for entry in entries if entry[0].size] or entries[:1]
    return [file for file, _ in entries], _parse_partitions([names for _, names in entries])


def find_delta_table(files: Sequence[InputFile], inputs: Sequence[Any]) -> str | None:
    """Return the URL of the Delta table that `inputs` name, or None if the files are not in one.

    A table's directory also holds deleted and superseded rows, so other selections are rejected.
    """
    file = next((file for file in files if file.suffix == ".parquet"), None)
    if file is None or file.archive or file.is_temporary:
        return None
    is_single_input = len(inputs) == 1 and is_path(inputs[0])
    if is_single_input and file.name == os.path.expanduser(inputs[0]):
        return None
    root = re.sub(r"([/\\][^/\\]+=[^/\\]*)*[/\\][^/\\]*$", "", file.url)
    # Some writers put the files in subdirectories with random names.
    roots = [resolve_location(inputs[0])] if is_single_input else []
    for url in dict.fromkeys([*roots, root]):
        filesystem = get_filesystem(url)
        if filesystem.exists(f"{url}/.hoodie"):
            raise InputError(f"{url} is a Hudi table. Export its current rows as Parquet.")
        if filesystem.exists(f"{url}/_delta_log"):
            if url not in roots:
                raise InputError(
                    f"{file.name} is part of a Delta table. Pass its directory, {url}."
                )
            return url
    return None


def _list_subdirectories(files: Sequence[InputFile], inputs: Sequence[Any]) -> list[list[str]]:
    """Return the directory names in each file's path, except those that all `inputs` contain."""
    paths = [os.path.expanduser(path) for path in inputs if is_path(path)]
    if len(paths) < len(inputs):
        return [[] for _ in files]
    explicit_names = set.intersection(*(set(_split_path(path)) for path in paths))
    return [
        [name for name in _split_path(f.name)[:-1] if name not in explicit_names] for f in files
    ]


def _split_path(path: str) -> list[str]:
    return re.split(r"[/\\]", path)


def _parse_partitions(subdirectories: Sequence[Sequence[str]]) -> list[PartitionValues]:
    """Return each file's partition values. They are strings, so that 007 and 7 stay distinct."""
    pairs = [[name for name in names if "=" in name[1:]] for names in subdirectories]
    if not any(pairs):
        return [{} for _ in pairs]
    import pyarrow as pa
    import pyarrow.dataset as ds

    keys = dict.fromkeys(unquote(pair.partition("=")[0]) for names in pairs for pair in names)
    partitioning = ds.HivePartitioning(pa.schema([(key, pa.string()) for key in keys]))
    try:
        expressions = [partitioning.parse("".join(f"{p}/" for p in names)) for names in pairs]
    except pa.ArrowException as error:
        raise InputError(f"Cannot parse the partition directory names: {error}.") from None
    return [keys | ds.get_partition_keys(expression) for expression in expressions]
