"""Cuts clips, from video files or a live camera's pre-roll, under a privacy mode."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from math import inf
from pathlib import Path
from typing import NamedTuple

import numpy as np

from oddsight.core.frame import Frame
from oddsight.core.settings import Privacy
from oddsight.core.tracks import BOX, NOBODY, Tracks
from oddsight.formats.video_out import write_video
from oddsight.recording import drawing
from oddsight.recording.viewport import Viewport

STEP_S = 0.06
"""A clip has at most 16 pictures a second."""


class Picture(NamedTuple):
    t: float
    viewport: Viewport
    canvas: np.ndarray


def usual_viewport(frame: Frame) -> Viewport:
    return Viewport.of_view(frame.size, frame.pixel_aspect)


def anonymised_picture(frame: Frame, viewport: Viewport, rows: Tracks, privacy: Privacy) -> Picture:
    """`rows` are of those in the frame."""
    people = rows.select(BOX).to_numpy()
    return Picture(frame.t, viewport, drawing.anonymised(viewport.fitted(frame.bgr()), viewport, people, privacy))


def pictures_of(
    frames: Iterable[Frame],
    tracks: Tracks,
    privacy: Privacy,
    step_s: float = STEP_S,
    viewport_of: Callable[[Frame], Viewport] = usual_viewport,
) -> Iterator[Picture]:
    """Frames at least `step_s` apart, as far as privacy lets them be seen."""
    last_s, viewport = -inf, None
    for frame in frames:
        if frame.t - last_s >= step_s:
            last_s, viewport = frame.t, viewport or viewport_of(frame)
            rows = NOBODY
            if privacy == "blur":
                rows = drawing.rows_at(tracks, frame.t)
            yield anonymised_picture(frame, viewport, rows, privacy)


def write_clip(path: Path, pictures: Iterator[Picture], draw: Callable[[Picture], None], crf: int) -> float | None:
    """`draw` adds to each picture. Return the time of the first, or None if there is none and so no file."""
    if (first := next(pictures, None)) is None:
        return None

    def drawn() -> Iterator[tuple[float, np.ndarray]]:
        for picture in chain([first], pictures):
            draw(picture)
            yield picture.t - first.t, picture.canvas

    write_video(path, drawn(), crf=crf)
    return first.t
