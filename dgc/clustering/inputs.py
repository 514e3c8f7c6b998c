"""Load and validate the arguments of the public clustering functions."""

from numbers import Integral
from os import PathLike
from typing import Any

from dgc.errors import InputError
from dgc.graph.graph import Graph
from dgc.io.loading import load
from dgc.storage.array_group import get_input_kind
from dgc.summary.store import SUMMARY_KIND, load_summary
from dgc.summary.summary import Summary


def load_graph_or_summary(source: Any) -> Graph | Summary:
    if isinstance(source, str | PathLike) and get_input_kind(source) == SUMMARY_KIND:
        return load_summary(source)
    return source if isinstance(source, Summary) else load(source)


def validate_integer(name: str, value: Any, minimum: int) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or value < minimum:
        raise InputError(f"{name} must be an integer of at least {minimum}, got {value!r}.")
