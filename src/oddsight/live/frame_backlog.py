"""Lets the analysers of a camera's frames lag behind its tracker, so that a slow network holds up no rule."""

import threading
from collections import deque
from concurrent.futures import Executor

from oddsight.analysers.frames import TrackedFrame
from oddsight.core.observations import Observation
from oddsight.live.settings import LIVE
from oddsight.pipeline.frame_stage import FrameStage


class FrameBacklog:
    """No frame is left out: once they lag too far, the tracker's thread waits and helps."""

    def __init__(self, frames: FrameStage, pool: Executor | None) -> None:
        """With no `pool` nothing lags, so that a replay gives the same events every time."""
        self._frames, self._pool, self._lock = frames, pool, threading.Lock()
        self._waiting, self._found = deque[TrackedFrame](), deque[Observation]()
        self._analysed_s: float | None = None
        self._error: Exception | None = None

    def add(self, tracked: TrackedFrame) -> None:
        self._waiting.append(tracked)
        self._analysed_s = tracked.t if self._analysed_s is None else self._analysed_s
        if not self._pool:
            return self.finish()
        self._pool.submit(self._analyse_next)
        while self._waiting and tracked.t - self._analysed_s > LIVE.longest_backlog_s:
            self._analyse_next()
        return None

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
            try:
                self._found += self._frames.analyse(tracked)
            except Exception as error:
                self._error = error
            self._analysed_s = tracked.t
            return True
