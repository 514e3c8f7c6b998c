"""Resolution of paths, globs, URLs and streams to files, and their decompression."""

import bz2
import glob
import gzip
import lzma
import os
import posixpath
import re
import shutil
import sys
import tempfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from tarfile import TarError, TarFile
from typing import IO, Any
from zipfile import BadZipFile, ZipFile

from dgc.errors import DgcError, InputError
from dgc.storage.paths import get_filesystem, is_remote, redact_url, split_url

_COMPRESSION_SIGNATURES = {
    "gzip": rb"\x1f\x8b",
    "bzip2": rb"BZh\d(1AY&SY|\x17rE8P)",
    "xz": rb"\xfd7zXZ\x00",
    "zstd": rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",
}
_COMPRESSION_SUFFIX = re.compile(r"\.(gz|gzip|bz2|xz|zst|zstd)$")
#: Hidden files, documentation and checksums, which are skipped in directories and archives.
_IGNORED_NAME = re.compile(r"(^|/)([._][^/]|(readme|licen[cs]e)[^/]*$)|\.(md|crc|html?|pdf)$", re.I)
#: The exceptions that reading a corrupt file raises.
DECODE_ERRORS = (OSError, EOFError, zlib.error, lzma.LZMAError, BadZipFile, TarError)
#: The compression ratio that memory and disk estimates assume.
_COMPRESSION_RATIO = 6
#: Returns the directory for temporary copies, or None for the system default.
type DirectoryGetter = Callable[[], str | None]
#: Copies a named stream to a temporary file.
type _Spooler = Callable[[Any, str], InputFile]


@dataclass(frozen=True)
class InputFile:
    """A picklable reference to a file or an archive member, which workers can open."""

    #: An absolute path or a URL.
    url: str
    #: The name in error messages.
    name: str
    #: The size in bytes before decompression.
    size: int
    compression: str | None = None
    archive: str | None = None
    member: str = ""
    #: Whether this is a temporary local copy, which other machines cannot access.
    is_temporary: bool = False

    @property
    def suffix(self) -> str:
        """The lowercase extension, excluding any compression suffix."""
        return os.path.splitext(_COMPRESSION_SUFFIX.sub("", self.name.lower()))[1]

    @property
    def seekable(self) -> bool:
        return not (self.compression or self.archive)

    @property
    def estimated_size(self) -> int:
        return self.size * (_COMPRESSION_RATIO if self.compression else 1)

    @contextmanager
    def open(self, block_size: int = 1 << 22) -> Iterator[IO[bytes]]:
        """Open the decompressed stream. A remote file is fetched `block_size` bytes at a time.

        Read failures raise an InputError that names the file.
        """
        try:
            with ExitStack() as stack:
                stream = stack.enter_context(_open_url(self.url, block_size))
                if self.archive == "zip":
                    stream = stack.enter_context(_open_zip_member(stream, self.member))
                elif self.archive == "tar":
                    tar: Any = stack.enter_context(TarFile.open(fileobj=stream))
                    stream = stack.enter_context(tar.extractfile(self.member))
                if self.compression:
                    stream = stack.enter_context(_open_decompressor(stream, self.compression))
                yield stream
        except DgcError:
            raise
        except DECODE_ERRORS as error:
            cause = getattr(error, "strerror", None) or error
            raise InputError(f"Cannot read {self.name}: {cause}.") from None

    def read_head(self, size: int) -> bytes:
        """Return the first `size` bytes, or b"" on a decode error, which the reader reports."""
        with self.open(1 << 15) as stream:
            try:
                return stream.read(size)
            except DECODE_ERRORS:
                return b""


def _open_url(url: str, block_size: int) -> Any:
    if is_remote(url):
        return get_filesystem(url).open(url, "rb", block_size=block_size)
    return open(url, "rb")


def _open_zip_member(stream: IO[bytes], member: str) -> IO[bytes]:
    try:
        return ZipFile(stream).open(member)
    except RuntimeError as error:  # The member is encrypted, or its compression is unsupported.
        raise OSError(str(error)) from None


def _open_decompressor(stream: IO[bytes], compression: str) -> Any:
    if compression == "zstd":  # `compression.zstd` is absent from builds of Python without libzstd.
        import pyarrow as pa

        return pa.CompressedInputStream(stream, "zstd")
    return {"gzip": gzip, "bzip2": bz2, "xz": lzma}[compression].open(stream)


def get_shared_urls(files: Sequence[InputFile]) -> tuple[str, ...]:
    """Return the URLs that workers must access, or () if the driver has to read the files."""
    return () if any(f.is_temporary for f in files) else tuple(dict.fromkeys(f.url for f in files))


def is_path(value: Any) -> bool:
    return isinstance(value, str | os.PathLike)


@contextmanager
def resolve_files(
    inputs: Sequence[Any], get_temp_directory: DirectoryGetter = lambda: None
) -> Iterator[list[InputFile]]:
    """Yield the distinct files of paths, globs, directories, URLs, streams and "-" (stdin).

    Inputs that can be read only once are copied to temporary files, which are deleted on exit.
    """

    def spool_stream(stream: Any, name: str) -> InputFile:
        try:
            directory = tempfile.TemporaryDirectory(prefix="dgc-", dir=get_temp_directory())
            path = os.path.join(stack.enter_context(directory), "input")
            is_text = isinstance(stream.read(0), str)
            with open(path, "w", encoding="utf-8") if is_text else open(path, "wb") as copy:
                shutil.copyfileobj(stream, copy)
        except (OSError, UnicodeError) as error:
            raise InputError(f"Cannot copy {name} to scratch space: {error}.") from None
        return replace(_make_local_file(path), name=name, is_temporary=True)

    with ExitStack() as stack:
        files = (file for source in inputs for file in _expand_input(source, spool_stream))
        members = (member for file in files for member in _list_members(_detect_compression(file)))
        yield list({(member.url, member.member): member for member in members}.values())


