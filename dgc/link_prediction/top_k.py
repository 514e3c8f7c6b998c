"""Find the top k new links without scoring every pair.

A probable link has short paths between its endpoints, or joins high-degree vertices of blocks with
a high affinity. So random walks and the block model generate candidates, and only those are scored.
"""

from collections.abc import Iterator
from functools import cached_property
from operator import attrgetter

import numpy as np

from dgc.execution.pass_runner import PassRunner
from dgc.execution.progress import report_progress
from dgc.link_prediction.model import LinkModel, PairScores

#: If there are at most this many eligible pairs, all are scored.
MAX_EXHAUSTIVE_PAIRS = 200_000
#: The walks started, and the candidates scored, per vertex and requested link.
_WALKS_PER_LINK, _CANDIDATES_PER_LINK = 200, 10
#: The number of walks or mask entries in memory at once, and the bytes for each.
_BATCH_SIZE, _ITEM_BYTES = 1 << 20, 80
#: Limits on the batches of walks over the whole graph, and on the rounds of local search.
_MAX_WALK_BATCHES, _MAX_LOCAL_ROUNDS = 8, 4
_NO_SCORES = PairScores(np.empty((0, 2), np.int32), np.empty(0), np.empty(0), np.empty(0, bool))


def estimate_search_bytes(vertex_count: int) -> int:
    """Return the memory that a `TopKSearch` retains while it scores candidates."""
    return _ITEM_BYTES * min(_BATCH_SIZE, vertex_count**2) + 32 * vertex_count


