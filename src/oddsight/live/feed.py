"""One camera's reader: connects, decodes and gates frames into a bounded queue."""

import math
import time
from collections import deque
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

from oddsight.core.frame import Size
from oddsight.detection.motion import MotionGate, MotionResult, SkippedFrame
from oddsight.formats.pre_roll import PreRollBuffer
from oddsight.formats.recording_starts import starts_of
from oddsight.formats.segments import SegmentFile
from oddsight.formats.streams import Stream, StreamSource
from oddsight.formats.video import Video
from oddsight.formats.video_files import probe
from oddsight.live.readers import Reader
from oddsight.live.settings import LIVE
from oddsight.recording.recorder import Recorder

_MOST_WAITING_PX, _FEWEST_WAITING, _MOST_WAITING = 60_000_000, 8, 128


@dataclass(eq=False)
class Connection:
    """A stream that breaks and is soon back goes on as the same one, so that tracks and events are unbroken."""

    name: str
    start: datetime
    """The wall clock at its time 0."""
    size: Size
    pre_roll: PreRollBuffer
    gate: MotionGate
    waiting: deque[tuple[float, MotionResult | SkippedFrame]] = field(default_factory=deque)
    """Frames, each with when it arrived."""
    closed: bool = False
    last_index: int = -1
    last_t: float = 0.0
    """Of the last frame that was read."""


@dataclass(frozen=True)
class Playback:
    """How a file is played. At a `speed` other than 1 it waits for the analysis, so that no frame is dropped."""

    loops: bool
    speed: float


class Feed(Reader):
    def __init__(
        self,
        camera: str,
        source: StreamSource | Path,
        playback: Playback,
        zone: ZoneInfo,
        wake: Callable[[], None],
        recorder: Recorder | None,
    ) -> None:
        super().__init__(camera)
        self._source, self._zone, self._loops, self._wake = source, zone, playback.loops, wake
        self._recorder = recorder
        self._speed = playback.speed if isinstance(source, Path) else 1.0
        self.is_replay = self._speed != 1
        self.connections: deque[Connection] = deque()
        self.size: Size | None = None
        """Of its last connection."""
        self.frames = self.dropped = self.connects = 0
        self.heard_s = time.monotonic()
        self._next_start_s: float | None = None
        self._open: Connection | None = None

    def start(self) -> None:
        self.heard_s = time.monotonic()
        super().start()

    def _run(self) -> None:
        try:
            super()._run()
        finally:
            self._close()

    def _read_once(self) -> str:
        if time.monotonic() - self.heard_s > LIVE.offline_after_s:
            self._close()
        with Video(self._source) if isinstance(self._source, Path) else Stream(self._source) as video:
            paced = not isinstance(video, Stream) or video.is_recorded
            connection, offset_s = self._connection_for(video, is_live=not paced)
            with closing(video.copy_to(lambda t: self._open_segment(connection, offset_s, t))):
                self._read(video, connection, offset_s, paced)
        if not isinstance(self._source, Path):
            return "the stream ended"
        self._close()
        self.finished = not self._loops
        return ""

    def _open_segment(self, connection: Connection, offset_s: float, t: float) -> SegmentFile | None:
        if self._recorder is None or self._stop.is_set():
            return None
        return self._recorder.open_segment(connection.start.timestamp() + offset_s, t, connection.size, connection.name)

    def _stated_start(self, path: Path) -> datetime | None:
        return None if self._next_start_s else starts_of([probe(path)], self._zone, None, [])[path]

    def _close(self) -> None:
        if connection := self._open:
            connection.closed, self._open = True, None
            self._next_start_s = connection.start.timestamp() + connection.last_t
            self._wake()

    def _connection_for(self, video: Video, is_live: bool) -> tuple[Connection, float]:
        """The open one if this video can go on from it, or else a new one; and the time in it of the video's start."""
        earlier, silent_s = self._open, time.monotonic() - self.heard_s
        is_back = is_live and silent_s <= LIVE.offline_after_s
        if earlier and earlier.last_index >= 0 and is_back and earlier.size == video.size:
            offset_s = earlier.last_t + silent_s
            pre_roll = video.record(LIVE.pre_roll_s, earlier.pre_roll, offset_s)
            if pre_roll is earlier.pre_roll:
                return earlier, offset_s
        else:
            pre_roll = video.record(LIVE.pre_roll_s)
        self._close()
        start = datetime.now(self._zone)
        name = start.strftime("%Y%m%dT%H%M%S.%f")[:-3]
        if isinstance(self._source, Path):
            start = self._stated_start(self._source) or start
            start = datetime.fromtimestamp(self._next_start_s, self._zone) if self._next_start_s else start
            name = f"{name}-{self.connects}" if self.connects else name
        self._open = Connection(name, start, video.size, pre_roll, MotionGate(video.size))
        while len(self.connections) > 1 and not self._stop.wait(0.02):
            pass
        self.connections.append(self._open)
        return self._open, 0.0

    def _read(self, video: Video, connection: Connection, offset_s: float, paced: bool) -> None:
        begun_s, is_file = time.monotonic(), isinstance(self._source, Path)
        most = min(max(_MOST_WAITING_PX // math.prod(video.size), _FEWEST_WAITING), _MOST_WAITING)
        self._connected()
        self.size, self.connects = video.size, self.connects + 1
        first_index, checked_s, earliest_s = connection.last_index + 1, offset_s, math.inf
        for frame in video.frames():
            if first_index:
                frame = replace(frame, index=first_index + frame.index, t=offset_s + frame.t)
            t = frame.t
            connection.last_index, connection.last_t = frame.index, t
            if paced and (ahead_s := t / self._speed - (time.monotonic() - begun_s)) > 0:
                self._stop.wait(ahead_s)
            while self.is_replay and len(connection.waiting) >= most and not self._stop.wait(0.002):
                self.heard_s = time.monotonic()
            if self._stop.is_set():
                return
            self.frames, self.heard_s = self.frames + 1, time.monotonic()
            if len(connection.waiting) >= most:
                self.dropped += 1
            else:
                connection.waiting.append((self.heard_s, connection.gate.update(frame)))
                self._wake()
            # The frame that came soonest after it was filmed tells best how the two clocks stand.
            earliest_s = min(earliest_s, time.time() - t)
            if not is_file and t - checked_s > LIVE.clock_check_s:
                if abs(earliest_s - connection.start.timestamp()) > LIVE.clock_drift_s:
                    connection.start = datetime.fromtimestamp(earliest_s, self._zone)
                checked_s, earliest_s = t, math.inf
