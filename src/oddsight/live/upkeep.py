"""The slow work beside the analysis: saving what was learned, keeping or dropping footage, and deleting what is old."""

import logging
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from math import inf

from oddsight.core.errors import OddsightError
from oddsight.core.tracks import NOBODY
from oddsight.core.watch_settings import Watch
from oddsight.live.camera import Camera
from oddsight.live.clip_planner import clip_span_s
from oddsight.recording.evidence import ClipRequest
from oddsight.recording.recorder import recent_folder
from oddsight.store import retention
from oddsight.store.events import Events
from oddsight.store.segments import KeptSegments
from oddsight.store.sightings import erase_crops
from oddsight.store.state import State

_TIDY_EVERY_S, _COUNT_EVERY_S = 300.0, 10.0
_RECOVERED_WITHIN_S = 3600.0
_HEADROOM_SHARE = 0.05
"""Of `keep_gb`, for what is written between two rounds."""
log = logging.getLogger(__name__)


class Upkeep:
    """One thread at a time drives it."""

    def __init__(self, state: State, events: Events) -> None:
        self._state, self._events = state, events
        self._kept = KeptSegments(state.database, state.node, state.recordings)
        self._tidied_s = self._counted_s = -inf
        self._stored_bytes = 0
        self._erased_s: dict[str, float] = {}
        self.problems: dict[tuple[str, str], str] = {}
        """By the part that fails, and its camera if it has one."""

    def recover(self, cameras: Sequence[Camera], watch: Watch, archive: Callable[[ClipRequest], None]) -> None:
        """Take up the last run's recordings, and cut the clips that a kill has prevented."""
        with self._reporting("recording", "", "The last run's recordings cannot be taken up"):
            folders = {recent_folder(self._state.recordings, camera.name) for camera in cameras}
            for folder in set(self._state.recordings.glob("*/recent")) - folders:
                shutil.rmtree(folder, ignore_errors=True)
            for camera in cameras:
                camera.recorder.take_up_leftovers()
            recorders = {camera.name: camera.recorder for camera in cameras if not camera.is_private}
            for event in self._events.latest_without_clips(_RECOVERED_WITHIN_S):
                if not (event.time and (recorder := recorders.get(event.camera))):
                    continue
                span_s = clip_span_s(event.start, event.end, watch)
                connection, origin_s = event.clip.partition("+")[0], event.time.timestamp() - event.start
                if excerpt := recorder.excerpt(connection, origin_s, span_s, event.start):
                    archive(ClipRequest(event, excerpt, excerpt.segments[0].size, *span_s, NOBODY, "none"))

    def run_once(self, cameras: Sequence[Camera], watch: Watch) -> None:
        for camera in cameras:
            if camera.registry.is_due_for_saving:
                self.save(camera)
            with self._reporting("recording", camera.name, "its footage cannot be kept or dropped"):
                self._settle(camera, at_once=False)
            with self._reporting("retention", camera.name, "its crops cannot be erased"):
                self._erase_forbidden_crops(camera)
        with self._reporting("retention", "", "Nothing old is being deleted"):
            self._trim(cameras, watch)

    def save(self, camera: Camera) -> None:
        with self._reporting("reviews", camera.name, "it cannot unlearn confirmed events"):
            confirmed = self._events.reviewed(["confirmed"], camera.name)
            camera.registry.unlearn([(event["clip"], event["tracks"]) for event in confirmed])
        with self._reporting("learning", camera.name, "what it learns cannot be saved"):
            camera.registry.save()
            camera.save_scene()

    def retire(self, camera: Camera) -> None:
        """For a camera that is closed and has left the site file."""
        camera.recorder.writer.stop()
        with self._reporting("recording", camera.name, "its footage cannot be kept or dropped"):
            self._settle(camera, at_once=True)
        self.problems = {key: text for key, text in self.problems.items() if key[1] != camera.name}

    def _erase_forbidden_crops(self, camera: Camera) -> None:
        if not camera.is_private and camera.site.site.search.crops:
            self._erased_s.pop(camera.name, None)
        elif time.monotonic() - self._erased_s.get(camera.name, -inf) > _TIDY_EVERY_S:
            # Again and again, since some may have been on their way.
            erase_crops(self._state.database, camera.name)
            self._erased_s[camera.name] = time.monotonic()

    def _settle(self, camera: Camera, at_once: bool) -> None:
        camera.recorder.take_up_leftovers()
        if camera.is_private:
            camera.scene_memory.erase_pictures()
            while camera.recorder.drop_oldest():
                pass
        camera.recorder.settle(self._kept, partial(self._events.spans_s, camera.name), at_once)

    def _trim(self, cameras: Sequence[Camera], watch: Watch) -> None:
        """Kept footage goes first, then the last minutes, and clips and tracks last."""
        state, now_s, keep_bytes = self._state, time.monotonic(), 1e9 * watch.keep_gb
        recorders, room = [camera.recorder for camera in cameras], (1 - _HEADROOM_SHARE) * keep_bytes
        try:
            if now_s - self._counted_s > _COUNT_EVERY_S:
                self._stored_bytes, self._counted_s = retention.stored_bytes(state.database, state.node), now_s
            left = room - self._stored_bytes - sum(one.bytes for one in recorders)
            spare = shutil.disk_usage(state.folder).free - 2 * retention.RESERVE_BYTES
            self._kept.trim(min(left, self._kept.bytes + spare), time.time() - 86_400 * watch.keep_days)
        finally:  # The limit holds without the store too.
            for recorder in sorted(recorders, key=lambda one: -one.bytes):
                while sum(one.bytes for one in recorders) > room - self._stored_bytes and recorder.drop_oldest():
                    pass
        if now_s - self._tidied_s > _TIDY_EVERY_S:
            # Clips and tracks leave a part for the last minutes, from which new clips are cut.
            recent_bytes = min(sum(one.bytes for one in recorders), keep_bytes / 4)
            retention.tidy(state.database, state.node, state.clips, watch.keep_days, room - recent_bytes)
            self._tidied_s = now_s

    @contextmanager
    def _reporting(self, part: str, camera: str, effect: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            is_expected = isinstance(error, OddsightError | OSError)
            problem = f"{f'Camera {camera}: ' if camera else ''}{effect}: {error if is_expected else repr(error)}"
            if (part, camera) not in self.problems:
                log.error("%s", problem, exc_info=not is_expected)
            self.problems = self.problems | {(part, camera): problem}
        else:
            self.problems = {key: text for key, text in self.problems.items() if key != (part, camera)}
