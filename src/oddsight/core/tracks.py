"""Track tables, and the clips and recordings that they belong to."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Protocol

import numpy as np
import polars as pl

from oddsight.core.frame import Size
from oddsight.core.observations import Observation
from oddsight.core.views import CameraFault, ViewChange

Tracks = pl.DataFrame
"""A row per object per frame. docs/tables.md lists the columns."""

CHUNK_ROWS = 100_000
OWN_ID = "_id"
"""The column with the user's own id, while `track` numbers the trips."""
BREAK_S = 180.0
"""A track that returns after this long starts afresh."""
_BREAK_STEPS, _LONGEST_STEP_S = 8, 900.0
BOX = ("x1", "y1", "x2", "y2")
NOBODY = pl.DataFrame(schema={"track": pl.Int32, "frame": pl.Int32, "t": pl.Float64} | dict.fromkeys(BOX, pl.Float32))
COLUMN_ORDER = (
    *("camera", "clip", "track", "frame", "t", "time", "label", "confidence", "observed", "tentative"),
    *(*BOX, "u", "v", "x", "y", "ground_source", "lat", "lon", "pose", "appearance", "score"),
)
MAPPED = "degrees"
"""The `ground_source` of metres that come from latitude and longitude."""
ESTIMATED = "estimated"
"""The `ground_source` of rough metres, which come from the size of people and not from a calibration."""
_BODY_HEIGHT_M, _BODY_HEIGHT_PX = 1.7, 80.0


def has_metres(tracks: Tracks) -> bool:
    """Measured ones, not estimated."""
    return "x" in tracks.columns and not (
        "ground_source" in tracks.columns and (tracks["ground_source"] == ESTIMATED).any()
    )


def has_pixels(tracks: Tracks) -> bool:
    return "x1" in tracks.columns or "u" in tracks.columns


def is_drawn_on_plan(tracks: Tracks) -> bool:
    """Tracks with no boxes are drawn in metres wherever they have them."""
    return "x1" not in tracks.columns and (has_metres(tracks) or not has_pixels(tracks))


def is_confirmed(tracks: Tracks) -> np.ndarray:
    """For each row. A tentative one may be of a statue, so nothing judges or counts it."""
    if "tentative" not in tracks.columns:
        return np.ones(len(tracks), bool)
    return ~tracks["tentative"].fill_null(False).to_numpy()


def confirmed(tracks: Tracks) -> Tracks:
    return tracks.filter(is_confirmed(tracks)) if "tentative" in tracks.columns else tracks


def within_spans(tracks: Tracks, spans_s: Sequence[tuple[float, float]]) -> np.ndarray:
    """For each row."""
    t, within = tracks["t"].to_numpy(), np.zeros(len(tracks), bool)
    for start_s, end_s in spans_s:
        within |= (start_s <= t) & (t < end_s)
    return within


def feet(tracks: Tracks, in_metres: bool = False) -> np.ndarray:
    if in_metres:
        return tracks.select("x", "y").to_numpy().astype(float)
    if "x1" in tracks.columns:
        return tracks.select((pl.col("x1") + pl.col("x2")) / 2, "y2").to_numpy().astype(float)
    return tracks.select("u", "v").to_numpy().astype(float)


def body_heights(tracks: Tracks, in_metres: bool = False) -> np.ndarray:
    """The scale of nearness for each row. Where there is no box, a usual one."""
    if in_metres or "x1" not in tracks.columns:
        return np.full(len(tracks), _BODY_HEIGHT_M if in_metres else _BODY_HEIGHT_PX)
    return (tracks["y2"] - tracks["y1"]).clip(1).to_numpy().astype(float)


def rescaled(tracks: Tracks, size: Size | None, to: Size | None) -> Tracks:
    """With their boxes in a picture of another size, if both are known."""
    if not (size and to) or size == to:
        return tracks
    return tracks.with_columns(pl.col("^x[12]$") * to[0] / size[0], pl.col("^y[12]$") * to[1] / size[1])


