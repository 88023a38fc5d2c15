"""Windows that look back along each track in even steps, for measuring velocity."""

from dataclasses import dataclass

import numpy as np

from oddsight.core.tracks import BREAK_S, Tracks
from oddsight.learning.history import Past

STEP_S = 0.125
STEPS = 6
_LONGEST_WINDOW_S = 1.5
_FEWEST_STEPS = 3
HISTORY_S = 2 * _LONGEST_WINDOW_S


@dataclass(frozen=True)
class Windows:
    """For each row of a chunk, rows of the same track about a step apart, newest first."""

    table: Tracks
    """The chunk with its history, sorted by track and time."""
    picks: np.ndarray
    """Indices into `table`, of shape (rows of the chunk, STEPS + 1). A young track repeats its first row."""
    steps_s: np.ndarray
    """The time between neighbouring picks; NaN where it is too short or spans a gap."""

    def rates(self, values: np.ndarray) -> np.ndarray:
        """Change per second over each step, for values given per row of `table`."""
        picked = values[self.picks]
        return (picked[:, :-1] - picked[:, 1:]) / self.steps_s.reshape(*self.steps_s.shape, *[1] * (values.ndim - 1))


def step_windows(past: Past) -> Windows:
    position, t_ms = np.arange(len(past.t_ms)), past.t_ms
    # Sparse tracks set their own step: the shortest of the last three gaps.
    gaps_ms = np.where(position == past.first, BREAK_S * 1000, np.diff(t_ms, prepend=0))
    period_ms = np.minimum.reduce([gaps_ms[np.maximum(position - back, past.first)] for back in range(3)])
    step_ms = np.maximum(period_ms, STEP_S * 1000)[:, None]
    steps_back = np.minimum(np.arange(STEPS + 1), np.maximum(_LONGEST_WINDOW_S * 1000 // step_ms, _FEWEST_STEPS))
    keys = past.keys
    wanted = keys[:, None] - (steps_back * step_ms + 0.4 * period_ms[:, None]).astype(np.int64)
    picks = np.searchsorted(keys, wanted.T).T[past.new]
    picks[:, 0] = past.new
    steps_ms = -np.diff(t_ms[picks], axis=1)
    sound = (steps_ms >= 0.5 * step_ms[past.new]) & (steps_ms <= 4 * step_ms[past.new])
    return Windows(past.table, picks, np.where(sound, steps_ms / 1000, np.nan))


def nan_median(values: np.ndarray, axis: int = 1) -> np.ndarray:
    """`np.nanmedian` for a short axis: many times faster, and silent where all is NaN."""
    ordered = np.sort(values, axis=axis)
    count = np.isfinite(ordered).sum(axis=axis, keepdims=True)
    low, high = (np.take_along_axis(ordered, index, axis) for index in (np.maximum(count - 1, 0) // 2, count // 2))
    return ((low + high) / 2).squeeze(axis)


def steady_velocity(rates: np.ndarray) -> np.ndarray:
    """The mean of each window's step velocities without those that disagree: a tracker's jump is one such step."""
    deviation = np.abs(rates - nan_median(rates)[:, None]).sum(axis=2)
    agrees = deviation <= 3 * nan_median(deviation)[:, None] + 1e-6
    count = agrees.sum(axis=1)
    return np.where(agrees[..., None], rates, 0).sum(axis=1) / np.where(count, count, np.nan)[:, None]
