"""Where objects go next, as a mixture of Gaussian paths."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np


@dataclass(frozen=True)
class Forecast:
    rows: np.ndarray
    """Of the chunk that it was made from."""
    seen: np.ndarray
    """How many points of history each had."""
    weights: np.ndarray
    """Of shape (rows, modes)."""
    paths: np.ndarray
    """Of shape (rows, modes, steps, 2)."""
    covariances: np.ndarray
    """Of shape (rows, modes, steps, 3): xx, xy, yy."""
    step_s: float
    in_metres: bool

    def __getitem__(self, which: np.ndarray | slice) -> Self:
        return replace(
            self, **{name: getattr(self, name)[which] for name in ("rows", "seen", "weights", "paths", "covariances")}
        )


def displaced(means: np.ndarray, covariances: np.ndarray, normals: np.ndarray) -> np.ndarray:
    """Points of the given Gaussians, from standard normal ones. The arguments broadcast up to their last axis."""
    xx, xy, yy = np.moveaxis(covariances, -1, 0)
    across = xy / np.sqrt(xx)
    first, second = np.moveaxis(normals, -1, 0)
    return means + np.stack(
        [np.sqrt(xx) * first, across * first + np.sqrt(np.maximum(yy - across**2, 0)) * second], axis=-1
    )


def even_normals(count: int) -> np.ndarray:
    """Points that stand for a standard normal in the plane, laid out like a sunflower's seeds."""
    index = np.arange(count)
    radius, angle = np.sqrt(-2 * np.log((index + 0.5) / count)), index * np.pi * (3 - np.sqrt(5))
    return radius[:, None] * np.column_stack([np.cos(angle), np.sin(angle)])