def _expand_input(source: Any, spool_stream: _Spooler) -> list[InputFile]:
    if not is_path(source):
        return [spool_stream(source, str(getattr(source, "name", "the stream")))]
    if (name := os.fspath(source)) == "-":
        return [spool_stream(sys.stdin.buffer, "standard input")]
    if is_remote(name):
        return _expand_url(name, spool_stream)
    pattern = _escape_existing_prefix(os.path.expanduser(name), os.path.exists)
    paths = sorted(glob.glob(pattern, recursive=True))
    if not paths:
        raise InputError(f"No such file: {name}")
    files = []
    for path in [
        match for match in paths if not _IGNORED_NAME.search(os.path.basename(match))
    ] or paths:
        if os.path.isdir(path):
            entries = glob.glob("**", root_dir=path, recursive=True)
            entries = [entry for entry in entries if os.path.isfile(os.path.join(path, entry))]
            entries = _select_data_files(entries, path)
            files += [_make_local_file(os.path.join(path, entry)) for entry in entries]
        elif os.path.isfile(path):
            files.append(_make_local_file(path))
        else:
            with InputFile(path, path, 0).open() as pipe:
                files.append(spool_stream(pipe, path))
    return files


def _escape_existing_prefix(pattern: str, exists: Callable[[str], bool]) -> str:
    """Return `pattern` with the longest leading path that exists under its literal name escaped."""
    prefix = pattern
    while glob.has_magic(prefix):
        if exists(prefix):
            return glob.escape(prefix) + pattern[len(prefix) :]
        prefix = os.path.dirname(prefix)
    return pattern


def _make_local_file(path: str) -> InputFile:
    return InputFile(os.path.abspath(path), path, os.path.getsize(path))


def _expand_url(url: str, spool_stream: _Spooler) -> list[InputFile]:
    name = redact_url(url)
    try:
        filesystem, path = split_url(url)
        if url.startswith(("http://", "https://")) or name != url:
            # A web server may not support range requests, and credentials must not reach workers.
            options = {"block_size": 0} if url.startswith("http") else {}
            with filesystem.open(path, "rb", **options) as stream:
                return [spool_stream(stream, name)]
        listing = filesystem.find(path, detail=True)
        if not listing and glob.has_magic(path):
            listing = filesystem.glob(_escape_existing_prefix(path, filesystem.exists), detail=True)
    except DgcError:
        raise
    except FileNotFoundError:
        listing = {}
    except Exception as error:  # Each file system defines its own exception types.
        cause = str(error).replace(url, name).replace(url.partition("?")[2] or url, "")
        raise InputError(f"Cannot read {name}: {cause}") from None
    sizes = {key: info["size"] for key, info in listing.items() if info["type"] == "file"}
    if not sizes:
        raise InputError(f"No such file: {name}")
    root = posixpath.commonpath([posixpath.dirname(key) for key in sizes]).rstrip("/") + "/"
    entries = [key.removeprefix(root) for key in sizes]
    keys = [root + e for e in (entries if path in sizes else _select_data_files(entries, name))]
    return [InputFile(file_url := filesystem.unstrip_protocol(k), file_url, sizes[k]) for k in keys]


def _select_data_files(entries: Iterable[str], container_name: str) -> list[str]:
    """Return the sorted `entries` of a directory or an archive that contain graph data."""
    names = sorted(name for name in entries if not _IGNORED_NAME.search(name.removeprefix("./")))
    if not names:
        raise InputError(f"{container_name} contains no data files.")
    # KONECT stores the edges in out.NAME, next to meta.NAME and vertex attribute files.
    if any(os.path.basename(name).startswith("meta.") for name in names):
        return [name for name in names if os.path.basename(name).startswith("out.")] or names
    return names


def _detect_compression(file: InputFile) -> InputFile:
    """Return `file` with `compression` set from its magic bytes, since suffixes are unreliable."""
    head = file.read_head(10)
    codecs = (name for name, pattern in _COMPRESSION_SIGNATURES.items() if re.match(pattern, head))
    return replace(file, compression=next(codecs, None))


def _list_members(file: InputFile) -> list[InputFile]:
    """Return the data files in a zip or tar archive, or `[file]` for any other file."""
    head = file.read_head(262)
    if head.startswith((b"PK\x03\x04", b"PK\x05\x06")) and not file.compression:
        with file.open() as stream:
            members = ZipFile(stream).infolist()
        archive, sizes = "zip", {m.filename: m.file_size for m in members if not m.is_dir()}
        if sizes and all(name.endswith(".npy") for name in sizes):
            return [file]
        if "[Content_Types].xml" in sizes or "content.xml" in sizes:
            return [file]
    elif head[257:] == b"ustar" and b"\0" in head:
        with replace(file, compression=None).open() as stream, TarFile.open(fileobj=stream) as tar:
            archive, sizes = "tar", {member.name: member.size for member in tar if member.isfile()}
    else:
        return [file]
    archive_file = replace(file, compression=None, archive=archive)
    return [
        _detect_compression(
            replace(archive_file, name=f"{file.name}/{key}", size=sizes[key], member=key)
        )
        for key in _select_data_files(sizes, file.name)
    ]