def subjects(tracks: Tracks) -> np.ndarray:
    """Each row's class for a sentence, or nothing."""
    return tracks["label"].fill_null("").to_numpy() if "label" in tracks.columns else np.full(len(tracks), "")


def in_column_order(tracks: pl.LazyFrame) -> pl.LazyFrame:
    names = tracks.collect_schema()
    return tracks.select(*(name for name in COLUMN_ORDER if name in names), pl.exclude(COLUMN_ORDER))


def usual_step_s(tracks: Tracks) -> float:
    """The time between a track's rows, judged from the first rows so that later ones change nothing."""
    steps_s = tracks.head(2000).select(pl.col("t").diff().over("track"))["t"].to_numpy()
    return float(np.median(steps_s[steps_s > 0])) if (steps_s > 0).any() else 0.0


def trip_gap_s(by_track: Tracks) -> float:
    return max(BREAK_S, _BREAK_STEPS * min(usual_step_s(by_track), _LONGEST_STEP_S))


def trip_starts(by_track: Tracks) -> pl.Series:
    """For rows sorted by track and time. An id that returns after a long gap is on another trip, or is someone else."""
    gap_s = trip_gap_s(by_track)
    return by_track.select(
        pl.col("track").ne_missing(pl.col("track").shift()) | (pl.col("t").diff() > gap_s).fill_null(False)
    ).to_series()


def numbered(tracks: Tracks) -> Tracks:
    """Number the trips from 1 as they appear, so that no result depends on how ids are spelt or reused."""
    place = [name for name in ("x1", "y1", "u", "v", "x", "y") if name in tracks.columns][:2]
    rows = tracks.select("track", "t", *place).with_row_index().sort("track", "t", *place)
    starts = trip_starts(rows)
    order = rows.filter(starts).select(pl.arg_sort_by("t", *place, "track")).to_series().to_numpy()
    numbers = (np.argsort(order) + 1).astype(np.int32)[starts.cum_sum().to_numpy() - 1]
    final = np.lexsort((numbers, rows["t"].to_numpy()))
    return tracks[rows["index"].gather(final)].with_columns(pl.col("track").alias(OWN_ID), track=numbers[final])