class TopKSearch:
    """A search for the `top` new links. `by` is as in `LinkPredictor.best_links`."""

    def __init__(self, model: LinkModel, runner: PassRunner, top: int, by: str | None) -> None:
        self.model, self.statistics, self.runner = model, model.vertex_statistics, runner
        self.top, self.rng, self.graph = top, np.random.default_rng(model.seed), runner.graph
        self.get_ranking_key = attrgetter(by if by == "probability" else "expected_weight")
        self.mask_lists_candidates = self.graph.masked and not self.graph.mask_lists_observed
        self.resident_bytes = estimate_search_bytes(self.graph.n_vertices)
        task_bytes = _ITEM_BYTES * _BATCH_SIZE // 4
        runner.reserve_memory("Finding the best links", self.resident_bytes, task_bytes)

    def search_graph(self) -> PairScores:
        statistics = self.statistics
        if self.mask_lists_candidates:
            return self._search_mask()
        if statistics.possible_entry_count <= MAX_EXHAUSTIVE_PAIRS * statistics.entries_per_pair:
            return self._update_top_k(_NO_SCORES, statistics.enumerate_pairs(), self.top)
        report_progress("generating candidates")
        batch_count = min(-(-8 * statistics.entry_count // _BATCH_SIZE), _MAX_WALK_BATCHES)
        candidates = [pairs for _ in range(batch_count) for pairs in self._sample_walk_endpoints()]
        pairs = statistics.deduplicate_pairs(np.vstack([_NO_SCORES.pairs, *candidates]))
        # Probable links are clustered, so search again from the endpoints of the best ones.
        beam_width, is_visited = max(self.top, 100), np.zeros(self.graph.n_vertices, bool)
        top_scores = self._update_top_k(_NO_SCORES, pairs, beam_width)
        frontier = np.argsort(-self._compute_max_rates(), kind="stable")[:beam_width]
        for _ in range(_MAX_LOCAL_ROUNDS):
            frontier = np.union1d(frontier, top_scores.pairs)
            if not len(frontier := frontier[~is_visited[frontier]]):
                break
            is_visited[frontier] = True
            for vertices in _split_vertices(frontier, 20):
                pairs = statistics.deduplicate_pairs(self._generate_candidates(vertices, 20))
                top_scores = self._update_top_k(top_scores, pairs, beam_width)
        return _select_scores(top_scores, slice(self.top))

    def search_vertices(self, vertices: np.ndarray) -> PairScores:
        """Return the top links of each of `vertices` in order, with that vertex as the source."""
        results, n, link_count = [_NO_SCORES], self.graph.n_vertices, max(self.top, 20)
        unique_vertices, first_indices = np.unique(vertices, return_index=True)
        for batch in _split_vertices(unique_vertices, link_count):
            if self.mask_lists_candidates:
                pairs = self._read_mask_rows(batch)
            elif len(unique_vertices) * n <= MAX_EXHAUSTIVE_PAIRS:
                pairs = np.column_stack([batch.repeat(n), np.tile(np.arange(n), len(batch))])
            else:
                pairs = self._generate_candidates(batch, link_count)
            scores = self._score_new_pairs(pairs[self.statistics.is_linkable(pairs)])
            order = np.lexsort((-self.get_ranking_key(scores), scores.pairs[:, 0]))
            is_top = _rank_within_groups(scores.pairs[order, 0]) < self.top
            results.append(_select_scores(scores, order[is_top]))
        top_scores = _concatenate_scores(results)
        query_indices = first_indices[np.searchsorted(unique_vertices, top_scores.pairs[:, 0])]
        return _select_scores(top_scores, np.argsort(query_indices, kind="stable"))

    def _score_new_pairs(self, pairs: np.ndarray) -> PairScores:
        batches = self.model.score_pairs(self.runner, pairs, self.resident_bytes)
        scores = _concatenate_scores(list(batches))
        return _select_scores(scores._replace(pairs=pairs), scores.is_new)

    def _update_top_k(self, top_scores: PairScores, pairs: np.ndarray, k: int) -> PairScores:
        """Return the top `k` distinct links among `top_scores` and `pairs`, in descending order."""
        scores = _concatenate_scores([top_scores, self._score_new_pairs(pairs)])
        indices = np.unique(self.statistics.encode_pairs(scores.pairs), return_index=True)[1]
        order = np.argsort(-self.get_ranking_key(scores)[indices], kind="stable")
        return _select_scores(scores, indices[order[:k]])

    def _search_mask(self) -> PairScores:
        statistics, top_scores = self.statistics, _NO_SCORES
        entry_count = statistics.possible_entry_count - statistics.observed_entry_count
        for start in range(0, entry_count, _BATCH_SIZE):
            entry_indices = np.arange(start, min(start + _BATCH_SIZE, entry_count))
            pairs = statistics.read_pairs_at(self.runner, entry_indices, from_mask=True)
            is_canonical = (pairs[:, 0] < pairs[:, 1]) | self.graph.directed
            top_scores = self._update_top_k(top_scores, pairs[is_canonical], self.top)
        return top_scores

    def _read_mask_rows(self, vertices: np.ndarray) -> np.ndarray:
        lengths = self.statistics.get_row_lengths(from_mask=True)
        sources, offsets = vertices.repeat(lengths[vertices]), np.cumsum(lengths) - lengths
        entry_indices = offsets[sources] + _rank_within_groups(sources)
        return self.statistics.read_pairs_at(self.runner, entry_indices, from_mask=True)

    def _generate_candidates(self, vertices: np.ndarray, link_count: int) -> np.ndarray:
        """Return candidates for the top `link_count` links of each of the sorted `vertices`."""
        statistics, runner, rng = self.statistics, self.runner, self.rng
        starts = vertices.astype(np.int32).repeat(min(_WALKS_PER_LINK * link_count, _BATCH_SIZE))
        starts = np.column_stack([starts, starts])
        walks = self._extend_edges(statistics.advance_walks(runner, starts, 0, rng))
        if self.graph.directed:
            walks.append(statistics.advance_walks(runner, starts, 1, rng))
        # Edges and observed pairs are discarded later, so their count is added to each quota.
        known_counts = statistics.get_row_lengths(self.graph.mask_lists_observed)[vertices]
        candidate_count = _CANDIDATES_PER_LINK * link_count
        quotas = candidate_count + known_counts
        keys = list(self._generate_block_candidates(vertices, quotas - candidate_count // 2))
        for pairs in walks:
            unique_keys, counts = np.unique(statistics.encode_pairs(pairs), return_counts=True)
            sources = unique_keys // self.graph.n_vertices
            is_in_quota = _rank_within_groups(sources) < quotas[np.searchsorted(vertices, sources)]
            keys.append(unique_keys[np.lexsort((-counts, sources))][is_in_quota])
        return statistics.decode_pairs(np.unique(np.concatenate(keys)))

    def _extend_edges(self, edges: np.ndarray) -> list[np.ndarray]:
        """Return the endpoints of random walks, for each length that gives linkable pairs."""
        lengths = (2, 3) if self.graph.n_left is None else (3,)
        return [self.statistics.extend_edges(self.runner, edges, i, self.rng) for i in lengths]

    def _sample_walk_endpoints(self) -> Iterator[np.ndarray]:
        """Yield the most frequent endpoint pairs in one batch of walks, for each walk length."""
        statistics, rng = self.statistics, self.rng
        walk_count = min(_BATCH_SIZE, 16 * statistics.entry_count)
        edges = statistics.sample_edges(self.runner, walk_count, rng)
        for pairs in self._extend_edges(edges) + [edges[:, ::-1]] * self.graph.directed:
            pairs = statistics.canonicalize_pairs(pairs[statistics.is_linkable(pairs)])
            keys, counts = np.unique(statistics.encode_pairs(pairs), return_counts=True)
            max_candidate_count = max(_CANDIDATES_PER_LINK * self.top, 20_000)
            indices = _find_top_indices(counts + rng.random(len(keys)), max_candidate_count)
            yield statistics.decode_pairs(keys[indices])

    def _generate_block_candidates(
        self, vertices: np.ndarray, quotas: np.ndarray
    ) -> Iterator[np.ndarray]:
        """Yield the keys of each vertex's pairs with the highest block model rates."""
        (labels, affinity), order = self._block_model, self._degree_order
        targets = order[_rank_within_groups(labels[order]) < quotas.max()]
        degrees, blocks = self.statistics.degrees[-1, targets] + 0.5, labels[vertices]
        for block in np.unique(blocks):
            rates, is_member = affinity[block, labels[targets]] * degrees, blocks == block
            top_indices = _find_top_indices(rates, int(quotas[is_member].max()))
            top_targets = targets[top_indices[np.argsort(-rates[top_indices], kind="stable")]]
            for vertex, quota in zip(vertices[is_member], quotas[is_member], strict=True):
                yield int(vertex) * len(labels) + top_targets[:quota]

    @cached_property
    def _block_model(self) -> tuple[np.ndarray, np.ndarray]:
        labels, affinity = self.model.ensemble.get_first_partition()
        if self.graph.n_left is not None:
            is_first_side = np.bincount(labels[: self.graph.n_left], minlength=len(affinity)) > 0
            affinity *= is_first_side[:, None] != is_first_side
        return labels, affinity

    @cached_property
    def _degree_order(self) -> np.ndarray:
        """All vertices, sorted by block and then by descending degree."""
        return np.lexsort((-self.statistics.degrees[-1], self._block_model[0]))

    def _compute_max_rates(self) -> np.ndarray:
        """Return each vertex's highest block model rate, up to a constant factor."""
        (labels, affinity), degrees = self._block_model, self.statistics.degrees
        max_degrees = np.zeros(len(affinity), degrees.dtype)
        np.maximum.at(max_degrees, labels, degrees[-1])
        return degrees[0] * (affinity * max_degrees).max(axis=1)[labels]


def _split_vertices(vertices: np.ndarray, link_count: int) -> Iterator[np.ndarray]:
    batch_size = max(1, _BATCH_SIZE // (_WALKS_PER_LINK * link_count))
    return (vertices[start : start + batch_size] for start in range(0, len(vertices), batch_size))


def _select_scores(scores: PairScores, rows: np.ndarray | slice) -> PairScores:
    return PairScores(*(field[rows] for field in scores))


def _concatenate_scores(batches: list[PairScores]) -> PairScores:
    return PairScores(*map(np.concatenate, zip(*batches, strict=True)))


def _rank_within_groups(groups: np.ndarray) -> np.ndarray:
    """Return each element's rank among the equal elements of the sorted array `groups`."""
    return np.arange(len(groups)) - np.searchsorted(groups, groups)


def _find_top_indices(values: np.ndarray, k: int) -> np.ndarray:
    """Return the ascending indices of the `k` largest `values`. Ties select lower indices."""
    if not 0 < k < len(values):
        return np.arange(min(k, len(values)))
    # `np.argpartition` breaks ties differently on each SIMD instruction set.
    threshold = np.partition(values, -k)[-k]
    is_selected = values > threshold
    is_selected[np.flatnonzero(values == threshold)[: k - is_selected.sum()]] = True
    return np.flatnonzero(is_selected)
