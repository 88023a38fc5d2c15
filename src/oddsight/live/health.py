"""A camera's own faults, as events, and its frame rates. Several threads use each."""

import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from math import inf
from typing import NamedTuple
from zoneinfo import ZoneInfo

from oddsight.core.findings import Event, Severity
from oddsight.events.lifecycle import EventUpdate, Transition
from oddsight.events.summary import event_id
from oddsight.live.settings import LIVE
from oddsight.live.sink import EventSink


def camera_event(camera: str, kind: str, reason: str, time: datetime, severity: Severity = "warning") -> Event:
    """About the camera itself."""
    return Event(
        event_id(camera, kind, time.isoformat()), camera, "", 0.0, 0.0, time, kind, severity, 0.0, [], None, reason, []
    )


class Faults:
    def __init__(self, camera: str, sink: EventSink, zone: ZoneInfo, picture: Callable[[], bytes | None]) -> None:
        self._camera, self._sink, self._zone, self._picture = camera, sink, zone, picture
        self._open: dict[str, Event] = {}
        self._lock = threading.Lock()

    def names(self) -> list[str]:
        """Of the present ones, the oldest first."""
        with self._lock:
            return list(self._open)

    def set(self, name: str, is_present: bool, reason: str = "", severity: Severity = "warning") -> None:
        """Open or end the event `camera-NAME`, if that is a change."""
        with self._lock:
            if is_present == (name in self._open):
                return
            now = datetime.now(self._zone)
            if is_present:
                event = self._open[name] = camera_event(self._camera, f"camera-{name}", reason, now, severity)
                self._sink.submit(EventUpdate(Transition.OPENED, event), self._picture())
            else:
                event = self._open.pop(name)
                lasted_s = round(now.timestamp() - (event.time or now).timestamp(), 3)
                self._sink.submit(EventUpdate(Transition.ENDED, replace(event, end=lasted_s)))

    def end_all(self) -> None:
        for name in self.names():
            self.set(name, False)


class _Counts(NamedTuple):
    at_s: float
    received: int
    analysed: int
    dropped: int


class FrameRates:
    def __init__(self) -> None:
        self._counts = deque([_Counts(time.monotonic(), 0, 0, 0)])
        self._overloaded_s = -inf
        self._lock = threading.Lock()

    def note_overload(self) -> None:
        with self._lock:
            self._overloaded_s = time.monotonic()

    def add(self, received: int, analysed: int, dropped: int) -> None:
        """The counts of frames since the start."""
        now_s = time.monotonic()
        with self._lock:
            if dropped > self._counts[-1].dropped:
                self._overloaded_s = now_s
            self._counts.append(_Counts(now_s, received, analysed, dropped))
            while now_s - self._counts[0].at_s > LIVE.rate_over_s:
                self._counts.popleft()

    def report(self) -> dict[str, float | bool]:
        with self._lock:
            first, last, overloaded_s = self._counts[0], self._counts[-1], self._overloaded_s
        span_s = max(last.at_s - first.at_s, 1e-9)
        return {
            "overloaded": time.monotonic() - overloaded_s < LIVE.overloaded_for_s,
            "fps": round((last.received - first.received) / span_s, 1),
            "analysed_fps": round((last.analysed - first.analysed) / span_s, 1),
        }
