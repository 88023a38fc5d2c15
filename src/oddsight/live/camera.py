"""One camera's analysis: takes the frames that its feed has queued, and keeps its session and its health."""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from oddsight.analysers.trajectory import Model
from oddsight.core.errors import SettingError
from oddsight.core.frame import Size
from oddsight.core.tracks import Clip
from oddsight.detection.motion import MotionResult, SkippedFrame
from oddsight.formats.site_file import SiteFile
from oddsight.formats.site_scaling import fitted_to, without_drawing
from oddsight.live.camera_plan import CameraPlan
from oddsight.live.feed import Connection, Feed
from oddsight.live.health import Faults, FrameRates
from oddsight.live.readers import Reader, SecondStream
from oddsight.live.scene_memory import SceneMemory
from oddsight.live.session import Session
from oddsight.live.settings import LIVE
from oddsight.live.sink import EventSink
from oddsight.live.view_watch import ViewWatch
from oddsight.pipeline.frame_stage import FrameOptions
from oddsight.pipeline.masking import Mask
from oddsight.pipeline.model_registry import ModelRegistry
from oddsight.pipeline.models import models_for
from oddsight.pipeline.networks import Networks
from oddsight.recording.recorder import Recorder
from oddsight.store.state import State

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SharedParts:
    """What all cameras share."""

    networks: Networks
    models: list[Model]
    """Frozen ones. With none, each camera learns for itself."""
    sink: EventSink
    zone: ZoneInfo
    state: State
    refits: Executor
    recognising: Executor
    wake: Callable[[], None]
    """Says that a frame is waiting."""


