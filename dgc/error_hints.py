"""Translate the command-line flags in error messages to the keywords of the Python API."""

import re

_FORMAT_NAMES = ("edges", "adjacency", "adjlist", "sif", "hyperedges")
_READER_KEYWORDS = {
    **{f"--format {name}": f"format='{name}'" for name in _FORMAT_NAMES},
    "--source": "source",
    "--target": "target",
    "--weight": "weight",
    "--weight 3": "weight=3",
    "--weight none": "weight=False",
    "--directed": "directed=True",
    "--undirected": "directed=False",
    "--bipartite": "bipartite=True",
    "--one-mode": "bipartite=False",
    "--header": "header=True",
    "--no-header": "header=False",
    "--skip-rows": "skip_rows",
    "--delimiter": "delimiter",
    "--decimal ','": "decimal=','",
    "--decimal '.'": "decimal='.'",
    "--decimal": "decimal",
    "--ids": "ids",
    "--comments '#%'": "comments='#%'",
    "--comments ''": "comments=''",
    "--encoding": "encoding",
    "--variable": "variable",
    "--missing": "missing=True",
    "--count-repeats": "count_repeats=True",
    "--skip-bad-rows": "skip_bad_rows=True",
}
_KEYWORDS = _READER_KEYWORDS | {
    "--force": "force=True",
    "--id-column": "id_column",
    "--ignore": "ignore",
    "--level": "level",
    "--label-column": "label_column",
    "--memory": "memory",
    "--regularity": "regularity",
    "--scratch": "scratch",
    # For functions that have no such keyword.
    "--scratch or TMPDIR": "TMPDIR",
}
_ALTERNATIVES = "|".join(map(re.escape, sorted(_KEYWORDS, key=len, reverse=True)))
#: Matches only whole words, so that a path or a quoted id that contains a flag is unchanged.
_FLAG_PATTERN = re.compile(rf"(?<!\S)(?:{_ALTERNATIVES})(?=[.,]?(?: |$))")


def translate_flags(message: str) -> str:
    """Return `message` with each flag replaced by its keyword.

    >>> translate_flags("out.zarr already exists. Use --force to replace it.")
    'out.zarr already exists. Use `force=True` to replace it.'
    """
    translated_message = _FLAG_PATTERN.sub(lambda flag: f"`{_KEYWORDS[flag[0]]}`", message)
    if _READER_KEYWORDS.keys().isdisjoint(_FLAG_PATTERN.findall(message)):
        return translated_message
    # Most functions accept a path instead of a graph, but not the reader options.
    separator = "\n" if "\n" in message else " "
    return f"{translated_message}{separator}For a graph, `dgc.load` takes such options."
