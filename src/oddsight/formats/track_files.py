"""Track files in and out. Our Parquet files also describe their clips, so that empty frames and views survive."""

import base64
import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from oddsight.core.errors import InputError
from oddsight.core.frame import PERSON
from oddsight.core.tracks import Clip, Recording, Tracks, has_metres
from oddsight.formats import pose_files, tables
from oddsight.formats.track_columns import TableOptions, complete_tracks, typed, with_our_names

WRITTEN_SUFFIXES = (".parquet", ".csv", ".txt")
TRACK_SUFFIXES = (*WRITTEN_SUFFIXES, ".tsv", ".json")
FORMAT_VERSION = 1
MOST_FRAMES = 50_000_000
_METADATA_KEY = "oddsight"


@dataclass(frozen=True)
class StoredClip:
    """A clip of a track file. Its camera is empty if the file names none."""

    clip: Clip
    tracks: Tracks
    follows: bool
    """Whether it carries on from the clip before it."""
    one_person: bool = False
    """A skeleton file: the other people of its clip are in the files beside it."""


def read_columns(path: Path, options: TableOptions) -> pl.DataFrame:
    """A table under our names and types, whatever columns it has."""
    if path.suffix.lower() == ".json" and path.is_file():
        return typed(pose_files.read_alphapose(path), path, options)
    return typed(with_our_names(tables.read_table(path, options.is_known), path, options), path, options)


def read_clips(path: Path, name: str, options: TableOptions, caution: Callable[[str], None]) -> list[StoredClip]:
    """`name` is for the clip of a file with no clip column."""
    table = read_columns(path, options)
    if "clip" not in table.columns:
        table = table.with_columns(clip=pl.lit(name.removesuffix(pose_files.ALPHAPOSE_ENDING)))
    described = _descriptions(path)
    if table.is_empty() and not described:
        raise InputError(f"{path}: the table has no rows")
    tracks, unusable = complete_tracks(table, path, options)
    if unusable == len(table) > 0:
        raise InputError(f"{path}: no row has a track, a time and a position")
    if unusable:
        caution(f"{path}: {unusable} of {len(table)} rows lack a track, a time or a position, and were left out")
    if "camera" not in tracks.columns:
        tracks = tracks.with_columns(camera=pl.lit(""))
    parts = tracks.sort("t", "track").partition_by("camera", "clip", as_dict=True, include_key=False)
    keys = [*described, *sorted(set(parts) - set(described))]
    nothing = tracks.clear().drop("camera", "clip")
    return [_stored(path, key[0], key[1], parts.get(key, nothing), described.get(key, {}), options) for key in keys]


def _descriptions(path: Path) -> dict[Any, dict[str, Any]]:
    if path.suffix.lower() != ".parquet":
        return {}
    facts = json.loads(pl.read_parquet_metadata(path).get(_METADATA_KEY, '{"format_version": 1, "clips": []}'))
    if facts["format_version"] > FORMAT_VERSION:
        raise InputError(f"{path}: made by a newer Oddsight (format {facts['format_version']}); upgrade")
    return {(clip["camera"], clip["clip"]): clip for clip in facts["clips"]}


