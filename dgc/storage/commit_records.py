"""Records of the outputs that an unfinished command has committed, which a rerun may replace.

A command commits its outputs one at a time, so a failure can leave only some of them.
"""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

from dgc.storage.manifest import peek_manifest
from dgc.storage.paths import (
    get_filesystem,
    is_remote,
    path_exists,
    remove_empty_directory,
    remove_path,
    write_bytes,
)


class _Command(NamedTuple):
    key: str
    #: The work directories of the outputs that this run has committed.
    work_directories: set[str]


_command: ContextVar[_Command | None] = ContextVar("command", default=None)


@contextmanager
def track_commits(command_key: str) -> Iterator[None]:
    """Record the commits of a `with` block under `command_key`. Success deletes the records."""
    with _command.set(command := _Command(command_key, set())):
        yield
    for work_directory in command.work_directories:
        remove_path(f"{work_directory}/committed")
        remove_empty_directory(work_directory)


def record_commit(work_directory: str, staging_url: str) -> None:
    """Record that the current command is about to commit the output at `staging_url`."""
    if (command := _command.get()) is None:
        remove_path(f"{work_directory}/committed")
        return
    command.work_directories.add(work_directory)
    write_bytes(_get_record_url(command, work_directory, staging_url))


def is_left_by_failed_run(work_directory: str, url: str) -> bool:
    """Return whether `url` is the unchanged output of a failed run of the current command."""
    command = _command.get()
    return command is not None and path_exists(_get_record_url(command, work_directory, url))


def _get_record_url(command: _Command, work_directory: str, output_url: str) -> str:
    # The commit must not change `version`. A rename keeps the modification time; a copy does not.
    if manifest := peek_manifest(output_url):
        version = manifest.get("identity")
    elif is_remote(output_url):
        version = get_filesystem(output_url).size(output_url)
    else:
        version = os.path.getsize(output_url), os.stat(output_url).st_mtime_ns
    digest = hashlib.sha256(repr((command.key, version)).encode()).hexdigest()
    return f"{work_directory}/committed/{digest}"
