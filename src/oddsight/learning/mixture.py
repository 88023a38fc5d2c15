"""A mixture of diagonal Gaussians in which any value may be missing (NaN), learned by expectation-maximisation."""

from dataclasses import dataclass
from typing import Self

import numpy as np

_ROUNDS = 20
_PRIOR_ROWS = 3.0


@dataclass(frozen=True)
class Mixture:
    weights: np.ndarray
    means: np.ndarray
    variances: np.ndarray

    @classmethod
    def fit(cls, values: np.ndarray, components: int, prior: Self, floor: np.ndarray, seed: int) -> Self:
        """Every component leans on `prior`, which has one component, and no variance falls under `floor`."""
        if not len(values):
            return prior
        starts = values[np.random.default_rng(seed).choice(len(values), components)]
        means = np.where(np.isnan(starts), prior.means, starts)
        mixture = cls(np.full(components, 1 / components), means, np.repeat(prior.variances, components, axis=0))
        moments = _moments(values)
        for _ in range(_ROUNDS):
            shares = mixture._shares(moments)[0]
            counts, sums, squares = np.split(shares.T @ moments, 3, axis=1)
            means = (sums + _PRIOR_ROWS * prior.means) / (counts + _PRIOR_ROWS)
            squares = squares + _PRIOR_ROWS * (prior.means**2 + prior.variances)
            weights = shares.sum(axis=0) + 1e-3
            mixture = cls(
                weights / weights.sum(), means, np.maximum(squares / (counts + _PRIOR_ROWS) - means**2, floor)
            )
        return mixture

    def explain(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's negative log density over the values that it has, and its likeliest component."""
        shares, log_density = self._shares(_moments(values))
        return -log_density, shares.argmax(axis=1)

    def _shares(self, moments: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        precision = 1 / self.variances
        terms = [self.means**2 * precision + np.log(self.variances), -2 * self.means * precision, precision]
        logs = moments @ (-0.5 * np.concatenate(terms, axis=1).T) + np.log(self.weights)
        highest = logs.max(axis=1, keepdims=True)
        shares = np.exp(np.maximum(logs - highest, -50))
        total = shares.sum(axis=1, keepdims=True)
        return shares / total, (highest + np.log(total))[:, 0]


def _moments(values: np.ndarray) -> np.ndarray:
    """1, the value and its square; all 0 where it is missing, so that one product marginalises it out."""
    filled = np.nan_to_num(values.astype(float))
    return np.concatenate([~np.isnan(values), filled, filled**2], axis=1)
