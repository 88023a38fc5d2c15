"""Opens the store, and brings it up to this release's schema."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.util import CommandError

from oddsight.core.errors import OddsightError, SettingError

_MIGRATION_LOCK = 0x0DD5167
_LOCK_WAIT_MS = 2000


class StoreError(OddsightError):
    """The database is full, damaged, locked or out of reach."""


class Database:
    def __init__(self, place: Path | str) -> None:
        """A SQLite file, or a URL."""
        try:
            url = sa.URL.create("sqlite", database=str(place)) if isinstance(place, Path) else sa.make_url(place)
        except sa.exc.ArgumentError, ValueError:
            url = sa.URL.create("unknown")
        self._is_sqlite = url.drivername == "sqlite"
        if not (self._is_sqlite or url.drivername.startswith("postgres")):
            raise SettingError("watch.database: write it as postgresql://user:password@host/name")
        if self._is_sqlite:
            _keep_private(Path(url.database or ""))
            self._engine = sa.create_engine(url, connect_args={"timeout": 10}, hide_parameters=True, pool_size=20)
            sa.event.listen(self._engine, "connect", _prepare_sqlite)
        else:
            # A server that vanishes must fail a query soon, since alerts then go out without it.
            limits = {"connect_timeout": 3, "tcp_user_timeout": 5000, "keepalives_idle": 10}
            self._engine = sa.create_engine(
                url.set(drivername="postgresql+psycopg"), pool_pre_ping=True, connect_args=limits, hide_parameters=True
            )
        self._migrate()

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        try:
            with self._engine.begin() as connection:
                if not self._is_sqlite:  # For each transaction, since a pooler refuses options at the start.
                    connection.exec_driver_sql(f"SET LOCAL lock_timeout = {_LOCK_WAIT_MS}")
                yield connection
        except sa.exc.IntegrityError, sa.exc.DataError:  # The fault is the query's, and waiting would not mend it.
            raise
        except (sa.exc.DBAPIError, sa.exc.TimeoutError) as error:
            raise StoreError(f"the store: {str(getattr(error, 'orig', error)).splitlines()[0]}") from None

    @contextmanager
    def writing(self) -> Iterator[sa.Connection]:
        """All of it or none."""
        with self.reading() as connection:
            if self._is_sqlite:  # A reader that later writes would not wait for its turn, but fail.
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    def close(self) -> None:
        self._engine.dispose()

    def _migrate(self) -> None:
        config = Config()
        config.set_main_option("script_location", "oddsight.store:migrations")
        try:
            with self.writing() as connection:
                if not self._is_sqlite:
                    connection.exec_driver_sql("SET LOCAL lock_timeout = 0")
                    connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
                config.attributes["connection"] = connection
                command.upgrade(config, "head")
        except CommandError as error:
            raise SettingError(f"the store was made by a newer Oddsight; upgrade ({error})") from error
        except sa.exc.DatabaseError as error:
            raise StoreError(f"the store: {str(error.orig).splitlines()[0]}") from None


def distinct(database: Database, column: sa.Column[str]) -> list[str]:
    """Hops along an index that begins with the column, where DISTINCT would read all of it."""
    found = [""]
    with database.reading() as connection:
        while value := connection.scalar(sa.select(sa.func.min(column)).where(column > found[-1])):
            found.append(value)
    return found[1:]


def _keep_private(path: Path) -> None:
    """SQLite gives its log the mode of the database."""
    with suppress(OSError):  # If it cannot be opened either, that is reported.
        if not path.exists():
            path.touch(0o600)
        for suffix in ("", "-wal", "-shm"):
            Path(f"{path}{suffix}").chmod(0o600)


def _prepare_sqlite(connection: Any, _: Any) -> None:
    connection.isolation_level = None
    for pragma in ("journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON", "secure_delete = FAST"):
        connection.execute(f"PRAGMA {pragma}")
