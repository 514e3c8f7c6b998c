"""Build a graph from unordered edges, in memory or out of core."""

from contextlib import ExitStack
from dataclasses import replace

from dgc.errors import InputError
from dgc.execution.checkpoint import get_resume_context
from dgc.execution.context import get_scratch_directory
from dgc.execution.job import Job
from dgc.execution.memory_forecast import record_input_size
from dgc.execution.progress import report_progress
from dgc.graph.edge_source import EdgeSource
from dgc.graph.graph import Channels, Graph
from dgc.graph.matrix import SparseMatrix
from dgc.graph.read_report import ReadReport, format_count
from dgc.io.builder.bucket_sort import MergeCounts, MergedMatrix, merge_edges
from dgc.io.builder.edge_runs import Run, read_runs
from dgc.io.builder.id_columns import read_ids
from dgc.io.builder.id_encoding import SORTED_IDS
from dgc.io.builder.id_numbering import make_id_reader, number_vertices
from dgc.io.builder.id_variants import describe_id_variants
from dgc.io.builder.kernels.edge_sort import BACKWARD, FORWARD, SYMMETRIZED
from dgc.io.builder.plan import (
    BuildPlan,
    check_locations,
    check_spill_space,
    fits_in_memory,
    plan_build,
)
from dgc.io.builder.spills import SpillStore
from dgc.io.builder.store_writer import copy_to_temporary_store, fill_store
from dgc.storage.atomic_write import reserve_output, write_store_atomically
from dgc.storage.graph_store import is_graph_store, open_graph
from dgc.storage.paths import Location
from dgc.storage.temporary_directory import LazyTemporaryDirectory, open_spill_directory


def build_graph(
    source: EdgeSource,
    store: Location | None = None,
    *,
    force: bool = False,
    repeatable: bool = False,
) -> Graph:
    """Return the graph of `source`: in `store`, else in memory, else in a temporary store.

    Ids are sorted, and a record of weight 0 contributes only its ids. Duplicates are dropped if all
    other weights are 1, unless `source.sums_repeats`. Otherwise they are summed, as are the two
    directions of an undirected edge unless the whole list is symmetric. The graph is unweighted if
    every resulting weight is 1.

    An interrupted build resumes if `source` reads files or is `repeatable`, which means that parts
    with equal pickles yield equal edges.
    """
    record_input_size(edge_count=source.expected_records)
    scratch, job, context = get_scratch_directory(), Job(), get_resume_context()
    with ExitStack() as stack:
        parent_directory = context.directory if context else None
        if store is not None:
            parent_directory = stack.enter_context(reserve_output(store, force=force))
        plan = plan_build(
            source, job, repeatable or bool(source.files), parent_directory is not None
        )
        job = Job(local=plan.memory_bytes > 0, reserved_bytes=plan.memory_bytes)
        if plan.fingerprint and context and store is None:
            # The build is one step of a command, so its result must survive an interruption too.
            index = next(context.build_counter)
            manager = open_spill_directory(context.directory, scratch, plan.fingerprint, index)
            return _build_checkpointed_graph(
                source, plan, job, context.exit_stack.enter_context(manager)
            )
        if plan.fingerprint and parent_directory:
            directory = stack.enter_context(
                open_spill_directory(parent_directory, scratch, plan.fingerprint)
            )
            spills = SpillStore(lambda: directory)
        else:
            temporary_directory = LazyTemporaryDirectory(scratch, parent_directory)
            stack.callback(temporary_directory.remove_directory)
            spills = SpillStore(temporary_directory.get_url, plan.memory_bytes)
        graph = _build_in_spills(source, plan, job, spills)
        if store is not None:
            with write_store_atomically(store, force=force) as staging_url:
                fill_store(graph, staging_url, job)
            return open_graph(store)
        if not job.client and fits_in_memory(graph, job.budget):
            matrices = [SparseMatrix(m.read_rows(0, m.n)) for m in graph.channels if m is not None]
            return replace(graph, channels=Channels(*matrices))
        return copy_to_temporary_store(
            graph, LazyTemporaryDirectory(scratch, parent_directory), job
        )


