"""Models of the human rating. Each ends as plain weights, so a calibrator needs no pickle."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import log_softmax, softmax

from confprobench_hf.conformal.ratings import spread

_MOST_ORDERS = 5
_NEWTON_STEPS = 8
_NETWORK_STEPS = 300
_BATCH = 200


@dataclass(frozen=True, eq=False)
class Model:
    """Affine layers with a ReLU between them."""

    weights: tuple[np.ndarray, ...]
    biases: tuple[np.ndarray, ...]

    def __call__(self, features: np.ndarray) -> np.ndarray:
        values = features @ self.weights[0] + self.biases[0]
        for weights, biases in zip(self.weights[1:], self.biases[1:], strict=True):
            values = np.maximum(values, 0) @ weights + biases
        return values


@dataclass(frozen=True, eq=False)
class Sample:
    """What a model is fitted on."""

    features: np.ndarray
    blocks: np.ndarray
    ratings: np.ndarray
    grid: np.ndarray
    seed: int


def fit_mean(sample: Sample) -> Model:
    """Ridge regression of the rating."""
    from sklearn.linear_model import Ridge

    ridge = Ridge().fit(sample.features, sample.ratings)
    return Model((ridge.coef_.reshape(-1, 1),), (np.atleast_1d(ridge.intercept_),))


def fit_network(sample: Sample) -> Model:
    """A 64-32 MLP that gives a logit to each grid point."""
    from sklearn.neural_network import MLPClassifier

    rows = len(sample.ratings)
    nearest = spread(sample.grid, sample.ratings).argmax(axis=1)
    network = MLPClassifier(
        (64, 32),
        alpha=0.5,
        learning_rate_init=0.005,
        batch_size=min(_BATCH, rows),
        random_state=np.random.RandomState(sample.seed % 2**32),
    )
    # `partial_fit` can be told of grid points that no rating falls on; `fit` cannot.
    for _ in range(math.ceil(_NETWORK_STEPS / max(rows / _BATCH, 4))):
        network.partial_fit(sample.features, nearest, classes=np.arange(len(sample.grid)))
    return Model(tuple(network.coefs_), tuple(network.intercepts_))


def _polynomials(grid: np.ndarray) -> np.ndarray:
    """Orthonormal polynomials on the grid, without the constant: a shift, a spread, a skew and so on."""
    orders = min(len(grid) - 1, _MOST_ORDERS)
    unit = np.interp(grid, grid[[0, -1]], [-1, 1])
    return np.linalg.qr(np.vander(unit, orders + 1, increasing=True))[0][:, 1:]


def _curvature(features: np.ndarray, probabilities: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """The Hessian of the log loss in the weights, which are orders by features, flattened."""
    orders, columns = basis.shape[1], features.shape[1]
    means = probabilities @ basis
    hessian = np.empty((orders, columns, orders, columns))
    for first in range(orders):
        for second in range(first + 1):
            covariance = probabilities @ (basis[:, first] * basis[:, second]) - means[:, first] * means[:, second]
            hessian[first, :, second] = hessian[second, :, first] = (features * covariance[:, None]).T @ features
    return hessian.reshape(orders * columns, -1)


def fit_ordinal(sample: Sample) -> Model:
    """A multinomial logistic model whose logits are polynomials in the rating.

    With the first order alone, this is the adjacent-category ordinal model. Each order has its own ridge penalty for
    each block of features, set from the sample by MacKay's evidence rule, so that what the sample does not support is
    shrunk away and no constant needs tuning. scikit-learn has neither the basis nor such penalties.
    """
    features = np.column_stack([np.ones(len(sample.features)), sample.features])
    blocks = np.concatenate([[-1], sample.blocks])
    targets, basis = spread(sample.grid, sample.ratings), _polynomials(sample.grid)
    # Half a count keeps a score that never occurs possible.
    offset = np.log(targets.sum(axis=0) + 0.5)
    weights = np.zeros((basis.shape[1], features.shape[1]))
    penalties = np.where(blocks < 0, 1.0, 10.0) + weights

    def logits(trial: np.ndarray) -> np.ndarray:
        return offset + features @ trial.T @ basis.T

    def loss(trial: np.ndarray) -> float:
        return float((penalties * trial**2).sum() / 2 - (targets * log_softmax(logits(trial), axis=1)).sum())

    for _ in range(_NEWTON_STEPS):
        probabilities = softmax(logits(weights), axis=1)
        gradient = ((probabilities - targets) @ basis).T @ features + penalties * weights
        covariance = np.linalg.inv(_curvature(features, probabilities, basis) + np.diag(penalties.ravel()))
        step = (covariance @ gradient.ravel()).reshape(weights.shape)
        ceiling = loss(weights) + 1e-6
        while loss(weights - step) > ceiling:
            step /= 2
        weights = weights - step
        determined = 1 - penalties * covariance.diagonal().reshape(weights.shape)
        for block in np.unique(sample.blocks):
            held = blocks == block
            # The two small terms are a weak prior, which keeps a penalty finite when its weights vanish.
            penalty = (determined[:, held].sum(axis=1) + 0.1) / ((weights[:, held] ** 2).sum(axis=1) + 1e-3)
            penalties[:, held] = penalty[:, None]
    on_grid = weights.T @ basis.T
    return Model((on_grid[1:],), (offset + on_grid[0],))
