"""Directories for spill files and temporary stores, and the check of free disk space."""

import hashlib
import os
import pickle
import shutil
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from uuid import uuid4

from dgc import __version__
from dgc.errors import BudgetError, InputError, StoreError
from dgc.graph.edge_source import EdgeSource
from dgc.storage.byte_sizes import format_size
from dgc.storage.paths import (
    get_filesystem,
    is_remote,
    path_exists,
    read_bytes,
    remove_path,
    resolve_location,
    write_bytes,
)

#: Identifies the input of a directory's spill files. They are reused only if it matches.
FINGERPRINT_FILE = "fingerprint"


class LazyTemporaryDirectory:
    """A private directory that is created on first use, and removed with this object.

    Its parent is `scratch`, else `fallback` if that is local, else the system's default.
    """

    def __init__(self, scratch: str | None, fallback: str | None = None) -> None:
        self._parent = scratch or (fallback if fallback and not is_remote(fallback) else None)
        self._url: str | None = None

    def get_url(self) -> str:
        if self._url is None:
            if self._parent and is_remote(self._parent):
                self._url = f"{self._parent}/dgc-{uuid4().hex}"
            else:
                os.makedirs(self._parent or tempfile.gettempdir(), exist_ok=True)
                self._url = resolve_location(tempfile.mkdtemp(prefix="dgc-", dir=self._parent))
            self._finalizer = weakref.finalize(self, _remove_if_owner, self._url, os.getpid())
        return self._url

    def remove_directory(self) -> None:
        if self._url is not None:
            self._finalizer()


@contextmanager
def open_spill_directory(
    resume_directory: str, scratch: str | None, fingerprint: str, build_index: int = 0
) -> Iterator[str]:
    """Yield a directory that persists after an interrupt. It is cleared if `fingerprint` differs.

    `resume_directory` belongs to one output, whose lock the caller holds.
    """
    if scratch is None and not is_remote(resume_directory):
        directory = f"{resume_directory}/spills-{build_index}"
    else:
        parent = scratch or resolve_location(tempfile.gettempdir())
        digest = hashlib.sha256(resume_directory.encode()).hexdigest()
        directory = f"{parent}/dgc-{digest[:24]}-{build_index}"
    marker_path = f"{directory}/{FINGERPRINT_FILE}"
    if is_new := not path_exists(marker_path) or read_bytes(marker_path) != fingerprint.encode():
        _remove_spill_directory(directory)
        if not is_remote(directory):
            os.makedirs(directory, mode=0o700)
        write_bytes(marker_path, fingerprint.encode())
    try:
        yield directory
    except BaseException as error:
        is_user_error = isinstance(error, InputError | BudgetError)
        if is_new and (is_user_error or not path_exists(f"{directory}/done")):
            _remove_spill_directory(directory)
        raise
    _remove_spill_directory(directory)


def compute_fingerprint(source: EdgeSource, *plan: Any) -> str:
    """Return a hash of `source`, `plan`, and the size and timestamps of each input file."""
    import cloudpickle

    file_versions, digest = [_get_file_version(file) for file in source.files], hashlib.sha256()
    writer = SimpleNamespace(write=digest.update)
    cloudpickle.dump((__version__, source, file_versions, plan), writer, pickle.HIGHEST_PROTOCOL)
    return digest.hexdigest()


def check_disk_space(directory: str, byte_count: float, description: str, hint: str) -> None:
    """Raise `StoreError` unless a local `directory` can grow to `byte_count` bytes in total."""
    if is_remote(directory):
        return
    path = Path(directory)
    free_bytes = shutil.disk_usage(
        next(ancestor for ancestor in (path, *path.parents) if ancestor.exists())
    ).free
    if free_bytes < byte_count:
        free_bytes += sum(file.stat().st_size for file in path.rglob("*") if file.is_file())
    if free_bytes < byte_count:
        raise StoreError(
            f"{description} needs about {format_size(byte_count)} of disk space, but only "
            f"{format_size(free_bytes)} is free for {directory}. {hint}"
        )


def _get_file_version(url: str) -> Any:
    if is_remote(url):
        return get_filesystem(url).ukey(url)
    file_stat = os.stat(url)
    return file_stat.st_size, file_stat.st_mtime_ns, file_stat.st_ctime_ns


def _remove_spill_directory(directory: str) -> None:
    # The fingerprint is removed first, so that a partly removed directory is never reused.
    remove_path(f"{directory}/{FINGERPRINT_FILE}")
    remove_path(directory)


def _remove_if_owner(url: str, owner_pid: int) -> None:
    if os.getpid() == owner_pid:  # A forked child must not remove its parent's directory.
        remove_path(url)
