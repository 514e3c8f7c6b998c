"""Convert vertex ids to vertex indices."""

import unicodedata
from collections.abc import Collection
from typing import TYPE_CHECKING, Any

import numpy as np

from dgc.errors import InputError

if TYPE_CHECKING:
    from dgc.graph.graph import Graph
    from dgc.summary.summary import Summary

UNKNOWN_ID, AMBIGUOUS_ID = -1, -2
#: The ids per batch that `_scan_ids` converts to Python objects.
_BATCH_SIZE = 1 << 18


def resolve_ids(ids: np.ndarray, query_ids: Any, description: str = "the graph") -> np.ndarray:
    """Return the index in `ids` of each query id, in the shape of `query_ids`.

    7 and "7" are the same id, as in a file, but "007" is not. Without an exact match, ids are
    compared after Unicode normalization. `description` names `ids` in the error for an unknown id.

    >>> resolve_ids(np.array([10, 20, 30]), [["30", "10"]]).tolist()
    [[2, 0]]
    """
    query_ids = _convert_to_array(query_ids)
    indices = find_ids(ids, query_ids)
    for code, predicate in ((UNKNOWN_ID, "not in"), (AMBIGUOUS_ID, "on both sides of")):
        if (is_invalid := indices == code).any():
            raise InputError(f"{_format_subject(query_ids[is_invalid])} {predicate} {description}.")
    return indices


def resolve_id_pairs(graph: Graph | Summary, pairs: Any) -> np.ndarray:
    """Return the vertex indices of pairs of ids, with shape (m, 2).

    The sides of a two-mode graph may share ids, so a pair lists its first-side vertex first. The
    reverse order is accepted if it is unambiguous.
    """
    if isinstance(pairs, Collection) and _has_tuple_ids(next(iter(pairs), None)):
        # NetworkX nodes may be tuples, which NumPy would treat as another dimension.
        pairs = [[_format_id(endpoint) for endpoint in pair] for pair in pairs]
    pairs = _convert_to_array(pairs)
    pairs = pairs if pairs.size else np.empty((0, 2), np.int64)
    if pairs.ndim != 2 or pairs.shape[1] != 2:
        raise InputError(f"Pairs of ids must have the shape (m, 2), got {pairs.shape}.")
    if graph.n_left is None:
        return resolve_ids(graph.ids, pairs)
    left_indices, right_indices = (
        find_ids(side_ids, pairs) for side_ids in np.split(graph.ids, [graph.n_left])
    )
    indices = np.column_stack([left_indices[:, 0], graph.n_left + right_indices[:, 1]])
    is_unresolved = (left_indices[:, 0] < 0) | (right_indices[:, 1] < 0)
    is_known = (np.maximum(left_indices, right_indices) >= 0).all(axis=1)
    is_ambiguous = (
        is_unresolved & is_known & (np.minimum(left_indices, right_indices) >= 0).any(axis=1)
    )
    if is_ambiguous.any():
        raise InputError(
            "Some ids are on both sides of the graph, so a pair must name the first side first. "
            f"The pair {tuple(pairs[is_ambiguous][0].tolist())} does not."
        )
    indices[is_unresolved] = resolve_ids(graph.ids, pairs[is_unresolved])
    return indices


def find_ids(ids: np.ndarray, query_ids: Any) -> np.ndarray:
    """Like `resolve_ids`, but return `UNKNOWN_ID` or `AMBIGUOUS_ID` instead of raising."""
    query_ids = _convert_to_array(query_ids)
    flat_ids = query_ids.reshape(-1)
    if not len(ids):
        indices = np.full(len(flat_ids), UNKNOWN_ID)
    elif ids.dtype.kind != "i":
        indices = _find_strings(ids, [_format_id(value) for value in flat_ids.tolist()])
    elif flat_ids.dtype.kind == "i":
        indices = _find_integers(ids, flat_ids)
    else:
        integers = [_parse_int64(_format_id(value)) for value in flat_ids.tolist()]
        indices = _find_integers(ids, np.array([integer or 0 for integer in integers], np.int64))
        indices[[integer is None for integer in integers]] = UNKNOWN_ID
    return indices.reshape(query_ids.shape)


