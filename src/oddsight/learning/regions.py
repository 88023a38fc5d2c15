"""Densities and highest-density regions of Gaussian mixtures in the plane.

`weights` has the shape (rows, modes), `means` (rows, modes, 2) and `covariances` (rows, modes, 3).
"""

import numpy as np

from oddsight.core.forecast import displaced

_SAMPLES, _ROWS_AT_ONCE = 200, 64


def log_densities(weights: np.ndarray, means: np.ndarray, covariances: np.ndarray, points: np.ndarray) -> np.ndarray:
    """At `points` of shape (rows, points, 2)."""
    xx, xy, yy = np.moveaxis(covariances, 2, 0)[..., None]
    dx, dy = (points[:, None, :, axis] - means[:, :, axis, None] for axis in (0, 1))
    determinant = xx * yy - xy**2
    logs = np.log((weights[..., None] + 1e-30) / (2 * np.pi * np.sqrt(determinant))) - (
        yy * dx**2 - 2 * xy * dx * dy + xx * dy**2
    ) / (2 * determinant)
    highest = logs.max(axis=1)
    return highest + np.log(np.exp(np.maximum(logs - highest[:, None], -40)).sum(axis=1))


def region_levels(weights: np.ndarray, means: np.ndarray, covariances: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """For each row, the chance held by the smallest region that reaches `truth`. It is uniform if all is calibrated."""
    random, levels = np.random.default_rng(0), [np.empty(0)]
    for first in range(0, len(truth), _ROWS_AT_ONCE):
        block = slice(first, first + _ROWS_AT_ONCE)
        shares, centres, spreads = (
            part.astype("f4") for part in (weights[block], means[block] - truth[block, None], covariances[block])
        )
        lots = (np.arange(_SAMPLES) + 0.5) / _SAMPLES
        modes = (shares.cumsum(axis=1)[:, :-1, None] < lots).sum(axis=1)[..., None]
        drawn = (np.take_along_axis(part, modes, axis=1) for part in (centres, spreads))
        samples = displaced(next(drawn), next(drawn), random.standard_normal((len(shares), _SAMPLES, 2), np.float32))
        logs = log_densities(shares, centres, spreads, np.pad(samples, ((0, 0), (1, 0), (0, 0))))
        levels.append((logs[:, 1:] > logs[:, :1]).mean(axis=1))
    return np.concatenate(levels)
