"""The manifest in a store's root `zarr.json`. It is written last, so it marks a complete store."""

import json
import zlib
from typing import Any
from uuid import uuid4

from dgc.errors import StoreError
from dgc.storage.paths import path_exists, read_bytes, write_bytes

FORMAT_VERSION = 1
#: The format version of each store kind that overrides `FORMAT_VERSION`.
_KIND_VERSIONS = {"summary": 2}
#: The kind of a store while it is being replaced in an object store, which cannot rename.
UNFINISHED = "unfinished"


def write_group_metadata(url: str, attributes: dict[str, Any]) -> None:
    group = {"zarr_format": 3, "node_type": "group", "attributes": attributes}
    write_bytes(f"{url}/zarr.json", json.dumps(group, indent=1, allow_nan=False).encode())


def write_manifest(
    url: str,
    kind: str,
    arrays: dict[str, Any],
    attributes: dict[str, Any],
    root_attributes: dict[str, Any] | None = None,
) -> None:
    """Write a store's manifest. `root_attributes` are for other programs; dgc never reads them."""
    manifest = {
        "kind": kind,
        "version": _KIND_VERSIONS.get(kind, FORMAT_VERSION),
        "identity": uuid4().hex,
        "arrays": arrays,
        "attributes": json.loads(json.dumps(attributes, default=lambda value: value.tolist())),
    }
    manifest["checksum"] = _compute_checksum(manifest)
    write_group_metadata(url, {**(root_attributes or {}), "dgc": manifest})


def peek_manifest(url: str) -> dict[str, Any] | None:
    """Return the manifest without validating it, or None if `url` has none."""
    try:
        manifest = json.loads(read_bytes(f"{url}/zarr.json"))["attributes"]["dgc"]
    except FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError:
        return None
    return manifest if isinstance(manifest, dict) else None


def read_manifest(url: str, kind: str) -> dict[str, Any]:
    """Return the validated manifest of a complete store of `kind`, or raise `StoreError`."""
    if (manifest := peek_manifest(url)) is None:
        if not path_exists(url):
            raise StoreError(f"{url} does not exist.")
        raise StoreError(f"{url} is not a dgc {kind} store, or its zarr.json is unreadable.")
    max_version = _KIND_VERSIONS.get(str(manifest.get("kind")), FORMAT_VERSION)
    if isinstance(version := manifest.get("version"), int) and version > max_version:
        raise StoreError(
            f"{url} has format version {version}, and this dgc reads up to {max_version}. "
            "Upgrade dgc."
        )
    if manifest.pop("checksum", None) != _compute_checksum(manifest):
        raise StoreError(f"{url} is corrupt: its zarr.json fails its checksum.")
    if manifest["kind"] == UNFINISHED:
        raise StoreError(f"{url} is unfinished. Repeat the command that was writing it.")
    if manifest["kind"] != kind:
        raise StoreError(f"{url} holds a {manifest['kind']}, not a {kind}.")
    return manifest


def _compute_checksum(manifest: dict[str, Any]) -> int:
    return zlib.crc32(json.dumps(manifest, sort_keys=True).encode())
