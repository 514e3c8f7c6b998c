"""Report string ids that may be export artifacts: variant spellings and missing values."""

import re
import unicodedata
from bisect import bisect_left
from decimal import Decimal
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pyarrow as pa

#: An integer as pandas (12.0) or R (1e+05) writes a float, or text with a decomposed character.
_VARIANT_PATTERN = r"^-?\d+\.0+$|^\d(\.\d+)?[eE]\+\d\d$|\pM|[\x{1160}-\x{11FF}]"
#: The maximum number of variant ids whose canonical form is looked up.
_MAX_LOOKUPS = 2000
_MISSING_VALUE_IDS = (
    *("NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "None", "\\N"),
    *("#N/A", "#NAME?", "#DIV/0!", "#REF!", "#VALUE!", "#NUM!", "#NULL!"),
)


def describe_id_variants(sorted_ids: pa.Array) -> list[str]:
    """Return the read report's notes on ids that occur in two spellings or denote no value."""
    import pyarrow.compute as pc

    tokens = (token for token in _MISSING_VALUE_IDS if _contains_id(sorted_ids, token))
    notes = [f"{token!r} is read as an id, not as a missing value" for token in tokens]
    indices = pc.indices_nonzero(pc.match_substring_regex(sorted_ids, _VARIANT_PATTERN))
    for variant in sorted_ids.take(indices[:_MAX_LOOKUPS]).to_pylist():
        if (canonical := _normalize_id(variant)) != variant and _contains_id(sorted_ids, canonical):
            pair = f"{canonical!a} and {variant!a}"
            return [*notes, f"ids are taken as written, so {pair} are two vertices"]
    return notes


def _contains_id(sorted_ids: pa.Array, text: str) -> bool:
    index = bisect_left(sorted_ids, text, key=lambda scalar: scalar.as_py())
    return sorted_ids[index : index + 1].to_pylist() == [text]


def _normalize_id(text: str) -> str:
    if not text.isascii():
        return unicodedata.normalize("NFC", text)
    return re.sub(r"\.0+$", "", f"{Decimal(text):f}")
