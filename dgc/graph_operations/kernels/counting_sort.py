"""A counting sort of labels."""

import numpy as np

from dgc.jit.decorators import jit_kernel


@jit_kernel
def sort_by_label(labels: np.ndarray, offsets: np.ndarray, order: np.ndarray) -> None:
    """Fill `order` by a stable counting sort. `offsets` is zeroed, of length label count + 1."""
    for label in labels:
        offsets[label + 1] += 1
    for label in range(1, len(offsets)):
        offsets[label] += offsets[label - 1]
    for row in range(len(labels)):
        order[offsets[labels[row]]] = row
        offsets[labels[row]] += 1
