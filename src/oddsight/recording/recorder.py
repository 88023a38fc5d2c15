"""One camera's last minutes on disk. Clips are cut from them, and then each segment is kept or dropped."""

import hashlib
import re
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from oddsight.core.errors import InputError
from oddsight.core.frame import Frame, Size
from oddsight.core.time_axis import Span
from oddsight.core.watch_settings import Record
from oddsight.formats.video import Video
from oddsight.recording.segment_writer import Segment, SegmentWriter
from oddsight.store.segments import KeptSegments

AROUND_EVENT_S, AROUND_ACTIVITY_S = 120.0, 10.0
UNDECIDED_S = AROUND_EVENT_S + 180
"""A segment waits this long for an event that it leads up to, which may itself take minutes to confirm."""
_STORED_WITHIN_S = 5.0
"""A replay can run through that in an instant, before its events are in the store."""
_FILE_NAME = re.compile(r"(\d+)_(\d+)x(\d+)_(.*)\.mkv")


def recent_folder(recordings: Path, camera: str) -> Path:
    return recordings / hashlib.sha256(camera.encode()).hexdigest()[:16] / "recent"


def kept_path(recent: Path, start_s: float) -> Path:
    """Where a recent segment is moved to, if it is kept."""
    return recent.parent.with_name(f"{datetime.fromtimestamp(start_s, UTC):%Y-%m-%d}") / recent.name


def named_start_s(path: Path) -> float | None:
    name = _FILE_NAME.fullmatch(path.name)
    return int(name[1]) / 1000 if name else None


@dataclass(frozen=True)
class _OpenSegment:
    """A `SegmentFile`."""

    recorder: Recorder
    segment: Segment
    origin_s: float

    def write(self, data: bytes) -> int:
        self.recorder.writer.write(self.segment, bytes(data))
        return len(data)

    def extend_to(self, t: float) -> bool:
        self.segment.end_s = max(self.segment.end_s, self.origin_s + t)
        return not self.segment.is_broken and self.recorder.mode != "off"

    def finish(self, problem: str = "") -> None:
        self.recorder.format_problem = problem
        self.recorder.writer.finish(self.segment)


@dataclass(frozen=True)
class RecordedExcerpt:
    """Its times count from `origin_s`."""

    recorder: Recorder
    segments: Sequence[Segment]
    origin_s: float

    def frames_between(self, start_s: float, end_s: float) -> Iterator[Frame]:
        self.recorder.writer.flush()
        last_s = start_s - 1e-6
        for segment in self.segments:
            offset_s = segment.start_s - self.origin_s
            with suppress(InputError), ExitStack() as stack:
                with self.recorder.moving:
                    video = stack.enter_context(Video(segment.path))
                for frame in video.frames():
                    if (t := offset_s + frame.t) > end_s:
                        return
                    if t > last_s:
                        yield replace(frame, t=(last_s := t))


