"""The vertex move pass against the recomputed objective."""

from hypothesis import given

from dgc.blockmodel.passes.moves import MovePass, sweep_slabs
from dgc.blockmodel.problem import open_problem
from tests.blockmodel.strategies import labeled_graphs, models, recompute_cost


@given(labeled_graphs(), models)
def test_greedy_sweeps_never_increase_the_objective(case, model):
    graph, _, _, labels = case
    with open_problem(graph, model) as problem:
        initial_partition = problem.evaluate_labels(labels)
        spec = problem.objective.make_spec(initial_partition.statistics)
        move_pass = MovePass(
            spec,
            initial_partition.statistics,
            initial_partition.is_second_side,
            margins=None,
            temperatures=[0, 0],
            visit_fraction=1.0,
            seed=0,
        )
        new_labels, *_ = sweep_slabs(problem.runner, labels, move_pass)
        assert problem.evaluate_labels(new_labels).k == initial_partition.k
        initial_cost = recompute_cost(problem, spec, labels)
        assert recompute_cost(problem, spec, new_labels) <= initial_cost + 1e-6
