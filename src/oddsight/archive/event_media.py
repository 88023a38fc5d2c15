"""An event's clip and picture: as they are stored, or else made from the footage."""

import threading
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from oddsight.archive.footage import Footage
from oddsight.archive.source import Source
from oddsight.core.errors import InputError
from oddsight.core.frame import Frame, Size
from oddsight.core.settings import Privacy
from oddsight.core.tracks import Tracks
from oddsight.core.watch_settings import Watch
from oddsight.formats.atomic import Scratch
from oddsight.formats.cache import cache_folder
from oddsight.live.clip_planner import clip_span_s
from oddsight.live.settings import LIVE
from oddsight.recording import drawing, snapshots
from oddsight.recording.evidence import ClipRequest, write_evidence
from oddsight.store.rows import Json, event_of

_KEPT_CLIPS = 20


@dataclass(frozen=True)
class EventFootage:
    """Its times are as the event's: seconds into the clip in which that starts."""

    footage: Footage
    origin_s: float

    @classmethod
    def of(cls, source: Source, event: Json) -> EventFootage | None:
        # With no date, nothing tells that what now lies at its place on the time axis is its footage.
        is_lost = event.get("from_earlier_scan") and not event["time"]
        if is_lost or not source.files(event["camera"], event["time_s"], event["time_s"] + 1):
            return None
        return cls(Footage(source, event["camera"]), event["time_s"] - event["start"])

    def frames_between(self, start_s: float, end_s: float) -> Iterator[Frame]:
        frames = self.footage.frames_between(self.origin_s + start_s, self.origin_s + end_s)
        return (replace(frame, t=frame.t - self.origin_s) for frame in frames)

    def privacy_at(self, t: float) -> Privacy:
        return self.footage.privacy_of(self.footage.file_at(self.origin_s + t))

    def tracks(self, start_s: float, end_s: float) -> tuple[Tracks, Size | None]:
        rows, size = self.footage.tracks(self.origin_s + start_s, self.origin_s + end_s)
        return rows.with_columns(pl.col("t") - self.origin_s), size


class EventMedia:
    def __init__(self, source: Source) -> None:
        self._source, self._lock = source, threading.Lock()
        self._cut: OrderedDict[tuple[object, ...], tuple[Scratch, Json]] = OrderedDict()

    def picture(self, event: Json) -> bytes | None:
        if jpeg := self._source.events.picture(event["id"]):
            return jpeg
        if not (own := EventFootage.of(self._source, event)):
            return None
        t = event["findings"][0]["peak"] if event["findings"] else event["start"]
        with suppress(InputError):
            for frame in own.frames_between(t, t + 1):
                rows, size = own.tracks(t - 2, t + 1)
                frame, now = replace(frame, size=size or frame.size), drawing.rows_at(rows, t)
                return snapshots.jpeg(frame, now, own.privacy_at(t), event_of(event))
        return None

    def clip(self, event: Json) -> tuple[Path, Json] | None:
        """Its file, and what `write_evidence` says of it."""
        if event["video"] and (path := self._source.stored_clip(event["id"])):
            return path, event["video"]
        if not (own := EventFootage.of(self._source, event)):
            return None
        privacy = own.privacy_at(event["start"])
        with self._lock:
            if (key := (event["id"], event["end"], privacy)) not in self._cut:
                scratch = Scratch(cache_folder("scratch"))
                if not (facts := _write_clip(own, event, privacy, scratch.path / "clip.mp4")):
                    return None
                self._cut[key] = scratch, facts
                if len(self._cut) > _KEPT_CLIPS:
                    self._cut.popitem(last=False)
            scratch, facts = self._cut[key]
        return scratch.path / "clip.mp4", facts


def _write_clip(own: EventFootage, event: Json, privacy: Privacy, path: Path) -> Json | None:
    named_s = event["findings"][0]["start"] if event["findings"] else event["start"]
    from_s = named_s if named_s > event["start"] + LIVE.longest_clip_s / 2 else event["start"]
    start_s, end_s = clip_span_s(from_s, event["end"], Watch())
    rows, size = own.tracks(start_s - 2, end_s)
    if not (first := next(own.frames_between(start_s, end_s), None)):
        return None
    return write_evidence(ClipRequest(event_of(event), own, size or first.size, start_s, end_s, rows, privacy), path)
