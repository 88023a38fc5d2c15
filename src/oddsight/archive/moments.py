"""Reads the start and the end of a stretch as people type them."""

import re
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from oddsight.archive.footage import Footage
from oddsight.archive.source import Source
from oddsight.archive.timeline import extent_s
from oddsight.core.errors import InputError
from oddsight.core.time_axis import Span, is_dated
from oddsight.formats.time_zones import typed_moment
from oddsight.store.second_masks import spans_of

Moment = date | str | float
_DAY_S = 86_400
_ELAPSED = re.compile(r"(\d+:){0,2}\d+(\.\d+)?")
_TIME_OF_DAY = re.compile(r"(\d\d?):(\d\d)(?::(\d\d))?\s*(?:([ap])\.?m\.?)?", re.IGNORECASE)


def span_from(footage: Footage, since: Moment, until: Moment) -> Span:
    """A time of day alone will do where it is clear. Footage with no date counts from its start."""
    spans_s = spans_of(footage.source.seconds(footage.camera, "footage"))
    dated_s = [span_s for span_s in spans_s if is_dated(span_s[0])]
    if spans_s and not dated_s:
        return _elapsed_s(since, "--since"), _elapsed_s(until, "--until")
    zone, until_time = footage.source.zone, _time_of_day(until)

    def ending(start: datetime) -> Span:
        if until_time is None:
            return start.timestamp(), _date_and_time(until, zone, "--until").timestamp()
        end = datetime.combine(start.date(), until_time, start.tzinfo)
        return start.timestamp(), (end if end > start else end + timedelta(days=1)).timestamp()

    if (since_time := _time_of_day(since)) is None:
        return ending(_date_and_time(since, zone, "--since"))
    days = {
        datetime.fromtimestamp(t, zone).date()
        for start_s, end_s in dated_s
        for t in (*range(int(start_s) - _DAY_S, int(end_s), _DAY_S // 2), end_s)
    }
    candidates = {day: ending(datetime.combine(day, since_time, zone)) for day in sorted(days)}
    found = [
        day
        for day, (low_s, high_s) in candidates.items()
        if high_s - low_s <= _DAY_S and any(start_s < high_s and low_s < end_s for start_s, end_s in dated_s)
    ]
    if len(found) != 1:
        which = f"on {', '.join(map(str, found[-5:]))}" if found else "on no day"
        raise InputError(f"{footage.camera} has footage of that time {which}; add the date, as in 2026-03-01T23:38")
    return candidates[found[0]]


def moment_s(given: Moment, source: Source, option: str) -> float:
    """A date and time, or where no footage has a date, the time from its start."""
    extents_s = [one for camera in source.cameras() if (one := extent_s(source, camera))]
    if extents_s and not any(is_dated(start_s) for start_s, _ in extents_s):
        return _elapsed_s(given, option)
    return typed_moment(str(given), source.zone, option).timestamp()


def _elapsed_s(given: Moment, option: str) -> float:
    if not _ELAPSED.fullmatch(text := str(given).strip()):
        raise InputError(f"{option}: this footage has no date, so give the time from its start, as 90 or 1:30")
    return sum(float(part) * 60**place for place, part in enumerate(reversed(text.split(":"))))


def _time_of_day(given: Moment) -> time | None:
    if found := _TIME_OF_DAY.fullmatch(str(given).strip()):
        hour = int(found[1]) % 12 + 12 * (found[4].lower() == "p") if found[4] else int(found[1])
        with suppress(ValueError):
            return time(hour, int(found[2]), int(found[3] or 0))
    return None


def _date_and_time(given: Moment, zone: ZoneInfo, option: str) -> datetime:
    moment = typed_moment(str(given), zone, option)
    is_stated = datetime.fromisoformat(str(given).strip()).tzinfo is not None
    if not is_stated and moment.utcoffset() != moment.replace(fold=1).utcoffset():
        raise InputError(f"{option}: the clocks change at that time; add its offset, as in {moment.isoformat()}")
    return moment
