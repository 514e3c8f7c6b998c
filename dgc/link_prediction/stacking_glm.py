"""A stacked generalized linear model: linear fit, spline correction, then calibration.

Every stage minimizes the deviance, so predictions match the observed means. A ridge penalty
shrinks the corrections toward zero where there are few training examples.
"""

from typing import Any, NamedTuple

import numpy as np

LOGIT, LOG, IDENTITY = "logit", "log", "identity"
#: The L2 penalties on the linear coefficients, and on the spline and calibration coefficients.
_LINEAR_RIDGE, _SPLINE_RIDGE = 1.5, 15.0
#: The knots of the linear score and of the features are at these quantiles among the edges.
_SCORE_QUANTILES = (0.003, 0.01, 0.03, 0.08, 0.15, 0.4, 0.6, 0.8, 0.93)
_FEATURE_QUANTILES = (0.2, 0.7)
#: The number of examples per batch when the gradient and the Hessian are accumulated.
_BATCH_SIZE = 1 << 13
#: The field for each key of a version 1 predictor or kernel store.
_FIELD_BY_STORED_KEY = {
    "link": "link",
    "ranges": "feature_ranges",
    "linear": "linear_coefficients",
    "score_knots": "score_knots",
    "signal_knots": "feature_knots",
    "bends": "spline_coefficients",
    "limits": "response_limits",
    "shifts": "calibration",
}


class StackingGLM(NamedTuple):
    link: str
    #: (feature_count, 3): the training minimum, mean and maximum. Inputs are clipped to the range.
    feature_ranges: np.ndarray
    #: The intercept comes first.
    linear_coefficients: np.ndarray
    score_knots: np.ndarray
    feature_knots: np.ndarray
    spline_coefficients: np.ndarray
    #: The unit of the response, and its minimum and maximum in that unit.
    response_limits: np.ndarray
    #: (2, knot_count): scores and their final offsets, for linear interpolation.
    calibration: np.ndarray

    @classmethod
    def from_stored(cls, stored: dict[str, Any], prefix: str) -> Any:
        """Return the GLM whose keys in `stored` start with `prefix`, or None if there is none."""
        if f"{prefix}link" not in stored:
            return None
        return cls(**{field: stored[prefix + key] for key, field in _FIELD_BY_STORED_KEY.items()})

    def to_stored(self) -> dict[str, Any]:
        return {key: getattr(self, field) for key, field in _FIELD_BY_STORED_KEY.items()}

    def predict(self, features: np.ndarray) -> np.ndarray:
        """Return the mean response for each column of (feature_count, m) `features`."""
        design = _build_design_matrix(features, self.feature_ranges)
        score = self.linear_coefficients @ design
        basis = _build_spline_basis(design, score, self.score_knots, self.feature_knots)
        score += self.spline_coefficients.astype(np.float32) @ basis
        score += np.interp(score, *self.calibration)
        unit, min_response, max_response = self.response_limits
        return unit * _invert_link(self.link, score).clip(min_response, max_response)


class _Response(NamedTuple):
    link: str
    targets: np.ndarray
    sample_weight: np.ndarray


def fit_probability_glm(
    features: np.ndarray, is_edge: np.ndarray, sample_weight: np.ndarray
) -> StackingGLM:
    """Fit the edge probability to (feature_count, m) `features`."""
    # One pseudo-example of each class keeps predictions inside (0, 1) if a class is empty.
    mean = features.mean(axis=1, keepdims=True) if len(is_edge) else np.zeros((len(features), 1))
    features = np.hstack([features, mean, mean], dtype=np.float32)
    response = _Response(LOGIT, np.r_[is_edge, 0.0, 1.0], np.r_[sample_weight, 0.5, 0.5])
    return _fit_glm(features, response, response.targets > 0, np.array([1.0, 0.0, 1.0]))


def fit_weight_glm(features: np.ndarray, weights: np.ndarray) -> StackingGLM:
    """Fit the mean edge weight to the (feature_count, m) `features` of edges."""
    link, unit = LOG if weights.min() > 0 else IDENTITY, np.abs(weights).mean()
    targets, is_edge = weights / unit, np.ones(len(weights), bool)
    response = _Response(link, targets, is_edge / max(targets.var(), 1e-6))
    return _fit_glm(features, response, is_edge, np.array([unit, targets.min(), targets.max()]))