def _stored(
    path: Path, camera: str, name: str, tracks: Tracks, facts: dict[str, Any], options: TableOptions
) -> StoredClip:
    if "x1" in tracks.columns and "x" in tracks.columns and tracks["x"].null_count() == len(tracks):
        tracks = tracks.drop("x", "y", "ground_source", "lat", "lon", strict=False)  # They are for other cameras.
    known = tracks.select("frame", "t").unique("frame", keep="first").sort("frame")
    frames, t = known["frame"].to_numpy(), known["t"].to_numpy()
    if (np.diff(t) < 0).any():
        raise InputError(f"{path}: in clip {name} frames and times disagree; do several clips lack a clip column?")
    if facts:
        ends = facts["first_frame"], facts["last_frame"]
        frames, t = np.r_[ends[0], frames, ends[1]], np.r_[facts["first_t"], t, facts["last_t"]]
    elif 0 < frames[0] < MOST_FRAMES / 50:
        # Empty frames before the first row were watched too, if the times count from frame 0.
        period_s = (t[-1] - t[0]) / (frames[-1] - frames[0]) if len(frames) > 1 else t[0] / frames[0]
        if abs(t[0] - frames[0] * period_s) < 2 * period_s:
            frames, t = np.r_[0, frames], np.r_[0, t]
    if frames[-1] - frames[0] >= MOST_FRAMES:
        raise InputError(f"{path}: clip {name} spans more than {MOST_FRAMES:,} frames")
    start = datetime.fromisoformat(facts["start"]).astimezone(options.zone) if facts.get("start") else None
    if "time" in tracks.columns and len(timed := tracks.drop_nulls("time").head(1)):
        start = (timed["time"] - timedelta(seconds=timed["t"][0]))[0]
    clip = Clip(
        camera, name, np.interp(np.arange(frames[0], frames[-1] + 1), frames, t), start,
        size=tuple(facts["size"]) if facts.get("size") else None, first_frame=int(frames[0]),
        view=np.frombuffer(base64.b64decode(facts["view"]), np.int8) if facts.get("view") else None,
        named_by_user=facts.get("named_by_user", bool(camera)),
    )  # fmt: skip
    one_person = pose_files.ONE_PERSON in tracks.columns
    return StoredClip(clip, tracks.drop(pose_files.ONE_PERSON, strict=False), facts.get("follows", False), one_person)


def people_in_one_clip(people: list[StoredClip], name: str) -> StoredClip:
    longest = max((person.clip for person in people), key=lambda clip: clip.frame_times_s[-1])
    tracks = pl.concat([person.tracks for person in people], how="vertical_relaxed").sort("t", "track")
    return StoredClip(replace(longest, name=name), tracks, follows=False)


def write_tracks(tracks: Tracks, recordings: list[Recording], path: Path) -> None:
    match path.suffix.lower():
        case ".parquet":
            clips = [_describe(clip, index > 0) for run in recordings for index, clip in enumerate(run.clips)]
            facts = json.dumps({"format_version": FORMAT_VERSION, "clips": clips})
            tracks.write_parquet(path, metadata={_METADATA_KEY: facts})
        case ".csv":
            if "pose" in tracks.columns:
                tracks = tracks.with_columns(pose_files.poses_as_text(pl.col("pose")))
            tables.write_csv(tracks.drop("appearance", strict=False), path)
        case _:
            _as_mot(tracks).write_csv(path, include_header=False, float_precision=2)


def _describe(clip: Clip, follows: bool) -> dict[str, Any]:
    return {
        "camera": clip.camera,
        "clip": clip.name,
        "named_by_user": clip.named_by_user,
        "follows": follows,
        "first_frame": clip.first_frame,
        "last_frame": clip.first_frame + len(clip.frame_times_s) - 1,
        "first_t": float(clip.frame_times_s[0]),
        "last_t": float(clip.frame_times_s[-1]),
        "start": clip.start and clip.start.isoformat(),
        "size": clip.size,
        "view": None if clip.view is None else base64.b64encode(clip.view.tobytes()).decode(),
    }


def _as_mot(tracks: Tracks) -> pl.DataFrame:
    """The format has no class, so it takes the people alone."""
    if "label" in tracks.columns:
        tracks = tracks.filter(label=PERSON)
    if "x1" not in tracks.columns:
        raise InputError("MOT text needs boxes; write .parquet or .csv")
    x, y = (pl.col(name).fill_null(-1) if has_metres(tracks) else -1 for name in "xy")
    return tracks.select(
        pl.col("frame") + 1, "track", "x1", "y1", width=pl.col("x2") - pl.col("x1"), height=pl.col("y2") - pl.col("y1"),
        confidence=pl.col("confidence") if "confidence" in tracks.columns else 1, x=x, y=y, z=-1,
    )  # fmt: skip
