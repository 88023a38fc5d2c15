"""Windows that look back along each track, and give the same result however the rows were chunked."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from oddsight.core.tracks import Tracks

STEP_S = 0.125
STEPS = 6
_LONGEST_WINDOW_S = 1.5
_FEWEST_STEPS = 3
_BREAK_S = 180.0
"""A track that returns after this long starts afresh, so its history can be dropped."""


@dataclass(frozen=True)
class Windows:
    """For each row of a chunk, rows of the same track about a step apart, newest first."""

    table: Tracks
    """The chunk with its history, sorted by track and time."""
    picks: np.ndarray
    """Indices into `table`, of shape (rows of the chunk, STEPS + 1). A young track repeats its first row."""
    steps_s: np.ndarray
    """The time between neighbouring picks; NaN where it is too short or spans a gap."""

    @property
    def complete(self) -> np.ndarray:
        return np.isfinite(self.steps_s).sum(axis=1) >= _FEWEST_STEPS

    def rates(self, values: np.ndarray) -> np.ndarray:
        """Change per second over each step, for values given per row of `table`."""
        picked = values[self.picks]
        return (picked[:, :-1] - picked[:, 1:]) / self.steps_s.reshape(*self.steps_s.shape, *[1] * (values.ndim - 1))


class History:
    """Keeps the recent rows of the tracks of one recording. Chunks must come in order of time."""

    def __init__(self) -> None:
        self._tail: Tracks | None = None

    def update(self, chunk: Tracks) -> Windows:
        table = chunk.with_columns(_row=pl.int_range(pl.len()))
        if self._tail is not None:
            table = pl.concat([self._tail, table])
        table = table.sort("track", "t", maintain_order=True)
        t_ms = np.round(table["t"].to_numpy() * 1000).astype(np.int64)
        gap_ms = np.diff(t_ms, prepend=0)
        begins = table["track"].is_first_distinct().to_numpy() | (gap_ms > _BREAK_S * 1000)
        run = np.cumsum(begins)
        position = np.arange(len(table))
        run_start = np.flatnonzero(begins)[run - 1]
        # Sparse tracks set their own step: the shortest of the last three gaps.
        gaps_ms = np.where(begins, _BREAK_S * 1000, gap_ms)
        period_ms = np.minimum.reduce([gaps_ms[np.maximum(position - back, run_start)] for back in range(3)])

        row = table["_row"].to_numpy()
        new = np.empty(len(chunk), int)
        new[row[row >= 0]] = position[row >= 0]
        step_ms = np.maximum(period_ms, STEP_S * 1000)[:, None]
        steps_back = np.minimum(np.arange(STEPS + 1), np.maximum(_LONGEST_WINDOW_S * 1000 // step_ms, _FEWEST_STEPS))
        keys = (run << 42) + t_ms
        wanted = keys[:, None] - (steps_back * step_ms + 0.4 * period_ms[:, None]).astype(np.int64)
        picks = np.searchsorted(keys, wanted.T).T[new]
        picks[:, 0] = new
        steps_ms = -np.diff(t_ms[picks], axis=1)
        sound = (steps_ms >= 0.5 * step_ms[new]) & (steps_ms <= 4 * step_ms[new])

        last = pl.col("t").max()
        recent = (pl.col("t") >= last - 2 * _LONGEST_WINDOW_S) | (pl.int_range(pl.len()) >= pl.len() - STEPS)
        self._tail = table.filter(recent.over("track"), last.over("track") >= last - _BREAK_S - 1).with_columns(
            _row=pl.lit(-1, pl.Int64)
        )
        return Windows(table, picks, np.where(sound, steps_ms / 1000, np.nan))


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
