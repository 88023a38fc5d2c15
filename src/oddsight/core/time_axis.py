"""One axis of time for all of a camera's clips: seconds since 1970. Clips with no date lie end to end from 0."""

import math
from collections.abc import Iterable
from datetime import datetime, tzinfo
from zoneinfo import ZoneInfo

from oddsight.core.tracks import Clip, Recording

Span = tuple[float, float]
DATED_FROM_S = 300_000_000
"""In 1979. Anything earlier on the axis has no date."""
_GAP_S = 10


def is_dated(time_s: float) -> bool:
    return time_s >= DATED_FROM_S


def origins_s(recordings: Iterable[Recording]) -> dict[str, float]:
    """For each clip of one camera, where its `t` of 0 lies on the axis."""
    origins: dict[str, float] = {}
    free_s = None
    for recording in recordings:
        shift_s = 0 if free_s is None else _GAP_S * math.ceil((free_s - recording.start_s) / _GAP_S + 0.5)
        for clip, offset_s in zip(recording.clips, recording.offsets_s, strict=True):
            origin_s = origins.setdefault(clip.name, clip.start.timestamp() if clip.start else shift_s + offset_s)
            if not clip.start:
                free_s = max(free_s or 0, origin_s + clip.end_s)
    return origins


def spans_s(clips: Iterable[Clip], origins: dict[str, float]) -> list[Span]:
    return [(origins[one.name] + float(one.frame_times_s[0]), origins[one.name] + one.end_s) for one in clips]


def merged(spans: Iterable[Span], largest_gap_s: float) -> list[Span]:
    joined: list[Span] = []
    for start_s, end_s in sorted(spans):
        if joined and start_s - joined[-1][1] <= largest_gap_s:
            joined[-1] = joined[-1][0], max(joined[-1][1], end_s)
        else:
            joined.append((start_s, end_s))
    return joined


def elapsed_words(t: float) -> str:
    minutes, seconds = divmod(int(max(t, 0)), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}" if minutes >= 60 else f"{minutes}:{seconds:02}"


def moment_words(time_s: float, zone: tzinfo) -> str:
    return f"{datetime.fromtimestamp(time_s, zone):%Y-%m-%d %H:%M:%S %Z}" if is_dated(time_s) else elapsed_words(time_s)


def zone_of(clips: Iterable[Clip], otherwise: ZoneInfo) -> ZoneInfo:
    """A track file's times may bring a zone of their own."""
    zone = next((clip.start.tzinfo for clip in clips if clip.start), None)
    return zone if isinstance(zone, ZoneInfo) else otherwise
