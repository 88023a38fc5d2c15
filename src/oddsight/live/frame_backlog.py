"""Lets the analysers of a camera's frames lag behind its tracker, so that a slow network holds up no rule."""

import threading
from collections import deque
from concurrent.futures import Executor

from oddsight.analysers.frames import TrackedFrame
from oddsight.core.observations import Observation
from oddsight.live.settings import LIVE
from oddsight.pipeline.frame_stage import FrameStage


class FrameBacklog:
    """No frame is left out. Those that lag too far are marked as late, which makes them cheap."""

    def __init__(self, frames: FrameStage, pool: Executor | None) -> None:
        """With no `pool` nothing lags, so that a replay gives the same events every time."""
        self._frames, self._pool, self._lock = frames, pool, threading.Lock()
        self._waiting, self._found = deque[TrackedFrame](), deque[Observation]()
        self._newest_s = 0.0
        self._error: Exception | None = None

    def add(self, tracked: TrackedFrame) -> None:
        self._newest_s = tracked.t
        self._waiting.append(tracked)
        if self._pool:
            self._pool.submit(self._analyse_next)
            while len(self._waiting) > LIVE.most_backlog_frames:  # To bound the memory.
                self._analyse_next()
        else:
            self.finish()

    def finish(self) -> None:
        """Until the next `add`, no other thread uses the analysers."""
        while self._analyse_next():
            pass

    def take(self) -> list[Observation]:
        """All that has been found since the last call. An analyser's error is raised here."""
        if self._error:
            raise self._error
        return [self._found.popleft() for _ in range(len(self._found))]

    def _analyse_next(self) -> bool:
        with self._lock:
            if not self._waiting:
                return False
            tracked = self._waiting.popleft()
            tracked.is_late |= self._newest_s - tracked.t > LIVE.longest_backlog_s
            try:
                self._found += self._frames.analyse(tracked)
            except Exception as error:
                self._error = error
            return True
