"""Exclusive locks on outputs."""

import errno
import json
import os
import platform
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress

import psutil

from dgc.errors import StoreError
from dgc.storage.paths import (
    get_filesystem,
    is_remote,
    read_bytes,
    remove_empty_directory,
    remove_path,
)

#: The errors of `flock` on a file system without it, such as some Lustre, NFS and FUSE mounts.
_NO_FLOCK_ERRNOS = errno.ENOSYS, errno.ENOLCK, errno.ENOTSUP, errno.EOPNOTSUPP


def lock_output(directory: str, output: str) -> AbstractContextManager[None]:
    """Lock `output` with a file in its work `directory`, which is removed on exit if empty."""
    return (_lock_remote if is_remote(directory) else _lock_local_path)(f"{directory}/lock", output)


@contextmanager
def _lock_local_path(path: str, output: str) -> Iterator[None]:
    """Hold an `flock`, which the operating system releases even if the process is killed.

    Without `flock`, hold a lock file with its owner's PID. A stale lock of this host is removed.
    """
    from filelock import FileLock, SoftFileLock, Timeout

    with ExitStack() as stack:
        stack.callback(remove_empty_directory, os.path.dirname(path))
        try:
            os.makedirs(os.path.dirname(path), exist_ok=True)
            try:
                stack.enter_context(FileLock(path, timeout=0, fallback_to_soft=False))
            except OSError as error:
                if error.errno not in _NO_FLOCK_ERRNOS:
                    raise
                remove_path(path)
                stack.enter_context(SoftFileLock(f"{path}-owner", timeout=0))
        except Timeout as error:
            raise _make_locked_error(output, error.lock_file) from None
        except OSError as error:
            raise StoreError(f"Cannot write {output}: {error.strerror}.") from error
        try:
            yield
        finally:
            with suppress(OSError):
                os.remove(path)


@contextmanager
def _lock_remote(url: str, output: str) -> Iterator[None]:
    """Hold a lock object, created by a conditional write. A stale lock of this host is removed."""
    with suppress(FileNotFoundError):
        owner = json.loads(read_bytes(url))
        if owner["host"] == platform.node() and not _is_running(owner["pid"], owner["started"]):
            remove_path(url)
    owner = {"host": platform.node(), "pid": os.getpid(), "started": psutil.Process().create_time()}
    try:
        get_filesystem(url).pipe_file(url, json.dumps(owner).encode(), mode="create")
    except FileExistsError:
        raise _make_locked_error(output, url) from None
    except OSError as error:
        raise StoreError(f"Cannot write {output}: {error}") from error
    try:
        yield
    finally:
        remove_path(url)


def _make_locked_error(output: str, lock_url: str) -> StoreError:
    return StoreError(
        f"Another run of dgc is writing {output}. If that run has ended, delete {lock_url}."
    )


def _is_running(pid: int, start_time: float) -> bool:
    # A restarted container reuses process ids, so the start time is compared too. The tolerance
    # of 5 s allows for adjustments of the wall clock.
    try:
        return abs(psutil.Process(pid).create_time() - start_time) < 5
    except psutil.NoSuchProcess:
        return False
