"""Messages that wait for delivery, and the switch that disarms them."""

import time

import sqlalchemy as sa

from oddsight.store.database import Database
from oddsight.store.events import Json
from oddsight.store.schema import outbox, switches

_DISARMED = "disarmed"


class Outbox:
    def __init__(self, database: Database, node: str) -> None:
        self._database, self._own = database, outbox.c.node == node

    def oldest(self, route: str, count: int) -> list[tuple[int, Json]]:
        query = sa.select(outbox.c.id, outbox.c.message).where(self._own, outbox.c.route == route)
        with self._database.reading() as connection:
            return [(row.id, row.message) for row in connection.execute(query.order_by(outbox.c.id).limit(count))]

    def remove(self, message: int) -> None:
        with self._database.writing() as connection:
            connection.execute(outbox.delete().where(outbox.c.id == message))

    def waiting(self) -> dict[str, int]:
        query = sa.select(outbox.c.route, sa.func.count()).where(self._own).group_by(outbox.c.route)
        with self._database.reading() as connection:
            return {row[0]: row[1] for row in connection.execute(query)}

    def disarm(self, duration_s: float, user: str) -> None:
        """For every machine that shares the store. 0 arms it again."""
        with self._database.writing() as connection:
            connection.execute(switches.delete().where(switches.c.name == _DISARMED))
            value = {"until_s": time.time() + duration_s, "by": user}
            connection.execute(switches.insert().values(name=_DISARMED, value=value))

    def disarmed(self) -> Json | None:
        with self._database.reading() as connection:
            value = connection.scalar(sa.select(switches.c.value).where(switches.c.name == _DISARMED))
        return value if value and value["until_s"] > time.time() else None
