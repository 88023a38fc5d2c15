"""Writes a camera's segments from a thread of its own, so that a slow or a full disk holds up no frame."""

import queue
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from oddsight.core.frame import Size
from oddsight.store.retention import has_room

_MOST_WAITING = 3000
"""Pieces of at most 32 kB."""


@dataclass(eq=False)
class Segment:
    """Times are seconds since 1970."""

    path: Path
    start_s: float
    end_s: float
    size: Size
    """Of the pictures that were analysed meanwhile. Those of a second stream are larger."""
    connection: str
    """The name of the connection that it copies, or empty for a second stream."""
    bytes: int = 0
    is_finished: bool = False
    is_broken: bool = False
    begun_s: float = field(default_factory=time.time)
    """When it was written. A replayed file's times are not the present."""


class SegmentWriter:
    def __init__(self, name: str) -> None:
        self.problem = ""
        self._waiting: queue.SimpleQueue[tuple[Segment, bytes | None] | threading.Event | None] = queue.SimpleQueue()
        self._files: dict[Segment, BinaryIO] = {}
        self._thread = threading.Thread(target=self._run, name=f"record {name}", daemon=True)
        self._thread.start()

    def write(self, segment: Segment, data: bytes) -> None:
        if self._waiting.qsize() < _MOST_WAITING:
            self._waiting.put((segment, data))
        else:
            segment.is_broken, self.problem = True, "the disk is too slow"

    def finish(self, segment: Segment) -> None:
        self._waiting.put((segment, None))

    def flush(self) -> None:
        self._waiting.put(done := threading.Event())
        done.wait(5 * self._thread.is_alive())

    def stop(self) -> None:
        self._waiting.put(None)
        self._thread.join(5)

    def _run(self) -> None:
        while (work := self._waiting.get()) is not None:
            if isinstance(work, threading.Event):
                work.set()
            elif work[1] is None:
                self._close(work[0])
            elif not work[0].is_broken:
                self._append(work[0], work[1])
        for segment in list(self._files):
            self._close(segment)

    def _append(self, segment: Segment, data: bytes) -> None:
        try:
            if segment not in self._files:
                segment.path.parent.mkdir(parents=True, exist_ok=True)
                if not has_room(segment.path.parent):
                    raise OSError(0, "the disk is nearly full")
                self._files[segment], self.problem = segment.path.open("wb", buffering=0), ""
            segment.bytes += self._files[segment].write(data)
        except OSError as error:
            segment.is_broken, self.problem = True, error.strerror or "the disk fails"

    def _close(self, segment: Segment) -> None:
        with suppress(KeyError, OSError):
            self._files.pop(segment).close()
        segment.is_finished = True
