"""One recording of one camera, from frames or tracks to events. `scan` and `watch` are sources and sinks around it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from oddsight.analysers.base import Chunk, Context
from oddsight.analysers.trajectory.analyser import TrajectoryAnalyser
from oddsight.core.findings import TrackId
from oddsight.core.observations import Observation
from oddsight.core.tracks import CHUNK_ROWS, Tracks, chunks, confirmed, is_confirmed
from oddsight.events.lifecycle import EventTracker, EventUpdate
from oddsight.events.summary import EventBuilder
from oddsight.pipeline.analysers import ANALYSERS
from oddsight.pipeline.camera_faults import fault_observations, spans_without_rules
from oddsight.pipeline.frame_stage import FrameStage
from oddsight.pipeline.frame_steps import FrameSteps
from oddsight.pipeline.preparation import TrackPreparer, video_tracks
from oddsight.tracking.ground_position import RunningSums


@dataclass(frozen=True)
class Output:
    """What came of one chunk."""

    tracks: Tracks
    scores: np.ndarray
    """For each row. NaN where its track is too young to score."""
    evidence: pl.DataFrame | None
    """The trajectory analyser's, also below the threshold."""
    updates: list[EventUpdate]


class CameraPipeline:
    """Takes a track file, or what a `FrameStage` has found: all at once with `run`, or live with `follow`."""

    def __init__(self, context: Context, own_ids: Mapping[int, TrackId] | None = None) -> None:
        """`own_ids` has the user's id of each track, where the recording numbers them anew."""
        self.context, self._own_ids = context, own_ids or {}
        self.analysers = [kind(context) for kind in ANALYSERS if not kind.uses_frames]
        self._trajectories = next(one for one in self.analysers if isinstance(one, TrajectoryAnalyser))
        self._events = EventTracker(self.event_builder())
        self._steps = FrameSteps(context.recording)
        self._ground_sums = RunningSums()

    def event_builder(self) -> EventBuilder:
        site = self.context.site
        return EventBuilder(self.context.recording, self._own_ids, site.priority if site else ())

    def reconfigure(self, context: Context) -> None:
        """From now on. Open events and running timers go on."""
        self.context = context
        self._events.builder = self.event_builder()
        for analyser in self.analysers:
            analyser.reconfigure(context)

    def run(self, chunk_rows: int = CHUNK_ROWS) -> Iterator[Output]:
        """Go through the tracks and observations that the recording holds."""
        recording = self.context.recording
        observations = sorted([*recording.observations, *fault_observations(recording)], key=lambda one: one.end)
        ends_s, first = np.array([one.end for one in observations]), 0
        spans_s = spans_without_rules(recording)
        for tracks in chunks(recording.tracks, chunk_rows):
            until_s = tracks["t"][-1]
            last = int(np.searchsorted(ends_s, until_s, side="right"))
            yield self._analyse(Chunk(until_s, tracks=tracks, other_view_spans_s=spans_s), observations[first:last])
            first = last
        end = Chunk(recording.end_s, tracks=recording.tracks.clear(), is_last=True, other_view_spans_s=spans_s)
        yield self._analyse(end, observations[first:])

    def follow(
        self, frames: FrameStage, preparer: TrackPreparer, until_s: float, is_last: bool, in_own_view: bool
    ) -> Output:
        """Go through what a stream's frames have brought since the last call. Rules hold only `in_own_view`."""
        results, recording = frames.take(is_last), self.context.recording
        self._steps.add(results.frame_times_s)
        spans_s = [] if in_own_view else [(-np.inf, np.inf)]
        if results.track_states is not None:
            tracks = video_tracks(results.track_states, recording, causal=True)
            recording = preparer.prepare(replace(recording, tracks=tracks), self._ground_sums, spans_s)
        chunk = Chunk(until_s, tracks=recording.tracks, is_last=is_last, other_view_spans_s=spans_s)
        return self._analyse(chunk, results.observations)

    def _analyse(self, chunk: Chunk, from_frames: Sequence[Observation]) -> Output:
        judged = replace(chunk, tracks=confirmed(chunk.tracks), cues=[one for one in from_frames if one.is_cue])
        observations = [one for analyser in self.analysers for one in analyser.update(judged)]
        observations += [one for one in from_frames if not one.is_cue]
        observations.sort(key=lambda one: one.end)
        updates = self._events.update(observations, self._steps.at([one.end for one in observations]), chunk.until_s)
        if chunk.is_last:
            updates += self._events.finish(chunk.until_s)
        scores = np.full(len(chunk.tracks), np.nan)
        scores[is_confirmed(chunk.tracks)] = self._trajectories.scores
        return Output(chunk.tracks, scores, self._trajectories.evidence, updates)
