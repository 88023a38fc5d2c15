"""A live frame as a picture, under a privacy mode."""

from collections.abc import Sequence

import cv2
import numpy as np

from oddsight.core.findings import Event, TrackId
from oddsight.core.frame import Frame
from oddsight.core.settings import Privacy
from oddsight.core.site import Camera
from oddsight.core.tracks import Floor, Tracks
from oddsight.formats.pictures import encoded
from oddsight.recording import clips, drawing


def snapshot(frame: Frame, rows: Tracks, privacy: Privacy, involved: Sequence[TrackId]) -> clips.Picture:
    picture = clips.anonymised_picture(frame, clips.usual_viewport(frame), rows, privacy)
    drawing.draw_everyone(picture.canvas, picture.viewport, rows, involved)
    return picture


def jpeg(
    frame: Frame,
    rows: Tracks,
    privacy: Privacy,
    event: Event | None,
    before: np.ndarray | None = None,
    rules: tuple[Camera, Floor | None] | None = None,
) -> bytes:
    """`before` is the view, at any size, as it was before an object was left or removed.

    Of the `rules`, the zone or line of the event is drawn.
    """
    _, viewport, canvas = snapshot(frame, rows, privacy, event.tracks if event else [])
    after = canvas.copy()
    if event and event.zone and rules:
        drawing.draw_rules(canvas, viewport, *rules, only=event.zone)
    drawing.draw_findings(canvas, viewport, event.findings if event else [])
    if event and before is not None and privacy != "skeleton":
        earlier = drawing.anonymised(cv2.resize(before, viewport.size), viewport, np.empty((0, 4)), privacy)
        drawing.draw_before_and_after(canvas, viewport, event.findings[0]["box"], earlier, after)
    return encoded(canvas)