class Camera:
    """Only the holder of its lock changes its session and counts. Others read them, and may set `site`."""

    def __init__(
        self, name: str, plan: CameraPlan, site: SiteFile, shared: SharedParts, earlier: Camera | None
    ) -> None:
        """It goes on with the models and the recording of an `earlier` camera of its name, which must be closed."""
        self.name, self.plan, self.recognition_config, self._shared = name, plan, plan.recognition, shared
        self.recorder: Recorder = earlier.recorder if earlier else Recorder(shared.state.recordings, name, "off")
        self.recorder.mode = site.site.record_of(name)
        own_recorder = None if plan.second_source else self.recorder
        self.feed = Feed(name, plan.source, plan.playback, shared.zone, shared.wake, own_recorder)
        self.second_stream = plan.second_source and SecondStream(
            name, plan.second_source, self.recorder, lambda: self.feed.size
        )
        # A replay waits for each refit, so that it gives the same events every time.
        refits = None if self.feed.is_replay else shared.refits
        self.registry: ModelRegistry = earlier.registry if earlier else ModelRegistry(shared.state.folder, name, refits)
        self.site = site
        """A new one takes effect with the next frames."""
        self.session: Session | None = None
        self.faults = Faults(name, shared.sink, shared.zone, self.picture)
        self.scene_memory = SceneMemory(self.registry.folder / "scene.safetensors")
        self.problem = self._misfit = ""
        self._applied: SiteFile | None = None
        self._is_closed = False
        self.analysed = 0
        self._lag_s = 0.0
        self._rates = FrameRates()
        self._lock = threading.Lock()

    @property
    def readers(self) -> list[Reader]:
        return [self.feed, self.second_stream] if self.second_stream else [self.feed]

    def start(self) -> None:
        for reader in self.readers:
            reader.start()

    def retry_now(self) -> None:
        """For when the login was mended on the camera, and not here."""
        for reader in self.readers:
            reader.retry_now()

    @property
    def waiting_since_s(self) -> float | None:
        """When its oldest work arrived, or None if it has none. Ask only while no thread is in `work`."""
        if not self.feed.connections:
            return None
        connection = self.feed.connections[0]
        if connection.waiting:
            return connection.waiting[0][0]
        return 0.0 if connection.closed else None

    def work(self) -> None:
        """Analyse all that is waiting."""
        with self._lock:
            if self._is_closed:
                return
            connection = self.feed.connections[0]
            is_closed = connection.closed  # Read first: after that, no frame is added.
            waiting = [connection.waiting.popleft() for _ in range(len(connection.waiting))]
            try:
                if waiting:
                    self._analyse(connection, self._with_late_frames_marked(waiting))
                if is_closed:
                    self._end_session()
            except Exception as error:  # One camera's fault must not stop the others, nor this one for good.
                self._fail(error)
                if waiting:
                    connection.pre_roll.analysed_s = _time_of(waiting[-1][1])
            if is_closed:
                self.feed.connections.popleft()

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            try:
                self._end_session()
            except Exception as error:
                self._fail(error)
        self.faults.end_all()

    def save_scene(self) -> None:
        with self._lock:
            if self.session:
                self.scene_memory.arrays = self.session.memory()
        self.scene_memory.save(with_pictures=not self.is_private)

    @property
    def is_private(self) -> bool:
        return self.site.site.privacy_of(self.name) != "none"

    def picture(self) -> bytes | None:
        session = self.session
        return session.picture() if session else None

    def tick(self) -> None:
        """About once a second."""
        if self._is_closed:
            return
        feed, problem = self.feed, self.problem
        is_silent = time.monotonic() - feed.heard_s > LIVE.offline_after_s and not feed.finished
        cause = feed.problem or "it is silent"
        self.faults.set("offline", is_silent, f"No picture for {LIVE.offline_after_s:g} s: {cause}")
        reason = f"Its frames cannot be analysed: {problem}" if problem else self._misfit
        self.faults.set("failing", bool(reason), reason)
        self._rates.add(feed.frames, self.analysed, feed.dropped)

    @property
    def recording_problem(self) -> str:
        return self.recorder.problem or (self.second_stream.problem if self.second_stream else "")

    def health(self) -> dict[str, Any]:
        session, feed = self.session, self.feed
        progress = 1.0 if self._shared.models else self.registry.progress
        if feed.finished and not feed.connections and not self.problem:
            state = "finished"
        elif faults := self.faults.names():
            state = faults[0]
        elif session and session.shown:
            state = "learning" if progress < 1 else "watching"
        else:
            state = "connecting"
        return {
            "name": self.name,
            "state": state,
            "problem": self.problem or feed.problem or self._misfit,
            "record": self.recorder.mode,
            "recording_problem": self.recording_problem,
            "learned": round(progress, 3),
            **self._rates.report(),
            "lag_s": round(self._lag_s, 2),
            "frames": feed.frames,
            "dropped_frames": feed.dropped,
            "connections": feed.connects,
            "size": session.connection.size if session and session.shown else None,
        }

    def _with_late_frames_marked(
        self, waiting: list[tuple[float, MotionResult | SkippedFrame]]
    ) -> list[MotionResult | SkippedFrame]:
        """Dropping them would cost more: tracks break across a gap, and the detector must search the whole picture."""
        self._lag_s = time.monotonic() - waiting[0][0]
        items = [item for _, item in waiting]
        if self.feed.is_replay or self._lag_s <= LIVE.late_after_s:
            return items
        if is_overloaded := self._lag_s > LIVE.overloaded_lag_s:
            self._rates.note_overload()
        gated = [(index, item) for index, item in enumerate(items) if isinstance(item, MotionResult)]
        for index, item in gated:
            items[index] = replace(item, is_late=index != gated[-1][0], is_overloaded=is_overloaded)
        return items

    def _analyse(self, connection: Connection, items: list[MotionResult | SkippedFrame]) -> None:
        session = self.session or self._start_session(connection, _time_of(items[0]))
        if self._applied is not self.site:
            self._reconfigure(session)
        period_s = self._analysis_period_s()
        for item in items:
            if isinstance(item, MotionResult):
                self.analysed += 1
                if not (item.is_late and item.is_overloaded):
                    self._check_view(item, session)
            session.add(item)
            # A live camera first catches up with its frames.
            if (self.feed.is_replay or item is items[-1]) and session.now_s - session.analysed_s >= period_s:
                if not self._view.sees:
                    self.registry.model(connection.size).skip_to(session.now_s)
                session.analyse()
        self.problem = ""

    def _analysis_period_s(self) -> float:
        if self.feed.is_replay:
            return LIVE.analyse_replay_every_s
        entry = self.site.site.cameras[self.name]
        return LIVE.analyse_rules_every_s if entry.zones or entry.lines else LIVE.analyse_every_s

    def _start_session(self, connection: Connection, start_s: float) -> Session:
        # After a failure the track ids begin again, so it is another clip.
        name = f"{connection.name}+{start_s:.1f}s" if self.problem else connection.name
        clip = Clip(self.name, name, np.array([start_s]), connection.start, connection.size)
        # A protected zone may be drawn at any time.
        frames = FrameOptions.of(self.recognition_config, Mask(), guards_objects=True).stage(
            self._shared.networks, connection.size
        )
        site, models = self._fitted_site(connection.size), self._models(connection)
        recognising = None if self.feed.is_replay else self._shared.recognising
        self.session = Session(clip, connection, frames, self._shared.sink, site, models, self.recorder, recognising)
        self.session.recall(self.scene_memory.arrays)
        self._view = ViewWatch(self.registry, self.faults, self.site.site.watch.frozen_s)
        self._view.set_rules(self.site.site.cameras[self.name])
        return self.session

    def _reconfigure(self, session: Session) -> None:
        session.reconfigure(self._fitted_site(session.connection.size), self._models(session.connection))
        self._view.set_rules(self.site.site.cameras[self.name])

    def drawn_size(self, size: Size) -> Size:
        """The resolution that its points in the site file are for, while the picture has `size`."""
        entry = self.site.site.cameras[self.name]
        points = entry.pixel_points()
        return entry.size or (self.registry.notes.drawn_size(repr(points), size) if points else size)

    def _fitted_site(self, size: Size) -> SiteFile:
        """Zones follow a picture of the same shape. In any other they are off, and all else goes on."""
        site = self._applied = self.site
        fitted = fitted_to(site, self.name, self.drawn_size(size), size)
        cause = f"Its zones, lines and calibration are off, since they do not fit its picture of {size[0]}x{size[1]}."
        self._misfit = "" if fitted else f"{cause} Draw them again under Cameras."
        return fitted or without_drawing(site, self.name)

    def _models(self, connection: Connection) -> list[Model]:
        own = self.registry.model(connection.size)  # It also holds the view, which is checked under any model.
        return models_for(self.name, self._shared.models) or [own]

    def _end_session(self) -> None:
        if self.session:
            self.session.analyse(is_last=True)
            self.scene_memory.arrays = self.session.memory()
        self.session = None

    def _fail(self, error: Exception) -> None:
        is_the_users = isinstance(error, SettingError)
        problem = str(error) if is_the_users else repr(error)
        if problem != self.problem:
            log.error("Camera %s: %s", self.name, problem, exc_info=not is_the_users)
        self.problem = problem
        if self.session:
            self.session.abandon()
        self.session = None

    def _check_view(self, motion: MotionResult, session: Session) -> None:
        self._view.update(motion, session.connection.start)
        session.set_in_own_view(self._view.in_own_view)
        if self._view.has_switched:
            self._reconfigure(session)


def _time_of(item: MotionResult | SkippedFrame) -> float:
    return item.frame.t if isinstance(item, MotionResult) else item.t