class Recorder:
    """A reader opens segments, the analysis asks for excerpts, and one other thread tidies."""

    def __init__(self, recordings: Path, camera: str, mode: Record) -> None:
        self.mode, self._camera, self._folder = mode, camera, recent_folder(recordings, camera)
        self.writer, self.format_problem = SegmentWriter(camera), ""
        self.moving = threading.Lock()
        """Held while a file is moved, or opened."""
        self._recent: deque[Segment] = deque()
        self._leftovers = sorted(self._folder.glob("*.mkv"))
        self._active: deque[list[float]] = deque()
        """The spans in which anyone was in view."""

    @property
    def problem(self) -> str:
        return "" if self.mode == "off" else self.format_problem or self.writer.problem

    @property
    def bytes(self) -> int:
        return sum(segment.bytes for segment in self._recent.copy())

    def open_segment(self, origin_s: float, t: float, size: Size, connection: str) -> _OpenSegment | None:
        """`t` counts from `origin_s`."""
        if self.mode == "off":
            return None
        start_s = origin_s + t
        path = self._folder / f"{round(1000 * start_s)}_{size[0]}x{size[1]}_{connection}.mkv"
        self._recent.append(segment := Segment(path, start_s, start_s, size, connection))
        return _OpenSegment(self, segment, origin_s)

    def note_activity(self, start_s: float, end_s: float) -> None:
        if self.mode != "activity":
            return
        if self._active and start_s - self._active[-1][0] >= 0 and start_s - self._active[-1][1] < AROUND_ACTIVITY_S:
            self._active[-1][1] = end_s
        else:
            self._active.append([start_s, end_s])

    def excerpt(self, connection: str, origin_s: float, span_s: Span, needed_s: float) -> RecordedExcerpt | None:
        """None unless it was recorded whole, and holds the time `needed_s`. Times count from `origin_s`."""
        start_s, end_s = (origin_s + t for t in span_s)
        own = [one for one in self._recent.copy() if one.connection in (connection, "")]
        found = [one for one in own if one.start_s <= end_s and start_s <= one.end_s]
        has_it = any(one.start_s - 0.01 <= origin_s + needed_s <= one.end_s + 1 for one in found)
        return RecordedExcerpt(self, found, origin_s) if has_it and not any(one.is_broken for one in found) else None

    def take_up_leftovers(self) -> None:
        """Those of an earlier run. Nothing says any more who was in view, so all of them count as active."""
        while self._leftovers:
            path = self._leftovers.pop()
            try:
                if not (name := _FILE_NAME.fullmatch(path.name)):
                    continue
                with Video(path) as video:
                    span_s = int(name[1]) / 1000, int(name[1]) / 1000 + video.measure_duration_s()
            except InputError:  # It was killed before its first frame.
                path.unlink(missing_ok=True)
                continue
            size, status = (int(name[2]), int(name[3])), path.stat()
            segment = Segment(path, *span_s, size, name[4], status.st_size, is_finished=True, begun_s=status.st_mtime)
            self._recent.appendleft(segment)
            self._active.appendleft(list(span_s))

    def settle(self, kept: KeptSegments, event_spans_s: Callable[[float], list[Span]], at_once: bool = False) -> None:
        """Keep or drop what is old enough. `event_spans_s` gives those of the events that were written since a time."""
        recent = list(self._recent.copy())
        due = [one for one in recent if one.is_finished and (at_once or self._is_due(one, recent[-1].end_s))]
        if not due:
            return
        wanted_s = self._wanted_spans_s(event_spans_s, min(one.begun_s for one in due))
        for segment in due:
            if segment.bytes and any(
                start_s <= segment.end_s and segment.start_s <= end_s for start_s, end_s in wanted_s
            ):
                self._keep(segment, kept)
            else:
                self._drop(segment)
        while self._active and self._active[0][1] + AROUND_ACTIVITY_S < due[-1].start_s:
            self._active.popleft()

    def drop_oldest(self) -> bool:
        """To make room. Return whether there was one."""
        if oldest := next((one for one in self._recent.copy() if one.is_finished), None):
            self._drop(oldest)
        return oldest is not None

    def _is_due(self, segment: Segment, latest_s: float) -> bool:
        waited_s = time.time() - segment.begun_s
        return waited_s > _STORED_WITHIN_S and max(latest_s - segment.end_s, waited_s) > UNDECIDED_S

    def _wanted_spans_s(self, event_spans_s: Callable[[float], list[Span]], begun_s: float) -> list[Span]:
        if self.mode == "all":
            return [(-float("inf"), float("inf"))]
        events = event_spans_s(begun_s - UNDECIDED_S)
        wanted_s = [(start_s - AROUND_EVENT_S, end_s + AROUND_EVENT_S) for start_s, end_s in events]
        active = self._active.copy() if self.mode == "activity" else ()
        return wanted_s + [(start_s - AROUND_ACTIVITY_S, end_s + AROUND_ACTIVITY_S) for start_s, end_s in active]

    def _keep(self, segment: Segment, kept: KeptSegments) -> None:
        target = kept_path(segment.path, segment.start_s)
        kept.add(self._camera, target, segment.start_s, segment.end_s, segment.bytes)
        target.parent.mkdir(exist_ok=True)
        with self.moving, suppress(FileNotFoundError):
            segment.path = segment.path.replace(target)
        self._recent.remove(segment)

    def _drop(self, segment: Segment) -> None:
        with self.moving:
            segment.path.unlink(missing_ok=True)
        self._recent.remove(segment)
