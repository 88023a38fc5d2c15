"""Visitors, dwell and occupancy by the hour, and what those add up to by day, hour of the day and weekday."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from oddsight.core.time_axis import DATED_FROM_S, Span, merged
from oddsight.insight.settings import INSIGHT
from oddsight.insight.usage import time_covered

HOUR_S = 3600
WHOLE_VIEW, WHOLE_SITE = "(whole view)", "(whole site)"
PASSAGES = pl.Schema({"name": pl.String(), "time_s": pl.Float64(), "way": pl.String(), "dwell_s": pl.Float64()})
"""A crossing of a line has a `way`. A stay in a zone or in the whole view has a `dwell_s`."""
HOURLY = pl.Schema(
    {"name": pl.String(), "hour_s": pl.Int64(), "watched_s": pl.Float64()}
    | dict.fromkeys(("in", "out", "visits"), pl.Int64())
    | dict.fromkeys(("median_dwell_s", "present_s"), pl.Float64())
)
"""A line has `in` and `out`, and a zone the rest. Hours with no footage have no row."""


def hours_of(watched: Iterable[Span], zone: ZoneInfo) -> dict[int, float]:
    """The start of each local hour that has footage, and how many seconds of it."""
    hours: dict[int, float] = {}
    for start_s, end_s in merged(watched, 0):
        offset = datetime.fromtimestamp(start_s, zone).utcoffset() if start_s >= DATED_FROM_S else None
        first_s = round(start_s - (start_s + (offset.total_seconds() if offset else 0)) % HOUR_S)
        for hour_s in range(first_s, int(np.ceil(end_s)), HOUR_S):
            hours[hour_s] = hours.get(hour_s, 0) + min(end_s, hour_s + HOUR_S) - max(start_s, hour_s)
    return {hour_s: watched_s for hour_s, watched_s in hours.items() if watched_s > 0}


def hourly(passages: pl.DataFrame, hours: dict[int, float], lines: Iterable[str], zones: Iterable[str]) -> pl.DataFrame:
    """A stay counts in the hour in which it begins, and adds to `present_s` in each that it lasts into."""
    if not hours:
        return pl.DataFrame(schema=HOURLY)
    starts_s = np.array(sorted(hours), np.int64)
    frame = pl.DataFrame({"hour_s": starts_s, "watched_s": [float(hours[one]) for one in starts_s.tolist()]})
    times_s = passages["time_s"].to_numpy()
    hour_s = starts_s[np.maximum(np.searchsorted(starts_s, times_s, side="right") - 1, 0)]
    placed = passages.with_columns(hour_s=pl.Series(hour_s, dtype=pl.Int64))
    placed = placed.filter((pl.col("time_s") - pl.col("hour_s")).is_between(0, HOUR_S, closed="left"))
    tables = [pl.DataFrame(schema=HOURLY)]
    for name in lines:
        own = placed.filter(pl.col("way").is_not_null(), name=name)
        counts = own.group_by("hour_s").agg(**{way: (pl.col("way") == way).sum() for way in ("in", "out")})
        tables.append(frame.join(counts, on="hour_s", how="left").fill_null(0).with_columns(name=pl.lit(name)))
    for name in (*zones, WHOLE_VIEW):
        own = placed.filter(pl.col("way").is_null(), name=name)
        counts = own.group_by("hour_s").agg(visits=pl.len(), median_dwell_s=pl.col("dwell_s").median())
        stays = passages.filter(pl.col("way").is_null(), name=name)
        begun_s, ended_s = stays["time_s"].to_numpy(), (stays["time_s"] + stays["dwell_s"]).to_numpy()
        covered_s = [time_covered(begun_s, ended_s, edges_s) for edges_s in (starts_s, starts_s + HOUR_S)]
        table = frame.with_columns(name=pl.lit(name), present_s=covered_s[1] - covered_s[0])
        tables.append(table.join(counts, on="hour_s", how="left").with_columns(pl.col("visits").fill_null(0)))
    return pl.concat(tables, how="diagonal_relaxed").cast(HOURLY).sort("name", "hour_s")


def for_users(table: pl.DataFrame, zone: ZoneInfo) -> pl.DataFrame:
    """As counts.csv has them. With no date, a period begins so many seconds into the footage."""
    dated = pl.from_epoch("hour_s").dt.replace_time_zone("UTC").dt.convert_time_zone(zone.key)
    start = pl.when(pl.col("hour_s") >= DATED_FROM_S).then(dated.dt.to_string("%Y-%m-%dT%H:%M:%S%:z"))
    period_start = start.otherwise(pl.col("hour_s").cast(pl.String)).alias("period_start")
    return table.select("^camera$", "name", period_start, "in", "out", "visits", "median_dwell_s")


def summaries(table: pl.DataFrame, zone: ZoneInfo) -> list[dict[str, Any]]:
    """`table` is `HOURLY` with a `camera`. The whole site comes first, if there is more than one camera."""
    table = table.filter(pl.col("hour_s") >= DATED_FROM_S).with_columns(
        visitors=pl.coalesce("in", "visits"), is_line=pl.col("in").is_not_null()
    )
    parts = table.sort("camera", "name").partition_by("camera", "is_line", "name")
    return [_summary(rows, zone) for rows in [_whole_site(table)] * (table["camera"].n_unique() > 1) + parts]


def _whole_site(table: pl.DataFrame) -> pl.DataFrame:
    """Its visitors are those who cross a line inward, or with no line, the tracks of all cameras.

    Only an hour that all of those cameras have footage of `is_whole`, so that an outage makes no quiet day.
    """
    has_lines = table["is_line"].any()
    doors = table.filter("is_line") if has_lines else table.filter(name=WHOLE_VIEW)
    count = doors.n_unique(["camera", "name"])
    entering = doors.group_by("hour_s").agg(
        pl.col("visitors").sum(), watched_s=pl.col("watched_s").sum() / count, is_whole=pl.len() == count
    )
    weight = pl.col("visits") * pl.col("median_dwell_s").is_not_null()
    staying = (
        table.filter(name=WHOLE_VIEW)
        .group_by("hour_s")
        .agg(
            pl.col("present_s", "visits").sum(),
            median_dwell_s=((pl.col("median_dwell_s") * weight).sum() / weight.sum()).fill_nan(None),
        )
    )
    site = entering.join(staying, on="hour_s", how="left")
    return site.with_columns(camera=pl.lit(""), name=pl.lit(WHOLE_SITE), is_line=False)


def _summary(rows: pl.DataFrame, zone: ZoneInfo) -> dict[str, Any]:
    time = pl.from_epoch("hour_s").dt.replace_time_zone("UTC").dt.convert_time_zone(zone.key)
    rows = rows.with_columns(day=time.dt.date(), hour=time.dt.hour(), weekday=time.dt.weekday())
    dwell, weight = pl.col("median_dwell_s"), pl.col("visits") * pl.col("median_dwell_s").is_not_null()
    figures = {
        "dwell_s": ((dwell * weight).sum() / weight.sum()).fill_nan(None).round(1),
        "occupancy": pl.when(pl.col("present_s").is_not_null().any())
        .then(pl.col("present_s").sum() / pl.col("watched_s").sum())
        .round(3),
    }
    total = pl.col("visitors").sum()
    days = rows.group_by("day").agg(visitors=total, watched_h=(pl.col("watched_s").sum() / HOUR_S).round(2), **figures)
    usual = _usual_days(rows.filter("is_whole") if "is_whole" in rows.columns else rows)
    days = days.join(usual, on="day", how="left").sort("day").with_columns(pl.col("day").cast(pl.String))

    def by(key: str) -> list[dict[str, Any]]:
        mean = (total / pl.col("day").n_unique()).round(1)
        return rows.group_by(key).agg(visitors=mean, **figures).sort(key).to_dicts()

    names = {"camera": rows["camera"][0], "name": rows["name"][0], "is_line": rows["is_line"][0]}
    return names | {"days": days.to_dicts(), "hours": by("hour"), "weekdays": by("weekday")}


def _usual_days(rows: pl.DataFrame) -> pl.DataFrame:
    """For each day, what days like it see in the hours that it was watched, and whether it is far from that.

    Days like it are the same weekday if there are enough of those, else weekdays or weekends.
    """
    schema = {"day": pl.Date, "usual": pl.Float64, "is_unusual": pl.Boolean}
    days = rows.select("day", "weekday").unique().sort("day")
    index, hours = days["day"].search_sorted(rows["day"]).to_numpy(), rows["hour"].to_numpy()
    counts, watched_h = np.zeros((2, len(days), 24))
    np.add.at(counts, (index, hours), rows["visitors"].to_numpy())
    np.add.at(watched_h, (index, hours), rows["watched_s"].to_numpy() / HOUR_S)
    is_seen, weekdays = watched_h >= INSIGHT.least_watched_h, days["weekday"].to_numpy()
    rates = np.ma.masked_array(counts / np.maximum(watched_h, 1e-9), ~is_seen)
    observed, expected = np.full((2, len(days)), np.nan)
    for day, weekday in enumerate(weekdays):
        others = np.arange(len(days)) != day
        choices = others & (weekdays == weekday), others & ((weekdays > 5) == (weekday > 5))
        if (like := next((one for one in choices if one.sum() >= INSIGHT.fewest_like_days), None)) is not None:
            # The mean of the middle half: one festival must not raise it, and a median of small counts is 0.
            ordered = rates[like][np.ma.argsort(rates[like].mean(axis=1))]
            usual = ordered[len(ordered) // 4 : len(ordered) - len(ordered) // 4].mean(axis=0)
            known = is_seen[day] & ~np.ma.getmaskarray(usual)
            if known.any():
                observed[day], expected[day] = counts[day, known].sum(), (usual * watched_h[day])[known].sum()
    # On the scale of square roots, counting noise is a half whatever the count.
    surprise, scale = np.sqrt(observed) - np.sqrt(expected), np.sqrt(np.maximum(expected, 1))
    shares = np.abs(surprise / scale)[np.isfinite(surprise)]
    spread = max(1.48 * float(np.median(shares)) if len(shares) else 0, INSIGHT.least_daily_spread / 2)
    is_unusual = np.abs(surprise) > INSIGHT.unusual_day_deviations * np.hypot(0.5, spread * scale)
    usual_counts = pl.Series(expected.round()).fill_nan(None)
    return pl.DataFrame({"day": days["day"], "usual": usual_counts, "is_unusual": is_unusual}, schema)
