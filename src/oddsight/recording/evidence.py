"""The clip of an event. With no privacy mode nothing is drawn on it, since it is evidence."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, Protocol

import polars as pl

from oddsight.core.findings import Event
from oddsight.core.frame import Frame, Size
from oddsight.core.settings import Privacy
from oddsight.core.tracks import BOX, Tracks
from oddsight.formats.atomic import staged_file
from oddsight.recording import clips, drawing
from oddsight.recording.viewport import Viewport
from oddsight.store.rows import Json

_LONGEST_SIDE_PX, _CRF = 1920, 23
_BOX_STEP_S, _LEAD_S = 0.1, 1.0


class Excerpt(Protocol):
    def frames_between(self, start_s: float, end_s: float) -> Iterator[Frame]: ...


@dataclass(frozen=True)
class ClipRequest:
    event: Event
    excerpt: Excerpt
    size: Size
    """Of the pictures that its boxes are in."""
    start_s: float
    end_s: float
    tracks: Tracks
    privacy: Privacy


def write_evidence(request: ClipRequest, path: Path) -> Json | None:
    """Return what the page needs to draw over it, or None if there is no picture of that time."""
    frames, privacy = request.excerpt.frames_between(request.start_s, request.end_s), request.privacy
    if (first := next(frames, None)) is None:
        return None
    tracks = request.tracks.filter(pl.col("t").is_between(first.t - _LEAD_S, request.end_s))

    def draw(picture: clips.Picture) -> None:
        if privacy != "none":
            rows = drawing.rows_at(tracks, picture.t)
            drawing.draw_everyone(picture.canvas, picture.viewport, rows, request.event.tracks)

    viewport_of = (
        partial(Viewport.at_most, longest_side_px=_LONGEST_SIDE_PX) if privacy == "none" else clips.usual_viewport
    )
    pictures = clips.pictures_of(chain([first], frames), tracks, privacy, viewport_of=viewport_of)
    with staged_file(path) as staging:
        clips.write_clip(staging, pictures, draw, _CRF)
    boxes = overlay_boxes(tracks.filter(pl.col("track").is_in(request.event.tracks)), first.t)
    return {"start": first.t, "size": request.size, "privacy": privacy, "boxes": boxes}


def overlay_boxes(tracks: Tracks, origin_s: float) -> list[tuple[Any, ...]]:
    """A time, a track and a box, up to ten times a second."""
    rows = tracks.sort("t").filter(pl.struct("track", pl.col("t") // _BOX_STEP_S).is_first_distinct())
    return rows.select((pl.col("t") - origin_s).round(2), "track", pl.col(BOX).round().cast(pl.Int32)).rows()
