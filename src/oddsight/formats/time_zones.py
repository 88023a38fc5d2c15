"""Time zones by name and by abbreviation."""

from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

lazy import tzlocal

from oddsight.core.errors import SettingError

_HOURS = {"Z": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3}
_HOURS |= {"EDT": -4, "EST": -5, "CDT": -5, "CST": -6, "MDT": -6, "MST": -7, "PDT": -7, "PST": -8}
_HOURS |= {"AKDT": -8, "AKST": -9, "HST": -10, "JST": 9, "KST": 9, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13}


def zone_named(name: str | None) -> ZoneInfo:
    """The named zone, or this computer's."""
    if name is None:
        name = tzlocal.get_localzone_name() or "UTC"
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError) as error:
        raise SettingError(f"unknown time zone {name!r}; use a name such as Europe/Rome or UTC") from error


def own_abbreviations(zone: ZoneInfo) -> dict[str, timedelta]:
    """The zone's abbreviations for winter and summer, with their offsets from UTC."""
    moments = (datetime(datetime.now().year, month, 1, tzinfo=zone) for month in (1, 7))
    return {name: one.utcoffset() or timedelta() for one in moments if (name := one.tzname() or "").isalpha()}


def abbreviations(zone: ZoneInfo) -> dict[str, timedelta]:
    """The zone's own win where they clash: in Shanghai, CST is China's time and not Chicago's."""
    return {name: timedelta(hours=hours) for name, hours in _HOURS.items()} | own_abbreviations(zone)


def typed_moment(given: date | str, zone: ZoneInfo, option: str) -> datetime:
    """In `zone`, unless it has its own."""
    try:
        moment = given if isinstance(given, datetime) else datetime.fromisoformat(str(given).strip())
    except ValueError as error:
        raise SettingError(f"{option}: write it as 2026-03-01 or 2026-03-01T14:30") from error
    return moment.replace(tzinfo=moment.tzinfo or zone)
