"""Blurs everyone but the chosen people."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from oddsight.archive.footage import JOINED_WITHIN_S, Footage
from oddsight.core.errors import InputError
from oddsight.core.frame import BAGS, Frame
from oddsight.core.time_axis import merged
from oddsight.core.tracks import BOX, BREAK_S, Tracks
from oddsight.recording import drawing
from oddsight.recording.clips import Picture
from oddsight.recording.viewport import Viewport

_MARGIN_HEIGHTS, _HEAD_HEIGHTS = 0.1, 0.3
_CHECKED_AT_ONCE_S = 600


def require_in_view(footage: Footage, chosen: Sequence[str], since_s: float, until_s: float) -> None:
    """Each id must be of one person. Ids begin again after a gap in the footage."""
    parts = (
        footage.tracks(start_s, min(start_s + _CHECKED_AT_ONCE_S, until_s))[0]
        for start_s in np.arange(since_s, until_s, _CHECKED_AT_ONCE_S).tolist()
    )
    rows = pl.concat(part.select(pl.col("track").cast(pl.String), "t").filter(_is_chosen(chosen)) for part in parts)
    files = footage.files(since_s, until_s)
    breaks_s = [start_s for start_s, _ in merged(((one.start_s, one.end_s) for one in files), JOINED_WITHIN_S)]
    for track in chosen:
        if (own := rows.filter(track=track)).is_empty():
            raise InputError(f"track {track} is not in view in that stretch")
        times_s = own["t"].to_numpy()
        is_broken = any(times_s[0] < one <= times_s[-1] for one in breaks_s[1:])
        if is_broken or np.diff(times_s).max(initial=0) > BREAK_S:
            raise InputError(f"track {track} may be two people in that stretch; choose a shorter one")


def with_only(footage: Footage, chosen: Sequence[str], frames: Iterator[Frame], side_px: int) -> Iterator[Picture]:
    """The whole picture is blurred, since the tracker may have missed someone, and the chosen are put back."""
    viewport = None
    for frame, rows, size in footage.with_tracks(frames):
        viewport = viewport or Viewport.at_most(frame, side_px)
        fitting, now = replace(viewport, scale=np.divide(viewport.size, size)), drawing.rows_at(rows, frame.t)
        others = now.filter(~_is_chosen(chosen))
        if "label" in others.columns:  # What the chosen carry stays in view.
            others = others.filter(~pl.col("label").cast(pl.String).is_in(BAGS).fill_null(False))
        sharp = fitting.fitted(frame.bgr())
        canvas = drawing.anonymised(sharp.copy(), fitting, others.select(BOX).to_numpy(), "blur")
        for box in _boxes(now.filter(_is_chosen(chosen)), fitting):
            shown = _shown(box, _boxes(others, fitting), canvas.shape[:2])
            canvas[shown] = sharp[shown]
        yield Picture(frame.t, fitting, canvas)


def _is_chosen(chosen: Sequence[str]) -> pl.Expr:
    return pl.col("track").cast(pl.String).is_in(list(chosen))


def _boxes(rows: Tracks, viewport: Viewport) -> list[list[int]]:
    return viewport.pixels(rows.select(BOX).to_numpy()).tolist()


def _shown(box: list[int], others: list[list[int]], shape: tuple[int, ...]) -> np.ndarray:
    """The chosen box with a margin. Left out are all of anyone in front, and the head of anyone behind."""
    shown = np.zeros(shape, bool)
    shown[_within(box, _MARGIN_HEIGHTS)] = True
    for other in others:
        x1, y1, x2, y2 = other
        is_behind = y2 < box[3]
        shown[_within([x1, y1, x2, y1 + round(_HEAD_HEIGHTS * (y2 - y1))] if is_behind else other, _MARGIN_HEIGHTS)] = (
            False
        )
    return shown


def _within(box: list[int], margin_heights: float) -> tuple[slice, slice]:
    x1, y1, x2, y2 = box
    margin = round(margin_heights * (y2 - y1))
    return slice(max(y1 - margin, 0), max(y2 + margin, 0)), slice(max(x1 - margin, 0), max(x2 + margin, 0))
