"""Passes over a feature matrix: column statistics, sums over groups of rows, and row gathering."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from dgc.execution.job import Job
from dgc.execution.memory_budget import MemoryBudget
from dgc.execution.reductions import COLLECT, SUM, reduce_with
from dgc.io import feature_matrix
from dgc.io.feature_matrix import Features, RowBatch

#: The bytes of a batch as stored, as float64, and in temporary arrays.
BATCH_BYTES = 40 * feature_matrix.BATCH_ENTRIES


class ColumnStatistics(NamedTuple):
    means: np.ndarray
    nonzero_counts: np.ndarray
    missing_counts: np.ndarray


def run_feature_tasks(
    sources: Sequence[Features],
    description: str,
    result_bytes: float,
    task: Callable[..., Any],
    items: Sequence[Any],
    *state: Any,
) -> Any:
    """Return the reduction of `task(item, *state)`. Tasks on in-memory `sources` run locally."""
    job = Job(local=len(items) == 1 or not all(source.portable for source in sources))
    job.reserve_memory(description, 4 * result_bytes, BATCH_BYTES + result_bytes, len(items))
    return job.run_tasks(task, items, *state)


def compute_column_statistics(features: Features, row_mask: np.ndarray) -> ColumnStatistics:
    column_count, arguments = (
        len(features.names),
        (_sum_columns, features.spans, features, row_mask),
    )
    totals = run_feature_tasks(
        [features], f"Reading {column_count:,} features", 24 * column_count, *arguments
    )
    return ColumnStatistics(totals[0] / np.maximum(row_mask.sum() - totals[2], 1), *totals[1:])


def compute_group_sums(
    features: Features, groups: np.ndarray, group_count: int, means: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each group's sum of deviations from `means`, and the total of squared deviations.

    `groups[i]` lists the groups of row i of `features`, or is all -1 to exclude the row.
    """
    description = f"Summing {len(means):,} features in {group_count:,} groups"
    arguments = _sum_groups, features.spans, features, groups, group_count, means
    return run_feature_tasks([features], description, 8 * group_count * len(means), *arguments)


def gather_rows(features: Features, rows: np.ndarray) -> RowBatch:
    """Return the features at `rows` (sorted, non-empty), reading each batch at most once."""
    description = f"Reading the features of {len(rows):,} vertices"
    if features.in_memory:  # No batch is decoded, so only the result and its parts take memory.
        MemoryBudget().reserve_memory(description, 16 * len(rows) * features.width)
        return features.take(rows)
    arguments = 4 * len(rows) * features.width, _take_rows, features.group_by_span(rows), features
    return feature_matrix.stack_batches(run_feature_tasks([features], description, *arguments))


@reduce_with(COLLECT)
def _take_rows(rows: np.ndarray, features: Features) -> RowBatch:
    return features.take(rows)


def _sum_by_column(batch: RowBatch, values: np.ndarray) -> np.ndarray:
    """Return the column sums of `values`, which has one element per stored entry of `batch`."""
    if sp.issparse(batch):
        return np.bincount(batch.indices, values, batch.shape[1])
    return values.sum(axis=0, dtype=float)


def _read_masked_rows(features: Features, span: tuple[int, int], row_mask: np.ndarray) -> RowBatch:
    batch = features.read_rows(*span)
    return batch if row_mask.all() else batch[np.flatnonzero(row_mask)]


@reduce_with(SUM, SUM, SUM)
def _sum_columns(span: tuple[int, int], features: Features, row_mask: np.ndarray) -> tuple:
    batch = _read_masked_rows(features, span, row_mask[slice(*span)])
    values = feature_matrix.get_stored_values(batch)
    values[is_missing := np.isnan(values)] = 0
    return tuple(_sum_by_column(batch, array) for array in (values, values != 0, is_missing))


@reduce_with(SUM, SUM)
def _sum_groups(
    span: tuple[int, int],
    features: Features,
    groups: np.ndarray,
    group_count: int,
    means: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    row_mask = groups[slice(*span), 0] >= 0
    batch = feature_matrix.impute_missing_values(_read_masked_rows(features, span, row_mask), means)
    groups = groups[slice(*span)][row_mask]
    indptr = np.arange(len(groups) + 1) * groups.shape[1]
    one_hot = sp.csc_array(
        (np.ones(groups.size), groups.ravel(), indptr), (group_count, len(groups))
    )
    if not sp.issparse(batch):
        batch -= means
        return one_hot @ batch, np.einsum("ij,ij->j", batch, batch)
    zero_counts = len(groups) - np.bincount(batch.indices, minlength=len(means))
    squares = _sum_by_column(batch, (batch.data - means[batch.indices]) ** 2)
    sums = (one_hot.tocsr() @ batch).toarray() - np.outer(one_hot.sum(axis=1), means)
    return sums, squares + zero_counts * means**2
