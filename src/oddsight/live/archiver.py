"""Writes clips, tracks and crops in threads of their own."""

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
        # Tracks must not wait for clips, which on a busy machine take longer than a stop allows.
        self._clips, self._rows = (queue.Queue[Archived | None](_MOST_WAITING) for _ in range(2))
        self.skipped_clips = 0
        self._problems: dict[type, str] = {}
        self.threads = [
            threading.Thread(target=self._write_all, args=[self._rows], name="archive-tracks", daemon=True),
            threading.Thread(target=self._write_clips, name="archive-clips", daemon=True),
        ]

    @property
    def problem(self) -> str:
        return ". ".join(self._problems.copy().values())

    def add(self, work: Archived) -> None:
        try:
            (self._clips if isinstance(work, ClipRequest) else self._rows).put_nowait(work)
        except queue.Full:
            self.skipped_clips += isinstance(work, ClipRequest)
            self._problems[type(work)] = f"{_NAMES[type(work)]} come faster than they can be written"

    def stop(self) -> None:
        """Once all that is waiting has been written."""
        self._rows.put(None)
        self._clips.put(None)

    def _write_clips(self) -> None:
        housekeeping.yield_to_analysis()
        self._write_all(self._clips)

    def _write_all(self, waiting: queue.Queue[Archived | None]) -> None:
        state = self._state
        while (work := waiting.get()) is not None:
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
