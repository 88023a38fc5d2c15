"""The log of who searched and who exported. Retention leaves it alone."""

import time

import sqlalchemy as sa

from oddsight.store.database import Database
from oddsight.store.rows import Json
from oddsight.store.schema import audit

_SAME_WITHIN_S, _COMPARED = 600, 50


def log_action(database: Database, user: str, action: str, detail: Json) -> None:
    """A search that is asked again at once, as for its next page, is logged once."""
    latest = sa.select(audit).order_by(audit.c.id.desc()).limit(_COMPARED)
    with database.writing() as connection:
        recent = (row for row in connection.execute(latest).all() if row.time_s > time.time() - _SAME_WITHIN_S)
        if action != "search" or (user, action, detail) not in [(row.user, row.action, row.detail) for row in recent]:
            connection.execute(audit.insert().values(user=user, action=action, detail=detail, time_s=time.time()))


def logged_actions(database: Database, limit: int, before: int | None = None) -> list[Json]:
    """The newest first."""
    query = sa.select(audit).order_by(audit.c.id.desc()).limit(limit)
    with database.reading() as connection:
        return [row._asdict() for row in connection.execute(query.where(audit.c.id < before) if before else query)]
