"""What all who read a camera share: a thread that tries again for ever, and says why it has to."""

import logging
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import closing

from oddsight.core.errors import InputError
from oddsight.core.frame import Size
from oddsight.formats.streams import LoginRefused, Stream, StreamSource
from oddsight.live.settings import LIVE
from oddsight.recording.recorder import Recorder

log = logging.getLogger(__name__)


class Reader(ABC):
    def __init__(self, title: str) -> None:
        self._title, self.problem, self.finished = title, "", False
        self._refusals = 0
        self._stop, self._retry = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run, name=f"read {title}", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stop.set()
        self._retry.set()

    def retry_now(self) -> None:
        self._retry.set()

    def join(self, timeout_s: float) -> None:
        """One that is still connecting ends by itself later."""
        if self._thread.is_alive():
            self._thread.join(timeout_s)

    @abstractmethod
    def _read_once(self) -> str:
        """Until the source ends. Return why it did, or nothing if that is no fault."""

    def _connected(self) -> None:
        self.problem, self._refusals = "", 0

    def _run(self) -> None:
        while not (self._stop.is_set() or self.finished):
            wait_s = LIVE.reconnect_s
            try:
                problem = self._read_once()
            except LoginRefused as error:
                wait_s = min(LIVE.login_retry_s * 2**self._refusals, LIVE.longest_login_retry_s)
                self._refusals += 1
                problem = f"{error}; so that it does not lock this computer out, it is left for {wait_s / 60:g} minutes"
            except InputError as error:
                problem = str(error)
            except Exception as error:  # Its text may hold the address, and with that a password.
                problem = f"it cannot be read ({type(error).__name__})"
            if problem:
                if problem != self.problem and not self._stop.is_set():
                    log.warning("Camera %s: %s. Trying again.", self._title, problem)
                self.problem = problem
                self._retry.clear()
                if not self._stop.is_set():
                    self._retry.wait(wait_s)


class SecondStream(Reader):
    """A camera's full-size stream, which is recorded and never analysed."""

    def __init__(self, camera: str, source: StreamSource, recorder: Recorder, size: Callable[[], Size | None]) -> None:
        """`size` gives that of the stream which is analysed."""
        super().__init__(f"{camera}, record_source")
        self._source, self._recorder, self._size = source, recorder, size

    def _read_once(self) -> str:
        with Stream(self._source) as video:
            self._connected()
            origin_s, recorder = time.time(), self._recorder
            with closing(video.copy_to(lambda t: recorder.open_segment(origin_s, t, self._size() or video.size, ""))):
                for t in video.packet_times_s():
                    origin_s = time.time() - t  # The wall clock may be set at any time.
                    if self._stop.is_set():
                        break
        return "the stream ended"
