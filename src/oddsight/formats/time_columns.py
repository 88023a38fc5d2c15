"""What a table's time columns hold: seconds, a clock, or a date in any of its forms."""

from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from oddsight.formats.tables import numbers
from oddsight.formats.wall_times import from_epoch, wall_times

_CLOCK = r"^(\d+):(\d\d):(\d\d(?:[.,]\d+)?)$"
_DAYS_TO_1970 = 25_569


def with_date_joined(table: pl.DataFrame) -> pl.DataFrame:
    """A date may have a column of its own beside the time of day, or hold the time too."""
    if "date" not in table.columns:
        return table
    date = pl.col("date").cast(pl.String)
    if "time" not in table.columns:
        return table.rename({"date": "time"}) if table.select(date.str.contains(":").any()).item() else table
    clock = pl.col("time").cast(pl.String)
    if table.select(clock.str.contains(r"^\d\d?:\d\d").any()).item():
        return table.with_columns(time=date + " " + clock).drop("date")
    return table


def _are_spreadsheet_days(table: pl.DataFrame) -> bool:
    """Days since 1899, from 1990 to 2100. As seconds, their steps would be faster than any camera."""
    if not table["time"].is_between(32_874, 73_051).all():
        return False
    steps = pl.col("time").sort().diff()
    steps_days = table.select(steps.over("track") if "track" in table.columns else steps)["time"].to_numpy()
    return bool((steps_days > 0).any() and np.median(steps_days[steps_days > 0]) < 0.002)


def with_times(table: pl.DataFrame, path: Path, zone: ZoneInfo, time_format: str | None) -> pl.DataFrame:
    """Make `t` seconds and `time` the wall clock, whichever of the two names a column came under."""
    for name in ("time", "t"):
        if name in table.columns and len(table) and not table[name].count():
            table = table.drop(name)
        elif name in table.columns:
            values = _read_times(table, name, path, zone, time_format if name == "time" else None)
            role = "time" if values.dtype == pl.Datetime else "t"
            taken = role != name and role in table.columns
            table = (
                table.rename({name: f"{name}_original"}) if taken else table.drop(name).with_columns(values.alias(role))
            )
    return table


def _read_times(table: pl.DataFrame, name: str, path: Path, zone: ZoneInfo, time_format: str | None) -> pl.Series:
    column = table[name]
    if column.dtype in (pl.String, pl.Time) and len(text := column.cast(pl.String)):
        if text.str.contains(_CLOCK).all():
            hours, minutes, seconds = (
                text.str.replace(",", ".").str.extract(_CLOCK, part).cast(float) for part in (1, 2, 3)
            )
            return 3600 * hours + 60 * minutes + seconds
        if time_format or text.str.contains(r":|\dT\d").any():
            return wall_times(table, name, path, zone, time_format)
    if column.dtype == pl.Datetime:
        return wall_times(table, name, path, zone, None)
    values = numbers(table, name, path).cast(pl.Float64)
    if name == "time" and _are_spreadsheet_days(table.with_columns(values)):
        naive = ((values - _DAYS_TO_1970) * 86_400_000).round().cast(int).cast(pl.Datetime("ms"))
        return wall_times(table.with_columns(naive), name, path, zone, None)
    return values if (epoch := from_epoch(values, zone)) is None else epoch
