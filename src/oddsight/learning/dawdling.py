"""The three slow behaviours, told apart by what a path measures."""

import numpy as np

from oddsight.core.findings import SLOW_KINDS

KINDS = np.array([*SLOW_KINDS, "unusual-motion"])
_STILL_PACE, _SLOW_PACE, _STRAIGHT = 0.1, 0.7, 0.8
POINTS = 16
"""A path is judged on this many points, so that jitter does not add up to a distance."""


def measure(points: np.ndarray, duration_s: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For paths of shape (paths, POINTS, 2), even in time: the median speed, the length, and the net way."""
    steps = np.hypot(*np.moveaxis(np.diff(points, axis=1), 2, 0))
    # Over three steps, which jitter on the spot does not lengthen.
    strides = np.hypot(*np.moveaxis(points[:, 3:] - points[:, :-3], 2, 0))
    speed = np.sort(strides, axis=1)[:, strides.shape[1] // 2] * (POINTS - 1) / 3 / duration_s
    return speed, steps.sum(axis=1), np.hypot(*(points[:, -1] - points[:, 0]).T)


def kinds(pace: np.ndarray, straightness: np.ndarray) -> np.ndarray:
    """Indices into `KINDS`. `pace` is the median speed over the usual; `straightness`, the way over the length."""
    return np.select([pace < _STILL_PACE, straightness < _STRAIGHT, pace < _SLOW_PACE], [2, 0, 1], 3)
