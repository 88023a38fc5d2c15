"""All the cameras of a scan: chooses or learns each one's models, and runs its recordings here or on workers."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count, takewhile
from typing import TYPE_CHECKING, Any, Literal

import polars as pl

from oddsight.analysers.base import Memory
from oddsight.analysers.trajectory import BatchModel, BatchSummary, Model, ModelSummary
from oddsight.analysers.trajectory.density.model import Density
from oddsight.analysers.trajectory.density.online import OnlineModel
from oddsight.core import time_axis
from oddsight.core.listener import Listener
from oddsight.core.settings import ALERTS_PER_DAY
from oddsight.core.time_axis import Span
from oddsight.core.tracks import Clip, Recording
from oddsight.formats.spill_store import ConfirmedRecordings, LazyRecordings, SpilledRecording, SpillStore
from oddsight.pipeline.footage import Footage
from oddsight.pipeline.models import models_for
from oddsight.pipeline.workers import Workers
from oddsight.workflows.scan import Scanned, scan_recording

if TYPE_CHECKING:
    from oddsight.core.site import Site

_MOST_CAMERAS_AT_ONCE, _MOST_NAMED = 32, 20
TaughtBy = Literal["input", "model", "nobody"]


@dataclass(frozen=True)
class CameraScan:
    name: str
    scans: list[Scanned]
    summary: ModelSummary
    taught_by: TaughtBy

    @property
    def duration_s(self) -> float:
        return sum(scanned.spilled.outline.duration_s for scanned in self.scans)

    @property
    def clips(self) -> list[Clip]:
        return [clip for scanned in self.scans for clip in scanned.spilled.outline.clips]

    @cached_property
    def origins_s(self) -> dict[str, float]:
        """For each clip, where its `t` of 0 lies on the time axis."""
        return time_axis.origins_s(scanned.spilled.outline for scanned in self.scans)

    def footage_spans_s(self) -> list[Span]:
        return time_axis.spans_s(self.clips, self.origins_s)

    def active_spans_s(self) -> list[Span]:
        spans_s = []
        for scanned in self.scans:
            for start_s, end_s in scanned.active_spans_s:
                clip, offset_s = scanned.spilled.outline.clip_at(start_s)
                shift_s = self.origins_s[clip.name] - offset_s
                spans_s.append((start_s + shift_s, end_s + shift_s))
        return spans_s


def scan_footage(
    footage: Footage,
    models: list[Model],
    alerts_per_day: float | None,
    causal: bool,
    listener: Listener,
    workers: Workers,
) -> tuple[list[CameraScan], BatchSummary | None]:
    """With no `models`, each camera is learned from its own footage: all at once, or as it goes if `causal`."""
    share = alerts_per_day and alerts_per_day / max(len(models), 1)
    batches = [
        model.score_batch(ConfirmedRecordings(footage.spilled), share, listener)
        for model in models
        if isinstance(model, BatchModel)
    ]
    scanner = _Scanner(footage, models, alerts_per_day or ALERTS_PER_DAY, causal, workers, listener)
    with listener.task("Scoring", len(footage.spilled)) as report:
        cameras = scanner.scan_all(report)
    if unknown := [camera.name for camera in cameras if camera.taught_by == "nobody"]:
        names = ", ".join(unknown[:_MOST_NAMED])
        listener.inform(f"New to the model, and judged on what holds for any camera: {names}")
    return cameras, next(iter(batches), None)


class _Scanner:
    """Each camera has a thread, which hands its jobs to the workers."""

    def __init__(
        self,
        footage: Footage,
        models: list[Model],
        alerts_per_day: float,
        causal: bool,
        workers: Workers,
        listener: Listener,
    ) -> None:
        self._cameras, self._models, self._workers = footage.cameras, models, workers
        self._alerts_per_day, self._causal = alerts_per_day, causal
        self._site = workers.shared(footage.site)
        self._handles = {id(model): workers.shared(model) for model in models}
        """What stands for each model in a job."""
        self._spill, self._done, self._stopped = SpillStore(), count(1), threading.Event()
        # Postures are learned from all cameras together. All else needs only its own camera in memory.
        self._pooled = None
        if not (models or causal) and any("pose" in one.outline.tracks.columns for one in footage.spilled):
            self._pooled = workers.shared(_learned(ConfirmedRecordings(footage.spilled), listener))

    def scan_all(self, report: Callable[[float], None]) -> list[CameraScan]:
        with ThreadPoolExecutor(min(self._workers.width, _MOST_CAMERAS_AT_ONCE)) as pool:
            try:
                return list(pool.map(lambda name: self._scan_camera(name, report), self._cameras))
            finally:
                self._stopped.set()

    def _scan_camera(self, name: str, report: Callable[[float], None]) -> CameraScan:
        recordings, is_remote = self._cameras[name], self._workers.is_remote
        handles = self._handles_for(name, recordings)
        # A model that learns as it goes must see the camera's recordings in turn. So must the scene's habits.
        has_video = any(one.outline.clips[0].video for one in recordings)
        groups = [[one] for one in recordings] if handles and not has_video else [recordings]
        spill = None if is_remote else self._spill
        jobs = (
            (LazyRecordings(group), self._alerts_per_day, self._causal, self._site, spill, *handles)
            for group in takewhile(lambda _: not self._stopped.is_set(), groups)
        )
        scans, last_summary = [], None
        for results, summary in self._workers.map(_scan_recordings, jobs):
            last_summary = summary
            for scanned in results:
                scans.append(scanned.on(self._spill) if is_remote else scanned)
                report(next(self._done))
        assert last_summary, "the scan was stopped"
        return CameraScan(name, _without_overlap(scans), last_summary, self._taught_by(name))

    def _handles_for(self, name: str, recordings: list[SpilledRecording]) -> list[Any]:
        """None, if the camera is to be learned as it goes."""
        if self._models:
            return [self._handles[id(model)] for model in models_for(name, self._models)]
        if self._causal:
            return []
        if self._pooled:
            return [self._pooled]
        return [self._workers.shared(self._workers.run(_learned, ConfirmedRecordings(recordings), Listener()))]

    def _taught_by(self, name: str) -> TaughtBy:
        if not self._models:
            return "input"
        return "model" if any(name in model.cameras() for model in self._models) else "nobody"


def _learned(recordings: Sequence[Recording], listener: Listener) -> Model:
    model = Density(suspicious=True)
    model.learn(recordings, listener)
    return model


def _scan_recordings(
    recordings: Sequence[Recording],
    alerts_per_day: float,
    causal: bool,
    site: Site | None,
    spill: SpillStore | None,
    *given: Model,
) -> tuple[list[Scanned], ModelSummary]:
    """A job, on recordings of one camera."""
    spill, models, scans = spill or SpillStore(in_memory=True), list(given), []
    memory: Memory = {}
    for recording in recordings:
        models = models or [OnlineModel(recording.camera)]
        known = memory if recording.clips[0].start else None  # With no date, nothing says how often is usual.
        scans.append(scan_recording(recording, models, alerts_per_day, causal, site, spill=spill, memory=known))
    return scans, models[0].summary(scans[0].spilled.outline.camera, alerts_per_day / len(models))


def _without_overlap(scans: list[Scanned]) -> list[Scanned]:
    """Stretches of one long clip overlap by the trips that were under way. Each frame stays once, at its highest."""
    for index in range(len(scans) - 1):
        earlier, later = scans[index : index + 2]
        clip = later.spilled.outline.clips[0]
        if earlier.spilled.outline.clips[-1].name == clip.name:
            shared = (pl.col("frame") >= clip.first_frame) & (pl.col("clip") == clip.name)
            rivals = earlier.frames.filter(shared).select("frame", rival="score").collect().lazy()
            frames = later.frames.join(rivals, on="frame", how="left", maintain_order="left")
            scans[index] = replace(earlier, frames=earlier.frames.filter(~shared))
            scans[index + 1] = replace(
                later, frames=frames.with_columns(score=pl.max_horizontal("score", "rival")).drop("rival")
            )
    return scans
