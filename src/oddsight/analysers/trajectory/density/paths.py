"""Each object's way so far, measured by distance rather than time, so that pace and pauses do not matter."""

from dataclasses import dataclass, replace

import numpy as np

from oddsight.analysers.trajectory.density.samples import BODY_HEIGHTS, WALKING_SPEEDS
from oddsight.analysers.trajectory.density.settings import ROUTES
from oddsight.core.tracks import BREAK_S

_POINT = np.dtype([("object", np.uint64), ("t", float), ("x", float), ("y", float), ("travelled", np.int64)])
_STEPS_PER_UNIT = 1000
"""Distances are whole numbers of these steps, so that their sums do not depend on how the rows were chunked."""


@dataclass(frozen=True)
class Paths:
    """Points, sorted by object and time."""

    points: np.ndarray
    first: np.ndarray
    """For each point, the first of its object's."""
    axis: np.ndarray
    """The distance travelled, on one rising axis for all objects."""

    @classmethod
    def through(cls, points: np.ndarray) -> Paths:
        """Only the `travelled` of each object's first point need be known."""
        begins = np.r_[True, points["object"][1:] != points["object"][:-1]][: len(points)]
        first = np.maximum.accumulate(np.arange(len(points)) * begins)
        steps = np.hypot(np.diff(points["x"], prepend=0), np.diff(points["y"], prepend=0))
        axis = np.cumsum(np.where(begins, 0, np.round(steps * _STEPS_PER_UNIT)).astype(np.int64) + 1)
        points["travelled"] = points["travelled"][first] + axis - axis[first]
        return cls(points, first, axis)

    @classmethod
    def of_samples(cls, samples: np.ndarray, units: str) -> Paths:
        points = _points(samples[_moves(samples, units)], 0.0)
        return cls.through(points[np.argsort(points["object"], kind="stable")])

    @property
    def lasts(self) -> np.ndarray:
        """The last point of each object."""
        return np.flatnonzero(np.diff(self.first, append=-1))

    def travelled(self, which: np.ndarray) -> np.ndarray:
        return self.points["travelled"][which] / _STEPS_PER_UNIT

    def stretches(self, which: np.ndarray, ends: np.ndarray, length: float) -> np.ndarray:
        """Of the paths up to the points `which`: evenly spaced x and y over the `length` before the distance `ends`.

        Where a path is too short, its first or its last point stands in.
        """
        distances = ends[:, None] + np.linspace(-length, 0, ROUTES.points)
        wanted = np.round(distances * _STEPS_PER_UNIT) + (self.axis - self.points["travelled"])[which, None]
        wanted = wanted.clip(self.axis[self.first[which], None], self.axis[which, None])
        return np.hstack([np.interp(wanted, self.axis, self.points[name]) for name in "xy"])


@dataclass(frozen=True)
class RowPaths:
    paths: Paths
    latest: np.ndarray
    """For each row of a chunk, its object's latest point, or -1."""

    def __getitem__(self, rows: slice | np.ndarray) -> RowPaths:
        return replace(self, latest=self.latest[rows])


class PathsSoFar:
    """Of one recording. Chunks must come in order of time."""

    def __init__(self, units: str) -> None:
        self._units = units
        self._kept = np.empty(0, _POINT)

    def update(self, samples: np.ndarray, t: np.ndarray) -> RowPaths:
        points = np.concatenate([self._kept, _points(samples, t)])
        counts = np.r_[np.ones(len(self._kept), bool), samples["keep"] & _moves(samples, self._units)]
        order = np.argsort(points["object"], kind="stable")
        points, counts = points[order], counts[order]
        paths = Paths.through(points[counts])

        latest = np.cumsum(counts) - 1
        is_own = np.r_[paths.points["object"], np.uint64(0)][latest] == points["object"]
        by_row = np.empty(len(order), int)
        by_row[order] = np.where(is_own, latest, -1)
        by_row = by_row[len(self._kept) :]

        # An object that stands still adds no point, and must not be forgotten for that.
        np.maximum.at(paths.points["t"], by_row[by_row >= 0], t[by_row >= 0])
        last = paths.lasts[np.cumsum(paths.first == np.arange(len(paths.first))) - 1]
        is_present = paths.points["t"][last] >= t.max(initial=-np.inf) - ROUTES.absent_breaks * BREAK_S
        self._kept = paths.points[is_present & (last - np.arange(len(last)) < ROUTES.most_points)]
        return RowPaths(paths, by_row)


def _points(samples: np.ndarray, t: np.ndarray | float) -> np.ndarray:
    points = np.zeros(len(samples), _POINT)
    points["object"], points["x"], points["y"], points["t"] = samples["object"], samples["x"], samples["y"], t
    return points


def _moves(samples: np.ndarray, units: str) -> np.ndarray:
    """The jitter of what stands still would add up to a long way."""
    scale = samples["height"] if units == BODY_HEIGHTS else 1
    return np.hypot(samples["vx"], samples["vy"]) > ROUTES.moving_ratio * WALKING_SPEEDS.get(units, 0) * scale
