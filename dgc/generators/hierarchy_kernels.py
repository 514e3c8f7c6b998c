"""Calibrate and sample one level of a hierarchy in time proportional to its vertices and edges."""

from typing import NamedTuple

import numpy as np

from dgc.generators.kernels import SamplingTask
from dgc.jit.counter_rng import sample_uniform
from dgc.jit.decorators import jit_kernel


class Level(NamedTuple):
    """Block b consists of the leaves from `offsets[b]` to `offsets[b + 1]`."""

    offsets: np.ndarray
    #: The leaves of each block, by decreasing degree factor.
    members: np.ndarray
    rates: np.ndarray


@jit_kernel
def sum_probabilities(level: Level, factors: np.ndarray) -> np.ndarray:
    """Return (2, k) sums over the ordered pairs of distinct leaves in each block.

    Row 0 counts the pairs with probability 1, and row 1 sums the factor products of the others.
    """
    offsets, members, rates = level
    sums = np.zeros((2, len(rates)))
    for block, rate in enumerate(rates):
        start, stop = offsets[block], offsets[block + 1]
        boundary, tail_sum = stop, 0.0
        for i in range(start, stop):
            factor = factors[members[i]]
            while boundary > start and rate * factor * factors[members[boundary - 1]] < 1:
                boundary -= 1
                tail_sum += factors[members[boundary]]
            sums[0, block] += boundary - start - (i < boundary)
            sums[1, block] += factor * (tail_sum - factor * (i >= boundary))
    return sums


@jit_kernel
def sample_level_edges(
    level: Level,
    child_offsets: np.ndarray,
    factors: np.ndarray,
    task: SamplingTask,
    endpoints: np.ndarray,
) -> int:
    """Fill the (2, capacity) `endpoints`, and return the edge count, or -1 on overflow.

    The endpoints are in one block of `level`, but in different children if `child_offsets` is not
    empty. Probabilities decrease along `members`, so each is an upper bound for the geometric skip
    to the next candidate (Miller and Hagberg, 2011).
    """
    offsets, members, rates = level
    part, part_count, directed, _, stream = task
    edge_count = counter = 0
    for i in range(part, len(members), part_count):
        source, block = members[i], np.searchsorted(offsets, i, "right") - 1
        child_start, child_stop = np.int64(source), np.int64(source + 1)
        if len(child_offsets):
            child = np.searchsorted(child_offsets, source, "right")
            child_start, child_stop = child_offsets[child - 1], child_offsets[child]
        j, stop = offsets[block] if directed else i + 1, offsets[block + 1]
        rate = rates[block] * factors[source]
        bound = min(1.0, rate * factors[members[j]]) if j < stop else 0.0
        while j < stop and bound > 0:
            counter += 2
            if bound < 1:
                j += int(min(np.log1p(-sample_uniform(stream, counter)) / np.log1p(-bound), stop))
                if j >= stop:
                    break
            target = members[j]
            probability = min(1.0, rate * factors[target])
            is_accepted = sample_uniform(stream, counter - 1) * bound < probability
            if is_accepted and not child_start <= target < child_stop:
                if edge_count == endpoints.shape[1]:
                    return -1
                endpoints[0, edge_count], endpoints[1, edge_count] = source, target
                edge_count += 1
            j, bound = j + 1, probability
    return edge_count
