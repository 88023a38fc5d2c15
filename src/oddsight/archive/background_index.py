"""Builds the search index in a thread of its own, at a low priority."""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import CancelledError

from oddsight.archive.searching import Searcher
from oddsight.archive.source import Source
from oddsight.core.errors import OddsightError
from oddsight.live import housekeeping

_EVERY_S = 1.0
_GATHERING_SHARE = 0.5
log = logging.getLogger(__name__)


class BackgroundIndex:
    def __init__(
        self,
        source: Source,
        searcher: Searcher,
        is_idle: Callable[[], bool] | None,
        on_described: Callable[[int], None],
    ) -> None:
        """With `is_idle`, cameras are being watched. It then works only in their idle time, and never ends."""
        self._source, self._searcher, self._is_idle, self._on_described = source, searcher, is_idle, on_described
        self._stop, self._lock = threading.Event(), threading.Lock()
        self._thread: threading.Thread | None = None
        self.done_share, self.problem = 0.0, ""

    def start(self) -> bool:
        """Unless it is running or done. After a failure it tries again. Return whether it has started now."""
        with self._lock:
            if self._thread and (not self.problem or self._thread.is_alive()):
                return False
            self._thread, self.problem = threading.Thread(target=self._run, name="index", daemon=True), ""
            self._thread.start()
            return True

    def wait(self, most_s: float) -> None:
        """For the first round."""
        until_s = time.monotonic() + most_s
        while self.done_share < 1 and not self.problem and time.monotonic() < until_s:
            time.sleep(0.02)

    def stop(self) -> None:
        self._stop.set()
        if self._thread:
            self._thread.join(10)

    def _run(self) -> None:
        housekeeping.yield_to_analysis()
        first_share = 0.0 if self._is_idle else _GATHERING_SHARE
        while True:
            try:
                self._source.gather(lambda share: self._note(first_share * share))
                self._pause()
                self._searcher.describe_new(
                    lambda key, share: self._described(key, first_share + (1 - first_share) * share)
                )
                self.done_share, self.problem = 1.0, ""
            except CancelledError:
                return
            except Exception as error:
                if not self.problem:
                    log.error("Search cannot index: %s", error, exc_info=not isinstance(error, OddsightError))
                self.problem = str(error)
            if not self._is_idle or self._stop.wait(_EVERY_S * (30 if self.problem else 1)):
                return

    def _note(self, share: float) -> None:
        if self._stop.is_set():
            raise CancelledError
        self.done_share = min(share, 0.999)

    def _described(self, sighting: int, share: float) -> None:
        self._on_described(sighting)
        self._note(share)
        self._pause()

    def _pause(self) -> None:
        while self._is_idle and not self._is_idle():
            if self._stop.wait(0.2):
                raise CancelledError
