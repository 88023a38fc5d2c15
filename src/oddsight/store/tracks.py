"""Stored tracks: a Parquet blob for each stretch that a camera was watched, also if nobody came."""

from collections.abc import Iterator
from datetime import datetime
from itertools import groupby
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import sqlalchemy as sa

from oddsight.core.frame import Size
from oddsight.core.time_axis import Span, is_dated, merged
from oddsight.core.tracks import NOBODY, Clip, Tracks, rescaled
from oddsight.formats.track_files import StoredClip
from oddsight.insight.activity import active_spans_s
from oddsight.store.coverage import mark
from oddsight.store.database import Database
from oddsight.store.rows import Stretch
from oddsight.store.schema import tracks

_LONGEST_CLIP_S, _UNBROKEN_WITHIN_S = 3 * 3600, 2.0


def write_stretch(database: Database, node: str, stretch: Stretch) -> None:
    row, rows = stretch.row(node), pl.concat(stretch.chunks or [NOBODY], how="diagonal_relaxed")
    active_s = active_spans_s(rows.with_columns(pl.col("t") + row["origin_s"]))
    with database.writing() as connection:
        connection.execute(tracks.insert().values(row))
        mark(connection, node, stretch.clip.camera, "activity", active_s)


def tracks_between(
    database: Database, camera: str, since_s: float, until_s: float, with_poses: bool = True
) -> tuple[Tracks, Size | None]:
    """With `t` on the time axis, their `clip` and its `origin_s`. And the size of the picture for their boxes."""
    ids = sa.select(tracks.c.id).where(
        tracks.c.camera == camera,
        tracks.c.origin_s + tracks.c.last_t >= since_s,
        tracks.c.origin_s + tracks.c.first_t <= until_s,
    )
    query = sa.select(*tracks.c["clip", "origin_s", "width", "height", "parquet"]).where(tracks.c.id.in_(ids))
    parts, size = [], None
    with database.reading() as connection:
        for clip, origin_s, width, height, blob in connection.execute(query):
            size = size or ((width, height) if width else None)
            if blob:
                rows = pl.scan_parquet(blob).filter(pl.col("t").is_between(since_s - origin_s, until_s - origin_s))
                rows = rows.with_columns(pl.col("t") + origin_s, clip=pl.lit(clip), origin_s=origin_s)
                rows = rows.drop("time", *(() if with_poses else ("pose",)), strict=False)
                # The camera's resolution may have changed.
                parts.append(rescaled(rows.collect(), (width, height) if width else None, size))
    return pl.concat(parts or [NOBODY], how="diagonal_relaxed").sort("t", maintain_order=True), size


def picture_size(database: Database, camera: str) -> Size | None:
    """Of the latest that were analysed."""
    query = sa.select(*tracks.c["width", "height"]).filter_by(camera=camera).order_by(tracks.c.origin_s.desc()).limit(1)
    with database.reading() as connection:
        row = connection.execute(query).first()
    return (row.width, row.height) if row and row.width else None


def watched_spans_s(database: Database, camera: str, since_s: float, until_s: float) -> list[Span]:
    """Whole, where they reach into that time. Track ids hold only within one."""
    start_s, end_s = tracks.c.origin_s + tracks.c.first_t, tracks.c.origin_s + tracks.c.last_t
    query = sa.select(start_s, end_s).where(tracks.c.camera == camera, end_s >= since_s, start_s <= until_s)
    with database.reading() as connection:
        return merged(((row[0], row[1]) for row in connection.execute(query)), _UNBROKEN_WITHIN_S)


def stored_clips(
    database: Database, zone: ZoneInfo, camera: str | None, since: datetime | None, until: datetime | None
) -> Iterator[StoredClip]:
    """Each connection is a clip, or several if it lasted long."""
    query = sa.select(*(column for column in tracks.c if column.name != "parquet"))
    if camera:
        query = query.where(tracks.c.camera == camera)
    if since:
        query = query.where(tracks.c.origin_s + tracks.c.last_t >= since.timestamp())
    if until:
        query = query.where(tracks.c.origin_s + tracks.c.first_t < until.timestamp())
    with database.reading() as connection:
        listed = connection.execute(query.order_by(tracks.c.camera, tracks.c.clip, tracks.c.first_t)).all()
    for _, group in groupby(listed, lambda row: (row.camera, row.clip, row.first_t // _LONGEST_CLIP_S)):
        rows = list(group)
        first = rows[0]
        with database.reading() as connection:
            blobs = connection.scalars(sa.select(tracks.c.parquet).where(tracks.c.id.in_([row.id for row in rows])))
            table = pl.concat([*map(pl.read_parquet, filter(None, blobs))] or [NOBODY], how="diagonal_relaxed")
        table = table.drop("score", strict=False).sort("t", "track")
        table = table.with_columns(pl.col("t") - first.first_t, pl.col("frame") - first.first_frame)
        if "time" in table.columns:
            table = table.with_columns(pl.col("time").dt.convert_time_zone(zone.key))
        frames = [frame - first.first_frame for row in rows for frame in (row.first_frame, row.last_frame)]
        times_s = [t - first.first_t for row in rows for t in (row.first_t, row.last_t)]
        name = first.clip if first.first_frame == 0 else f"{first.clip}+{first.first_t:.0f}s"
        start = datetime.fromtimestamp(first.origin_s + first.first_t, zone) if is_dated(first.origin_s) else None
        every_s = np.interp(np.arange(frames[-1] + 1), frames, times_s)
        size = (first.width, first.height) if first.width else None
        clip = Clip(first.camera, name, every_s, start, size, named_by_user=True)
        yield StoredClip(clip, table, follows=False)
