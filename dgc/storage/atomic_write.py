"""Atomic outputs: written to a locked staging directory, and renamed when complete."""

import errno
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import BinaryIO

from dgc.errors import InputError, StoreError
from dgc.storage.commit_records import is_left_by_failed_run, record_commit
from dgc.storage.locking import lock_output
from dgc.storage.manifest import UNFINISHED, peek_manifest, write_manifest
from dgc.storage.paths import (
    Location,
    copy_remote_files,
    get_filesystem,
    is_remote,
    list_directory,
    path_exists,
    read_bytes,
    remove_empty_directory,
    remove_path,
    resolve_location,
    write_bytes,
)

#: Takes the first 4 KiB of a file, and returns whether dgc wrote it.
type OutputRecognizer = Callable[[bytes], bool]

_reserved_urls: ContextVar[frozenset[str]] = ContextVar("reserved_urls", default=frozenset())
#: The root metadata of a store, and the files that file managers create.
_METADATA_FILES = {"zarr.json", ".DS_Store", "Thumbs.db", "desktop.ini"}


@contextmanager
def reserve_output(
    path: Location, *, force: bool = False, is_dgc_output: OutputRecognizer | None = None
) -> Iterator[str]:
    """Check that `path` may be written, and lock it against other processes. This is reentrant.

    The output is a file if `is_dgc_output` is given, and otherwise a store. The yielded directory
    is for resumable state: it is kept after an interruption, and removed on success.
    """
    work_directory = _get_work_directory(url := resolve_location(path))
    resume_directory, backup_url = f"{work_directory}/resume", f"{work_directory}/old"
    if url in _reserved_urls.get():
        _check_overwrite(url, force, is_dgc_output)
        yield resume_directory
        return
    if not is_remote(url) and not os.path.isdir(parent := os.path.dirname(url)):
        raise StoreError(f"Cannot write {url}: the directory {parent} does not exist.")
    with lock_output(work_directory, url), _reserved_urls.set(_reserved_urls.get() | {url}):
        if path_exists(backup_url) and not path_exists(url):
            os.rename(backup_url, url)  # An earlier run was killed inside `_commit_by_rename`.
        _check_overwrite(url, force, is_dgc_output)
        has_earlier_state = path_exists(resume_directory)
        try:
            with _translate_disk_full(url):
                yield resume_directory
        except InputError:
            if not has_earlier_state:  # A mistyped retry must not delete an earlier run's state.
                remove_path(resume_directory)
            raise
        else:
            remove_path(resume_directory)
        finally:
            remove_empty_directory(resume_directory)


@contextmanager
def write_file_atomically(
    path: Location, *, is_dgc_output: OutputRecognizer, force: bool = False
) -> Iterator[BinaryIO]:
    """Yield a binary file, which is moved to `path` if the block exits without an exception."""
    url = resolve_location(path)
    with _stage_output(url, force, is_dgc_output) as staging_url:
        with (get_filesystem(url).open if is_remote(url) else open)(staging_url, "wb") as file:
            yield file
        _check_overwrite(url, force, is_dgc_output)
        record_commit(_get_work_directory(url), staging_url)
        (get_filesystem(url).cp_file if is_remote(url) else os.replace)(staging_url, url)


@contextmanager
def write_store_atomically(path: Location, *, force: bool = False) -> Iterator[str]:
    """Yield the URL for a store, which is moved to `path` if the block raises no exception."""
    with _stage_output(url := resolve_location(path), force, None) as staging_url:
        yield staging_url
        _check_overwrite(url, force, None)
        record_commit(_get_work_directory(url), staging_url)
        (_commit_by_copy if is_remote(url) else _commit_by_rename)(staging_url, url)


def _get_work_directory(url: str) -> str:
    parent, name = os.path.split(url)
    return f"{parent}/.{name}.dgc-partial"


@contextmanager
def _stage_output(url: str, force: bool, is_dgc_output: OutputRecognizer | None) -> Iterator[str]:
    with reserve_output(url, force=force, is_dgc_output=is_dgc_output):
        remove_path(staging_url := f"{_get_work_directory(url)}/new")
        try:
            with _translate_disk_full(url):
                yield staging_url
        finally:
            remove_path(staging_url)


@contextmanager
def _translate_disk_full(url: str) -> Iterator[None]:
    """Report a full disk against the output `url`, unless the error names an unrelated file."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        is_unrelated = error.filename and _get_work_directory(url) not in str(error.filename)
        raise StoreError(
            f"The disk became full while writing {error.filename if is_unrelated else url} "
            f"({error.strerror}). Free some space and repeat the command."
        ) from error


def _check_overwrite(url: str, force: bool, is_dgc_output: OutputRecognizer | None) -> None:
    if not path_exists(url):
        return
    if is_dgc_output is not None:
        filesystem = get_filesystem(url)
        is_recognized = filesystem.isfile(url) and is_dgc_output(filesystem.head(url, 4096))
    elif (manifest := peek_manifest(url)) is None:
        if os.path.isdir(url) and not list_directory(url):
            return
        is_recognized = False
    elif manifest.get("kind") == UNFINISHED:
        return
    else:
        array_names = {name.partition("/")[0] for name in manifest.get("arrays", ())}
        if unknown_names := set(list_directory(url)) - array_names - _METADATA_FILES:
            raise StoreError(
                f"{url} already exists and holds {min(unknown_names)}, which dgc did not write. "
                "Move that file, or choose another path."
            )
        is_recognized = True
    if not is_recognized:
        raise StoreError(
            f"{url} already exists and is not a dgc output of this type, so even --force will not "
            "replace it. Choose another path."
        )
    if not (force or is_left_by_failed_run(_get_work_directory(url), url)):
        raise StoreError(f"{url} already exists. Use --force to replace it.")


def _commit_by_rename(staging_url: str, url: str) -> None:
    remove_path(backup_url := f"{_get_work_directory(url)}/old")
    try:
        if path_exists(url):
            os.rename(url, backup_url)
        os.rename(staging_url, url)
    finally:
        if path_exists(backup_url) and not path_exists(url):
            os.rename(backup_url, url)
    remove_path(backup_url)


def _commit_by_copy(staging_url: str, url: str) -> None:
    write_manifest(url, UNFINISHED, {}, {})
    for name in set(list_directory(url)) - {"zarr.json"}:
        remove_path(f"{url}/{name}")
    copy_remote_files(staging_url, url, exclude="zarr.json")
    write_bytes(f"{url}/zarr.json", read_bytes(f"{staging_url}/zarr.json"))
