"""Scores of rows to scores of frames, and the two-sided smoothing that `--causal` leaves out."""

import numpy as np
import polars as pl

from oddsight.core.tracks import Tracks
from oddsight.learning.windows import STEP_S, STEPS

_TRACK_SMOOTHING_S = 0.5
_FRAME_SMOOTHING_S = 0.5
_FADING_S = 1.0
_WINDOW_LAG_S = STEP_S * STEPS / 2


def smooth_along_tracks(tracks: Tracks) -> Tracks:
    """Centre each score on its window, and average it with its neighbours. Rows with no score yet borrow one."""
    ordered = tracks.select("track", "t", "score").with_row_index().sort("track", "t")
    begins = ordered["track"].is_first_distinct().to_numpy()
    t = ordered["t"].to_numpy()
    # One axis for all tracks, with a gap between them that no window spans.
    axis_s = np.cumsum(np.where(begins, 100, np.minimum(np.diff(t, prepend=0), 100)))
    smooth = np.empty(len(tracks))
    smooth[ordered["index"].to_numpy()] = _smoothed(
        axis_s, ordered["score"].to_numpy(), _TRACK_SMOOTHING_S, _WINDOW_LAG_S
    )
    return tracks.with_columns(score=smooth)


def frame_scores(frame_times_s: np.ndarray, worst: np.ndarray, causal: bool) -> np.ndarray:
    """From the worst object of each frame. A score outlasts a moment in which its object is hidden."""
    if not causal:
        return _smoothed(frame_times_s, worst, _FRAME_SMOOTHING_S, 0)
    # The running maximum of scores that fade exponentially, taken in logarithms.
    age = (frame_times_s - frame_times_s[0]) / _FADING_S
    return np.exp(np.maximum.accumulate(np.log(worst + 1e-12) + age) - age)


def _smoothed(t: np.ndarray, values: np.ndarray, sigma_s: float, ahead_s: float) -> np.ndarray:
    """Two box filters in a row, which come close to a Gaussian and cope with uneven times."""
    reach_s = sigma_s * 1.2247
    for centre_s in (t + ahead_s, t):
        known = np.isfinite(values)
        totals, counts = (np.concatenate([[0], np.cumsum(part)]) for part in (np.where(known, values, 0), known))
        first = np.searchsorted(t, np.minimum(centre_s - reach_s, t))
        last = np.searchsorted(t, centre_s + reach_s, side="right")
        count = counts[last] - counts[first]
        values = (totals[last] - totals[first]) / np.where(count, count, np.nan)
    return np.maximum(np.nan_to_num(values), 0)


def with_scores(tracks: Tracks, scores: np.ndarray, causal: bool) -> Tracks:
    """`scores` is NaN where a track is too young to judge."""
    scored = tracks.with_columns(score=scores)
    return scored.with_columns(pl.col("score").fill_nan(0)) if causal else smooth_along_tracks(scored)
