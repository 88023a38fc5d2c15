"""Any table of tracks to the columns of docs/tables.md."""

from dataclasses import dataclass, field
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from oddsight.core.errors import InputError
from oddsight.core.pose import joints_of
from oddsight.core.tracks import BOX, CHUNK_ROWS, Tracks
from oddsight.formats import pose_files
from oddsight.formats.tables import LINE, numbers, plain_name, refuse_first
from oddsight.formats.wall_times import from_epoch, wall_times
from oddsight.geometry.skeletons import boxes_around

_ALIASES = {
    "camera": ("cameraid", "cam", "camid"),
    "clip": ("clipid", "video", "videoid"),
    "track": ("trackid", "trackerid", "trajectoryid", "trajid", "objectid", "personid", "pedid", "id"),
    "frame": ("frameid", "frameno", "framenumber", "frameindex", "frameidx"),
    "t": ("seconds", "times"),
    "time": ("timestamp", "datetime"),
    "label": ("class", "classname"),
    "confidence": ("conf",),
    "x1": ("xmin", "left", "bbleft"),
    "y1": ("ymin", "top", "bbtop"),
    "x2": ("xmax", "right"),
    "y2": ("ymax", "bottom"),
    "width": ("w", "bbwidth"),
    "height": ("h", "bbheight"),
    "pose": ("keypoints",),
} | dict.fromkeys(("u", "v", "x", "y", "observed", "score", "anomalous"), ())
_POSITIONS = (("x", "y"), BOX, ("u", "v"))
_MOT = ("frame", "track", "x1", "y1", "width", "height", "confidence")


@dataclass(frozen=True)
class TableOptions:
    """What a file may not say for itself."""

    zone: ZoneInfo
    columns: dict[str, str] = field(default_factory=dict)
    """Our name to the file's."""
    fps: float | None = None
    time_format: str | None = None

    def __post_init__(self) -> None:
        if unknown := set(self.columns) - set(_ALIASES):
            raise InputError(f"--columns: {', '.join(sorted(unknown))} is not one of {', '.join(_ALIASES)}")
        if self.fps is not None and not 0 < self.fps <= 1000:
            raise InputError("--fps must be above 0 and at most 1000")

    def is_known(self, name: str) -> bool:
        theirs = [alias for ours, aliases in _ALIASES.items() for alias in (ours, *aliases)]
        return plain_name(name) in [*theirs, *map(plain_name, self.columns.values())]


def with_our_names(table: pl.DataFrame, path: Path, options: TableOptions) -> pl.DataFrame:
    if pose_files.is_skeleton_table(table):
        return pose_files.from_skeleton_table(table, path)
    if "column_1" in table.columns and not options.columns:
        return _from_headerless(table, path)
    free = [name for name in table.columns if name != LINE]
    renames = {}
    for ours in sorted(_ALIASES, key=lambda name: name not in options.columns):
        wanted = [options.columns[ours]] if ours in options.columns else [ours]
        found = [name for name in free if name in wanted] or _named_like(free, wanted)
        if ours in options.columns and not found:
            raise InputError(f"{path}: --columns names {wanted[0]!r}, but the columns are {', '.join(free)}")
        found = found or _named_like(free, _ALIASES[ours])
        if len(found) > 1:
            raise InputError(f"{path}: {' or '.join(found)} could be {ours}; choose with --columns {ours}={found[0]}")
        if found:
            renames[found[0]] = ours
            free.remove(found[0])
    # A column of the user's that bears one of our names without that role keeps its values under another name.
    return table.rename(renames | {name: f"{name}_original" for name in free if name in renames.values()})


def _named_like(names: list[str], wanted: list[str] | tuple[str, ...]) -> list[str]:
    return [name for name in names if plain_name(name) in map(plain_name, wanted)]


def _from_headerless(table: pl.DataFrame, path: Path) -> pl.DataFrame:
    count = table.width - 1
    if not 6 <= count <= 10:
        raise InputError(f"{path}: {count} columns and no header is not MOT text; add a line of column names")
    table = table.rename({f"column_{index + 1}": name for index, name in enumerate(_MOT[:count])})
    table = table.with_columns(numbers(table, "frame", path) - 1)
    if table["frame"].min() == -1:
        raise InputError(f"{path}: MOT frames count from 1, but this file has a frame 0; add a line of column names")
    if count == 10 and (numbers(table, "column_8", path) != -1).any():
        x, y = (numbers(table, name, path) for name in ("column_8", "column_9"))
        table = table.with_columns(x=pl.when((x != -1) | (y != -1)).then(x), y=pl.when((x != -1) | (y != -1)).then(y))
    return table.select(pl.exclude("^column_.*$"))


