"""Incremental updates of the block statistics against a full recount."""

from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import assume, given

from dgc.blockmodel.passes.block_statistics import update_statistics
from dgc.blockmodel.problem import open_problem
from tests.blockmodel.strategies import labeled_graphs, models, seeds


@pytest.mark.parametrize("slab_entries", [60, 1 << 22])
@given(labeled_graphs(), models, seeds)
def test_incremental_update_matches_full_recount(slab_entries, case, model, seed):
    graph, _, _, labels = case
    rng = np.random.default_rng(seed)
    new_labels = np.where(rng.random(len(labels)) < 0.4, rng.permutation(labels), labels)
    new_labels[0] = (labels[0] + 1) % (labels.max() + 1)
    assume((new_labels != labels).any() and len(set(new_labels)) == len(set(labels)))
    with (
        patch("dgc.graph.graph.SLAB_ENTRIES", slab_entries),
        open_problem(replace(graph), model) as problem,
    ):
        spec, statistics = problem.objective.spec, problem.evaluate_labels(labels).statistics
        actual = update_statistics(problem.runner, spec, statistics, labels, new_labels)
        expected = problem.evaluate_labels(new_labels).statistics
    for actual_field, expected_field in zip(actual, expected, strict=True):
        np.testing.assert_allclose(actual_field, expected_field, atol=1e-6)
