"""The fitted kernel, which predicts links from vertex features."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from dgc.errors import InputError
from dgc.execution.context import MemoryLimit, bind_resources
from dgc.feature_kernel.latent import LatentFeatures
from dgc.feature_kernel.pair_features import PairFeatureExtractor
from dgc.feature_kernel.scoring import Endpoints, PairScorer, rank_targets, score_pairs
from dgc.feature_kernel.store_writer import save_kernel
from dgc.graph.id_lookup import UNKNOWN_ID, find_ids
from dgc.io.feature_matrix import Features
from dgc.io.readers.pairs import read_pairs
from dgc.link_prediction.predictor import check_top_count
from dgc.link_prediction.stacking_glm import StackingGLM
from dgc.storage.paths import Location

METHODS = ("blend", "distance", "bilinear")


class BestLinks(NamedTuple):
    """One row for each queried vertex, with its top targets in descending order of score."""

    ids: np.ndarray
    scores: np.ndarray


@dataclass(frozen=True, eq=False, repr=False)
class FittedKernel:
    """Predicts links from vertex features. `dgc.fit_kernel` returns one.

    Attributes
    ----------
    latent : the latent features that the kernel acts on
    theta : by form: p weights for "distance", and a p x p matrix for "bilinear"
    divergences : by form: the Kullback-Leibler divergence in nats; "none" is a constant kernel

    Examples
    --------
    >>> import dgc
    >>> planted = dgc.generate(300, 2)
    >>> dgc.fit_kernel(planted.graph, planted.labels)
    <FittedKernel: 1 latent features of 300 vertices in 2 classes>
    """

    evidence: PairFeatureExtractor
    chances: StackingGLM
    weights: StackingGLM | None
    #: The mean entry between non-isolated vertices.
    density: float
    null_divergence: float
    weighted: bool
    ids: np.ndarray
    degrees: np.ndarray
    #: The training features. They are not saved.
    features: Features | None = None

    @property
    def latent(self) -> LatentFeatures:
        return self.evidence.latent

    @property
    def theta(self) -> dict[str, np.ndarray]:
        return {name: form.theta for name, form in self.evidence.forms.items()}

    @property
    def divergences(self) -> dict[str, float]:
        divergences = {name: form.divergence for name, form in self.evidence.forms.items()}
        return divergences | {"none": self.null_divergence}

    @bind_resources
    def predict(
        self, pairs: Any, features: Any = None, *, method: str = "blend", memory: MemoryLimit = None
    ) -> np.ndarray:
        """Return each pair's edge probability, or its expected weight in a weighted graph.

        Parameters
        ----------
        pairs : (m, 2) ids, or a table or file of them. They need not be in the graph.
        features : features of additional ids. They take precedence over the training features.
        method : "blend", or "distance" or "bilinear" for that form of Algorithm 2 alone
        """
        scorer, sources = self._make_scorer(method), self._collect_sources(features)
        pairs = _to_id_array(read_pairs(pairs, np.asarray(sources[0].ids)))
        if not pairs.size:
            return np.empty(0)
        if pairs.ndim != 2 or pairs.shape[1] != 2:
            raise InputError(f"pairs must have the shape (m, 2), got {pairs.shape}.")
        return score_pairs(scorer, sources, self._find_endpoints(sources, pairs))

    @bind_resources
    def best_links(
        self,
        ids: Any,
        features: Any = None,
        top: int = 10,
        *,
        method: str = "blend",
        memory: MemoryLimit = None,
    ) -> BestLinks:
        """Return the `top` most probable neighbors of each of `ids` among the graph's vertices.

        Each is scored against every vertex of the graph. In a directed graph, `ids` are sources.
        """
        check_top_count(top)
        scorer, sources = self._make_scorer(method), self._collect_sources(features)
        queries = self._find_endpoints(sources, _to_id_array(ids).ravel())
        targets = self._find_endpoints(sources, self.ids)
        top = min(top, len(self.ids) - int(np.isin(queries.rows, targets.rows).any()))
        if not len(queries.rows):
            return BestLinks(np.empty((0, top), self.ids.dtype), np.empty((0, top)))
        top_k = rank_targets(scorer, sources, queries, targets, top)
        return BestLinks(self.ids[top_k.indices], top_k.scores)

    def save(self, path: Location, *, force: bool = False) -> None:
        """Write the kernel, without the features, as a store that `dgc.load_kernel` reads."""
        save_kernel(self, path, force)

    def _make_scorer(self, method: str) -> PairScorer:
        if method not in METHODS:
            raise InputError(f"method must be one of {', '.join(METHODS)}, got {method!r}.")
        glms = self.chances, self.weights
        return PairScorer(self.evidence, *glms, self.density, self.weighted, method)

    def _collect_sources(self, features: Any) -> list[Features]:
        """Return `features` and the training features, where present, in order of precedence."""
        sources = [] if features is None else [self.latent.matched(features)]
        if sources and sources[0].ids is None and len(sources[0]) < len(self.ids):
            raise InputError(
                "The features of new vertices need ids: pass dgc.read_features(ids=...) "
                "or add a column named id."
            )
        sources = [source.identified(self.ids) for source in sources]
        sources += [] if self.features is None else [self.features]
        if not sources:
            raise InputError("A loaded kernel has no features. Pass features for both endpoints.")
        return sources

    def _find_endpoints(self, sources: list[Features], ids: np.ndarray) -> Endpoints:
        flat_ids, rows, offset = ids.reshape(-1), np.full(ids.size, UNKNOWN_ID), 0
        for source in sources:
            unresolved_indices = np.flatnonzero(rows == UNKNOWN_ID)
            if source is not sources[-1]:
                unresolved_indices = unresolved_indices[
                    find_ids(np.asarray(source.ids), flat_ids[unresolved_indices]) != UNKNOWN_ID
                ]
            rows[unresolved_indices] = offset + source.rows_with(flat_ids[unresolved_indices])
            offset += len(source)
        vertices = find_ids(self.ids, flat_ids)
        degrees = self.degrees[vertices] * (vertices >= 0)[:, None]
        return Endpoints(rows.reshape(ids.shape), degrees.reshape(*ids.shape, 2))

    def __repr__(self) -> str:
        return (
            f"<FittedKernel: {self.latent.n_components:,} latent features of {len(self.ids):,} "
            f"vertices in {len(self.latent.class_means):,} classes>"
        )


def _to_id_array(ids: Any) -> np.ndarray:
    """Return `ids` as an array. The object dtype keeps large integers exact next to floats."""
    return ids if isinstance(ids, np.ndarray) else np.array(ids, object)
