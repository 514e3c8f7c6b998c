"""Classify common column names, ignoring letter case and punctuation."""

import re
from collections.abc import Sequence
from itertools import product

#: Pairs of names for the endpoints of an edge, in decreasing order of likelihood.
_ENDPOINT_NAMES_TEXT = """
    source/target from/to src/dst src/dest src/tgt src/trg src/target source/destination source/dest
    source/sink origin/destination origin/dest sender/receiver sender/recipient follower/followee
    follower/followed follower/following citing/cited caller/callee parent/child ego/alter
    winner/loser subject/object bait/prey pre/post regulator/target tf/target user/friend
    rater/ratee payer/payee buyer/seller lender/borrower exporter/importer row/col row/column
    head/tail start/end u/v i/j v/w
"""
ENDPOINT_NAMES = [tuple(pair.split("/")) for pair in _ENDPOINT_NAMES_TEXT.split()]
_WEIGHT_NAMES_TEXT = """
    weight weights edgeweight combinedscore w wt value strength score rating count counts frequency
    freq similarity correlation sign
"""
WEIGHT_NAMES = _WEIGHT_NAMES_TEXT.split()
_ITEM_WORDS_TEXT = """
    item movie product book song track artist album game video article paper page business hashtag
    tag group event film word term document doc disease drug pollinator project repo anime isbn asin
    comic course company
"""
_ITEM_WORDS = set(_ITEM_WORDS_TEXT.split())
_PERSON_WORDS = {"user", "customer", "author", "actor", "person", "member", "reviewer", "hero"}
_ID_WORDS = {"id", "ids", "idx", "index", "node", "vertex", "name", "label", "key"}
_NODE_WORDS = {"id", "node", "vertex", "gene", "protein", "interactor", "user", "person"}
_ROLE_WORDS = {name for pair in ENDPOINT_NAMES for name in pair} - {"user"}
_TIME_WORDS = {"time", "timestamp", "date", "datetime", "year", "ts", "t", "created", "epoch"}
_ROW_NUMBER_NAMES = {"", "unnamed0", "index", "indexlevel0", "edgeid", "edge", "row"}
#: The names of an edge's key or type, which also occur in tables of edge attributes alone.
EDGE_KEY_NAMES = {"suid", "interaction", "relation", "predicate", "layer"}
_SUFFIX_PAIRS = [tuple(pair.split("/")) for pair in ("1/2", "0/1", "a/b", "x/y", "left/right")]
_WORD_PAIRS = {*ENDPOINT_NAMES, *_SUFFIX_PAIRS}


def split_words(name: str) -> list[str]:
    """Return the words of a name in lower case.

    >>> split_words("FromNodeId"), split_words("#node_1")
    (['from', 'node', 'id'], ['node', '1'])
    """
    separated_name = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name[:200])
    return re.findall(r"[^\W\d_]+|\d+", separated_name.lower())


def get_stem(name: str) -> str:
    """Return `name` in lower case, without separators or affixes such as "node" and "id"."""
    joined_name = "".join(split_words(name))
    return re.sub(
        r"^(node|vertex|id(?=.{4}))|(node|vertex)?(ids?|name|idx|index)?$", "", joined_name
    )


def find_endpoint_columns(names: Sequence[str]) -> tuple[int, int] | None:
    """Return the indices of the source and target columns, if `names` identifies them."""
    stems = [get_stem(name) for name in names]
    for source, target in ENDPOINT_NAMES:
        if source in stems and target in stems:
            columns = stems.index(source), stems.index(target)
            # After the first two columns, "start" and "end" are more often times.
            if source != "start" or max(columns) < 2:
                return columns
    # Names that differ in one word: from_user and to_user, protein1 and protein2.
    words = [split_words(name) for name in names]
    for (i, first_words), (j, second_words) in product(enumerate(words), repeat=2):
        if len(first_words) != len(second_words) or len(first_words) < 2 or len(first_words[0]) < 2:
            continue
        differences = [
            pair for pair in zip(first_words, second_words, strict=True) if pair[0] != pair[1]
        ]
        # In later columns, such pairs are more often endpoint attributes: age1 and age2.
        is_candidate = i < 2 or not (_NODE_WORDS | _ROLE_WORDS).isdisjoint(first_words)
        if is_candidate and len(differences) == 1 and differences[0] in _WORD_PAIRS:
            # Three such names form a series, such as the columns of a matrix.
            series = [
                w
                for w in words
                if w[:-1] == first_words[:-1] and len(w[-1]) == len(first_words[-1])
            ]
            is_attribute = is_time_name(names[i]) or first_words[0] in WEIGHT_NAMES
            if (len(series) < 3 or len(first_words[-1]) > 1) and not is_attribute:
                return i, j
    person_columns = [i for i, stem in enumerate(stems) if stem in _PERSON_WORDS]
    item_columns = [i for i, stem in enumerate(stems) if stem in _ITEM_WORDS]
    return (
        (min(person_columns[0], item_columns[0]), max(person_columns[0], item_columns[0]))
        if person_columns and item_columns
        else None
    )


def find_weight_columns(names: Sequence[str]) -> list[int]:
    """Return the indices of the columns named as a weight, in decreasing order of likelihood."""
    joined_names = ["".join(split_words(name)) for name in names]
    exact_match_indices = [
        joined_names.index(name) for name in WEIGHT_NAMES if name in joined_names
    ]
    return exact_match_indices + [
        i for i, name in enumerate(names) if split_words(name)[:1] == ["weight"]
    ]


def is_id_name(name: str) -> bool:
    return (bool(name) and _ID_WORDS.issuperset(split_words(name))) or name.lower() == "nodeid"


def is_common_column_name(name: str) -> bool:
    """Return whether `name` is much more likely to be the name of an id column than an id."""
    words = split_words(name)
    keywords = _ITEM_WORDS | _PERSON_WORDS | _ROLE_WORDS | _ID_WORDS
    return len(name) > 1 and bool(words) and (words[-1] in _ID_WORDS or name.lower() in keywords)


def is_time_name(name: str) -> bool:
    return not _TIME_WORDS.isdisjoint(split_words(name))


def is_row_number_name(name: str) -> bool:
    """Return whether `name` denotes a row index of the table rather than vertex ids."""
    return "".join(split_words(name)) in _ROW_NUMBER_NAMES


def is_attribute_name(name: str) -> bool:
    """Return whether `name` denotes the row index, the time, the key or the type of an edge."""
    return is_row_number_name(name) or is_time_name(name) or name.lower() in EDGE_KEY_NAMES


def is_bipartite_name_pair(source: str, target: str) -> bool:
    """Return whether two column names denote different vertex types, such as user_id, item_id."""
    stems = get_stem(source), get_stem(target)
    keywords = [[w for w in split_words(name) if w not in _ID_WORDS] for name in (source, target)]
    if stems[0] == stems[1] or not all(stems) or set(keywords[0]) & set(keywords[1]):
        return False
    if _ROLE_WORDS & set(stems) or min(map(len, stems)) < 3:
        return False
    has_id_suffixes = all(name.lower().endswith("id") for name in (source, target))
    return has_id_suffixes or not _ITEM_WORDS.isdisjoint(stems)
