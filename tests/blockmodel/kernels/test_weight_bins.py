"""The branchless bin lookup against `np.searchsorted`."""

import numpy as np
from hypothesis import given

from dgc.blockmodel.kernels.weight_bins import BIN_COUNT, score_weights
from tests.blockmodel.strategies import seeds


@given(seeds)
def test_weights_map_to_the_score_of_their_bin(seed):
    rng = np.random.default_rng(seed)
    bin_edges = np.r_[np.sort(rng.integers(0, 999, BIN_COUNT - 1)), np.inf]
    scores = rng.random(BIN_COUNT)
    weights, actual = rng.integers(-5, 1005, 200).astype(float), np.zeros(200)
    score_weights(weights, bin_edges, scores, actual)
    np.testing.assert_array_equal(actual, scores[np.searchsorted(bin_edges, weights)])