def duration_words(duration_s: float) -> str:
    for unit, unit_s in (("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if duration_s >= 1.5 * unit_s:
            return f"{duration_s / unit_s:.1f} {unit}"
    return f"{duration_s:.0f} seconds" if duration_s >= 1.5 else f"{duration_s:.1f} seconds"


def chunks(tracks: Tracks, rows: int = CHUNK_ROWS) -> Iterator[Tracks]:
    """Pieces of a table that is sorted by time. A frame is never split."""
    t, first = tracks["t"].to_numpy(), 0
    while first < len(tracks):
        last = int(np.searchsorted(t, t[min(first + rows, len(t)) - 1], side="right"))
        yield tracks[first:last]
        first = last


def local_seconds(time: datetime | None) -> float:
    """The site's own clock as if it were UTC, so that a browser in any zone shows the same times."""
    assert time is not None
    return time.replace(tzinfo=UTC).timestamp()


def wall_times(stamps_s: np.ndarray, like: datetime) -> pl.Series:
    """From seconds since 1970, in the zone of another time."""
    stamps_us = pl.Series(np.round(stamps_s * 1e6).astype(np.int64))
    return stamps_us.cast(pl.Datetime("us", "UTC")).dt.convert_time_zone(str(like.tzinfo))


class Terrain(Protocol):
    def at(self, points: np.ndarray) -> np.ndarray: ...


class Floor(Protocol):
    def floor(self, pixels: np.ndarray) -> np.ndarray: ...

    def pixels(self, places: np.ndarray) -> np.ndarray: ...


@dataclass(frozen=True, eq=False)
class Clip:
    """One video file, or one clip of a track file."""

    camera: str
    name: str
    frame_times_s: np.ndarray
    """Seconds into the clip, for every frame."""
    start: datetime | None = None
    size: Size | None = None
    video: Path | None = None
    first_frame: int = 0
    view: np.ndarray | None = None
    """The signature of its background."""
    named_by_user: bool = False
    """Whether its camera was stated rather than inferred."""
    stated_frames: int = 0
    """Where `frame_times_s` does not have them all. An outline has only the first and the last."""
    listed_frames: np.ndarray | None = None
    """The frames in `frame_times_s`, where long stretches with nobody in them are left out."""
    assumed_fps: float | None = None
    """For a `video` with no clock of its own."""
    view_changes: Sequence[ViewChange] = ()
    faults: Sequence[CameraFault] = ()
    """What those changes mean, once its camera is known."""

    @property
    def frames(self) -> int:
        return self.stated_frames or len(self.frame_times_s)

    @property
    def duration_s(self) -> float:
        return float(self.frame_times_s[-1] - self.frame_times_s[0]) * self.frames / max(self.frames - 1, 1)

    @property
    def end_s(self) -> float:
        return float(self.frame_times_s[0]) + self.duration_s

    def frame_numbers(self) -> np.ndarray:
        """Of the frames in `frame_times_s`."""
        if self.listed_frames is not None:
            return self.listed_frames
        return np.arange(self.first_frame, self.first_frame + len(self.frame_times_s), dtype=np.int32)

    def wall_time(self, t: float) -> datetime | None:
        if self.start is None:
            return None
        # Arithmetic on a zoned time would jump at a change of daylight saving time.
        return datetime.fromtimestamp(self.start.timestamp() + t, self.start.tzinfo)


@dataclass(frozen=True, eq=False)
class Recording:
    """A camera's unbroken run of clips. Within it a track id means one object, and `t` runs on from clip to clip."""

    clips: tuple[Clip, ...]
    offsets_s: tuple[float, ...]
    tracks: Tracks
    """Sorted by `t`, and `numbered`."""
    ground: Floor | None = None
    """What gave its pixels their metres."""
    terrain: Mapping[str, Terrain] = field(default_factory=dict)
    """The site's kinds of ground: in metres if its tracks have them, else in pixels."""
    observations: Sequence[Observation] = ()
    """From the analysers that saw its frames, sorted by `end`."""

    @property
    def camera(self) -> str:
        return self.clips[0].camera

    @property
    def start_s(self) -> float:
        return float(self.clips[0].frame_times_s[0])

    @property
    def duration_s(self) -> float:
        return sum(clip.duration_s for clip in self.clips)

    @property
    def end_s(self) -> float:
        return self.start_s + self.duration_s

    def frame_times_s(self) -> np.ndarray:
        times_s = [clip.frame_times_s + offset_s for clip, offset_s in zip(self.clips, self.offsets_s, strict=True)]
        return np.concatenate(times_s)

    def offset_of(self, clip_name: str) -> float:
        return self.offsets_s[[clip.name for clip in self.clips].index(clip_name)]

    def clip_at(self, t: float) -> tuple[Clip, float]:
        """The clip that holds a time, and the offset of that clip."""
        index = max(int(np.searchsorted(self.offsets_s, t, side="right")) - 1, 0)
        return self.clips[index], self.offsets_s[index]

    def between(self, start_s: float, end_s: float) -> Tracks:
        t = self.tracks["t"]
        return self.tracks[t.search_sorted(start_s, side="left") : t.search_sorted(end_s, side="right")]

    def for_users(self, tracks: pl.LazyFrame) -> pl.LazyFrame:
        """Rows of this recording as users get them: with `camera`, their own ids, and `t` counted within the clip."""
        names = [clip.name for clip in self.clips]
        offset_s = (
            pl.col("clip").replace_strict(names, self.offsets_s, return_dtype=pl.Float64) if len(names) > 1 else 0
        )
        return tracks.with_columns(camera=pl.lit(self.camera), track=OWN_ID, t=pl.col("t") - offset_s).drop(OWN_ID)
