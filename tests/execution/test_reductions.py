"""Declared reductions, and the tree in which they are applied."""

import pickle

import dask
import numpy as np
import pytest

from dgc.execution.reductions import (
    CHAIN,
    COLLECT,
    CONCATENATE,
    SUM,
    get_reduction,
    reduce_fields,
    reduce_with,
)
from dgc.execution.tree_reduction import run_tasks

ITEM_COUNTS = [1, 2, 5, 70]


@pytest.mark.parametrize("item_count", ITEM_COUNTS)
def test_each_tuple_field_uses_its_reduction_in_item_order(item_count):
    @reduce_with(SUM, COLLECT, CHAIN, CONCATENATE)
    def compute_fields(item):
        return np.array([item, 1]), [item], [item] * (item % 3), np.full((item % 2, 2), item)

    items = range(item_count)
    sums, collected, chained, concatenated = run_tasks(compute_fields, items)
    assert sums.tolist() == [sum(items), item_count]
    assert collected == [[item] for item in items]
    assert chained == [item for item in items for _ in range(item % 3)]
    assert concatenated.tolist() == [[item, item] for item in items[1::2]]


@pytest.mark.parametrize("item_count", ITEM_COUNTS)
def test_single_reduction_applies_to_a_whole_tuple(item_count):
    task = reduce_with(COLLECT)(lambda item, offset: (item, item + offset))
    assert run_tasks(task, range(item_count), 10) == [(i, i + 10) for i in range(item_count)]


def test_reductions_do_not_modify_task_results():
    array, values = np.ones(2), [1]
    run_tasks(reduce_with(SUM, CHAIN)(lambda _: (array, values)), range(6))
    assert (array.tolist(), values) == ([1, 1], [1])


def test_wrong_field_count_raises():
    with pytest.raises(ValueError, match="longer"):
        run_tasks(reduce_with(SUM, SUM)(lambda item: (item, item, item)), range(2))


def test_fieldwise_reduction_is_picklable():
    task = reduce_with(reduce_fields(SUM, COLLECT), SUM)(lambda: None)
    wrap, combine, finalize = pickle.loads(pickle.dumps(get_reduction(task)))
    assert finalize(combine(wrap(((1, "a"), 2)), wrap(((3, "b"), 4)))) == ((4, ["a", "b"]), 6)


def test_sum_rounding_is_independent_of_the_thread_count():
    terms, totals = np.random.default_rng(0).lognormal(0, 9, 50).tolist(), set()
    for thread_count in (1, 2, 7):
        with dask.config.set(num_workers=thread_count):
            totals.add(run_tasks(reduce_with(SUM)(lambda term: term), terms))
    assert len(totals) == 1
    assert totals.pop() == pytest.approx(sum(terms))


@pytest.mark.parametrize("item_count", [65, 277])
def test_sum_rounding_is_the_same_on_threads_and_on_a_cluster(on_cluster, item_count):
    terms = np.random.default_rng(0).lognormal(0, 9, (item_count, 30))
    task = reduce_with(SUM)(lambda term: term)
    expected = run_tasks(task, terms)
    with on_cluster():
        assert run_tasks(task, terms).tolist() == expected.tolist()
