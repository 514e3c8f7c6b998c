"""Declared reductions: how the results of a task over several items become one result."""

import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np


class Reduction(NamedTuple):
    """The three steps of a reduction. Partial results are always combined in item order."""

    #: Converts the result of one task to a partial result.
    wrap: Callable[[Any], Any]
    #: Combines two partial results. It must not modify either.
    combine: Callable[[Any, Any], Any]
    #: Converts the last partial result to the result of the pass.
    finalize: Callable[[Any], Any]


def _return_value(value: Any) -> Any:
    return value


def _wrap_in_list(value: Any) -> list[Any]:
    return [value]


#: Adds numbers or arrays elementwise.
SUM = Reduction(_return_value, operator.add, _return_value)
#: Returns a list with each task's result.
COLLECT = Reduction(_wrap_in_list, operator.concat, _return_value)
#: Joins the lists that the tasks return.
CHAIN = Reduction(_return_value, operator.concat, _return_value)
#: Concatenates the tasks' arrays along axis 0.
CONCATENATE = Reduction(_wrap_in_list, operator.concat, np.concatenate)


class _FieldwiseStep(NamedTuple):
    """One step of a reduction over tuples, with one function per field."""

    functions: tuple[Callable[..., Any], ...]

    def __call__(self, *tuples: tuple[Any, ...]) -> tuple[Any, ...]:
        return tuple(map(operator.call, self.functions, *tuples, strict=True))


def reduce_fields(*reductions: Reduction) -> Reduction:
    """Return the reduction of tuples that applies `reductions[i]` to field i."""
    steps: list[Any] = [_FieldwiseStep(functions) for functions in zip(*reductions, strict=True)]
    return Reduction(*steps)


def reduce_with[F: Callable[..., Any]](*reductions: Reduction) -> Callable[[F], F]:
    """Declare the reduction of a task: one for its result, or one per field of a result tuple."""

    def declare_reduction(task: F) -> F:
        reduction = reductions[0] if len(reductions) == 1 else reduce_fields(*reductions)
        vars(task)["reduction"] = reduction
        return task

    return declare_reduction


def get_reduction(task: Callable[..., Any]) -> Reduction:
    """Return the reduction that `reduce_with` declared for `task`."""
    return vars(task)["reduction"]
