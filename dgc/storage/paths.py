"""File operations on local paths and fsspec URLs. A path is always literal, never a pattern.

fsspec's `rm`, `copy`, `mv` and `cat` expand `[`, `*` and `?`, so they get only listed keys.
"""

import glob
import os
import re
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any
from uuid import uuid4

from dgc.errors import StoreError

type Location = str | os.PathLike[str]

#: A URL's query. Outside HTTP, a `?` with no `=` after it is an ordinary character of a key.
_QUERY = re.compile(r"(^https?://[^?]*)\?.*|\?.*=.*")
#: A URL's password, or the username of an HTTP URL, which may be a token.
_PASSWORD = re.compile(r"://[^/@]*:[^/]*@|^https?://[^/]*@")


def resolve_location(path: Location) -> str:
    """Return an absolute path or a URL without credentials, which is valid on every worker."""
    url = os.fspath(path).removeprefix("file://")
    if not is_remote(url):
        return os.path.realpath(os.path.expanduser(url))
    if has_credentials(url):
        raise StoreError(
            "The URL of a store may hold neither a password nor a query, as these would appear in "
            "tasks and logs. Pass credentials to each process through its environment."
        )
    return url.rstrip("/")


def is_remote(url: str) -> bool:
    return "://" in url


def has_credentials(url: str) -> bool:
    """Return whether `url` is remote and has a password or a query, which may be a signature."""
    return is_remote(url) and bool(_PASSWORD.search(url) or _QUERY.search(url))


def redact_url(url: str) -> str:
    """Return `url` without its user, password and query, which may contain credentials."""
    return _QUERY.sub(r"\1", re.sub(r"(?<=://)[^/@]*@", "", url))


def get_filesystem(url: str) -> Any:
    """Return the fsspec file system of `url`, configured from this process's environment."""
    import fsspec

    if not is_remote(url):
        return fsspec.filesystem("file", auto_mkdir=True)
    try:
        return split_url(url)[0]
    except (ImportError, ValueError) as error:
        raise StoreError(f"Cannot reach {url}: {error}") from error


def split_url(url: str) -> tuple[Any, str]:
    """Return the fsspec file system of a remote `url`, and the path within it."""
    import fsspec

    # fsspec would split the URL into a chain of file systems at a `::` inside a key.
    masked_url = re.sub(r"::(?![\w+:]+://)", "\0", url)
    # Other processes write to the same directories, so cached listings would be stale.
    filesystem, path = fsspec.url_to_fs(masked_url, use_listings_cache=False)
    return filesystem, path.replace("\0", "::")


def make_zarr_store(url: str) -> Any:
    """Return the `store` argument for reading `url` with zarr, which truncates a str at # or ?."""
    return get_filesystem(url).get_mapper(url) if is_remote(url) else Path(url)


def _call_remote(method: str, url: str, *arguments: Any) -> Any:
    """Call an fsspec method, converting backend-specific exceptions to `StoreError`."""
    try:
        return getattr(get_filesystem(url), method)(url, *arguments)
    except FileNotFoundError, StoreError:
        raise
    except Exception as error:
        raise StoreError(f"Cannot reach {url}: {error}") from error


def read_bytes(url: str) -> bytes:
    if is_remote(url):
        return _call_remote("cat_file", url)
    with open(url, "rb") as file:
        return file.read()


def write_bytes(url: str, *buffers: Any) -> None:
    """Write the concatenation of `buffers` atomically, so that retrying a task is safe."""
    if is_remote(url):
        _call_remote("pipe_file", url, b"".join(buffers))
        return
    os.makedirs(os.path.dirname(url), exist_ok=True)
    staging_path = f"{url}.{uuid4().hex}.tmp"
    try:
        with open(staging_path, "wb") as file:
            file.writelines(buffers)
        os.replace(staging_path, url)
    except OSError as error:
        error.filename = url  # A failed `write` has no filename, and `staging_path` is temporary.
        raise
    finally:
        with suppress(FileNotFoundError):
            os.remove(staging_path)


def path_exists(url: str) -> bool:
    return _call_remote("exists", url) if is_remote(url) else os.path.exists(url)


def list_directory(url: str) -> list[str]:
    """Return the names in a directory, or an empty list if there is no such directory."""
    try:
        paths = get_filesystem(url).ls(url, detail=False) if is_remote(url) else os.listdir(url)
    except FileNotFoundError, NotADirectoryError:
        return []
    return [path.rstrip("/").rpartition("/")[2] for path in paths]


def remove_path(url: str) -> None:
    """Remove a file or a directory tree, if it exists."""
    with suppress(FileNotFoundError):
        if is_remote(url):
            _remove_remote(url)
        elif os.path.isdir(url):
            shutil.rmtree(url, ignore_errors=True)
        else:
            os.remove(url)


def remove_empty_directory(url: str) -> None:
    """Remove a local directory if it is empty. An object store has no empty directories."""
    with suppress(OSError):
        os.rmdir(url)


def copy_remote_files(source_url: str, target_url: str, exclude: str) -> None:
    """Copy the files below `source_url` to `target_url`, except for the relative path `exclude`."""
    (filesystem, source), (_, target) = split_url(source_url), split_url(target_url)
    keys = [key for key in filesystem.find(source) if key != f"{source}/{exclude}"]
    # fsspec does not expand patterns if both arguments are lists.
    filesystem.copy(keys, [target + key.removeprefix(source) for key in keys], on_error="raise")


def _remove_remote(url: str) -> None:
    filesystem, path = split_url(url)
    keys = filesystem.find(path)
    # `rm` deletes in bulk, but it would expand a pattern and strip a trailing slash.
    if literal_keys := {key for key in keys if not (glob.has_magic(key) or key.endswith("/"))}:
        filesystem.rm(list(literal_keys))
    for key in set(keys) - literal_keys:
        filesystem.rm_file(key)
    if keys and filesystem.exists(path):  # Unlike an object store, HDFS keeps empty directories.
        for directory in sorted(filesystem.find(path, withdirs=True), reverse=True):
            filesystem.rmdir(directory)
