"""Joins a camera's consecutive clips into recordings."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import accumulate
from pathlib import Path

import numpy as np
import polars as pl

from oddsight.core.observations import shifted, with_track_ids
from oddsight.core.tracks import OWN_ID, Clip, Recording, numbered
from oddsight.formats.spill_store import SpilledRecording
from oddsight.pipeline.camera_faults import FaultFinder
from oddsight.pipeline.preparation import video_tracks
from oddsight.pipeline.settings import PIPELINE
from oddsight.pipeline.time_window import TimeWindow
from oddsight.tracking import stitching


@dataclass(frozen=True)
class Piece:
    """A clip as it was read, before it is joined to others. A video's `content` holds the tracker's own rows."""

    path: Path
    clip: Clip
    content: SpilledRecording
    follows: bool = False
    one_person: bool = False
    stated_camera: str = ""


def in_order_with_faults(pieces: list[Piece]) -> list[Piece]:
    """One camera's pieces by time, each with the spans in which the camera was blocked or moved."""
    pieces = sorted(pieces, key=lambda piece: round(piece.clip.start.timestamp(), 3) if piece.clip.start else np.inf)
    finder = FaultFinder()
    return [replace(piece, clip=finder.with_faults(piece.clip)) for piece in pieces]


def recordings_of(pieces: list[Piece], window: TimeWindow, causal: bool) -> Iterator[Recording]:
    """From one camera's pieces, in order of time."""
    for run in _consecutive_runs(pieces):
        whole = _joined(run, causal)
        if recording := window.cut(whole) if window else whole:
            yield _numbered(recording, causal)


def _consecutive_runs(pieces: list[Piece]) -> list[list[Piece]]:
    runs: list[list[Piece]] = []
    for piece in pieces:
        if runs and _follows(runs[-1][-1].clip, piece):
            runs[-1].append(piece)
        else:
            runs.append([piece])
    return runs


def _follows(earlier: Clip, piece: Piece) -> bool:
    later = piece.clip
    if not (earlier.start and later.start) or earlier.size != later.size or bool(earlier.video) != bool(later.video):
        return False
    apart_s = later.start.timestamp() - earlier.start.timestamp()
    touching = apart_s > 0 and abs(apart_s - earlier.end_s) <= PIPELINE.consecutive_within_s
    return touching and (piece.follows or later.video is not None)


def _joined(pieces: list[Piece], causal: bool) -> Recording:
    """Consecutive video files are tracked as one long video."""
    opened = [piece.content.open() for piece in pieces]
    clips = tuple(
        replace(one.clips[0], camera=piece.clip.camera, name=piece.clip.name, faults=piece.clip.faults)
        for one, piece in zip(opened, pieces, strict=True)
    )
    offsets_s = tuple(accumulate((clip.end_s for clip in clips[:-1]), initial=0.0))
    tables = [one.tracks.with_columns(pl.col("t") + offset_s) for one, offset_s in zip(opened, offsets_s, strict=True)]
    if clips[0].video is None:
        named = [table.with_columns(clip=pl.lit(clip.name)) for table, clip in zip(tables, clips, strict=True)]
        return Recording(clips, offsets_s, pl.concat(named, how="diagonal_relaxed"))
    seen = [shifted(one.observations, offset_s) for one, offset_s in zip(opened, offsets_s, strict=True)]
    track_states, observations = stitching.chained(tables, seen, [clip.frame_times_s for clip in clips], offsets_s)
    recording = Recording(clips, offsets_s, track_states, observations=observations)
    return replace(recording, tracks=video_tracks(track_states, recording, causal))


def _numbered(recording: Recording, causal: bool) -> Recording:
    if causal and recording.clips[0].video:  # A live camera keeps the tracker's numbers too.
        return replace(recording, tracks=recording.tracks.with_columns(pl.col("track").alias(OWN_ID)))
    tracks, observations = numbered(recording.tracks), recording.observations
    if observations:
        numbers = tracks.select(OWN_ID, "track").unique(OWN_ID, keep="first")
        observations = with_track_ids(observations, dict(numbers.rows()))
    return replace(recording, tracks=tracks, observations=observations)
