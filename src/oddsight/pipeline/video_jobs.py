"""Video files through the frame stage. A long one goes in parts, which workers can share."""

import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl

from oddsight.analysers.frames import TrackedFrame
from oddsight.core.errors import InputError, SettingError
from oddsight.core.listener import Listener
from oddsight.core.observations import Observation, with_track_ids
from oddsight.core.views import ViewChange
from oddsight.detection.motion import MotionGate, MotionResult, SkippedFrame
from oddsight.detection.tampering import Tampering
from oddsight.detection.views import ViewSampler
from oddsight.formats.cache import trim_cache
from oddsight.formats.video_files import AnyVideo, VideoFile, probe
from oddsight.pipeline.frame_stage import FrameOptions, FrameResults
from oddsight.pipeline.networks import Networks
from oddsight.pipeline.read_ahead import read_ahead
from oddsight.pipeline.settings import PIPELINE
from oddsight.pipeline.video_cache import Entry, TrackedVideo
from oddsight.pipeline.workers import Workers
from oddsight.tracking import stitching

_READ_AHEAD_PX, _FEWEST_AHEAD, _MOST_AHEAD = 48_000_000, 4, 128
_CHUNK_FRAMES = 500
_TRIM_EVERY_S = 600.0
Span = tuple[float, float]
Progress = Callable[[float], None]
_WHOLE = (0.0, np.inf)
_ONLY_TRACKS = FrameOptions()


@dataclass(frozen=True)
class _Plan:
    video: VideoFile
    options: FrameOptions
    spans: list[Span]
    entry: Entry
    is_cached: bool


def part_starts_s(video: VideoFile, causal: bool) -> list[float]:
    """The parts are the same with a cluster and without. A causal run has one, as a live camera has."""
    duration_s = video.duration_s
    if not (duration_s and duration_s > PIPELINE.split_over_s and video.seeks_exactly and not causal):
        return [0.0]
    count = 2 * int(np.ceil(duration_s / PIPELINE.longest_part_s / 2))
    return np.linspace(0, duration_s, count, endpoint=False).tolist()


def _planned(video: VideoFile, options: FrameOptions, networks: Networks, causal: bool) -> _Plan:
    spans = list(pairwise([*part_starts_s(video, causal), np.inf]))
    entry = Entry(video, f"{networks.fingerprint} {len(spans)}", options.fingerprint)
    return _Plan(video, options, spans, entry, entry.exists)


def tracked_videos(
    videos: dict[VideoFile, FrameOptions],
    networks: Networks,
    workers: Workers,
    listener: Listener,
    causal: bool = False,
) -> Iterator[TrackedVideo | InputError]:
    """For each video in turn its result, or why it has none."""
    plans = [_planned(video, options, networks, causal) for video, options in videos.items()]
    reports: list[Progress] = []

    def jobs(wanted: list[_Plan]) -> Iterator[TrackedVideo | InputError]:
        """A worker's progress shows only part by part."""
        report = None if workers.is_remote else lambda t: reports[-1](t)
        arguments = (
            (_reachable(plan.video, workers), span, networks, plan.options, report)
            for plan in wanted
            for span in plan.spans
        )
        return workers.map(_part, arguments)

    coming, trimmed_s = jobs([plan for plan in plans if not plan.is_cached]), time.monotonic()
    for plan in plans:
        if plan.is_cached and (cached := plan.entry.load()):
            yield cached
            continue
        parts = []
        with listener.task(plan.video.path.name, plan.video.duration_s) as report:
            reports[:] = [report]
            for (_, end_s), part in zip(plan.spans, jobs([plan]) if plan.is_cached else coming, strict=False):
                parts.append(part)
                report(min(end_s, plan.video.duration_s or 0))
        if fault := next((part for part in parts if isinstance(part, InputError)), None):
            yield fault
            continue
        plan.entry.save(result := _stitched([part for part in parts if isinstance(part, TrackedVideo)]))
        if time.monotonic() - trimmed_s > _TRIM_EVERY_S:
            trim_cache()
            trimmed_s = time.monotonic()
        yield result


