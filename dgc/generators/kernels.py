"""Sample the edges of a stochastic block model in time proportional to the edge count."""

from typing import NamedTuple

import numpy as np

from dgc.graph.csr_rows import CsrRows
from dgc.jit.counter_rng import sample_uniform
from dgc.jit.decorators import jit_kernel


class DegreeClasses(NamedTuple):
    """Class c is `members[offsets[c]:offsets[c + 1]]`, all of which are in block `blocks[c]`."""

    members: np.ndarray
    #: The degree factor of each member, or empty if all are 1.
    factors: np.ndarray
    offsets: np.ndarray
    blocks: np.ndarray
    #: The first class of each block, followed by the class count.
    class_offsets: np.ndarray
    max_factors: np.ndarray


class SamplingTask(NamedTuple):
    #: The task's source vertices are `members[part::part_count]`.
    part: int
    part_count: int
    directed: bool
    loops: bool
    stream: int


@jit_kernel
def sample_edges(
    classes: DegreeClasses, rates: CsrRows, task: SamplingTask, endpoints: np.ndarray
) -> int:
    """Fill the (2, capacity) `endpoints`, and return the edge count, or -1 on overflow.

    For each pair of classes with a stored rate, geometric skipping proposes vertex pairs at the
    maximum edge probability, and rejection sampling reduces that to each pair's probability.
    """
    members, factors, offsets, blocks, class_offsets, max_factors = classes
    part, part_count, directed, loops, stream = task
    source, target = endpoints[0], endpoints[1]
    targets, target_rates = np.empty(len(blocks), np.int64), np.empty(len(blocks))
    edge_count = counter = 0
    waiting_time = -np.log1p(-sample_uniform(stream, counter))
    for a in range(len(blocks)):
        first_row = offsets[a] + (part - offsets[a]) % part_count
        row_count = (offsets[a + 1] - first_row + part_count - 1) // part_count
        if row_count <= 0:
            continue
        target_count = 0
        for p in range(rates.indptr[blocks[a]], rates.indptr[blocks[a] + 1]):
            for b in range(class_offsets[rates.indices[p]], class_offsets[rates.indices[p] + 1]):
                targets[target_count], target_rates[target_count] = b, rates.data[p]
                target_count += directed or b >= a
        for index in range(target_count):
            b, rate = targets[index], target_rates[index]
            bound = min(1.0, rate * max_factors[a] * max_factors[b])
            hazard = -np.log1p(-bound) if bound < 1 else 1e200
            column_count = offsets[b + 1] - offsets[b]
            remaining_count, row, column = row_count * column_count, 0, -1
            while waiting_time < hazard * remaining_count:
                skip = min(remaining_count, int(waiting_time / hazard) + 1)
                remaining_count -= skip
                column += skip
                if column >= column_count:
                    row, column = row + column // column_count, column % column_count
                counter += 2
                waiting_time = -np.log(1 - sample_uniform(stream, counter))
                i, j = first_row + row * part_count, offsets[b] + column
                if (j < i and not directed) or (i == j and not loops):
                    continue
                if len(factors):
                    threshold = sample_uniform(stream, counter - 1) * bound
                    if threshold >= rate * factors[i] * factors[j]:
                        continue
                if edge_count == len(source):
                    return -1
                source[edge_count], target[edge_count] = i, j
                edge_count += 1
            waiting_time -= hazard * remaining_count
    # A separate loop lets the CPU overlap the cache misses of these random reads.
    for e in range(edge_count):
        source[e], target[e] = members[source[e]], members[target[e]]
    return edge_count
