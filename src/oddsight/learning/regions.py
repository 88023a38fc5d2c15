"""Densities and highest-density regions of Gaussian mixtures in the plane.

`weights` has the shape (rows, modes), `means` (rows, modes, 2) and `covariances` (rows, modes, 3).
"""

import numpy as np

from oddsight.core.forecast import displaced

_SAMPLES = 200
_ROWS_AT_ONCE = 64


def log_densities(weights: np.ndarray, means: np.ndarray, covariances: np.ndarray, points: np.ndarray) -> np.ndarray:
    """At `points` of shape (rows, points, 2)."""
    xx, xy, yy = np.moveaxis(covariances, 2, 0)[..., None]
    dx, dy = (points[:, None, :, axis] - means[:, :, axis, None] for axis in (0, 1))
    determinant = xx * yy - xy**2
    log_peaks = np.log((weights[..., None] + 1e-30) / (2 * np.pi * np.sqrt(determinant)))
    logs = log_peaks - (yy * dx**2 - 2 * xy * dx * dy + xx * dy**2) / (2 * determinant)
    highest = logs.max(axis=1)
    return highest + np.log(np.exp(np.maximum(logs - highest[:, None], -40)).sum(axis=1))


def region_levels(
    weights: np.ndarray,
    means: np.ndarray,
    covariances: np.ndarray,
    truth: np.ndarray,
    normals: np.ndarray | None = None,
) -> np.ndarray:
    """For each row, the chance held by the smallest region that reaches `truth`. It is uniform if all is calibrated.

    Each row draws its own samples, unless standard `normals` are given. Then a row's result depends on no other row.
    """
    random = np.random.default_rng(0)
    levels = [np.empty(0)]
    for first in range(0, len(truth), _ROWS_AT_ONCE):
        block = slice(first, first + _ROWS_AT_ONCE)
        centred = means[block] - truth[block, None]
        mixtures = weights[block].astype("f4"), centred.astype("f4"), covariances[block].astype("f4")
        # The truth is now the origin, and goes before the samples.
        noise = random.standard_normal((len(centred), _SAMPLES, 2), np.float32) if normals is None else normals
        points = np.pad(_samples(*mixtures, noise), ((0, 0), (1, 0), (0, 0)))
        logs = log_densities(*mixtures, points)
        levels.append((logs[:, 1:] > logs[:, :1]).mean(axis=1))
    return np.concatenate(levels)


def _samples(weights: np.ndarray, means: np.ndarray, covariances: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """Points from each row's mixture, stratified over its modes."""
    quantiles = (np.arange(noise.shape[-2]) + 0.5) / noise.shape[-2]
    modes = (weights.cumsum(axis=1)[:, :-1, None] < quantiles).sum(axis=1)[..., None]
    return displaced(np.take_along_axis(means, modes, axis=1), np.take_along_axis(covariances, modes, axis=1), noise)
