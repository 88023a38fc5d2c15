"""One connection's frames through the pipeline, and what comes of them: notices, clips and stored tracks."""

import hashlib
import json
from collections import deque
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, Protocol

import numpy as np
import polars as pl

from oddsight.alerts.incidents import Incident
from oddsight.core.findings import Event, Severity
from oddsight.core.frame import Frame
from oddsight.core.settings import Privacy
from oddsight.core.tracks import Tracks
from oddsight.core.watching import Watch
from oddsight.formats.event_files import as_json
from oddsight.live import views
from oddsight.live.feed import TAPE_S, Connection
from oddsight.live.recorder import ClipOrder
from oddsight.pipeline.streaming import Livestream
from oddsight.store.events import Entry
from oddsight.store.tracks import Stretch

_UPDATE_S, _PROGRESS_S, _STRETCH_S = 1.0, 5.0, 30.0
_LONGEST_CLIP_S, _MOST_FINDINGS = 20.0, 200


class Desk(Protocol):
    """Takes a session's work without making it wait."""

    def notice(self, entry: Entry, is_news: bool) -> None: ...

    def order(self, work: ClipOrder | Stretch) -> None: ...


@dataclass
class _Told:
    event: Event
    gist: tuple[Any, ...]
    t: float
    filmed: bool = False


def entry_of(event: Event, is_open: bool, **more: Any) -> Entry:
    assert event.time
    shown = replace(event, findings=event.findings[:_MOST_FINDINGS])
    return Entry(json.loads(as_json(vars(shown))), event.time.timestamp(), is_open, **more)


def camera_event(camera: str, kind: str, reason: str, time: datetime, severity: Severity = "warning") -> Event:
    """About the camera itself."""
    name = hashlib.sha256(f"{camera}\n{kind}\n{time.isoformat()}".encode()).hexdigest()[:12]
    return Event(name, camera, "", 0.0, 0.0, time, f"camera-{kind}", severity, 0.0, [], None, reason, [])


class Session:
    def __init__(self, connection: Connection, stream: Livestream, desk: Desk, watch: Watch, privacy: Privacy) -> None:
        self.connection, self.stream, self.watch, self.privacy, self._desk = connection, stream, watch, privacy, desk
        self.shown: tuple[Frame, Tracks] | None = None
        """The frame that was last assessed, and who was in it."""
        self.assessed_s = -np.inf
        self._told: dict[Incident, _Told] = {}
        self._recent: deque[Tracks] = deque()
        self._unstored: list[Tracks] = []
        self._stored: tuple[int, float] | None = None

    def assess(self, frame: Frame, index: int, t: float, ending: bool = False) -> None:
        """`frame` is the last that was looked at; `index` and `t` are of the last that came."""
        if self.stream.clip.start != self.connection.start:
            self.stream.reset_clock(self.connection.start)
        step, self.assessed_s = self.stream.assess(t, ending), t
        self.shown = frame, step.rows.filter(frame=frame.index) if len(step.rows) else step.rows
        if len(step.rows):
            self._recent.append(step.rows)
            self._unstored.append(step.rows)
        while self._recent and self._recent[0]["t"][-1] < t - TAPE_S:
            self._recent.popleft()
        for incident in self.stream.open:
            self._tell(incident, t, is_open=True)
        for incident in step.finished + [one for one in self._told if one.merged_into]:
            self._tell(incident, t, is_open=False)
        self._stored = self._stored or ((0, 0.0) if t < _STRETCH_S else (index, t))
        if t - self._stored[1] >= _STRETCH_S or (ending and index > self._stored[0]):
            self._desk.order(Stretch(self.stream.clip, self._stored, (index, t), self._unstored))
            self._stored, self._unstored = (index, t), []

    def involved(self) -> list[Any]:
        """The tracks of the open events. Any thread may ask."""
        return [track for told in list(self._told.values()) for track in told.event.tracks]

    def abandon(self) -> None:
        for told in self._told.values():
            self._desk.notice(entry_of(told.event, False), True)

    def picture(self, involved: list[Any], findings: list[dict[str, Any]]) -> bytes | None:
        return self.shown and views.jpeg(*self.shown, self.privacy, involved, findings)

    def _tell(self, incident: Incident, t: float, is_open: bool) -> None:
        told = self._told.get(incident)
        if told is None or not is_open or t - told.t >= _UPDATE_S:
            event = self.stream.event(incident)
            event = replace(event, id=told.event.id) if told else event
            gist = event.kind, event.severity, event.tracks, len(event.findings)
            is_news = told is None or gist != told.gist or not is_open
            if told is None or is_news or (t - told.t >= _PROGRESS_S and event.end > told.event.end):
                graver = told is None or told.event.kind != event.kind
                entry = entry_of(
                    event,
                    is_open,
                    marks=incident.marks(),
                    jpeg=self.picture(event.tracks, event.findings) if graver else None,
                )
                if into := self._survivor(incident):
                    entry.event["merged_into"] = into.event.id
                self._desk.notice(entry, is_news)
                told = self._told[incident] = _Told(event, gist, t, bool(told and told.filmed))
        assert told
        event = told.event
        if not told.filmed and (
            not is_open or t >= min(incident.end + self.watch.after_s, event.start + _LONGEST_CLIP_S)
        ):
            told.filmed = True
            start_s, end_s = event.start - self.watch.before_s, min(incident.end + self.watch.after_s, t)
            rows = pl.concat(self._recent, how="diagonal_relaxed") if self._recent else None
            self._desk.order(ClipOrder(event, self.connection.tape.excerpt(), start_s, end_s, rows, self.privacy))
        if not is_open:
            del self._told[incident]

    def _survivor(self, incident: Incident) -> _Told | None:
        """The event that goes on, where two turned out to be one."""
        other = incident.merged_into
        while other and other.merged_into:
            other = other.merged_into
        return self._told.get(other) if other else None