def _build_checkpointed_graph(
    source: EdgeSource, plan: BuildPlan, job: Job, directory: str
) -> Graph:
    if not is_graph_store(url := f"{directory}/graph"):
        spills = SpillStore(lambda: directory)
        fill_store(_build_in_spills(source, plan, job, spills), url, job)
        spills.delete("merged")
    return open_graph(url)


def _build_in_spills(source: EdgeSource, plan: BuildPlan, job: Job, spills: SpillStore) -> Graph:
    """Run all build stages, and return a graph that reads its rows from `spills`."""
    if spills.on_disk:
        check_locations(source, spills.get_directory(), job)
    report_progress("reading the edges")
    runs = read_runs(source, job, spills, plan.run_length, plan.repeatable)
    record_count, zero_count = sum(r.record_count for r in runs), sum(r.zero_count for r in runs)
    notes = [*source.notes, *_describe_irregular_rows(runs)]
    sums_weights = source.sums_repeats or any(run.weighted for run in runs)
    if spills.on_disk:
        check_spill_space(runs, sums_weights, spills.get_directory())
    report_progress("numbering the vertices")
    numbering = number_vertices(source, runs, job, spills, plan.run_length)
    if numbering.has_string_ids:
        notes += describe_id_variants(read_ids(spills, SORTED_IDS, as_strings=True))
    if numbering.n_left is not None and not source.bipartite:
        notes.append("two-mode, as no id is in both columns; --one-mode reads one kind of vertex")
        source = replace(source, bipartite=True)
    counts = merge_edges(runs, numbering, sums_weights, job, spills)
    directed, reason = _infer_direction(source, counts)
    is_symmetric = not (counts.unreciprocated_count or counts.unequal_weight_count)
    views = (FORWARD, BACKWARD) if directed else (FORWARD if is_symmetric else SYMMETRIZED,)
    edge_count = (
        counts.forward_entry_count
        if directed
        else (counts.symmetrized_entry_count + counts.loop_count) // 2
    )
    weighted = bool(
        counts.forward_weighted_count if FORWARD in views else counts.symmetrized_weighted_count
    )
    is_summed = sums_weights and not directed and not is_symmetric and counts.reciprocated_count > 0
    report = ReadReport(
        format=source.format,
        columns=source.columns,
        direction=f"{'directed' if directed else 'undirected'}, {reason}".rstrip(", "),
        records=record_count,
        edges=edge_count,
        merged=record_count - edge_count - zero_count,
        zeros=zero_count,
        loops=counts.loop_count,
        isolated=numbering.n
        - (
            counts.connected_vertex_count if directed else counts.symmetrized_connected_vertex_count
        ),
        notes=(*notes, *["the weights of an edge's two ways were added up"] * is_summed),
    )
    channels = Channels(*(MergedMatrix(spills, numbering, view, weighted) for view in views))
    return Graph(
        channels,
        edge_count,
        counts.loop_count,
        weighted,
        numbering.n_left,
        report=report,
        read_ids=make_id_reader(numbering, spills),
    )


def _describe_irregular_rows(runs: list[Run]) -> list[str]:
    """Return the report's notes on skipped rows and omitted weights. Raise if all are skipped."""
    notes = []
    if skipped_count := sum(run.skipped_count for run in runs):
        if not any(run.record_count for run in runs):
            raise InputError("Every row is malformed. Omit --skip-bad-rows to see the first cause.")
        notes.append(f"skipped {format_count(skipped_count, 'bad row')}")
    if default_weight_count := sum(run.default_weight_count for run in runs):
        notes.append(
            f"used weight 1 for {format_count(default_weight_count, 'row')} without a weight"
        )
    return notes


def _infer_direction(source: EdgeSource, counts: MergeCounts) -> tuple[bool, str]:
    """Return whether the graph is directed, and the reason that its stored report gives."""
    if source.directed is not None:
        return source.directed, source.direction_reason
    if source.bipartite:
        return False, "as it has two kinds of vertex"
    if counts.unreciprocated_count and counts.reciprocated_count:
        return True, "as some edges are listed both ways and some are not"
    if counts.unequal_weight_count:
        return True, "as the two ways of an edge carry different weights"
    if counts.reciprocated_count:
        return False, "as every edge is listed both ways"
    if source.directed_if_unreciprocated:
        return True, "as the file declares"
    return False, "as no edge is listed both ways"
