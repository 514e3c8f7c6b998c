"""Checkpoints, from which an interrupted command resumes."""

import hashlib
import io
import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import cached_property
from itertools import chain, count
from typing import Any, NamedTuple
from zipfile import BadZipFile

import numpy as np

from dgc import __version__
from dgc.execution.pass_runner import PassRunner
from dgc.execution.progress import report_progress
from dgc.execution.reductions import COLLECT, reduce_with
from dgc.graph.graph import Graph, Slab
from dgc.storage.paths import Location, read_bytes, remove_path, resolve_location, write_bytes


class ResumeContext(NamedTuple):
    directory: str
    #: Exits with `enable_checkpoints`, so its callbacks receive any exception of the command.
    exit_stack: ExitStack
    #: Numbers the graphs that one command builds.
    build_counter: Iterator[int]


_resume_context: ContextVar[ResumeContext | None] = ContextVar("resume_context", default=None)
get_resume_context = _resume_context.get


@contextmanager
def enable_checkpoints(directory: Location) -> Iterator[None]:
    """Store checkpoints, and the spill files of graph construction, in `directory`."""
    with ExitStack() as exit_stack:
        context = ResumeContext(resolve_location(directory), exit_stack, count())
        exit_stack.enter_context(_resume_context.set(context))
        yield


class Checkpoint:
    """The saved state of one job, keyed by the graph's entries, the settings and the dgc version.

    A stored graph is identified by its store's identity, and any other by hashing its slabs.
    It is disabled outside `enable_checkpoints`, and for a single slab, which is fast to recompute.
    """

    def __init__(self, graph: Graph, settings: dict[str, Any]) -> None:
        self._graph, self._settings = graph, settings
        context = get_resume_context()
        self._directory = context.directory if context and len(graph.borders) > 2 else None

    def load_state(self) -> dict[str, Any] | None:
        """Return the last saved state, or None if the file is missing or corrupt."""
        if self._directory is None:
            return None
        try:
            with np.load(io.BytesIO(read_bytes(self._url)), allow_pickle=False) as archive:
                state = dict(archive)
        except FileNotFoundError, BadZipFile, ValueError, EOFError:
            return None
        report_progress("resuming from a checkpoint")
        return {name: value if value.ndim else value.item() for name, value in state.items()}

    def save_state(self, state: dict[str, Any]) -> None:
        """Atomically replace the saved state with a dict of arrays and scalars."""
        if self._directory is not None:
            np.savez(archive := io.BytesIO(), **state)
            write_bytes(self._url, archive.getbuffer())

    def delete_state(self) -> None:
        if self._directory is not None:
            remove_path(self._url)

    @cached_property
    def _url(self) -> str:
        graph = self._graph
        identities = [matrix and matrix.identity for matrix in graph.channels]
        if "" in identities:
            with PassRunner(graph) as runner:
                identities = runner.run_pass(_hash_slab)
        graph_key = identities, repr(graph), graph.n_left, graph.mask_lists_observed
        key = __version__, self._settings, *graph_key
        text = json.dumps(key, sort_keys=True, default=lambda value: np.asarray(value).tolist())
        return f"{self._directory}/{hashlib.sha256(text.encode()).hexdigest()}.npz"


@reduce_with(COLLECT)
def _hash_slab(slab: Slab) -> str:
    digest = hashlib.sha256()
    for array in chain(slab.out_rows, slab.in_rows, slab.mask_rows, slab.mask_in_rows):
        digest.update(b"%d:" % len(array))
        digest.update(array.data)
    return digest.hexdigest()
