"""Score a slab's vertices against every block, for hard and soft assignment."""

from collections.abc import Iterator

import numpy as np

from dgc.blockmodel.kernels.log_combinatorics import get_log_table
from dgc.blockmodel.kernels.scores import allocate_scorer, fill_table, score_vertices
from dgc.blockmodel.kernels.state import BlockStatistics, ModelSlab, ModelSpec, allocate_move

#: The maximum number of scores, rows times blocks, in one batch.
_MAX_BATCH_SCORES = 1 << 20


def iter_slab_scores(
    slab: ModelSlab, spec: ModelSpec, labels: np.ndarray, statistics: BlockStatistics
) -> Iterator[tuple[slice, np.ndarray]]:
    """Yield batches of the slab's rows as a slice and float32 scores of shape (rows, k).

    A score is the log-probability of the block given the vertex's edges, up to a constant per
    vertex. `labels` index the slab's columns, which may be a sample unless `spec.has_loops`.
    The caller must enforce the sides of a two-mode graph.
    """
    spec, k = spec._replace(log_table=get_log_table()), len(statistics.sizes)
    scorer, move = allocate_scorer(spec, statistics), allocate_move(statistics)
    fill_table(spec, statistics, scorer.table)
    row_count, batch_size = slab.stop - slab.start, _MAX_BATCH_SCORES // len(scorer.scores)
    for start in range(0, row_count, batch_size):
        scores = np.empty((min(batch_size, row_count - start), len(scorer.scores)), np.float32)
        score_vertices(spec, slab, start, labels, scorer, move, scores)
        yield slice(start, start + len(scores)), scores[:, :k]
