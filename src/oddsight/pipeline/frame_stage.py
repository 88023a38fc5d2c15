"""The part of the pipeline that needs pixels: tracking, and the analysers that use frames."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import inf
from typing import Self

import numpy as np
import polars as pl

from oddsight.analysers.actions.config import RecognitionConfig
from oddsight.analysers.base import Analyser, Chunk, Context
from oddsight.analysers.frames import STEP_S, TrackedFrame
from oddsight.core.frame import Size
from oddsight.core.observations import Observation
from oddsight.core.tracks import Clip, Recording
from oddsight.detection.motion import MotionResult, SkippedFrame
from oddsight.pipeline.analysers import ANALYSERS
from oddsight.pipeline.masking import Mask
from oddsight.pipeline.networks import Networks


@dataclass(frozen=True)
class FrameOptions:
    """All that the observations in a video depend on, besides its tracks. By default no analyser runs."""

    analysers: tuple[type[Analyser], ...] = ()
    recognition: RecognitionConfig | None = None
    mask: Mask = field(default_factory=Mask)

    @classmethod
    def of(cls, recognition: RecognitionConfig | None, mask: Mask, guards_objects: bool) -> Self:
        context = Context(recognition=recognition, guards_objects=guards_objects)
        analysers = tuple(kind for kind in ANALYSERS if kind.uses_frames and kind.applies(context))
        return cls(analysers, recognition, mask) if analysers else cls()

    @property
    def fingerprint(self) -> str | None:
        if not self.analysers:
            return None
        return repr((self.analysers, self.recognition and self.recognition.fingerprint, self.mask))

    def prepare(self) -> None:
        for kind in self.analysers:
            kind.prepare(Context(recognition=self.recognition))

    def stage(self, networks: Networks, size: Size) -> FrameStage:
        recording = Recording((Clip("", "", np.zeros(1), size=size),), (0.0,), pl.DataFrame())
        context = Context(recording, recognition=self.recognition)
        return FrameStage(networks, size, [kind(context) for kind in self.analysers], self.mask)


@dataclass(frozen=True)
class FrameResults:
    frame_times_s: list[float]
    track_states: pl.DataFrame | None
    """None if nobody was in view, which is most of the time."""
    observations: list[Observation]


class FrameStage:
    def __init__(self, networks: Networks, size: Size, analysers: Sequence[Analyser], mask: Mask) -> None:
        self.mask = mask
        self._size, self._tracker, self.analysers = size, networks.tracker(size), analysers
        self._now_s, self._analysed_s = 0.0, -inf
        self._frame_times_s: list[float] = []
        self._observations: list[Observation] = []

    def no_track_states(self) -> pl.DataFrame:
        """An empty table with their columns."""
        return self._tracker.no_track_states()

    def update(self, item: MotionResult | SkippedFrame) -> None:
        if tracked := self.track(item):
            self.note(self.analyse(tracked))

    def track(self, item: MotionResult | SkippedFrame) -> TrackedFrame | None:
        """The first half of `update`. Return the frame, if the analysers are to see it."""
        self._tracker.update(item)
        t = self._now_s = item.frame.t if isinstance(item, MotionResult) else item.t
        self._frame_times_s.append(t)
        if not (self.analysers and isinstance(item, MotionResult) and t - self._analysed_s >= STEP_S):
            return None
        self._analysed_s = t
        people, objects = self._tracker.people(t), self._tracker.objects()
        return TrackedFrame(item.frame, people, item.moving, item.grey, objects, item.is_late and item.is_overloaded)

    def analyse(self, tracked: TrackedFrame) -> list[Observation]:
        """The second half, which may lag behind in another thread."""
        return self._observed(Chunk(tracked.t, frames=[self.mask.applied(tracked)]))

    def note(self, observations: Sequence[Observation]) -> None:
        """What `analyse` has found, for `take`."""
        self._observations += observations

    def take(self, is_last: bool = False) -> FrameResults:
        """All that has come of the frames since the last call."""
        if is_last:
            self._observations += self._observed(Chunk(self._now_s, is_last=True))
        track_states = self._tracker.track_states() if self._tracker.has_track_states else None
        results = FrameResults(self._frame_times_s, track_states, self._observations)
        self._frame_times_s, self._observations = [], []
        return results

    def _observed(self, chunk: Chunk) -> list[Observation]:
        found = (one for analyser in self.analysers for one in analyser.update(chunk))
        return [one for one in found if not self.mask.hides(one, self._size)]
