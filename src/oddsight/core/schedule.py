"""Weekly schedules, such as "Mon-Fri 18:00-08:00"."""

import re
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

import polars as pl

_DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_GROUPS = {"daily": "mon-sun", "weekdays": "mon-fri", "weekends": "sat-sun"}
_CLOCK = r"(\d\d?)(?:[:.]([0-5]\d))?\s*([ap]m)?"
_DAY_MIN = 24 * 60


class Span(NamedTuple):
    days: tuple[int, ...]
    """On which it starts; Monday is 0."""
    start_min: int
    length_min: int


def parse_span(text: object) -> Span:
    tidy = re.sub(r"\s*(?:[-\u2013]|\bto\b)\s*", "-", str(text).strip().lower())
    match = re.fullmatch(rf"([a-z, -]*?)[ ,]*(?:{_CLOCK}-{_CLOCK})?", tidy)
    if not (match and tidy):
        raise ValueError(f'{text!r} is not like "Mon-Fri 18:00-08:00"')
    days: set[int] = set()
    for word in re.findall(r"[a-z-]+", match[1] or "daily"):
        first, *others = map(_day, _GROUPS.get(word, word).split("-"))
        days |= {(first + step) % 7 for step in range((others[-1] - first) % 7 + 1 if others else 1)}
    start, end = (_minute(*match.groups()[at : at + 3]) if match[2] else 0 for at in (1, 4))
    return Span(tuple(sorted(days)), start, (end - start - 1) % _DAY_MIN + 1)


def _day(word: str) -> int:
    fitting = [index for index, day in enumerate(_DAYS) if day.startswith(word)]
    if len(fitting) != 1:
        raise ValueError(f"{word!r} is not a day of the week")
    return fitting[0]


def _minute(hour: str, minute: str | None, half: str | None) -> int:
    minutes = 60 * (int(hour) % 12 + 12 * (half == "pm") if half else int(hour)) + int(minute or 0)
    if minutes > _DAY_MIN or (half and int(hour) > 12):
        raise ValueError(f"{hour}:{minute or '00'} is not a time of day")
    return minutes


def within(spans: list[Span], local_time: pl.Expr) -> pl.Expr:
    """A span that passes midnight runs on into the next day."""
    day, hour, minute = (
        part.cast(pl.Int32) for part in (local_time.dt.weekday(), local_time.dt.hour(), local_time.dt.minute())
    )
    of_week = (day - 1) * _DAY_MIN + hour * 60 + minute
    return pl.any_horizontal(
        (of_week - day * _DAY_MIN - span.start_min) % (7 * _DAY_MIN) < span.length_min
        for span in spans
        for day in span.days
    )


def includes(spans: list[Span], time: datetime) -> bool:
    """As `within`, for one time on its own clock."""
    return _includes(tuple(spans), time.replace(second=0, microsecond=0, tzinfo=None))


def holds_at(spans: list[Span], time: datetime, timezone: str | None) -> bool:
    """On the site's clock, if it has one. With no spans, it always does."""
    return not spans or includes(spans, time.astimezone(ZoneInfo(timezone)) if timezone else time)


@lru_cache(1024)
def _includes(spans: tuple[Span, ...], minute: datetime) -> bool:
    return bool(pl.select(within(list(spans), pl.lit(minute))).item())
