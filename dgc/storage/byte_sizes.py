"""Parsing and formatting of sizes in bytes."""

import re

from dgc.errors import InputError


def parse_size(size: int | str) -> int:
    """Return the number of bytes in a size such as "512MiB" or "2 GB"."""
    match = re.fullmatch(r"(\d+\.?\d*(?:e\+?\d+)?) *(?:([kmgt])(i?))?b?", str(size).strip().lower())
    if not match or float(match[1]) <= 0:
        raise InputError(f"{size!r} is not a valid memory size. Examples: 512MiB, 4GiB.")
    exponent = " kmgt".index(match[2] or " ")
    return max(1, int(float(match[1]) * (1024 if match[3] else 1000) ** exponent))


def format_size(byte_count: float) -> str:
    """Return a size in the syntax of `parse_size`, such as "1.50GiB"."""
    exponent = min(4, max(0, (int(byte_count).bit_length() - 1) // 10))
    value = byte_count / 1024**exponent
    return f"{value:.{2 if exponent > 2 else 0}f}{('B', 'KiB', 'MiB', 'GiB', 'TiB')[exponent]}"