def tracked_video(path: Path, networks: Networks, fps: float | None = None) -> TrackedVideo:
    result = next(tracked_videos({probe(path, fps): _ONLY_TRACKS}, networks, Workers(), Listener()))
    if isinstance(result, InputError):
        raise result
    return result


def _reachable(video: VideoFile, workers: Workers) -> VideoFile:
    return replace(video, path=video.path.absolute()) if workers.is_remote else video


def _part(
    file: VideoFile, span: Span, networks: Networks, options: FrameOptions, report: Progress | None
) -> TrackedVideo | InputError:
    try:
        with file.open() as video:
            return track_video(video, networks, report or (lambda t: None), options=options, span=span)
    except SettingError:
        raise
    except InputError as error:
        return error if report else InputError(f"on a worker, {error}")


def _stitched(parts: list[TrackedVideo]) -> TrackedVideo:
    if len(parts) == 1:
        return parts[0]
    damage = next(filter(None, (part.damage for part in parts)), None)
    parts = [part for part in parts if len(part.frame_times_s)]  # A file that is cut short has none in its last.
    frame_times_s = [part.frame_times_s for part in parts]
    track_states, observations = stitching.chained(
        [part.track_states for part in parts],
        [part.observations for part in parts],
        frame_times_s,
        [times_s[0] for times_s in frame_times_s],
    )
    first, changes = parts[0], [change for part in parts for change in part.view_changes]
    return TrackedVideo(
        track_states, np.concatenate(frame_times_s), first.size, first.view, changes, damage, observations
    )


def track_video(
    video: AnyVideo,
    networks: Networks,
    report: Progress,
    chunk_frames: int = _CHUNK_FRAMES,
    options: FrameOptions = _ONLY_TRACKS,
    span: Span = _WHOLE,
) -> TrackedVideo:
    """Frames count from the start of `span`, and times from the start of the video."""
    gate, view, stage = MotionGate(video.size), ViewSampler(), options.stage(networks, video.size)
    tampering, changes = Tampering(), list[ViewChange]()
    start_s, end_s = span

    def gated() -> Iterator[MotionResult | SkippedFrame]:
        for frame in video.frames_between(start_s, end_s + (PIPELINE.overrun_s if options.analysers else 0)):
            item = gate.update(frame)
            if isinstance(item, MotionResult):
                view.update(item)
                if frame.t < end_s and (change := tampering.update(item).change):
                    changes.append(change)
                report(frame.t)
            yield item

    def tracked() -> Generator[TrackedFrame | None]:
        with closing(read_ahead(gated(), depth)) as items:
            for count, item in enumerate(items, start=1):
                yield stage.track(item)
                if count % chunk_frames == 0:
                    results.append(stage.take())

    results, observations = list[FrameResults](), list[Observation]()
    depth = min(max(_READ_AHEAD_PX // (video.size[0] * video.size[1]), _FEWEST_AHEAD), _MOST_AHEAD)
    # The analysers often keep only one core busy, so the tracker runs ahead of them.
    with closing(tracked()) as source, closing(read_ahead(source, depth // 2)) as frames:
        for frame in filter(None, frames):
            observations += _without_pictures(stage.analyse(frame))
    results.append(stage.take(is_last=True))
    observations += _without_pictures(results[-1].observations)
    tables = [one.track_states for one in results if one.track_states is not None]
    track_states = pl.concat([stage.no_track_states(), *tables]).filter(pl.col("t") < end_s)
    times_s = np.array([t for one in results for t in one.frame_times_s if t < end_s])
    signature = view.signature() if len(times_s) else np.empty(0, np.int8)
    if end_s < np.inf:  # A track that began in the overrun has no rows here, and the next part will reuse its id.
        observations = with_track_ids(observations, {track: track for track in track_states["track"].unique()})
    return TrackedVideo(track_states, times_s, video.size, signature, changes, video.damage, observations)


def _without_pictures(observations: list[Observation]) -> list[Observation]:
    """They would fill the memory, and a file can be read again."""
    return [replace(one, before=None) for one in observations]
