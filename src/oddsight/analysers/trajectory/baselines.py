"""Two plain methods, which any other should beat."""

from collections.abc import Sequence

import numpy as np

from oddsight.analysers.trajectory.plugin import Method
from oddsight.core.errors import InputError
from oddsight.core.pose import joints_of
from oddsight.core.tracks import BOX, Tracks, body_heights, feet, has_metres
from oddsight.geometry.skeletons import seen_mean
from oddsight.learning.history import History, longest_gap_s

_STEP_S, _STEPS = 0.125, 4


class Speed(Method):
    """How fast each object has gone in the last half second: in metres, or else in body heights."""

    def fit(self, tables: Sequence[Tracks]) -> None:
        """There is nothing to learn but the calibration."""

    def score(self, table: Tracks) -> np.ndarray:
        in_metres, span_s = has_metres(table), _STEP_S * _STEPS
        now, before = _windows(table, feet(table, in_metres), np.array([0, span_s])).transpose(1, 0, 2)
        return np.linalg.norm(now - before, axis=1) / span_s / body_heights(table, in_metres)


class ZScore(Method):
    """The mean squared z-score of a short window of joints, or of a box's corners where there are no poses."""

    def fit(self, tables: Sequence[Tracks]) -> None:
        if not (filled := [table for table in tables if len(table)]):
            raise InputError("z-score needs tracks, and the input has none")
        self.arrays["has_poses"] = np.array(all("pose" in table.columns for table in filled), np.float32)
        windows = np.concatenate([self._normalised(table)[::_STEPS] for table in filled])
        self.arrays["mean"] = np.ma.masked_invalid(windows).mean(axis=0).filled(np.nan)
        self.arrays["spread"] = np.ma.masked_invalid(windows).std(axis=0).filled(np.nan) + 1e-3

    def score(self, table: Tracks) -> np.ndarray:
        return seen_mean(((self._normalised(table) - self.arrays["mean"]) / self.arrays["spread"]) ** 2)

    def _normalised(self, table: Tracks) -> np.ndarray:
        """Each row's window, centred on its mean and divided by the spread of its y values."""
        has_poses = bool(self.arrays["has_poses"])
        if ("pose" if has_poses else "x1") not in table.columns:
            raise InputError(f"z-score needs {'poses' if has_poses else 'boxes or poses'}, which these tracks lack")
        points = joints_of(table["pose"]) if has_poses else table.select(BOX).to_numpy().reshape(-1, 2, 2)
        windows = _windows(table, points, _STEP_S * np.arange(_STEPS)).reshape(len(table), -1, 2)
        windows -= seen_mean(windows)[:, None]
        spread_px = np.sqrt(seen_mean(windows[..., 1] ** 2))
        return windows.reshape(len(table), -1) / np.maximum(spread_px, 1)[:, None]


def _windows(table: Tracks, values: np.ndarray, back_s: np.ndarray) -> np.ndarray:
    """For each row of a sorted table, the values of its track at these earlier times."""
    past = History(0).update(table.select("track", "t"))
    return past.resampled(values, past.new, back_s, longest_gap_s(back_s[1]))
