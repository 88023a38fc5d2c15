"""The `search` verb."""

import base64
import getpass
from datetime import date
from pathlib import Path
from typing import Any

import polars as pl

from oddsight.api.options import AnyPath, networks_from
from oddsight.api.outputs import output_file, writing_table
from oddsight.api.reviewing import chosen_camera, opened_source
from oddsight.core.errors import InputError
from oddsight.core.listener import Listener
from oddsight.core.time_axis import DATED_FROM_S
from oddsight.formats.pictures import encoded, read_picture
from oddsight.formats.tables import write_csv
lazy from oddsight.archive.moments import moment_s
lazy from oddsight.archive.queries import checked_form
lazy from oddsight.archive.searching import Searcher
lazy from oddsight.store.audit import log_action

_FOUND = {"camera": pl.String, "clip": pl.String, "track": pl.String, "label": pl.String} | dict.fromkeys(
    ("origin_s", "start_s", "end_s", "score"), pl.Float64
)


def search(
    source: AnyPath,
    text: str = "",
    output: AnyPath | None = None,
    *,
    like: AnyPath | None = None,
    camera: str | None = None,
    label: str | None = None,
    zone: str | None = None,
    colour: str | None = None,
    direction: str | None = None,
    since: date | str | float | None = None,
    until: date | str | float | None = None,
    limit: int = 100,
    listener: Listener | None = None,
) -> pl.DataFrame:
    """Find who was seen, by words, a picture, a place or a time. The first search of a scan builds its index.

    Args:
        source: A scan's result folder, or a site file.
        text: What to look for, such as "a person in a red jacket". With no words and no picture, the latest come first.
        output: A .csv file.
        like: A picture of one person or vehicle, cut close around them.
        camera: Only at this camera.
        label: Only this class, such as "person" or "car".
        zone: Only those who were in this zone.
        colour: Only those whose upper half is mostly of this colour.
        direction: Only those who went "left", "right", "up" or "down" in the picture, or stayed "still".
        since: From this date or time on. With no date, seconds or "1:30".
        until: And before this one.
        limit: The most rows.
        listener: Gets progress and warnings. By default, warnings become Python warnings.

    Returns:
        A row for each track, the best first: `rank, camera, clip, track, start, end, time, label, score`.

    Example:
        >>> print(oddsight.search("result", "a person in a red jacket", since="2026-03-01T22:00").head(10))
    """
    if limit < 1:
        raise InputError("--limit must be at least 1")
    listener, picture = listener or Listener(), read_picture(Path(like)) if like else None
    if like and picture is None:
        raise InputError(f"{like}: it is missing, or is no picture that can be read")
    target = None if output is None else output_file(output, "matches", (".csv",), [source, like])
    with opened_source(Path(source)) as stored:
        form = checked_form(
            text=text,
            picture=None if picture is None else base64.b64encode(encoded(picture, ".png")).decode(),
            camera=camera and chosen_camera(stored.cameras(), camera),
            label=label,
            zone=zone,
            colour=colour,
            direction=direction and direction.lower(),
            since_s=None if since is None else moment_s(since, stored, "--since"),
            until_s=None if until is None else moment_s(until, stored, "--until"),
        )
        query, searcher = form.query(stored), Searcher(stored, networks_from({}).encoders)
        log_action(stored.database, getpass.getuser(), "search", form.logged())
        with listener.task("Cutting out who was seen", 1) as report:
            stored.gather(report)
        if query.is_ranked or colour:
            with listener.task("Indexing", 1) as report:
                searcher.describe_new(lambda _, share: report(share))
        table = _table(searcher.search(query, limit)[0], stored.zone.key)
    if target:
        with writing_table(target, listener) as staging:
            write_csv(table, staging)
    return table


def _table(found: list[dict[str, Any]], zone: str) -> pl.DataFrame:
    rows = pl.DataFrame([{name: one[name] for name in _FOUND} for one in found], _FOUND)
    numbers = rows["track"].cast(pl.Int64, strict=False)
    time = (pl.col("start_s") * 1000).round().cast(pl.Int64).cast(pl.Datetime("ms", "UTC")).dt.convert_time_zone(zone)
    return rows.with_row_index("rank", offset=1).select(
        "rank",
        "camera",
        "clip",
        rows["track"] if numbers.has_nulls() else numbers,
        start=(pl.col("start_s") - pl.col("origin_s")).round(3),
        end=(pl.col("end_s") - pl.col("origin_s")).round(3),
        time=pl.when(pl.col("start_s") >= DATED_FROM_S).then(time),
        label=pl.col("label").replace("", None),
        score="score",
    )
