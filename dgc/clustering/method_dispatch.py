"""Select a clustering method, run it, and convert its solution to a `Clustering`."""

from typing import NamedTuple

import numpy as np

from dgc.clustering.communities.network import Network
from dgc.clustering.components import find_components
from dgc.clustering.dominant_sets import cluster_dominant_sets
from dgc.clustering.kmeans import cluster_kernel_kmeans
from dgc.clustering.modularity import (
    ModularityOptions,
    cluster_by_modularity,
    cluster_summary_by_modularity,
)
from dgc.clustering.problem import ClusteringProblem, Solution
from dgc.clustering.result import Clustering
from dgc.clustering.sample_extension import SampledGraph, is_similarity
from dgc.clustering.spectral import cluster_blocks, estimate_cluster_count, run_spectral_clustering
from dgc.clustering.stability import cluster_motzkin_straus
from dgc.clustering.symmetric_factorization import cluster_soft
from dgc.clustering.vertex_graph import VertexGraph, open_vertex_graph, read_degrees
from dgc.errors import InputError
from dgc.execution.pass_runner import PassRunner
from dgc.execution.progress import report_progress
from dgc.graph.graph import Graph
from dgc.summary.immutable_results import make_id_reader
from dgc.summary.summary import Summary

#: Methods that need only nearest-neighbor connectivity, not similarity throughout a cluster.
_CONNECTIVITY_METHODS = (None, "spectral", "modularity")


class MethodResult(NamedTuple):
    solution: Solution
    method: str
    block_count: int


def cluster_summary(
    summary: Summary, method: str | None, k: int | None, seed: int, options: ModularityOptions
) -> MethodResult:
    """Partition the blocks of `summary` into k clusters. If k is None, it is estimated."""
    method = resolve_method(summary, method, bool((summary.sums_sparse.data < 0).any()))
    _check_block_count(k, summary.k)
    if method == "modularity":
        solution = cluster_summary_by_modularity(summary, k, seed, options)
    else:
        solution = run_method(ClusteringProblem.from_summary(summary, seed), method, k)
    return MethodResult(solution, method, summary.k)


def cluster_sample(
    sampled: SampledGraph, method: str | None, k: int | None, seed: int, options: ModularityOptions
) -> MethodResult:
    """Partition the sampled vertices into k clusters. If k is None, it is estimated."""
    subgraph = sampled.load_subgraph(sparsify=method in _CONNECTIVITY_METHODS)
    with PassRunner(subgraph, single_pass=True) as runner:
        degrees, loops, signed = read_degrees(runner)
    if (method := resolve_method(sampled.graph, method, signed)) == "modularity":
        network = Network.from_degrees(subgraph, degrees, options.use_directions)
        del degrees, loops
        solution = cluster_by_modularity(sampled, network, k, seed, options)
        return MethodResult(
            solution, method, sampled.summary.k if sampled.summary else sampled.size
        )
    with PassRunner(subgraph) as runner:
        graph = VertexGraph(runner, degrees.mean(axis=1), loops, signed)
        if method == "two-phase":
            from dgc.clustering.two_phase import build_regular_problem

            problem = build_regular_problem(graph, k, seed)
            return MethodResult(cluster_dominant_sets(problem, k), method, problem.reduced.k)
        if (
            method == "spectral"
            and k
            and (merged_problem := _merge_components(sampled, graph, k, seed))
        ):
            return MethodResult(merged_problem.refine_labels(merged_problem.blocks), method, k)
        blocks = sampled.resolve_blocks(subgraph, k, seed)
        problem = ClusteringProblem.from_graph(graph, blocks, np.random.default_rng(seed))
        return MethodResult(run_method(problem, method, k), method, problem.reduced.k)


def _merge_components(
    sampled: SampledGraph, graph: VertexGraph, k: int, seed: int
) -> ClusteringProblem | None:
    """Merge a narrow kernel's connected components into k blocks, if there are more than k.

    Every such merge has a cut of 0, so a wider kernel determines which components are closest.
    """
    if (gaussian := sampled.adaptive_gaussian) is None:
        return None
    if graph.runner.graph.channels.out_matrix.dense:
        return None
    if (components := find_components(graph.runner.graph).labels).max() < k:
        return None
    wide_sample = sampled.with_similarity(gaussian.with_cluster_bandwidth(k))
    with open_vertex_graph(wide_sample.load_subgraph()) as wide_graph:
        rng = np.random.default_rng(seed)
        labels = cluster_blocks(wide_graph.build_reduced_graph(components), k, rng)
        return ClusteringProblem.from_graph(graph, labels[components], rng)


