"""What makes two sightings the same person, learned from a site's own tracks with no labels.

What all sightings at a camera share is its light and its background, so that is taken off. Directions in which the
crops of one track differ are pose and chance, so they count less.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.linalg

from oddsight.retrieval.products import quantised
from oddsight.retrieval.settings import SEARCH

_LENGTHS = {"appearance": 96, "semantic": 32}
PROJECTED_LENGTH, PROJECTED_GAIN = sum(_LENGTHS.values()), 1.2
_CAMERA_PRIOR, _SITE_PRIOR = 10, 3
"""So many sightings that show no bias are imagined, since a mean of a few is mostly those few people."""
_WITHIN_PRIOR = 2.0
_FEWEST = 40
"""With fewer sightings, their own directions would leave out what tells a newcomer apart."""


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)


@dataclass(frozen=True)
class _Projection:
    matrix: np.ndarray
    means: np.ndarray
    """After the matrix, by the camera's code. The last is for any other camera."""

    @classmethod
    def learned(cls, vectors: np.ndarray, cameras: np.ndarray, length: int, differences: np.ndarray | None) -> Self:
        vectors = vectors.astype(np.float32)
        mean = vectors.sum(axis=0) / (len(vectors) + _SITE_PRIOR)
        means = np.tile(mean, (cameras.max(initial=0) + 2, 1))
        for camera in np.unique(cameras[cameras >= 0]):
            own = vectors[cameras == camera] - mean
            means[camera] += own.sum(axis=0) / (len(own) + _CAMERA_PRIOR)
        centred, size = vectors - means[cameras], vectors.shape[1]
        if len(vectors) < _FEWEST or size <= length:
            matrix = np.random.default_rng(0).normal(size=(size, length)) if size > length else np.eye(size, length)
        else:
            matrix = scipy.linalg.eigh(centred.T @ centred, subset_by_index=(size - length, size - 1))[1]
        if differences is not None and len(differences) >= _FEWEST and (within := differences @ matrix).any():
            covariance = within.T @ within
            spreads, turn = np.linalg.eigh(covariance + _WITHIN_PRIOR * np.trace(covariance) / length * np.eye(length))
            matrix = matrix @ turn / np.sqrt(spreads / spreads.mean())
        return cls(matrix.astype(np.float32), (means @ matrix).astype(np.float32))

    def of(self, vectors: np.ndarray, cameras: np.ndarray) -> np.ndarray:
        known = np.where(cameras < len(self.means) - 1, cameras, -1)
        return _unit(vectors.astype(np.float32) @ self.matrix - self.means[known])


class Metric:
    def __init__(self, descriptors: np.ndarray, cameras: np.ndarray, differences: np.ndarray, has_reid: bool) -> None:
        """`differences` are between the appearances of two crops of one track. A network for this needs no help."""
        within = {"appearance": None if has_reid else differences, "semantic": None}
        self._parts = {
            name: _Projection.learned(descriptors[name], cameras, length, within[name])
            for name, length in _LENGTHS.items()
        }
        self._weights = {"appearance": 1.0, "semantic": 0.0 if has_reid else SEARCH.semantic_weight}

    def projected(self, descriptors: np.ndarray, cameras: np.ndarray) -> np.ndarray:
        """As bytes, whose product is a cosine. A camera that is not known has the code -1."""
        parts = [np.sqrt(self._weights[name]) * one.of(descriptors[name], cameras) for name, one in self._parts.items()]
        return quantised(_unit(np.hstack(parts)), PROJECTED_GAIN)
