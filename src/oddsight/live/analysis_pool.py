"""The threads that analyse the cameras' frames."""

import math
import os
import threading
import time
from collections.abc import Callable, Iterable

from oddsight.live.camera import Camera


class AnalysisPool:
    """The camera whose frames have waited longest goes next."""

    def __init__(self, cameras: Callable[[], Iterable[Camera]], stop: threading.Event) -> None:
        """`cameras` gives the present ones."""
        self._cameras, self._stop = cameras, stop
        self._work, self._busy = threading.Condition(), set[Camera]()
        self._busy_share, self._noted_s = 0.0, time.monotonic()
        count = min(max((os.cpu_count() or 2) // 2, 2), 8)
        self.threads = [threading.Thread(target=self._run, name="analyse", daemon=True) for _ in range(count)]

    def busy_share(self) -> float:
        """Of its threads' time, over about the last second."""
        with self._work:
            self._note_busy()
            return self._busy_share

    def _note_busy(self) -> None:
        """Before each change of what is busy."""
        now_s = time.monotonic()
        weight, self._noted_s = 1 - math.exp(self._noted_s - now_s), now_s
        self._busy_share += weight * (len(self._busy) / len(self.threads) - self._busy_share)

    def wake(self) -> None:
        with self._work:
            self._work.notify()

    def _run(self) -> None:
        while not self._stop.is_set():
            with self._work:
                idle = ((camera.waiting_since_s, camera) for camera in self._cameras() if camera not in self._busy)
                if not (waiting := [(since_s, camera) for since_s, camera in idle if since_s is not None]):
                    self._work.wait(0.5)
                    continue
                camera = min(waiting, key=lambda pair: pair[0])[1]
                self._note_busy()
                self._busy.add(camera)
            camera.work()
            with self._work:
                self._note_busy()
                self._busy.remove(camera)
