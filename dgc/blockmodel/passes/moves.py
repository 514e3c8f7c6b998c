"""The pass that moves vertices between blocks."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dgc.blockmodel.kernels.log_combinatorics import get_log_table
from dgc.blockmodel.kernels.moves import SweepOptions, make_sweep_state, move_vertices
from dgc.blockmodel.kernels.scores import fill_table
from dgc.blockmodel.kernels.state import BlockStatistics, ModelSlab, ModelSpec
from dgc.execution.pass_runner import PassRunner
from dgc.execution.reductions import COLLECT, SUM, reduce_with
from dgc.graph.csr_rows import NO_DATA

#: A slab stops after a greedy sweep that moves at most this fraction of its vertices.
_CONVERGED_FRACTION = 1e-3


class MovePass(NamedTuple):
    spec: ModelSpec
    statistics: BlockStatistics
    is_second_side: np.ndarray
    #: float32 (n,), nats. Vertices with a large margin are skipped; None visits all vertices.
    margins: np.ndarray | None
    temperatures: Sequence[float]
    visit_fraction: float
    seed: int


def sweep_slabs(
    runner: PassRunner, labels: np.ndarray, move_pass: MovePass
) -> tuple[np.ndarray, np.ndarray, int, int]:
    """Sweep each slab once per temperature, with the other slabs' labels fixed.

    Return the labels, the margins, the last sweep's move count and the first's low-margin count.
    """
    spec, margins = move_pass.spec._replace(log_table=NO_DATA), move_pass.margins
    margins = np.zeros(len(labels), np.float32) if margins is None else margins.copy()
    max_margin = _get_max_margin(max(move_pass.temperatures))
    active_slabs = [
        i for i, (start, stop) in enumerate(runner.spans) if margins[start:stop].min() <= max_margin
    ]
    if not active_slabs:
        return labels, margins, 0, 0
    state = move_pass._replace(spec=spec)
    results, *counts = runner.run_pass(
        _sweep_slab, state, slab_indices=active_slabs, broadcast=[labels]
    )
    labels = labels.copy()
    for i, result in zip(active_slabs, results, strict=True):
        span = slice(*runner.spans[i])
        labels[span], margins[span] = result
    return labels, margins, counts[0], counts[1]


def _get_max_margin(temperature: float) -> float:
    """Return the margin in nats above which a vertex is skipped."""
    return 1 + 5 * float(temperature)


@reduce_with(COLLECT, SUM, SUM)
def _sweep_slab(slab: ModelSlab, move_pass: MovePass, labels: np.ndarray) -> tuple:
    spec, statistics, is_second_side, margins, temperatures, visit_fraction, seed = move_pass
    spec, k = spec._replace(log_table=get_log_table()), len(is_second_side)
    state = make_sweep_state(spec, statistics, labels[slab.start : slab.stop], is_second_side)
    state.margins[:] = 0 if margins is None else margins[slab.start : slab.stop]
    moves_since_table_update, low_margin_counts = np.inf, []
    for step, temperature in enumerate(map(float, temperatures)):
        # Refilling the table takes about as long as one move per 50 table entries.
        if moves_since_table_update > k * k / 50:
            fill_table(spec, state.statistics, state.scorer.table)
            moves_since_table_update = 0
        max_margin = _get_max_margin(temperature)
        options = SweepOptions(temperature, max_margin, visit_fraction, seed + 2 * step)
        move_count, low_margin_count = move_vertices(spec, slab, labels, state, options)
        moves_since_table_update += move_count
        low_margin_counts.append(low_margin_count)
        if temperature == 0 and move_count <= _CONVERGED_FRACTION * len(state.labels):
            break
    return (state.labels, state.margins), move_count, low_margin_counts[0]
