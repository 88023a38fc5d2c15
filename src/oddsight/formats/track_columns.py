"""Any table of tracks to the columns of docs/tables.md."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from oddsight.core.errors import InputError
from oddsight.core.frame import OTHER_NAMES
from oddsight.core.pose import joints_of
from oddsight.core.tracks import BOX, CHUNK_ROWS, OWN_ID, Tracks
from oddsight.formats import pose_files
from oddsight.formats.tables import LINE, numbers, plain_name, refuse_first
from oddsight.formats.time_columns import with_date_joined, with_times
from oddsight.geometry.skeletons import boxes_around

_ALIASES = {
    "camera": ("cameraid", "cam", "camid", "cctv", "cctvid", "sensor", "sensorid"),
    "clip": ("clipid", "video", "videoid"),
    "track": (
        *("trackid", "trackerid", "trajectory", "trajectoryid", "trajid", "trip", "tripid", "objectid", "objid"),
        *("personid", "pedid", "pedestrianid", "agentid", "vehicleid", "deviceid", "mmsi", "id"),
    ),
    "frame": ("frameid", "frameno", "framenumber", "frameindex", "frameidx"),
    "t": ("seconds", "times"),
    "time": ("timestamp", "datetime", "ts", "tm", "epoch", "timeutc", "timestamputc", "timestampms", "recordedat"),
    "date": ("day",),
    "lat": ("latitude",),
    "lon": ("longitude", "lng", "long"),
    "x": ("posx", "worldx"),
    "y": ("posy", "worldy"),
    "label": ("class", "classname", "objectclass", "objecttype"),
    "confidence": ("conf",),
    "x1": ("xmin", "left", "bbleft"),
    "y1": ("ymin", "top", "bbtop"),
    "x2": ("xmax", "right"),
    "y2": ("ymax", "bottom"),
    "width": ("w", "bbwidth"),
    "height": ("h", "bbheight"),
    "pose": ("keypoints",),
} | dict.fromkeys(("u", "v", "observed", "score", "anomalous"), ())
_POSITIONS = (BOX, ("u", "v"), ("lat", "lon"), ("x", "y"))
_ETH, _ETH_FPS = ("frame", "track", "x", "y"), 25.0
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
        theirs = [alias for ours in _ALIASES for alias in names_for(ours)]
        return plain_name(name) in [*theirs, *map(plain_name, self.columns.values())]


def names_for(ours: str) -> tuple[str, ...]:
    return ours, *_ALIASES[ours]


def with_our_names(batches: Iterable[pl.DataFrame], path: Path, options: TableOptions) -> Iterator[pl.DataFrame]:
    renames = None
    for table in batches:
        if pose_files.is_skeleton_table(table):
            yield pose_files.from_skeleton_table(table, path)
        elif "column_1" in table.columns and not options.columns:
            yield _from_headerless(table, path, options)
        else:
            renames = renames or _renames(table, path, options)
            yield table.rename(renames, strict=False)


def _renames(table: pl.DataFrame, path: Path, options: TableOptions) -> dict[str, str]:
    free = [name for name in table.columns if name != LINE]
    renames = {}
    for ours in sorted(_ALIASES, key=lambda name: name not in options.columns):
        wanted = [options.columns[ours]] if ours in options.columns else [ours]
        found = [name for name in free if name in wanted] or _named_like(free, wanted)
        if ours in options.columns and not found:
            raise InputError(f"{path}: --columns names {wanted[0]!r}, but the columns are {', '.join(free)}")
        found = found or _named_like(free, _ALIASES[ours])
        if ours == "track" and len(found) > 1:
            found = _likeliest_ids(table, found)
        if len(found) > 1:
            raise InputError(f"{path}: {' or '.join(found)} could be {ours}; choose with --columns {ours}={found[0]}")
        if found:
            renames[found[0]] = ours
            free.remove(found[0])
    # A column of the user's that bears one of our names without that role keeps its values under another name.
    return renames | {name: f"{name}_original" for name in free if name in (*renames.values(), OWN_ID)}


def _likeliest_ids(table: pl.DataFrame, names: list[str]) -> list[str]:
    """Not a number for each row; and the trip rather than the vehicle, if each trip has only one."""
    names = [name for name in names if table[name].n_unique() < len(table)] or names
    return [name for name in names if table[name].n_unique() == table.select(names).n_unique()][:1] or names


def _named_like(names: list[str], wanted: list[str] | tuple[str, ...]) -> list[str]:
    return [name for name in names if plain_name(name) in map(plain_name, wanted)]


def _from_headerless(table: pl.DataFrame, path: Path, options: TableOptions) -> pl.DataFrame:
    count = table.width - 1
    if count == len(_ETH):
        table = table.rename({f"column_{index + 1}": name for index, name in enumerate(_ETH)})
        frames = numbers(table, "frame", path)
        # The ETH and UCY files keep every tenth frame of 25 a second.
        usual = options.fps is None and np.gcd.reduce((frames - frames.min()).drop_nulls().cast(int).to_numpy()) == 10
        return table.with_columns(t=frames / _ETH_FPS) if usual else table
    if not 6 <= count <= 10:
        raise InputError(f"{path}: {count} columns and no header is not MOT or ETH text; add a line of column names")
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
    types = dict.fromkeys((*BOX, "u", "v", "confidence"), pl.Float32) | dict.fromkeys(
        ("x", "y", "lat", "lon", "score"), pl.Float64
    )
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
        table = table.with_columns(pl.col("label").str.to_lowercase().replace(OTHER_NAMES))
    return with_times(with_date_joined(table), path, options.zone, options.time_format)


def _ids(ids: pl.Series) -> pl.Series:
    """Whole numbers where every id is one, else text. 007 stays text, since it may differ from 7."""
    if ids.dtype.is_integer():
        return ids
    text = ids.cast(pl.String)
    whole = text.str.extract(r"^(0|-?[1-9]\d{0,17})(?:[.,]0+)?$").cast(pl.Int64)
    return whole if whole.null_count() == text.null_count() else text


def usable_rows(table: pl.DataFrame, path: Path, options: TableOptions) -> Tracks:
    """Those with a `camera`, a `clip`, a `track`, a position, and a `t` or else a `time`."""
    if "pose" in table.columns and not set(BOX) <= set(table.columns):
        corners = [boxes_around(joints_of(piece["pose"])) for piece in table.iter_slices(CHUNK_ROWS)]
        boxes = pl.DataFrame(np.concatenate([np.empty((0, 4), "f4"), *corners]), list(BOX), orient="row")
        table = table.with_columns(boxes.fill_nan(None))
    positions = [names for names in _POSITIONS if set(names) <= set(table.columns)]
    if "track" not in table.columns or not positions:
        lacking = "position (x, y; lat, lon; x1, y1, x2, y2; u, v; or pose)" if "track" in table.columns else "track"
        have = ", ".join(name for name in table.columns if name != LINE)
        raise InputError(f"{path}: no column for the {lacking} among {have}; map yours with --columns")
    # Half a position, such as a lone x, is only one of the user's columns.
    halves = {name for names in _POSITIONS if names not in positions for name in names} & set(table.columns)
    table = table.rename({name: f"{name}_original" for name in halves})
    clock = next((name for name in ("t", "time", "frame") if name in table.columns), None)
    if clock is None or (clock == "frame" and options.fps is None):
        raise InputError(f"{path}: it has no times; " + ("give --fps" if clock else "map a column with --columns"))
    placed = pl.any_horizontal(pl.all_horizontal(pl.col(names).is_not_null()) for names in positions)
    if positions[0] in (BOX, ("u", "v")) and ("lat", "lon") not in positions:
        placed = pl.all_horizontal(pl.col(positions[0]).is_not_null()) | (
            placed & (pl.col(positions[0][0]).count().over("camera", "clip") == 0)
        )
    if ("lat", "lon") in positions:
        placed &= pl.col("lat").ne_missing(0) | pl.col("lon").ne_missing(0)  # What a receiver writes with no fix.
    tracks = table.drop_nulls(["track", "clip", "camera", clock, *({"frame"} & set(table.columns))]).filter(placed)
    for name, most_deg, wanted in (("lat", 90, "a latitude; are lat and lon swapped?"), ("lon", 360, "a longitude")):
        if name in tracks.columns:
            refuse_first(tracks, tracks[name].abs() > most_deg, name, path, wanted)
    if BOX in positions:
        backwards = (tracks["x2"] < tracks["x1"]) | (tracks["y2"] < tracks["y1"])
        refuse_first(tracks, backwards, "x2", path, "a box's right edge, or y2 is not its bottom edge")
    if positions == [("x", "y")] and "x" not in options.columns and _look_like_degrees(tracks):
        raise InputError(
            f"{path}: x and y look like degrees; give --columns lon=x,lat=y, or x=x,y=y if they are metres"
        )
    if clock == "frame":
        tracks = tracks.with_columns(t=pl.col("frame") / options.fps)
    if clock != "time":
        refuse_first(tracks, tracks["t"].abs() > 1e9, "t", path, "a number of seconds into the clip")
    return tracks.drop(LINE)


def _look_like_degrees(tracks: Tracks) -> bool:
    points = tracks.select("x", "y").head(CHUNK_ROWS).to_numpy()
    return len(points) > 5 and 1 < np.abs(points).max() <= 180 and 0 < np.ptp(points, axis=0).max() < 0.5
