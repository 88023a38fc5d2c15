"""Stored tracks an hour at a time, so that memory does not grow with the footage."""

from collections.abc import Iterator

from oddsight.core.frame import Size
from oddsight.core.time_axis import Span
from oddsight.core.tracks import Tracks, confirmed
from oddsight.insight.counts import HOUR_S
from oddsight.store.database import Database
from oddsight.store.tracks import tracks_between

BEFORE_S, AFTER_S = 60, 600
"""What is read around an hour, to tell who began in it and to follow them on."""


def tracks_around(
    database: Database, camera: str, hour_s: int, watched: list[Span]
) -> Iterator[tuple[Tracks, Size | None]]:
    """For each unbroken span of footage in the hour, since ids begin again after a break."""
    for start_s, end_s in watched:
        if start_s < hour_s + HOUR_S and end_s >= hour_s:
            span_s = max(start_s, hour_s - BEFORE_S), min(end_s, hour_s + HOUR_S + AFTER_S)
            rows, size = tracks_between(database, camera, span_s[0] - 1e-3, span_s[1] + 1e-3, with_poses=False)
            if len(rows := confirmed(rows)):
                yield rows, size
