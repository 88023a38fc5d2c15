"""Stored events: writing them with their messages, and finding them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import sqlalchemy as sa

from oddsight.core.findings import Event
from oddsight.store.database import Database, distinct
from oddsight.store.outbox import Ticket, add_message
from oddsight.store.rows import Entry, Json, event_of
from oddsight.store.schema import events, pictures, reviews

Review = Literal["new", "confirmed", "dismissed", "suppressed", "merged"]
_LISTED = [events.c[name] for name in ("event", "open", "review", "label", "suppressed_by", "time_s")]


@dataclass(frozen=True)
class Filter:
    camera: str | None = None
    kind: str | None = None
    severity: str | None = None
    review: Review | None = None
    since_s: float | None = None
    until_s: float | None = None

    def conditions(self) -> list[sa.ColumnElement[bool]]:
        wanted = [events.c[name] == value for name, value in vars(self).items() if value and not name.endswith("_s")]
        wanted += [] if self.review else [events.c.review != "merged"]
        if self.since_s is not None:
            wanted.append(events.c.time_s >= self.since_s)
        if self.until_s is not None:
            wanted.append(events.c.time_s < self.until_s)
        return wanted


def _listed(row: Any) -> Json:
    return row.event | {name: getattr(row, name) for name in ("open", "review", "label", "suppressed_by", "time_s")}


class Events:
    def __init__(self, database: Database, node: str) -> None:
        """`node` tells this machine's events and messages from those of others that share the store."""
        self._database, self._node = database, node

    def write(self, entry: Entry, messages: Sequence[tuple[str, Json]] = ()) -> list[Ticket]:
        """The event and its messages, each with its route, are stored together or not at all."""
        row, own = entry.row(self._node), events.c.id == entry.event.id
        changes = {name: value for name, value in row.items() if name not in ("id", "node", "review", "suppressed_by")}
        with self._database.writing() as connection:
            if not connection.execute(events.update().where(own).values(changes)).rowcount:
                connection.execute(events.insert().values(row))
            if entry.merged_into:
                unseen = events.c.review.in_(["new", "suppressed"])
                connection.execute(events.update().where(own, unseen).values(review="merged", suppressed_by=None))
            elif not entry.suppressed_by:
                revived = events.update().where(own, events.c.review == "suppressed")
                connection.execute(revived.values(review="new", suppressed_by=None))
            if entry.jpeg:
                connection.execute(pictures.delete().where(pictures.c.event == entry.event.id))
                connection.execute(pictures.insert().values(event=entry.event.id, jpeg=entry.jpeg))
            return [add_message(connection, self._node, route, message) for route, message in messages]

    def left_open(self) -> list[Entry]:
        query = sa.select(events).where(events.c.open == sa.true(), events.c.node == self._node)
        with self._database.reading() as connection:
            rows = connection.execute(query).all()
        return [Entry(event_of(row.event), True, row.marks, row.told, row.suppressed_by) for row in rows]

    def spans_s(self, camera: str, written_since_s: float) -> list[tuple[float, float]]:
        """Since 1970. A camera's own fault may last for weeks, so only its beginning counts."""
        # The camera is left out of the query, or its index would be chosen, and all of its events read.
        latest = sa.select(*events.c["camera", "time_s", "event"])
        query = sa.union_all(
            latest.where(events.c.written_s >= written_since_s), latest.where(events.c.open == sa.true())
        )
        with self._database.reading() as connection:
            rows = [row for row in connection.execute(query) if row.camera == camera]
        return [(start_s, start_s + (one["end"] - one["start"]) * bool(one["clip"])) for _, start_s, one in rows]

    def latest_without_clips(self, within_s: float) -> list[Event]:
        """Of those that were written that long before the last one."""
        own = events.c.node == self._node
        last_s = sa.select(sa.func.max(events.c.written_s)).where(own).scalar_subquery()
        query = sa.select(events.c.event).where(
            own, events.c.written_s >= last_s - within_s, events.c.clip.is_(None), events.c.review != "merged"
        )
        with self._database.reading() as connection:
            return [event_of(one) for one in connection.scalars(query) if one["clip"]]

    def attach_clip(self, event: str, facts: Json, size_bytes: int) -> bool:
        with self._database.writing() as connection:
            change = events.update().where(events.c.id == event).values(clip=facts, clip_bytes=size_bytes)
            return bool(connection.execute(change).rowcount)

    def page(self, wanted: Filter, limit: int, after: tuple[float, str] | None) -> tuple[list[Json], str | None]:
        """The newest first, and what to pass as `after` for more."""
        order = events.c.time_s.desc(), events.c.id.desc()
        # The ids come from an index alone, however rare the combination of filters.
        ids = sa.select(events.c.id).where(*wanted.conditions()).order_by(*order).limit(limit + 1)
        if after:
            ids = ids.where(sa.tuple_(events.c.time_s, events.c.id) < after)
        with self._database.reading() as connection:
            rows = connection.execute(sa.select(*_LISTED).where(events.c.id.in_(ids)).order_by(*order)).all()
        more = f"{rows[limit - 1].time_s!r}_{rows[limit - 1].event['id']}" if len(rows) > limit else None
        return [_listed(row) for row in rows[:limit]], more

    def timeline(self, wanted: Filter, bin_s: float) -> list[Json]:
        index = sa.cast(sa.func.floor((events.c.time_s - wanted.since_s) / bin_s), sa.Integer).label("bin")
        query = sa.select(index, events.c.severity, sa.func.count().label("events")).where(*wanted.conditions())
        with self._database.reading() as connection:
            return [row._asdict() for row in connection.execute(query.group_by("bin", events.c.severity))]

    def marks(self, wanted: Filter, bin_s: float, most: int) -> list[Json]:
        """For a timeline. If there are more than `most` events, each mark counts those of a bin instead."""
        assert wanted.since_s is not None
        ids = sa.select(events.c.id).where(*wanted.conditions()).limit(most + 1)
        times = [events.c.event[name].as_float().label(name) for name in ("start", "end")]
        each = sa.select(*events.c["id", "camera", "kind", "severity", "time_s"], *times).where(events.c.id.in_(ids))
        groups = [events.c.camera, sa.func.floor((events.c.time_s - wanted.since_s) / bin_s), events.c.severity]
        binned = sa.select(*events.c["camera", "severity"], sa.func.min(events.c.time_s), sa.func.max(events.c.time_s))
        with self._database.reading() as connection:
            if len(rows := connection.execute(each).all()) <= most:
                return [row._asdict() | {"start": row.time_s, "end": row.time_s + row.end - row.start} for row in rows]
            binned = binned.add_columns(sa.func.count()).where(*wanted.conditions()).group_by(*groups)
            keys = "camera", "severity", "start", "end", "count"
            return [dict(zip(keys, row, strict=True)) for row in connection.execute(binned)]

    def alerts(self) -> list[Json]:
        """Those that go on, and that nobody has dismissed."""
        query = sa.select(*events.c["id", "camera", "kind", "severity", "review"]).where(events.c.open == sa.true())
        with self._database.reading() as connection:
            return [row._asdict() for row in connection.execute(query) if row.review in ("new", "confirmed")]

    def kinds(self) -> list[str]:
        return distinct(self._database, events.c.kind)

    def cameras(self) -> list[str]:
        return distinct(self._database, events.c.camera)

    def one(self, event: str) -> Json | None:
        history = sa.select(*reviews.c["id", "verdict", "reviewer", "note", "time_s", "undoes"]).filter_by(event=event)
        with self._database.reading() as connection:
            row = connection.execute(sa.select(*_LISTED, events.c.clip).where(events.c.id == event)).first()
            reviewed = [review._asdict() for review in connection.execute(history.order_by(reviews.c.id))]
        return _listed(row) | {"video": row.clip, "reviews": reviewed} if row else None

    def picture(self, event: str) -> bytes | None:
        with self._database.reading() as connection:
            return connection.scalar(sa.select(pictures.c.jpeg).where(pictures.c.event == event))

    def reviewed(self, verdicts: list[Review], camera: str | None = None, limit: int = 10_000) -> list[Json]:
        query = sa.select(*_LISTED, events.c.clip).where(events.c.review.in_(verdicts), *Filter(camera).conditions())
        with self._database.reading() as connection:
            rows = connection.execute(query.order_by(events.c.time_s.desc()).limit(limit))
            return [_listed(row) | {"video": row.clip} for row in rows]
