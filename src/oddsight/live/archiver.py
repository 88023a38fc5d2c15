"""Writes clips and tracks in a thread of its own, at a low priority."""

import logging
import queue
import threading
import time
from contextlib import suppress

from oddsight.live import housekeeping
from oddsight.live.sink import Archived
from oddsight.recording.evidence import ClipRequest, write_evidence
from oddsight.store.database import StoreError
from oddsight.store.events import Events
from oddsight.store.retention import clip_path, has_room
from oddsight.store.rows import Stretch
from oddsight.store.sightings import add_sightings
from oddsight.store.state import State
from oddsight.store.tracks import write_stretch

_MOST_WAITING = 200
_ATTACH_TRIES, _ATTACH_RETRY_S = 10, 0.2
_NAMES = {ClipRequest: "Clips", Stretch: "Tracks", list: "Crops"}
log = logging.getLogger(__name__)


class Archiver:
    def __init__(self, state: State) -> None:
        self._state, self._events = state, Events(state.database, state.node)
        self._waiting: queue.Queue[Archived | None] = queue.Queue(_MOST_WAITING)
        self.skipped_clips = 0
        self._problems: dict[type, str] = {}
        self.thread = threading.Thread(target=self._run, name="archive", daemon=True)

    @property
    def problem(self) -> str:
        return ". ".join(self._problems.copy().values())

    def add(self, work: Archived) -> None:
        try:
            self._waiting.put_nowait(work)
        except queue.Full:
            self.skipped_clips += 1
            self._problems[type(work)] = "Clips and tracks come faster than they can be written"

    def stop(self) -> None:
        """Once all that is waiting has been written."""
        self._waiting.put(None)

    def _run(self) -> None:
        housekeeping.yield_to_analysis()
        state = self._state
        while (work := self._waiting.get()) is not None:
            try:
                if not has_room(state.clips if isinstance(work, ClipRequest) else state.folder):
                    raise OSError("the disk is nearly full")
                if isinstance(work, Stretch):
                    write_stretch(state.database, state.node, work)
                elif isinstance(work, ClipRequest):
                    self._write_clip(work)
                else:
                    with state.database.writing() as connection:
                        add_sightings(connection, state.node, work)
                self._problems.pop(type(work), None)
            except Exception as error:
                self.skipped_clips += isinstance(work, ClipRequest)
                if not self.problem:
                    log.error("%s. Clips and tracks are not kept, but alerts go on.", error)
                self._problems[type(work)] = f"{_NAMES[type(work)]} are not kept: {error}"

    def _write_clip(self, request: ClipRequest) -> None:
        path = clip_path(self._state.clips, request.event.id)
        if (facts := write_evidence(request, path)) is None:
            return
        for _ in range(_ATTACH_TRIES):  # Its event may not have been stored yet.
            with suppress(StoreError):
                if self._events.attach_clip(request.event.id, facts, path.stat().st_size):
                    return
            time.sleep(_ATTACH_RETRY_S)
        path.unlink()  # A clip that no event names would never be tidied away.
        raise OSError("a clip's event is not in the store")
