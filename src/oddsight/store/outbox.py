"""Messages that wait for delivery, and the switch that disarms them."""

import time
from typing import NamedTuple

import sqlalchemy as sa

from oddsight.store.database import Database
from oddsight.store.rows import Json
from oddsight.store.schema import outbox, switches

_DISARMED = "disarmed"


class Ticket(NamedTuple):
    """Names a stored message. SQLite uses the id of a deleted row again, so the time belongs to it."""

    id: int
    written_s: float

    def condition(self) -> sa.ColumnElement[bool]:
        return sa.and_(outbox.c.id == self.id, outbox.c.written_s == self.written_s)


def add_message(connection: sa.Connection, node: str, route: str, message: Json) -> Ticket:
    written_s = time.time()
    insertion = outbox.insert().values(node=node, route=route, message=message, written_s=written_s)
    key = connection.execute(insertion).inserted_primary_key  # SQLite has RETURNING only since 3.35.
    assert key
    return Ticket(key[0], written_s)


class Outbox:
    def __init__(self, database: Database, node: str) -> None:
        self._database, self._own = database, outbox.c.node == node

    def tickets(self, route: str) -> list[Ticket]:
        """The oldest first."""
        query = sa.select(outbox.c.id, outbox.c.written_s).where(self._own, outbox.c.route == route)
        with self._database.reading() as connection:
            return [Ticket(*row) for row in connection.execute(query.order_by(outbox.c.id))]

    def message(self, ticket: Ticket) -> Json | None:
        """None if it has grown too old, and is gone."""
        with self._database.reading() as connection:
            return connection.scalar(sa.select(outbox.c.message).where(ticket.condition()))

    def remove(self, ticket: Ticket) -> None:
        with self._database.writing() as connection:
            connection.execute(outbox.delete().where(ticket.condition()))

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
        switch = self._switch()
        return switch if switch and switch["until_s"] > time.time() else None

    def armed_from_s(self) -> float:
        """When the last disarming ended, or will end."""
        switch = self._switch()
        return switch["until_s"] if switch else 0.0

    def _switch(self) -> Json | None:
        with self._database.reading() as connection:
            return connection.scalar(sa.select(switches.c.value).where(switches.c.name == _DISARMED))
