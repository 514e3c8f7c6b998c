"""Run a native file parser in a subprocess, since a corrupt file can crash or hang it.

The subprocess is a new interpreter, so it does not import the caller's `__main__`. It reads the
file through the parent, so it needs no access to the file's storage.
"""

import faulthandler
import io
import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import IO, Any

from dgc.errors import DgcError
from dgc.io.readers.variables import Variable

#: A request may use this many CPU seconds, plus its byte count / `_MIN_BYTES_PER_SECOND`.
BASE_TIMEOUT = 5.0
_MIN_BYTES_PER_SECOND = 2e6
#: The resident size of the subprocess after its imports.
SUBPROCESS_BYTES = 64 << 20
#: The maximum size of one byte range that the subprocess requests from the parent.
_MAX_READ_BYTES = 1 << 22

#: A module-level function that returns the variables in a stream.
type VariableLister = Callable[[IO[bytes]], dict[str, Variable]]


@contextmanager
def open_isolated_reader(
    stream: IO[bytes], list_variables: VariableLister, listing_bytes: float
) -> Iterator[dict[str, Variable]]:
    """Yield `list_variables(stream)`, which is called, like each `read`, in a subprocess.

    `listing_bytes` estimates the data that the call processes. A crash or a timeout raises
    RuntimeError.
    """
    command = [sys.executable, "-P", "-c", f"import {__name__} as m; m.serve_requests()"]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    pipe, size = subprocess.PIPE, stream.seek(0, io.SEEK_END)
    process: Any = subprocess.Popen(
        command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, env=environment
    )

    def send_request(request: Any, byte_count: float) -> Any:
        message: Any = request, BASE_TIMEOUT + min(byte_count, 1e12) / _MIN_BYTES_PER_SECOND
        while True:
            try:
                _send_message(process.stdin, message)
                kind, value = pickle.load(process.stdout)
            except EOFError, BrokenPipeError, pickle.UnpicklingError:
                raise RuntimeError(
                    "the parser crashed or timed out; the file is probably corrupt"
                ) from None
            if kind == "error":
                raise value
            if kind == "result":
                return value
            stream.seek(value.start)
            message = stream.read(len(value))

    try:
        listing = send_request((list_variables, size), listing_bytes)
        yield {
            # Both processes hold the array while it is transferred.
            key: variable._replace(
                required_bytes=2 * variable.required_bytes + SUBPROCESS_BYTES,
                read=partial(send_request, key, variable.required_bytes),
            )
            for key, variable in listing.items()
        }
    finally:
        process.kill()
        with suppress(BrokenPipeError):
            process.stdin.close()
        process.stdout.close()
        process.wait()


def _send_message(pipe: IO[bytes], message: Any) -> None:
    pickle.dump(message, pipe, pickle.HIGHEST_PROTOCOL)
    pipe.flush()


class _ParentFile(io.RawIOBase):
    """A file whose byte ranges are requested from the parent process."""

    def __init__(self, replies: IO[bytes], size: int) -> None:
        self.replies, self.size, self.offset = replies, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self.offset = max(0, offset + (0, self.offset, self.size)[whence])
        return self.offset

    def readinto(self, buffer: Any) -> int:
        stop = min(self.offset + min(len(buffer), _MAX_READ_BYTES), self.size)
        if stop <= self.offset:
            return 0
        _send_message(self.replies, ("read", range(self.offset, stop)))
        data = pickle.load(sys.stdin.buffer)
        buffer[: len(data)] = data
        self.offset += len(data)
        return len(data)


def serve_requests() -> None:
    """Run the subprocess. The first request lists the variables, and each later one reads one."""
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # A library's output must not be written to the reply pipe.
    variables: dict[str, Variable] = {}
    while True:
        request, timeout = pickle.load(sys.stdin.buffer)
        # Both timers terminate the process without the GIL. CPU time is independent of system load.
        if sys.platform == "win32":
            faulthandler.dump_traceback_later(10 * timeout, exit=True)
        else:
            signal.setitimer(signal.ITIMER_PROF, timeout)
        try:
            if isinstance(request, str):
                _send_message(replies, ("result", variables[request].read()))
            else:
                list_variables, size = request
                variables = list_variables(io.BufferedReader(_ParentFile(replies, size), 1 << 16))
                listing = {key: v._replace(read=type(None)) for key, v in variables.items()}
                _send_message(replies, ("result", listing))
        except Exception as error:
            # A library's own exception may not be picklable.
            cause = str(error) or type(error).__name__
            error = error if isinstance(error, DgcError) else RuntimeError(cause)
            _send_message(replies, ("error", error))