def _find_integers(ids: np.ndarray, query_ids: np.ndarray) -> np.ndarray:
    order = None if (ids[1:] > ids[:-1]).all() else np.argsort(ids, kind="stable")
    sorted_ids, last_index = ids if order is None else ids[order], len(ids) - 1
    if order is None and int(ids[-1]) - int(ids[0]) == last_index:
        is_known = (ids[0] <= query_ids) & (query_ids <= ids[-1])
        return np.where(is_known, query_ids.astype(np.int64) - int(ids[0]), UNKNOWN_ID)
    ranks = np.minimum(np.searchsorted(sorted_ids, query_ids), last_index)
    is_known = sorted_ids[ranks] == query_ids
    indices = np.where(is_known, ranks if order is None else order[ranks], UNKNOWN_ID)
    indices[(ranks < last_index) & (sorted_ids[np.minimum(ranks + 1, last_index)] == query_ids)] = (
        AMBIGUOUS_ID
    )
    return indices


def _find_strings(ids: np.ndarray, keys: list[str]) -> np.ndarray:
    indices = _scan_ids(ids, keys, None if ids.dtype.kind in "UT" else _format_id)
    # An accented letter may be stored composed (NFC) or decomposed (NFD).
    unresolved_indices = np.flatnonzero(indices == UNKNOWN_ID).tolist()
    if retry_indices := [i for i in unresolved_indices if not keys[i].isascii()]:
        indices[retry_indices] = _scan_ids(
            ids, [_normalize_id(keys[i]) for i in retry_indices], _normalize_id
        )
    return indices


def _scan_ids(ids: np.ndarray, keys: list[str], make_key: Any) -> np.ndarray:
    """Return the index of each key. Only `keys` are stored in a dict, as `ids` may be larger."""
    index_by_key = dict.fromkeys(keys, UNKNOWN_ID)
    for start in range(0, len(ids), _BATCH_SIZE):
        batch = ids[start : start + _BATCH_SIZE].tolist()
        for index, key in enumerate(map(make_key, batch) if make_key else batch, start):
            if key in index_by_key:
                index_by_key[key] = index if index_by_key[key] == UNKNOWN_ID else AMBIGUOUS_ID
    return np.array([index_by_key[key] for key in keys], np.int64)


def _normalize_id(value: Any) -> str:
    return unicodedata.normalize("NFC", _format_id(value))


def _has_tuple_ids(pair: Any) -> bool:
    return isinstance(pair, tuple | list) and any(isinstance(value, tuple) for value in pair)


def _format_id(value: Any) -> str:
    # Above 2**53, a float cannot represent every integer.
    is_integer = isinstance(value, float) and value.is_integer() and abs(value) <= 2**53
    return str(int(value) if is_integer else value)


def _parse_int64(text: str) -> int | None:
    if len(text) > 20 or not text.removeprefix("-").isdecimal():
        return None
    value = int(text)
    return value if str(value) == text and -(2**63) <= value < 2**63 else None


def _convert_to_array(query_ids: Any) -> np.ndarray:
    if isinstance(query_ids, np.ndarray):
        return query_ids
    try:
        array = np.asarray(query_ids)
    except ValueError:
        raise InputError("The ids must form a rectangular array: some rows are longer.") from None
    # In a sequence that also has floats, NumPy would round large integers.
    return np.array(query_ids, object) if array.dtype.kind == "f" else array


def _format_subject(ids: np.ndarray) -> str:
    """Return the start of an error message, such as "The ids 1, 2, 3, 4, 5 and 2 more are"."""
    distinct_ids = list(dict.fromkeys(map(repr, ids.tolist())))
    examples = ", ".join(text[:60] for text in distinct_ids[:5])
    suffix = f" and {len(distinct_ids) - 5:,} more" if len(distinct_ids) > 5 else ""
    return f"The id {examples} is" if len(distinct_ids) == 1 else f"The ids {examples}{suffix} are"
