"""One unbroken connection through the camera pipeline, and what comes of it: events, clips and stored tracks."""

from collections import deque
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import replace
from math import inf

import numpy as np
import polars as pl

from oddsight.analysers.base import Context, Memory
from oddsight.analysers.trajectory import Model
from oddsight.core.findings import Event, TrackId
from oddsight.core.frame import Frame
from oddsight.core.tracks import Clip, Recording, Tracks
from oddsight.detection.motion import MotionResult, SkippedFrame
from oddsight.events.lifecycle import EventUpdate, Transition
from oddsight.formats.site_file import SiteFile
from oddsight.live.clip_planner import ClipPlanner
from oddsight.live.crop_collector import CropCollector
from oddsight.live.feed import Connection
from oddsight.live.frame_backlog import FrameBacklog
from oddsight.live.settings import LIVE
from oddsight.live.sink import EventSink
from oddsight.pipeline.camera_pipeline import CameraPipeline
from oddsight.pipeline.frame_stage import FrameStage
from oddsight.pipeline.masking import Mask
from oddsight.pipeline.models import context_for
from oddsight.pipeline.preparation import TrackPreparer, video_tracks
from oddsight.recording import snapshots
from oddsight.recording.evidence import ClipRequest
from oddsight.recording.recorder import RecordedExcerpt, Recorder
from oddsight.store.rows import Stretch