def typed(table: pl.DataFrame, path: Path, options: TableOptions) -> pl.DataFrame:
    """Give each of our columns that is present its type."""
    if {"x1", "y1", "width", "height"} <= set(table.columns) and "x2" not in table.columns:
        left, top, width, height = (numbers(table, name, path) for name in ("x1", "y1", "width", "height"))
        table = table.with_columns(x2=left + width, y2=top + height).drop("width", "height")
    types = dict.fromkeys((*BOX, "u", "v", "confidence"), pl.Float32) | dict.fromkeys(("x", "y", "score"), pl.Float64)
    table = table.with_columns(numbers(table, name, path).cast(types[name]) for name in types if name in table.columns)
    if "frame" in table.columns:
        frames = numbers(table, "frame", path)
        refuse_first(
            table,
            (frames % 1 != 0) | (frames < 0) | (frames.cast(pl.Float64) >= 2**31),
            "frame",
            path,
            "a frame number",
        )
        table = table.with_columns(frames.cast(pl.Int32))
    if "pose" in table.columns:
        table = table.with_columns(pose=pose_files.typed_poses(table["pose"], path))
    if "track" in table.columns:
        table = table.with_columns(_ids(table["track"]))
    for name in {"observed", "anomalous"} & set(table.columns):
        words = table[name].cast(pl.String).str.to_lowercase()
        yes, no = words.is_in(["true", "1", "1.0", "yes"]), words.is_in(["false", "0", "0.0", "no"])
        refuse_first(table, ~(yes | no), name, path, "true or false")
        table = table.with_columns(yes)
    table = table.with_columns(pl.col(name).cast(pl.String) for name in {"camera", "clip", "label"} & {*table.columns})
    if "label" in table.columns:
        table = table.with_columns(pl.col("label").str.to_lowercase())
    return _with_times(table, path, options)


def _ids(ids: pl.Series) -> pl.Series:
    """Whole numbers where every id is one, else text. 007 stays text, since it may differ from 7."""
    if ids.dtype.is_integer():
        return ids
    text = ids.cast(pl.String)
    whole = text.str.extract(r"^(0|-?[1-9]\d{0,17})(?:[.,]0+)?$").cast(pl.Int64)
    return whole if whole.null_count() == text.null_count() else text


def _with_times(table: pl.DataFrame, path: Path, options: TableOptions) -> pl.DataFrame:
    for name in ("time", "t"):
        if name not in table.columns:
            continue
        column = table[name]
        if column.null_count() == len(column):
            table = table.drop(name)
        elif column.dtype == pl.Datetime or (
            column.dtype == pl.String
            and (column.str.contains(r":|\dT\d").any() or (options.time_format and name == "time"))
        ):
            times = wall_times(table, name, path, options.zone, options.time_format)
            table = table.drop(name).with_columns(time=times)
        else:
            values = numbers(table, name, path).cast(pl.Float64)
            role = {"t": values} if (epoch := from_epoch(values, options.zone)) is None else {"time": epoch}
            table = (
                table
                if name == "time" and {"t"} <= {*role} & {*table.columns}
                else table.drop(name).with_columns(**role)
            )
    return table


def complete_tracks(table: pl.DataFrame, path: Path, options: TableOptions) -> tuple[Tracks, int]:
    """Rows with `clip`, `track`, `frame`, `t` and a position, and how many rows lacked one of these."""
    if "pose" in table.columns and not set(BOX) <= set(table.columns):
        corners = [boxes_around(joints_of(piece["pose"])) for piece in table.iter_slices(CHUNK_ROWS)]
        boxes = pl.DataFrame(np.concatenate([np.empty((0, 4), "f4"), *corners]), list(BOX), orient="row")
        table = table.with_columns(boxes.fill_nan(None))
    position = [name for names in _POSITIONS if set(names) <= set(table.columns) for name in names]
    if "track" not in table.columns or not position:
        lacking = "position (x1, y1, x2, y2, or x, y, or u, v, or pose)" if "track" in table.columns else "track"
        have = ", ".join(name for name in table.columns if name != LINE)
        raise InputError(f"{path}: no column for the {lacking} among {have}; map yours with --columns")
    clock = next((name for name in ("t", "time", "frame") if name in table.columns), None)
    if clock is None or (clock == "frame" and options.fps is None):
        raise InputError(f"{path}: it has no times; " + ("give --fps" if clock else "map a column with --columns"))
    # Where metres are given for only some rows, the boxes are the position.
    if "x" in position and "x1" in position and table["x"].null_count():
        position = position[2:]
    needed = ["track", "clip", clock, *position, *({"camera", "frame"} & set(table.columns))]
    tracks = table.drop_nulls(needed)
    if "x1" in position:
        backwards = (tracks["x2"] < tracks["x1"]) | (tracks["y2"] < tracks["y1"])
        refuse_first(tracks, backwards, "x2", path, "a box's right edge, or y2 is not its bottom edge")
    clip = [name for name in ("camera", "clip") if name in tracks.columns]
    if clock == "time":
        tracks = tracks.with_columns(t=(pl.col("time") - pl.col("time").min().over(clip)).dt.total_microseconds() / 1e6)
    elif clock == "frame":
        tracks = tracks.with_columns(t=pl.col("frame") / options.fps)
    refuse_first(tracks, tracks["t"].abs() > 1e9, "t", path, "a number of seconds into the clip")
    if "frame" not in tracks.columns:
        tracks = tracks.with_columns(frame=(pl.col("t").rank("dense").over(clip) - 1).cast(pl.Int32))
    return tracks.drop(LINE), len(table) - len(tracks)
