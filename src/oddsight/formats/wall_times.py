"""A table's column of dates and times, in the usual spellings."""

from pathlib import Path
from zoneinfo import ZoneInfo

import polars as pl

from oddsight.core.errors import InputError
from oddsight.formats.tables import refuse_first

_YEAR_FIRST = ("%Y-%m-%d", "%Y%m%d")
_YEAR_LAST = ("%d-%m-%y", "%m-%d-%y", "%d-%m-%Y", "%m-%d-%Y", "%d %B %Y", "%B %d %Y", "%d-%b-%y", "%d-%b-%Y")
_CLOCKS = (" %H:%M:%S%.f", " %H:%M:%S%.f%#z", " %H:%M", " %I:%M:%S%.f %p", " %I:%M %p", " %H%M%S", " %H%M%S%#z")


def from_epoch(values: pl.Series, zone: ZoneInfo) -> pl.Series | None:
    """Seconds, milliseconds, microseconds or nanoseconds since 1970, if the numbers fit the years 1990 to 2100."""
    typical = values.cast(pl.Float64).median()
    for per_second in (1, 1e3, 1e6, 1e9):
        if isinstance(typical, float) and 6.3e8 < typical / per_second < 4.1e9:
            microseconds = (values.cast(pl.Float64) * (1e6 / per_second)).round().cast(pl.Int64)
            return microseconds.cast(pl.Datetime("us", "UTC")).dt.convert_time_zone(zone.key)
    return None


def wall_times(table: pl.DataFrame, name: str, path: Path, zone: ZoneInfo, time_format: str | None) -> pl.Series:
    """Times with no zone of their own are read as `zone`."""
    times = table[name] if table[name].dtype == pl.Datetime else _parsed(table, name, path, time_format)
    times = times.dt.cast_time_unit("us")
    if isinstance(times.dtype, pl.Datetime) and times.dtype.time_zone:
        return times.dt.convert_time_zone(zone.key) if times.dtype.time_zone == "UTC" else times
    zoned = times.dt.replace_time_zone(zone.key, ambiguous="earliest", non_existent="null")
    refuse_first(table, zoned.is_null() & times.is_not_null(), name, path, f"a time in {zone.key}; set --timezone")
    return zoned


def _parsed(table: pl.DataFrame, name: str, path: Path, time_format: str | None) -> pl.Series:
    text = table[name].cast(pl.String)
    if time_format:
        formats = [time_format.replace(".%f", "%.f")]
    else:
        text = text.str.replace(r"^(\d+)[./](\d+)[./](\d+)", "$1-$2-$3").str.replace(r"(\d)T(\d)", "$1 $2")
        text = text.str.replace(r"(:\d\d),(\d)", "$1.$2").str.replace_all(r"[,\s]+", " ")
        text = text.str.replace(r" ?(Z|UTC|GMT)$", "+00:00")
        dates = _YEAR_FIRST if text.str.contains(r"^\d{4}").any() else _YEAR_LAST
        formats = [date + clock for date in dates for clock in _CLOCKS]
    first = text.drop_nulls().head(1)
    fitting = [form for form in formats if first.str.to_datetime(form, strict=False).null_count() == 0]
    readings = [text.str.to_datetime(form, strict=False) for form in fitting]
    if not readings:
        refuse_first(table, text.is_not_null(), name, path, "a date and time that is known; give --time-format")
    readings = [times for times in readings if not (times.dt.year() < 1000).any()] or readings
    best = min(readings, key=lambda times: times.null_count())
    refuse_first(table, best.is_null() & text.is_not_null(), name, path, "written like the times before it")
    if any(times.null_count() == best.null_count() and not times.equals(best) for times in readings):
        raise InputError(
            f"{path}: {name} {table[name].drop_nulls()[0]!r} could be day first or month first; "
            "settle it with --time-format, such as '%d/%m/%Y %H:%M:%S'"
        )
    return best