class Session:
    """One thread at a time drives it. Any may read `shown`, `involved` and `picture`."""

    def __init__(
        self,
        clip: Clip,
        connection: Connection,
        frames: FrameStage,
        sink: EventSink,
        site: SiteFile,
        models: Sequence[Model],
        recorder: Recorder,
        recognising: Executor | None,
    ) -> None:
        self._recorder, self._backlog = recorder, FrameBacklog(frames, recognising)
        self.connection, self._clip, self._frames, self._sink = connection, clip, frames, sink
        self._in_own_view = True
        self._pipeline = CameraPipeline(self._configure(site, models))
        self.shown: tuple[Frame, Tracks] | None = None
        """The frame that was last analysed, and who was in it."""
        self.involved: list[TrackId] = []
        """The tracks of the open events."""
        self.now_s, self.analysed_s = 0.0, -inf
        self._index = 0
        self._frame: Frame | None = None
        self._open: dict[str, Event] = {}
        self._clips, self._crops = ClipPlanner(), CropCollector()
        self._recent: deque[Tracks] = deque()
        self._unstored: list[Tracks] = []
        self._stored: tuple[int, float] | None = None
        """The frame, and its time, up to which tracks have been stored."""

    def reconfigure(self, site: SiteFile, models: Sequence[Model]) -> None:
        """From now on. Open events go on."""
        self._pipeline.reconfigure(self._configure(site, models))

    def _configure(self, site: SiteFile, models: Sequence[Model]) -> Context:
        camera, watch = self._clip.camera, site.site.watch
        entry = site.site.cameras[camera]
        self.site, self.privacy = site, site.site.privacy_of(camera)
        self.preparer = TrackPreparer(site, camera, [self.connection.size], causal=True)
        self._set_mask()
        recording = Recording((self._clip,), (0.0,), self._frames.no_track_states())
        recording = replace(recording, tracks=video_tracks(recording.tracks, recording, causal=True))
        rate = entry.alerts_per_day or watch.alerts_per_day
        return context_for(self.preparer.prepare(recording), models, rate, site.site)

    def memory(self) -> Memory:
        self._backlog.finish()
        analysers = (*self._frames.analysers, *self._pipeline.analysers)
        return {name: array for one in analysers for name, array in one.memory().items()}

    def recall(self, memory: Memory) -> None:
        for analyser in (*self._frames.analysers, *self._pipeline.analysers):
            analyser.recall(memory)

    def set_in_own_view(self, in_own_view: bool) -> None:
        """Whether the next frames show the view that the zones and lines were drawn on."""
        if in_own_view != self._in_own_view:
            self._backlog.finish()
            self.analyse()
            self._in_own_view = in_own_view
            self._set_mask()

    def _set_mask(self) -> None:
        own = Mask.of_camera(self.site.site, self._clip.camera, self._clip.start)
        self._frames.mask = own if self._in_own_view else Mask()

    def add(self, item: MotionResult | SkippedFrame) -> None:
        if tracked := self._frames.track(item):
            self._backlog.add(tracked)
        if isinstance(item, MotionResult):
            self._frame = item.frame
            self._index, self.now_s = item.frame.index, item.frame.t
        else:
            self._index, self.now_s = item.index, item.t
        if self._stored is None:
            self._stored = self._index, self.now_s

    def analyse(self, is_last: bool = False) -> None:
        """All that was added since the last time."""
        if self._frame is None:
            return
        if self._clip.start != self.connection.start:  # The camera's clock has drifted from the wall's.
            self._clip = replace(self._clip, start=self.connection.start)
            self.reconfigure(self.site, self._pipeline.context.models)
        if is_last:
            self._backlog.finish()
        self._frames.note(self._backlog.take())
        output = self._pipeline.follow(self._frames, self.preparer, self.now_s, is_last, self._in_own_view)
        self.analysed_s, tracks = self.now_s, output.tracks
        self.shown = self._frame, tracks.filter(frame=self._frame.index) if len(tracks) else tracks
        if len(tracks):
            self._keep(tracks.with_columns(score=np.nan_to_num(output.scores)))
        for update in output.updates:
            self._report(update)
        self.involved = [track for event in self._open.values() for track in event.tracks]
        self._request_clips()
        self._store_tracks(is_last)
        self._collect_crops(tracks, is_last)

    def abandon(self) -> None:
        """End the open events as they were last reported, because the pipeline has failed."""
        for event in self._open.values():
            self._sink.submit(EventUpdate(Transition.ENDED, event))

    def picture(self, event: Event | None = None, before: np.ndarray | None = None) -> bytes | None:
        shown, rules = self.shown, (self.site.site.cameras[self._clip.camera], self.preparer.ground)
        return snapshots.jpeg(*shown, self.privacy, event, before, rules) if shown else None

    def _keep(self, tracks: Tracks) -> None:
        origin_s = self.connection.start.timestamp()
        self._recorder.note_activity(origin_s + tracks["t"][0], origin_s + tracks["t"][-1])
        self._unstored.append(tracks)
        self._recent.append(tracks)
        while self._recent and self._recent[0]["t"][-1] < self.now_s - LIVE.pre_roll_s:
            self._recent.popleft()

    def _report(self, update: EventUpdate) -> None:
        event = update.event
        before = self._open.pop(event.id, None)
        if not update.transition.is_final:
            self._open[event.id] = event
        # The picture shows what the event is named for, or what has made it worse.
        needs_picture = before is None or before.kind != event.kind or update.transition is Transition.ESCALATED
        backgrounds = (run.peak.before for run in update.runs if run.peak.kind == event.kind)
        self._sink.submit(update, self.picture(event, next(backgrounds, None)) if needs_picture else None)
        self._clips.update(update)

    def _request_clips(self) -> None:
        for event, start_s, end_s in self._clips.due(self.now_s, self.site.site.watch):
            tracks = pl.concat([self._pipeline.context.recording.tracks, *self._recent], how="diagonal_relaxed")
            excerpt = self._recorded(start_s, end_s) or self.connection.pre_roll.excerpt()
            self._sink.archive(ClipRequest(event, excerpt, self.connection.size, start_s, end_s, tracks, self.privacy))
        self.connection.pre_roll.analysed_s = self.now_s

    def _recorded(self, start_s: float, end_s: float) -> RecordedExcerpt | None:
        """Under a privacy mode the boxes must fit the very frames that were analysed."""
        if self.privacy != "none":
            return None
        connection, needed_s = self.connection, start_s + self.site.site.watch.before_s
        return self._recorder.excerpt(connection.name, connection.start.timestamp(), (start_s, end_s), needed_s)

    def _collect_crops(self, tracks: Tracks, is_last: bool) -> None:
        assert self.shown
        keeps_crops = self.privacy == "none" and self.site.site.search.crops
        if len(tracks):
            self._crops.follow(tracks)
            if keeps_crops and len(self.shown[1]):
                self._crops.crop(*self.shown)
        if sightings := self._crops.take(self._clip, inf if is_last else self.now_s, keeps_crops):
            self._sink.archive(sightings)

    def _store_tracks(self, is_last: bool) -> None:
        assert self._stored
        (stored_index, stored_s), now = self._stored, (self._index, self.now_s)
        if self.now_s - stored_s >= LIVE.stretch_s or (is_last and self._index > stored_index):
            self._sink.archive(Stretch(self._clip, self._stored, now, self._unstored))
            self._stored, self._unstored = now, []
