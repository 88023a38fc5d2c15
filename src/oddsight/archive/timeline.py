"""The rows of the app's timeline: each camera's footage, activity and events."""

import math
from collections import defaultdict
from dataclasses import replace

from oddsight.archive.source import Source
from oddsight.core.time_axis import Span, is_dated
from oddsight.store.events import Filter
from oddsight.store.rows import Json
from oddsight.store.second_masks import HOUR_S, bars_of, spans_of

_MOST_EVENTS = 600
"""With more in view, they are counted by bin."""
_EVENT_BINS = 60
_LOOK_BACK_S = 3600
"""For events that last into the timeline."""


def timeline_rows(source: Source, wanted: Filter, bins: int) -> list[Json]:
    assert wanted.since_s is not None and wanted.until_s is not None
    since_s, until_s = span_s = wanted.since_s, wanted.until_s
    step_s = math.ceil((until_s - since_s) / bins)
    edges_s = range(math.floor(since_s / step_s) * step_s, math.ceil(until_s) + step_s, step_s)
    marks = defaultdict(list)
    earlier = replace(wanted, since_s=since_s - _LOOK_BACK_S)
    for mark in source.events.marks(earlier, (until_s - since_s) / _EVENT_BINS, _MOST_EVENTS):
        if mark["end"] >= since_s:
            marks[mark.pop("camera")].append(mark)
    return [
        {"name": camera, "events": marks[camera]}
        | {layer: bars_of(source.seconds(camera, layer, span_s), edges_s) for layer in ("footage", "activity")}
        for camera in ([wanted.camera] if wanted.camera else source.cameras())
    ]


def extent_s(source: Source, camera: str) -> Span | None:
    """From its first footage to its last. Where some has a date, only of that."""
    masks = source.seconds(camera, "footage") or source.seconds(camera, "activity")
    if not (hours := [hour for hour in masks if is_dated(hour * HOUR_S)] or list(masks)):
        return None
    ends = spans_of({hour: masks[hour] for hour in (min(hours), max(hours))})
    return ends[0][0], ends[-1][1]
