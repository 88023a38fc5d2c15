"""Objects that are left or taken just as one file, or one part of a long file, ends and the next begins.

Each is analysed alone, so that workers can share them. So its background begins with whoever is in its first frame.
"""

import hashlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from oddsight.analysers.base import Chunk, Context
from oddsight.analysers.frames import TrackedFrame
from oddsight.analysers.scene.analyser import SceneAnalyser
from oddsight.core.findings import OBJECT_KINDS
from oddsight.core.frame import LABELS, NO_CLASS, PERSON, Frame
from oddsight.core.observations import Observation, shifted
from oddsight.core.pose import JOINTS
from oddsight.core.scene import Objects, People
from oddsight.core.tracks import BOX, Clip, Recording, Tracks, is_confirmed
from oddsight.formats.cache import CacheEntry
from oddsight.formats.video_files import VideoFile, file_frames
from oddsight.geometry import boxes
from oddsight.pipeline.frame_stage import FrameOptions
from oddsight.pipeline.settings import PIPELINE
from oddsight.pipeline.video_cache import file_key, read_observations, source_digest, write_observations
from oddsight.pipeline.video_jobs import part_starts_s


def with_changes_at_seams(
    recording: Recording, videos: Mapping[Path, VideoFile], options_for: Callable[[Clip], FrameOptions], causal: bool
) -> Recording:
    known, found = [one for one in recording.observations if one.kind == "change"], []
    for clip, offset_s in zip(recording.clips, recording.offsets_s, strict=True):
        if not (clip.video and SceneAnalyser in (options := options_for(clip)).analysers):
            continue
        for seam_s in (offset_s + start_s for start_s in part_starts_s(videos[clip.video], causal)):
            is_within = recording.start_s < seam_s < recording.end_s
            if is_within and len(recording.between(seam_s - PIPELINE.seam_blind_s, seam_s + PIPELINE.seam_blind_s)):
                near = [one for one in known if abs(one.end - seam_s) <= PIPELINE.seam_reach_s]
                found += [one for one in _cached_changes(recording, seam_s, options) if not _is_among(one, near)]
    return replace(recording, observations=sorted([*recording.observations, *found], key=lambda one: one.end))


def _is_among(change: Observation, others: list[Observation]) -> bool:
    alike = [one.region for one in others if (one.signal, one.confirmed) == (change.signal, change.confirmed)]
    return bool(alike) and boxes.iou(np.array([change.region]), np.array(alike)).max() > PIPELINE.seam_same_iou


def _cached_changes(recording: Recording, seam_s: float, options: FrameOptions) -> list[Observation]:
    span_s = (
        max(seam_s - PIPELINE.seam_reach_s, recording.start_s),
        min(seam_s + PIPELINE.seam_reach_s, recording.end_s),
    )
    files = [file_key(clip.video) for clip, _ in map(recording.clip_at, (seam_s, *span_s)) if clip.video]
    rows = hashlib.sha256(recording.between(*span_s).select("t", "track", *BOX).to_numpy().tobytes()).hexdigest()
    entry = CacheEntry("tracks", f"{files} {span_s} {rows} {options.fingerprint} {source_digest()}")
    folder = entry.get(lambda new: write_observations(_changes(recording, seam_s, span_s, options), new))
    return read_observations(folder)


def _changes(
    recording: Recording, seam_s: float, span_s: tuple[float, float], options: FrameOptions
) -> list[Observation]:
    """Those that the earlier side saw too little of, and the later side had no background for."""
    clip, offset_s = recording.clip_at(seam_s)
    assert clip.size, "a video has a size"
    config = options.recognition
    config = config and replace(config, built_in=tuple(kind for kind in config.built_in if kind in OBJECT_KINDS))
    analyser, observations = SceneAnalyser(Context(recording, recognition=config)), []
    for frame in _sparse(file_frames(recording, *span_s)):
        rows = recording.between(frame.t - PIPELINE.seam_step_s / 2, frame.t).unique("track", keep="last").sort("track")
        tracked = _tracked(replace(frame, t=frame.t - offset_s), rows)  # The mask counts time from the clip's start.
        observations += analyser.update(Chunk(tracked.t, [options.mask.applied(tracked)]))
    observations += analyser.update(Chunk(span_s[1] - offset_s, is_last=True))
    shown = shifted((one for one in observations if not options.mask.hides(one, clip.size)), offset_s)
    blind_until_s = seam_s + PIPELINE.seam_blind_s
    return [one for one in shown if one.before_s is not None and one.before_s < blind_until_s and one.end > seam_s]


def _sparse(frames: Iterator[Frame]) -> Iterator[Frame]:
    last_s = -np.inf
    for frame in frames:
        if frame.t - last_s >= PIPELINE.seam_step_s:
            last_s = frame.t
            yield frame


def _tracked(frame: Frame, rows: Tracks) -> TrackedFrame:
    is_person = rows.select(pl.col("label").eq_missing(PERSON)).to_series().to_numpy()
    ids, corners, has_track = rows["track"].to_numpy(), rows.select(BOX).to_numpy().astype(float), is_confirmed(rows)
    labels = np.array([LABELS.index(label) if label else NO_CLASS for label in rows["label"]], int)
    count = int(is_person.sum())
    people = People(
        ids[is_person], corners[is_person], np.full((count, JOINTS, 2), np.nan), np.zeros(count), has_track[is_person]
    )
    return TrackedFrame(frame, people, objects=Objects(ids, corners, labels, has_track)[~is_person])
