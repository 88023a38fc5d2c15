"""Verdicts on events, their undoing, and the suppressions that come of them."""

import time
from dataclasses import dataclass
from typing import Any, Literal

import sqlalchemy as sa

from oddsight.core.errors import InputError, Outdated
from oddsight.events.settings import EVENTS
from oddsight.store.database import Database
from oddsight.store.rows import Json
from oddsight.store.schema import events, reviews, suppressions


@dataclass(frozen=True)
class Verdict:
    verdict: Literal["confirmed", "dismissed", "new"]
    reviewer: str
    label: str | None = None
    note: str = ""


class Reviews:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, event: str, given: Verdict, seen: int | None = None) -> int:
        """Return the review's id. It is refused if someone else has reviewed since the review `seen`.

        Dismissing an event with marks also suppresses its look-alikes. Any other verdict undoes that.
        """
        with self._database.writing() as connection:
            row = _locked(connection, event)
            standing = _standing(connection, event)
            if seen is not None and standing and standing.id > seen and standing.reviewer != given.reviewer:
                raise Outdated(f"{standing.reviewer} has just reviewed it: {standing.verdict}")
            earlier = {name: getattr(row, name) for name in ("review", "label", "suppressed_by")}
            earlier |= _unsuppress(connection, event)
            changed = {"review": given.verdict, "label": given.label, "suppressed_by": None}
            connection.execute(events.update().filter_by(id=event).values(changed))
            if given.verdict == "dismissed" and row.marks:
                _suppress(connection, row, {"reviewer": given.reviewer, "time_s": time.time()})
            return _log(connection, event, given.reviewer, given.verdict, note=given.note, earlier=earlier)

    def undo(self, event: str, review: int, reviewer: str) -> None:
        """Bring back all that was there before one's own review. The history keeps both steps."""
        with self._database.writing() as connection:
            row, standing = _locked(connection, event), _standing(connection, event)
            if standing and standing.reviewer != reviewer:
                raise Outdated(f"{standing.reviewer} has reviewed it since, and that stays: {standing.verdict}")
            if not (standing and standing.id == review and (earlier := standing.earlier)):
                raise Outdated("that is not its latest review")
            _unsuppress(connection, event)
            state = {name: earlier[name] for name in ("review", "label", "suppressed_by")}
            hiding = sa.select(suppressions.c.event).filter_by(event=state["suppressed_by"])
            if state["review"] == "suppressed" and not connection.scalar(hiding):
                state |= {"review": "new", "suppressed_by": None}
            connection.execute(events.update().filter_by(id=event).values(state))
            if "suppression" in earlier:
                _suppress(connection, row, earlier["suppression"])
                hidden = events.update().where(events.c.id.in_(earlier["hidden"]), events.c.review == "new")
                connection.execute(hidden.values(review="suppressed", suppressed_by=event))
            _log(connection, event, reviewer, state["review"], note="", undoes=review)

    def suppressions(self, camera: str | None = None) -> list[Json]:
        """Also those that have expired, since what they hid can still be brought back."""
        hidden = sa.select(sa.func.count()).where(events.c.suppressed_by == suppressions.c.event).scalar_subquery()
        happened_s = sa.select(events.c.time_s).where(events.c.id == suppressions.c.event).scalar_subquery()
        query = sa.select(
            suppressions,
            hidden.label("suppressed"),
            sa.func.coalesce(happened_s, suppressions.c.time_s).label("happened_s"),
            (suppressions.c.time_s + EVENTS.suppression_s).label("expires_s"),
        ).order_by(suppressions.c.time_s.desc())
        with self._database.reading() as connection:
            rows = connection.execute(query.where(suppressions.c.camera == camera) if camera else query)
            return [row._asdict() for row in rows]

    def unsuppress(self, event: str) -> bool:
        with self._database.writing() as connection:
            return bool(_unsuppress(connection, event))


def _locked(connection: sa.Connection, event: str) -> sa.Row:
    if not (row := connection.execute(sa.select(events).filter_by(id=event).with_for_update()).first()):
        raise InputError("that event is gone")
    return row


def _standing(connection: sa.Connection, event: str) -> sa.Row | None:
    """The latest review that is neither undone nor an undoing."""
    rows = connection.execute(sa.select(reviews).filter_by(event=event).order_by(reviews.c.id.desc())).all()
    undone = {row.undoes for row in rows}
    return next((row for row in rows if row.undoes is None and row.id not in undone), None)


def _log(connection: sa.Connection, event: str, reviewer: str, verdict: str, **more: Any) -> int:
    insertion = reviews.insert().values(event=event, reviewer=reviewer, verdict=verdict, time_s=time.time(), **more)
    key = connection.execute(insertion).inserted_primary_key
    assert key
    return key[0]


def _suppress(connection: sa.Connection, row: sa.Row, signed: Json) -> None:
    likeness = {"event": row.id, "camera": row.camera, "kind": row.kind, "reason": row.event["reason"]}
    connection.execute(suppressions.insert().values(**signed, **likeness, marks=row.marks))


def _unsuppress(connection: sa.Connection, event: str) -> Json:
    """What it hid comes back for review. Return what is needed to put it back, or nothing if there was none."""
    signed = connection.execute(sa.select(*suppressions.c["reviewer", "time_s"]).filter_by(event=event)).first()
    is_hidden = (events.c.suppressed_by == event) & (events.c.review == "suppressed")
    hidden = list(connection.scalars(sa.select(events.c.id).where(is_hidden)))
    connection.execute(events.update().where(is_hidden).values(review="new", suppressed_by=None))
    connection.execute(suppressions.delete().filter_by(event=event))
    return {"suppression": signed._asdict(), "hidden": hidden} if signed else {}
