"""Deletes by age and by space. A confirmed event stays whole, with its picture and its clip."""

import shutil
import time
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from oddsight.store.database import Database
from oddsight.store.schema import coverage, events, logins, outbox, sightings, tracks

RESERVE_BYTES = 500_000_000
"""Clips and tracks leave this much of a disk free, so that events can still be stored."""
_DAY_S, _BATCH = 86_400, 500
_SPARED_FOR_SPACE_S = 2 * _DAY_S


def has_room(folder: Path) -> bool:
    return shutil.disk_usage(folder).free > RESERVE_BYTES


def clip_path(folder: Path, event: str) -> Path:
    return folder / event[:2] / f"{event}.mp4"


def _remove_files(folder: Path, ids: list[str]) -> None:
    for event in ids:
        for path in clip_path(folder, event).parent.glob(f"{event}*"):
            path.unlink(missing_ok=True)


def stored_bytes(database: Database, node: str) -> int:
    """Of clips, tracks and crops."""
    with database.reading() as connection:
        return _stored_bytes(connection, node)


def _stored_bytes(connection: sa.Connection, node: str) -> int:
    totals = (
        sa.select(sa.func.sum(events.c.clip_bytes)).where(events.c.clip_bytes > 0, events.c.node == node),
        sa.select(sa.func.sum(tracks.c.bytes)).where(tracks.c.node == node),
        sa.select(sa.func.sum(sightings.c.bytes)).where(sightings.c.node == node),
    )
    return sum(int(connection.scalar(total) or 0) for total in totals)


def tidy(database: Database, node: str, folder: Path, keep_days: float, keep_bytes: float) -> None:
    """Each machine tidies what it stored. Rows go before their files, so that no event names a file that is gone."""
    now_s = time.time()
    oldest_s = now_s - keep_days * _DAY_S
    expendable = (events.c.node == node) & (events.c.review != "confirmed") & (events.c.open == sa.false())
    while True:
        old = sa.select(events.c.id).where(expendable, events.c.written_s < oldest_s).limit(_BATCH)
        with database.writing() as connection:
            gone = list(connection.scalars(old.with_for_update()))
            connection.execute(events.delete().where(events.c.id.in_(gone)))
        _remove_files(folder, gone)
        if len(gone) < _BATCH:
            break
    with database.writing() as connection:
        for table in (tracks, sightings):
            connection.execute(table.delete().where(table.c.node == node, table.c.written_s < oldest_s))
        old_activity = coverage.delete().filter_by(node=node, layer="activity").where(coverage.c.written_s < oldest_s)
        connection.execute(old_activity)
        connection.execute(outbox.delete().where(outbox.c.node == node, outbox.c.written_s < oldest_s))
        connection.execute(logins.delete().where(logins.c.expires_s < now_s))
    clips = sa.select(events.c.written_s, events.c.clip_bytes, events.c.id).where(events.c.clip_bytes > 0)
    with database.reading() as connection:
        excess = _stored_bytes(connection, node) - keep_bytes
        lacking = 2 * RESERVE_BYTES - shutil.disk_usage(folder).free
        if excess <= 0 and lacking <= 0:
            return
        by_age: list[tuple[Any, ...]] = [(*row, events) for row in connection.execute(clips.where(expendable))]
        for table in (tracks, sightings) if excess > 0 else ():
            own = sa.select(*table.c["written_s", "bytes", "id"]).where(table.c.node == node, table.c.bytes > 0)
            by_age += [(*row, table) for row in connection.execute(own)]
    for written_s, size_bytes, key, table in sorted(by_age, key=lambda row: row[0]):
        # Another program may be filling the disk, and must not cost the clips that nobody has seen yet.
        if excess <= 0 and (lacking <= 0 or written_s > now_s - _SPARED_FOR_SPACE_S):
            break
        with database.writing() as connection:
            if table is events:
                change = events.update().where(expendable, events.c.id == key).values(clip=None, clip_bytes=None)
                had_clip = connection.execute(change).rowcount
            else:
                had_clip = 0
                connection.execute(table.delete().where(table.c.id == key))
        _remove_files(folder, [key] * had_clip)
        excess, lacking = excess - size_bytes, lacking - size_bytes * had_clip
