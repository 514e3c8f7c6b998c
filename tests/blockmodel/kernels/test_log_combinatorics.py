"""Tabulated and approximated logarithms against exact integer arithmetic."""

from math import lgamma, log

import pytest

from dgc.blockmodel.kernels.log_combinatorics import get_log_table, log_factorial, log_partitions
from dgc.jit.decorators import jit_kernel


@jit_kernel
def compute_logs(table, total, max_parts):
    return log_factorial(table, total), log_partitions(table, total, max_parts)


def count_partitions(total, max_parts):
    partition_counts = [1] + [0] * total
    for part in range(1, max_parts + 1):
        for subtotal in range(part, total + 1):
            partition_counts[subtotal] += partition_counts[subtotal - part]
    return partition_counts[total]


@pytest.mark.parametrize("total", [0, 1, 7, 255, 256, 1000, 20_000])
@pytest.mark.parametrize("max_parts", [1, 2, 5, 30, 100])
def test_log_factorial_and_log_partitions_match_exact_values(total, max_parts):
    actual_log_factorial, actual_log_partitions = compute_logs(
        get_log_table(), float(total), float(max_parts)
    )
    assert actual_log_factorial == pytest.approx(lgamma(total + 1), abs=1e-7)
    expected = log(count_partitions(total, max_parts))
    assert actual_log_partitions == pytest.approx(expected, abs=1e-9 if total < 256 else 0.1)