def _fit_glm(
    features: np.ndarray, response: _Response, is_edge: np.ndarray, limits: np.ndarray
) -> StackingGLM:
    link, targets, sample_weight = response
    edge_means = features[:, is_edge].mean(axis=1)
    ranges = np.column_stack([features.min(axis=1), edge_means, features.max(axis=1)])
    design = _build_design_matrix(features, ranges)
    mean = np.average(targets, weights=sample_weight)
    intercept = mean if link == IDENTITY else np.log(mean / (1 - mean) if link == LOGIT else mean)
    linear_coefficients = _fit_coefficients(
        design, np.full(len(targets), intercept), response, _LINEAR_RIDGE
    )
    linear_coefficients[0] += intercept
    score = linear_coefficients @ design
    score_knots = np.quantile(score[is_edge], _SCORE_QUANTILES)
    spline_knots = score_knots, np.quantile(design[1:, is_edge], _FEATURE_QUANTILES, axis=1)
    basis = _build_spline_basis(design, score, *spline_knots)
    del design
    spline_coefficients = _fit_coefficients(basis, score, response, _SPLINE_RIDGE)
    score += spline_coefficients.astype(np.float32) @ basis
    del basis
    knots = np.unique(np.quantile(score[is_edge], (0, *_SCORE_QUANTILES, 1)))
    hat_functions = [np.interp(score, knots, values) for values in np.eye(len(knots))]
    basis = np.vstack([np.ones(len(score)), *hat_functions], dtype=np.float32)
    offsets = _fit_coefficients(basis, score, response, _SPLINE_RIDGE)
    calibration = np.array([knots, offsets[0] + offsets[1:]])
    return StackingGLM(
        link, ranges, linear_coefficients, *spline_knots, spline_coefficients, limits, calibration
    )


def _build_design_matrix(features: np.ndarray, ranges: np.ndarray) -> np.ndarray:
    """Return a row of ones, followed by `features` clipped and centered according to `ranges`."""
    minimum, mean, maximum = ranges.T[:, :, None].astype(np.float32)
    design = np.empty((1 + len(features), features.shape[1]), features.dtype)
    design[0] = 1
    features.clip(minimum, maximum, out=design[1:])
    design[1:] -= mean
    return design


def _build_spline_basis(
    design: np.ndarray, score: np.ndarray, score_knots: np.ndarray, feature_knots: np.ndarray
) -> np.ndarray:
    """Return `design`, hinge functions of `score` and of each feature, and their interactions."""
    score, score_knots = score.astype(np.float32), score_knots.astype(np.float32)
    features, (lower_knots, upper_knots) = design[1:], feature_knots.astype(np.float32)[:, :, None]
    # This is the largest array of a fit, so its rows are computed in place.
    stops = np.cumsum([len(design), len(score_knots), *[len(features)] * 3])
    basis = np.empty((stops[-1], len(score)), design.dtype)
    linear_terms, hinges, lower_hinges, upper_hinges, interactions = np.split(basis, stops[:-1])
    linear_terms[:] = design
    np.maximum(np.subtract(score, score_knots[:, None], out=hinges), 0, out=hinges)
    hinges *= 2
    np.minimum(np.subtract(features, lower_knots, out=lower_hinges), 0, out=lower_hinges)
    np.maximum(np.subtract(features, upper_knots, out=upper_hinges), 0, out=upper_hinges)
    bounded_score = np.tanh((score - score_knots[len(score_knots) // 2]) / 2)
    np.multiply(features, bounded_score, out=interactions)
    return basis


def _invert_link(link: str, score: np.ndarray) -> np.ndarray:
    if link == IDENTITY:
        return score
    exp_score = np.exp(score.clip(-60, 60))
    return exp_score / (1 + exp_score) if link == LOGIT else exp_score


def _fit_coefficients(
    design: np.ndarray, offset: np.ndarray, response: _Response, ridge: float
) -> np.ndarray:
    """Minimize the penalized deviance of `offset + coefficients @ design` by Newton's method."""
    link, targets, sample_weight = response
    penalties = np.r_[1e-6, np.full(len(design) - 1, ridge)]

    def compute_loss(score: np.ndarray, coefficients: np.ndarray) -> float:
        if link == LOGIT:
            cumulant = np.maximum(score, 0) + np.log1p(np.exp(-np.abs(score)))
        else:
            cumulant = score**2 / 2 if link == IDENTITY else np.exp(score.clip(max=600))
        return float(sample_weight @ (cumulant - targets * score) + penalties @ coefficients**2 / 2)

    coefficients, score = np.zeros(len(design)), offset
    best_loss = compute_loss(score, coefficients)
    for _ in range(50):
        mean = _invert_link(link, score)
        variance = mean * (1 - mean) if link == LOGIT else mean if link == LOG else 1.0
        scales, residuals = np.sqrt(sample_weight * variance), sample_weight * (targets - mean)
        hessian, negative_gradient = np.diag(penalties), -penalties * coefficients
        for start in range(0, len(score), _BATCH_SIZE):
            columns = slice(start, start + _BATCH_SIZE)
            batch = design[:, columns].astype(float)
            negative_gradient += batch @ residuals[columns]
            batch *= scales[columns]
            hessian += batch @ batch.T
        step = np.linalg.solve(hessian, negative_gradient)
        score_step = (step.astype(np.float32) @ design).astype(float)
        for step_size in 0.5 ** np.arange(30):
            candidate = score + step_size * score_step, coefficients + step_size * step
            if (loss := compute_loss(*candidate)) <= best_loss:
                break
        else:
            break
        (score, coefficients), best_loss = candidate, loss
        # The remaining decrease, in nats, is about the square of this step's predicted decrease.
        if negative_gradient @ step < 1:
            break
    return coefficients