def _check_block_count(k: int | None, block_count: int) -> None:
    if k and k > block_count:
        raise InputError(
            f"n_clusters is {k:,}, but the summary has only {block_count:,} blocks. "
            "Cluster the graph instead."
        )


def run_method(problem: ClusteringProblem, method: str, k: int | None) -> Solution:
    _check_block_count(k, problem.reduced.k)
    report_progress(f"Clustering {problem.reduced.k:,} blocks")
    match method:
        case "spectral":
            return run_spectral_clustering(problem, k)
        case "dominant-sets":
            return cluster_dominant_sets(problem, k)
        case "motzkin-straus":
            return cluster_motzkin_straus(problem)
        case "soft":
            return cluster_soft(problem, k or estimate_cluster_count(problem))
    return cluster_kernel_kmeans(problem, k or estimate_cluster_count(problem))


def tune_bandwidth(
    sampled: SampledGraph, method: str | None, k: int | None, seed: int
) -> tuple[SampledGraph, int | None]:
    """Set an adaptive Gaussian's bandwidth for `method`, and return the new graph and k.

    A cluster-scale bandwidth depends on the cluster count k, which is then estimated if None.
    """
    if (gaussian := sampled.adaptive_gaussian) is None:
        return sampled, k
    narrow_sample = sampled.with_similarity(gaussian.with_narrow_bandwidths(sampled.size))
    if method in _CONNECTIVITY_METHODS:
        return narrow_sample, k
    if k is None:
        solution = cluster_sample(
            narrow_sample, "spectral", None, seed, ModularityOptions()
        ).solution
        k = int(solution.labels.max()) + 1
    return sampled.with_similarity(gaussian.with_cluster_bandwidth(k)), k


def resolve_method(source: Graph | Summary, method: str | None, signed: bool) -> str:
    if method == "two-phase" and isinstance(source, Summary):
        raise InputError("method='two-phase' tests edges, so it requires a graph, not a summary.")
    if signed and method in ("spectral", "modularity"):
        raise InputError(
            f"method={method!r} requires non-negative entries, but some are negative. "
            "Use 'kernel-kmeans'."
        )
    default_method = "spectral" if is_similarity(source) else "modularity"
    return method or ("kernel-kmeans" if signed else default_method)


def build_clustering(
    source: Graph | Summary,
    result: MethodResult,
    sampled: SampledGraph | None = None,
    classes: np.ndarray | None = None,
) -> Clustering:
    """Return a `Clustering` labeled by `classes`, or else numbered by decreasing cluster size."""
    indices, rule, memberships = result.solution[:3]
    if classes is not None:
        sizes = np.bincount(indices + 1, minlength=len(classes) + 1)[1:]
        label_map = np.append(classes, "" if classes.dtype.kind == "U" else -1)
    else:
        sizes = np.bincount(indices, minlength=0 if memberships is None else memberships.shape[1])
        first_members = np.full(len(sizes), len(indices))
        np.minimum.at(first_members, indices, np.arange(len(indices)))
        order = np.lexsort((first_members, -sizes))
        label_map = np.argsort(order).astype(np.int32)
        sizes = np.trim_zeros(sizes[order], "b") if memberships is None else sizes[order]
        classes = np.arange(len(sizes))
        memberships = None if memberships is None else memberships[:, order]
    return Clustering(
        labels=label_map[indices],
        classes=classes,
        sizes=sizes,
        method=result.method,
        n_blocks=result.block_count,
        label_map=label_map,
        memberships=memberships,
        sample_size=sampled.size if sampled and sampled.is_partial else None,
        modularity=result.solution.modularity,
        resolution=result.solution.resolution,
        n_left=source.n_left,
        read_ids=make_id_reader(source),
        predictor=sampled.make_predictor(rule) if sampled else None,
    )
