"""What is stored of events and tracks, as rows of their tables. It imports no database library."""

import io
import json
import time
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

import polars as pl

from oddsight.core.findings import Event, Mark
from oddsight.core.tracks import OWN_ID, Clip
from oddsight.formats.event_files import as_json

Json = dict[str, Any]
LOCAL_NODE = "local"
"""The one writer of a SQLite store."""
SCAN_FACTS = "scan"
"""The row of `switches` that tells how a scan was made."""
MOST_FINDINGS = 200


@dataclass(frozen=True)
class Entry:
    """An event as it now stands."""

    event: Event
    open: bool
    marks: list[Mark] = field(default_factory=list)
    """What its look-alikes have in common with it. Empty unless only its trajectories were unusual."""
    told: list[str] = field(default_factory=list)
    """The destinations that have been told of it."""
    suppressed_by: str | None = None
    merged_into: str | None = None
    jpeg: bytes | None = None

    def as_json(self) -> Json:
        """As it is stored and sent."""
        event = replace(self.event, findings=self.event.findings[:MOST_FINDINGS])
        merger = {"merged_into": self.merged_into} if self.merged_into else {}
        return json.loads(as_json(vars(event) | merger))

    def row(self, node: str, origin_s: float = 0.0) -> Json:
        """`origin_s` is where its clip lies on the time axis, if it has no date."""
        event = self.event
        return {
            "id": event.id,
            "node": node,
            "camera": event.camera,
            "kind": event.kind,
            "severity": event.severity,
            "review": "suppressed" if self.suppressed_by else "new",
            "time_s": event.time.timestamp() if event.time else origin_s + event.start,
            "written_s": time.time(),
            "open": self.open,
            "event": self.as_json(),
            "marks": self.marks,
            "told": self.told,
            "suppressed_by": self.suppressed_by,
        }


def event_of(stored: Json) -> Event:
    facts = {name: stored[name] for name in Event.__dataclass_fields__}
    facts["time"] = stored["time"] and datetime.fromisoformat(stored["time"])
    return Event(**facts)


@dataclass(frozen=True)
class Stretch:
    """A part of a clip that was watched, also if nobody came."""

    clip: Clip
    first: tuple[int, float]
    last: tuple[int, float]
    """A frame and its time."""
    chunks: list[pl.DataFrame]

    def row(self, node: str, origin_s: float = 0.0) -> Json:
        """`origin_s` is where its clip lies on the time axis, if it has no date. With no pictures its size is 0."""
        clip, blob = self.clip, io.BytesIO()
        if self.chunks:
            rows = pl.concat(self.chunks, how="diagonal_relaxed")
            rows = rows.drop(OWN_ID, "camera", "clip", "appearance", strict=False)
            rows.write_parquet(blob, compression="zstd", compression_level=1, statistics=False)
        width, height = clip.size or (0, 0)
        return {
            "node": node,
            "camera": clip.camera,
            "clip": clip.name,
            "origin_s": clip.start.timestamp() if clip.start else origin_s,
            "width": width,
            "height": height,
            "first_frame": self.first[0],
            "first_t": self.first[1],
            "last_frame": self.last[0],
            "last_t": self.last[1],
            "written_s": time.time(),
            "bytes": blob.tell(),
            "parquet": blob.getvalue() or None,
        }
