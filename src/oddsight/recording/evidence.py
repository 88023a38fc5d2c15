"""The clip of a live event. With no privacy mode nothing is drawn on it, since it is evidence."""

from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import polars as pl

from oddsight.core.findings import Event
from oddsight.core.frame import Frame, Size
from oddsight.core.settings import Privacy
from oddsight.core.tracks import BOX, Tracks
from oddsight.formats.atomic import staged_file
from oddsight.formats.pre_roll import Excerpt
from oddsight.recording import clips, drawing
from oddsight.recording.recorder import RecordedExcerpt
from oddsight.recording.viewport import Viewport
from oddsight.store.rows import Json

_LONGEST_SIDE_PX, _CRF = 1920, 23
_BOX_STEP_S, _LEAD_S = 0.1, 1.0


@dataclass(frozen=True)
class ClipRequest:
    event: Event
    excerpt: Excerpt | RecordedExcerpt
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

    viewport_of = _full_viewport if privacy == "none" else clips.usual_viewport
    pictures = clips.pictures_of(chain([first], frames), tracks, privacy, viewport_of=viewport_of)
    with staged_file(path) as staging:
        clips.write_clip(staging, pictures, draw, _CRF)
    involved = tracks.filter(pl.col("track").is_in(request.event.tracks)).sort("t")
    involved = involved.filter(pl.struct("track", pl.col("t") // _BOX_STEP_S).is_first_distinct())
    boxes = involved.select((pl.col("t") - first.t).round(2), "track", pl.col(BOX).round().cast(pl.Int32)).rows()
    return {"start": first.t, "size": request.size, "privacy": privacy, "boxes": boxes}


def _full_viewport(frame: Frame) -> Viewport:
    longest_side_px = max(round(frame.size[0] * frame.pixel_aspect), frame.size[1])
    return Viewport.of_view(frame.size, frame.pixel_aspect, min(longest_side_px, _LONGEST_SIDE_PX))
