"""When a recording began, from its name or its metadata."""

import re
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from oddsight.core.errors import SettingError

_GAP = r"[-_.: /]?"
_CLOCK = r"(?:[-_.T /]{0,3}| at )([01]?\d|2[0-3])[-_.: /h]?([0-5]\d)(?:[-_.: /m]?([0-5]\d)(?:\d{3})?)?(?!\d)"
_ENDING = r"(?P<ending>Z|[ _]?[AP]M)?"
_YEAR_FIRST = re.compile(rf"(?<!\d)((?:19|20)\d\d){_GAP}(0[1-9]|1[0-2]){_GAP}([0-3]\d){_CLOCK}{_ENDING}", re.I)
_YEAR_LAST = re.compile(rf"(?<!\d)(\d\d?)[-_.](\d\d?)[-_.]((?:19|20)\d\d){_CLOCK}{_ENDING}", re.I)
_EPOCH = re.compile(r"(?<!\d)(1[2-9]\d{8}|2[0-2]\d{8})(\d{3})?(?!\d)")
_DIRECTIVES = {"Y": r"\d{4}", "j": r"\d{3}", "f": r"\d{1,6}", "z": r"(?:Z|[+-]\d\d:?\d\d)", "%": "%"}
_DIRECTIVES |= dict.fromkeys("ymdHIMS", r"\d\d?") | dict.fromkeys("aAbBp", r"[^\W\d_]+")


def zone_named(name: str | None) -> ZoneInfo:
    """The named zone, or this computer's."""
    if name is None:
        import tzlocal

        name = tzlocal.get_localzone_name() or "UTC"
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError) as error:
        raise SettingError(f"unknown time zone {name!r}; use a name such as Europe/Rome or UTC") from error


def start_in_name(path: Path, zone: ZoneInfo, time_format: str | None = None) -> datetime | None:
    """The first date and time in the file's name, or one that begins in its folders, as in 2026-03-01/14/05.30.mp4.

    Raises `ValueError` for a name that could mean two days.
    """
    parts = [*path.parent.parts, path.stem]
    for depth in range(1, 6):
        text = "/".join(parts[-depth:])
        found = _by_format(text, time_format) if time_format else _by_custom(text, zone, depth)
        if found:
            return found.astimezone(zone) if found.tzinfo else found.replace(tzinfo=zone)
    return None


def without_times(stem: str) -> str:
    return _EPOCH.sub("", _YEAR_LAST.sub("", _YEAR_FIRST.sub("", stem)))


def _by_format(text: str, time_format: str) -> datetime | None:
    try:
        pattern = re.sub(r"%(.)|(.)", lambda m: _DIRECTIVES[m[1]] if m[1] else re.escape(m[2]), time_format)
    except KeyError as error:
        raise SettingError(f"--time-format: %{error.args[0]} is not supported") from error
    for match in re.finditer(rf"(?<!\d)(?=({pattern}))", text, re.I):
        try:
            return datetime.strptime(match[1], time_format)
        except ValueError:
            continue
    return None


def _by_custom(text: str, zone: ZoneInfo, depth: int) -> datetime | None:
    match = _YEAR_FIRST.search(text) or _YEAR_LAST.search(text)
    if match is None:
        epoch = _EPOCH.search(text) if depth == 1 else None
        return datetime.fromtimestamp(int(epoch[1]) + int(epoch[2] or 0) / 1000, zone) if epoch else None
    # A folder named for the time of export is not its files' start, and "20260301_001" is no time of day.
    if match.end() <= text.rfind("/") or (match[6] is None and (depth > 1 or len(match[4]) < 2)):
        return None
    first, second, third, hour, minute, second_of_minute = (int(part or 0) for part in match.groups()[:6])
    if match.re is _YEAR_FIRST:
        date = first, second, third
    elif max(first, second) <= 12 and first != second:
        raise ValueError(f"{match[0]} could be day first or month first; settle it with --time-format")
    else:
        date = third, min(first, second), max(first, second)
    ending = (match["ending"] or "").upper()
    if ending.endswith("M"):
        hour = hour % 12 + 12 * ending.endswith("PM")
    try:
        return datetime(*date, hour, minute, second_of_minute, tzinfo=ZoneInfo("UTC") if ending == "Z" else None)
    except ValueError:
        return None


def start_of(
    path: Path, created: datetime | None, zone: ZoneInfo, time_format: str | None, cautions: list[str]
) -> datetime | None:
    """From a video's name, or else from when its metadata says that it was `created`."""
    try:
        start = start_in_name(path, zone, time_format)
        if start is None and time_format:
            cautions.append(f"{path}: its name does not fit --time-format {time_format}")
    except ValueError as error:
        start = None
        cautions.append(f"{path}: {error}")
    return start or (created and created.astimezone(zone))
