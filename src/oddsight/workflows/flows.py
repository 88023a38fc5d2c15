"""A camera's recordings through `rules` and `insight`, to the tables of `flows`."""

from collections.abc import Sequence
from dataclasses import dataclass
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from oddsight.core.site import Camera
from oddsight.core.time_axis import origins_s, spans_s
from oddsight.core.tracks import OWN_ID, Recording, body_heights, feet, has_metres, local_seconds
from oddsight.insight import counts, usage
from oddsight.insight.route_distance import Paths
from oddsight.insight.routes import Routes, find_routes
from oddsight.pipeline.preparation import with_estimated_metres
from oddsight.workflows.passages import Passages, counted_zones, is_counted

_SAME_ROUTE_HEIGHTS = 0.6
_LONGEST_STEP_S, _SAME_TRACK_S = 60.0, 3600.0


@dataclass(frozen=True)
class CameraFlows:
    name: str
    recordings: list[Recording]
    unit: str
    paths: Paths
    routes: Routes
    dated: bool
    tables: dict[str, pl.DataFrame]


def camera_flows(
    recordings: Sequence[Recording], camera: Camera, route_count: int | None, zone: ZoneInfo
) -> tuple[CameraFlows | None, pl.DataFrame]:
    """None if nobody came; and its counts by the hour."""
    recordings = with_estimated_metres(list(recordings))
    used = [recording.tracks for recording in recordings if len(recording.tracks)]
    in_metres = all("x" in tracks.columns for tracks in used)
    dated = all(recording.clips[0].start for recording in recordings)
    durations_s = np.array([recording.duration_s for recording in recordings])
    starts_s = np.cumsum(durations_s) - durations_s
    if dated:
        starts_s = np.array([local_seconds(run.clips[0].wall_time(run.start_s)) for run in recordings])
    zones, axis_origins_s = counted_zones(camera), origins_s(recordings)
    parts, stays, crossed, timed, people = [], [], [], [pl.DataFrame(schema=counts.PASSAGES)], 0
    for index, recording in enumerate(recordings):
        if recording.tracks.is_empty():
            continue
        rows = _rows(recording, in_metres, bool(camera.ground.plan)).with_columns(
            pl.col("person") + people, recording=index, axis_s=pl.col("t") - recording.start_s + starts_s[index]
        )
        people, passages = people + rows["person"].n_unique(), Passages.of(recording.tracks, camera)
        stays.append(rows[passages.stays["row"]].with_columns(passages.stays.drop("row")))
        crossed.append(passages.crossings)
        timed.append(passages.timed(recording.tracks, axis_origins_s[recording.clips[0].name] - recording.offsets_s[0]))
        parts.append(rows.filter("counted", pl.col("px").is_not_nan()))
    hours = counts.hours_of(spans_s([clip for one in recordings for clip in one.clips], axis_origins_s), zone)
    hourly = counts.hourly(pl.concat(timed), hours, camera.lines, zones).insert_column(
        0, pl.lit(recordings[0].camera).alias("camera")
    )
    if not sum(map(len, parts)):
        return None, hourly
    rows = pl.concat(parts, how="diagonal_relaxed").sort("person", "t")
    nobody = rows.clear().with_columns(visit=0, start=0.0, zone=pl.lit(""))
    inside = pl.concat([nobody, *stays], how="diagonal_relaxed")
    bounds = np.r_[np.flatnonzero(rows["person"].is_first_distinct()), len(rows)]
    paths = Paths(rows.select("px", "py").to_numpy(), bounds)
    routes = find_routes(paths, route_count, _SAME_ROUTE_HEIGHTS * float(np.median(rows["height"])))
    journeys = _journeys(rows, routes)
    visited = usage.visits(inside)
    occupancy = usage.occupancy(rows, inside, np.column_stack([starts_s, starts_s + durations_s]))
    tables = {
        "routes": _route_of_each_track(journeys, by_receiver="lat" in used[0].columns and not recordings[0].ground),
        "route-summary": journeys.drop_nulls("route")
        .group_by("route")
        .agg(
            tracks=pl.len(),
            percent=100 * pl.len() / len(journeys),
            median_duration_s=pl.col("duration_s").median(),
            median_span=pl.col("span").median(),
        )
        .sort("route"),
        "unrouted": journeys.filter(pl.col("route").is_null())
        .drop("person", "route")
        .sort("to_nearest_route", descending=True),
        "zones": usage.zone_summary(visited, list(zones), len(journeys)),
        "visits": visited,
        "lines": _line_counts(crossed, list(camera.lines)),
        "origin-destination": usage.trips(rows, inside, len(zones)),
        "occupancy": occupancy.with_columns(local_time=(pl.col("from_s") * 1000).cast(pl.Int64).cast(pl.Datetime("ms")))
        if dated
        else occupancy,
        "heat": usage.heat(rows),
    }
    unit = "pixels" if not in_metres else "metres" if all(map(has_metres, used)) else "estimated metres"
    return CameraFlows(recordings[0].camera, recordings, unit, paths, routes, dated, tables), hourly


def _rows(recording: Recording, in_metres: bool, has_plan: bool) -> pl.DataFrame:
    tracks = recording.tracks
    x, y = feet(tracks, in_metres).T
    across, down = (x, -y) if in_metres and (has_plan or not recording.ground) else feet(tracks).T
    rows = tracks.select("clip", "track", "t", "^time$").with_columns(
        track=tracks[OWN_ID],
        clip_t=recording.for_users(tracks.lazy()).select("t").collect()["t"],
        person=pl.col("track").rank("dense").cast(pl.Int64) - 1,
        step_s=pl.col("t").diff().clip(0, _LONGEST_STEP_S).over("track"),
        counted=is_counted(tracks),
    )
    rows = rows.with_columns(px=x, py=y, across=across, down=down, height=body_heights(tracks, in_metres))
    return rows.with_columns(pl.col("step_s").fill_null(pl.col("step_s").median()).fill_null(0))


def _journeys(rows: pl.DataFrame, routes: Routes) -> pl.DataFrame:
    width, depth = (pl.col(axis).max() - pl.col(axis).min() for axis in ("px", "py"))
    journeys = rows.group_by("person", maintain_order=True).agg(
        pl.col("clip", "track").first(),
        start_s=pl.col("clip_t").first(),
        duration_s=pl.col("t").last() - pl.col("t").first(),
        span=(width**2 + depth**2).sqrt(),
    )
    route = pl.Series(routes.route, dtype=pl.Int32).replace(0, None)
    return journeys.with_columns(route=route, to_nearest_route=routes.distance)


def _route_of_each_track(journeys: pl.DataFrame, by_receiver: bool) -> pl.DataFrame:
    """A tracker's id that returns within the hour is one track, on the route of its longest part. A GPS's is not."""
    away_s = (pl.col("start_s") - (pl.col("start_s") + pl.col("duration_s")).shift()).over("clip", "track")
    parts = journeys.with_columns(new=(away_s > _SAME_TRACK_S).fill_null(True) | by_receiver)
    tracks = parts.group_by("clip", "track", pl.col("new").cum_sum().over("clip", "track"), maintain_order=True)
    return tracks.agg(pl.col("route").get(pl.col("duration_s").arg_max())).drop("new")


def _line_counts(crossed: list[pl.DataFrame], lines: list[str]) -> pl.DataFrame:
    rows = [
        (line, *(sum(len(part.filter(line=line, direction=way)) for part in crossed) for way in ("in", "out")))
        for line in lines
    ]
    return pl.DataFrame(rows, {"line": pl.String, "in": pl.Int64, "out": pl.Int64}, orient="row")
