"""Stored tracks: a Parquet blob for each stretch that a camera was watched, also if nobody came."""

from collections.abc import Iterator
from datetime import datetime
from itertools import groupby
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import sqlalchemy as sa

from oddsight.core.tracks import NOBODY, Clip
from oddsight.formats.track_files import StoredClip
from oddsight.store.database import Database
from oddsight.store.rows import Stretch
from oddsight.store.schema import tracks

_LONGEST_CLIP_S = 3 * 3600


def write_stretch(database: Database, node: str, stretch: Stretch) -> None:
    insertion = tracks.insert().values(stretch.row(node))
    with database.writing() as connection:
        connection.execute(insertion)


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
        start = datetime.fromtimestamp(first.origin_s + first.first_t, zone) if first.origin_s else None
        every_s = np.interp(np.arange(frames[-1] + 1), frames, times_s)
        size = (first.width, first.height) if first.width else None
        clip = Clip(first.camera, name, every_s, start, size, named_by_user=True)
        yield StoredClip(clip, table, follows=False)
