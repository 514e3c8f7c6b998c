"""The targets of dgc relative to its peers, evaluated on the runs of `peers.py`."""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import geometric_mean, median

from harness import MIB, TargetTable
from peer_graphs import PUBLIC_GRAPHS, parse_planted_model

#: NMI values within this tolerance count as equal, since they differ by only a few vertices.
NMI_TOLERANCE = 0.001


@dataclass(frozen=True)
class RunResult:
    """The result of one method on one graph with one seed. Field names are the `--json` keys."""

    graph: str
    method: str
    seed: int
    cpu: float
    wall: float
    peak: int
    k: int
    nmi: float | None = None
    nats: float | None = None
    explained: float | None = None
    #: NMI without isolated vertices, which are unidentifiable, but whose singletons raise NMI.
    linked_nmi: float | None = None


class _Medians:
    """A callable that returns the median of a `RunResult` field over the seeds."""

    def __init__(self, runs: list[RunResult]) -> None:
        self._runs = runs

    def __call__(self, graph: str, method: str, field: str) -> float:
        return median(getattr(run, field) for run in self._select_runs(graph, method))

    def has_runs(self, graph: str, *methods: str) -> bool:
        return all(self._select_runs(graph, method) for method in methods)

    def _select_runs(self, graph: str, method: str) -> list[RunResult]:
        return [run for run in self._runs if (run.graph, run.method) == (graph, method)]


def evaluate_targets(runs: list[RunResult]) -> TargetTable:
    """Return the targets for which `runs` contains the required measurements."""
    targets, medians = TargetTable(), _Medians(runs)
    graphs = list(dict.fromkeys(run.graph for run in runs))
    checks: list[Callable[[TargetTable, _Medians, str], None]] = [
        _check_planted_targets,
        _check_public_targets,
        _check_command_targets,
    ]
    for graph in graphs:
        for check in checks:
            check(targets, medians, graph)
    speedups = [
        medians(graph, "graph-tool", "cpu") / medians(graph, "dgc", "cpu")
        for graph in graphs
        if graph in PUBLIC_GRAPHS and medians.has_runs(graph, "dgc", "graph-tool")
    ]
    if speedups:
        description = f"speedup over graph-tool, geometric mean of {len(speedups)}"
        targets.check_at_least(description, geometric_mean(speedups), 20, "x")
    if medians.has_runs("planted-100k", "dgc") and medians.has_runs("planted-1m", "dgc"):
        for description, field, limit in ("CPU time", "cpu", 15), ("memory", "peak", 10):
            growth = medians("planted-1m", "dgc", field) / medians("planted-100k", "dgc", field)
            targets.check_at_most(f"ten times the edges: {description}", growth, limit, "x")
    return targets


def _check_planted_targets(targets: TargetTable, medians: _Medians, graph: str) -> None:
    model = parse_planted_model(graph)
    if not model or not medians.has_runs(graph, "dgc"):
        return
    edge_count = model.vertex_count * model.degree / 2
    if model.vertex_count <= 1000:
        targets.check_at_most(f"{graph}: from Python", medians(graph, "dgc", "wall"), 0.1, "s")
    min_speedups = {"leiden": 2} if edge_count >= 1e6 else {}
    if edge_count >= 20e6:
        min_speedups = {"leiden": 6, "plm": 2}
    for peer, min_speedup in min_speedups.items():
        if not medians.has_runs(graph, peer):
            continue
        speedup = medians(graph, peer, "cpu") / medians(graph, "dgc", "cpu")
        targets.check_at_least(f"{graph}: speedup over {peer}", speedup, min_speedup, "x")
        min_nmi = medians(graph, peer, "nmi") - NMI_TOLERANCE
        targets.check_at_least(
            f"{graph}: NMI against {peer}", medians(graph, "dgc", "nmi"), min_nmi
        )
        nmi_difference = medians(graph, "dgc", "linked_nmi") - medians(graph, peer, "linked_nmi")
        targets.add_row(
            f"{graph}: NMI minus that of {peer}, without isolated vertices",
            f"{nmi_difference:+.4f}",
        )
        if edge_count >= 20e6:
            dgc_mib, peer_mib = (medians(graph, method, "peak") / MIB for method in ("dgc", peer))
            targets.check_at_most(f"{graph}: memory against {peer}", dgc_mib, peer_mib, "MiB")


def _check_public_targets(targets: TargetTable, medians: _Medians, graph: str) -> None:
    if graph not in PUBLIC_GRAPHS:
        return
    if medians.has_runs(graph, "dgc", "graph-tool"):
        dgc_length, peer_length = (
            medians(graph, method, "nats") for method in ("dgc", "graph-tool")
        )
        targets.check_at_most(
            f"{graph}: description length vs graph-tool", dgc_length, peer_length, "nats"
        )
    k_means_methods = [
        method for method in ("k-means", "k-means-svd") if medians.has_runs(graph, method)
    ]
    if k_means_methods and medians.has_runs(graph, "dgc-least-squares"):
        max_explained = max(medians(graph, method, "explained") for method in k_means_methods)
        ratio = medians(graph, "dgc-least-squares", "explained") / max_explained
        targets.check_at_least(f"{graph}: fraction explained against k-means", ratio, 1.02, "x")


def _check_command_targets(targets: TargetTable, medians: _Medians, graph: str) -> None:
    if not medians.has_runs(graph, "dgc command"):
        return
    wall_seconds = medians(graph, "dgc command", "wall")
    if graph == "command-1k":
        targets.check_at_most(f"{graph}: whole command", wall_seconds, 1.5, "s")
        return
    targets.check_at_least(f"{graph}: NMI", medians(graph, "dgc command", "nmi"), 0.99)
    if medians.has_runs(graph, "pandas + leiden"):
        ratio = medians(graph, "pandas + leiden", "wall") / wall_seconds
        targets.check_at_least(f"{graph}: wall speedup over pandas + leiden", ratio, 2, "x")
