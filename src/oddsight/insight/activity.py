"""When anything was going on in view."""

import numpy as np
import polars as pl

from oddsight.core.frame import PERSON
from oddsight.core.time_axis import Span
from oddsight.core.tracks import Tracks, body_heights, confirmed, feet, has_pixels, usual_step_s
from oddsight.insight.settings import INSIGHT

_JOINED_WITHIN_S = 2.0


def active_spans_s(tracks: Tracks) -> list[Span]:
    """In whole seconds of `t`. A person always counts, and a car or a bag only while it moves."""
    tracks = confirmed(tracks)
    is_thing = pl.col("label").fill_null(PERSON) != PERSON if "label" in tracks.columns else pl.lit(False)
    people = tracks.select("t", is_thing=is_thing).filter(~pl.col("is_thing"))
    seconds = np.union1d(people["t"].floor().unique(), _seconds_of_motion(tracks.filter(is_thing)))
    if not len(seconds):
        return []
    breaks = np.flatnonzero(np.diff(seconds) > max(_JOINED_WITHIN_S, 1.5 * usual_step_s(tracks)))
    starts_s, ends_s = seconds[np.r_[0, breaks + 1]], seconds[np.r_[breaks, -1]] + 1
    return list(zip(starts_s.tolist(), ends_s.tolist(), strict=True))


def _seconds_of_motion(things: Tracks) -> np.ndarray:
    things = things.filter(pl.struct("track", pl.col("t").floor()).is_first_distinct()).sort("track", "t")
    if things.is_empty():
        return np.empty(0)
    in_metres, t = not has_pixels(things), things["t"].to_numpy()
    moved = np.hypot(*np.diff(feet(things, in_metres), axis=0).T) / body_heights(things, in_metres)[1:]
    is_same = (things["track"] == things["track"].shift()).to_numpy()[1:].astype(bool)
    moves = is_same & (moved > INSIGHT.still_heights_per_s * np.diff(t))
    return np.floor(np.r_[t[1:][moves], t[:-1][moves]])
