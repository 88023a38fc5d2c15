"""Users, their Argon2 password hashes, and their logins. Only a hash of each login's token is kept."""

import hashlib
import secrets
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import cache

import argon2
import sqlalchemy as sa

from oddsight.core.errors import InputError
from oddsight.core.settings import Role
from oddsight.store.database import Database
from oddsight.store.schema import logins, users

_HASHER = argon2.PasswordHasher()
_HASHING = threading.Semaphore(2)
"""Each hash takes 64 MB."""
_SHORTEST_PASSWORD = 10


@dataclass(frozen=True)
class User:
    name: str
    role: Role


def new_password() -> str:
    return secrets.token_urlsafe(15)


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


@cache
def _decoy() -> str:
    """So that an unknown name takes as long as a wrong password."""
    return _HASHER.hash(new_password())


class Accounts:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._last_holders: dict[str, tuple[User, float]] = {}
        """By their tokens' digests, with when each expires."""

    def everyone(self) -> list[User]:
        with self._database.reading() as connection:
            return [User(row.name, row.role) for row in connection.execute(sa.select(users).order_by(users.c.name))]

    def put(self, name: str, role: Role, password: str) -> None:
        """Add a user or replace one, which ends their logins."""
        if not (name.isprintable() and 0 < len(name) <= 64 and name == name.strip().lower() and "/" not in name):
            raise InputError("a user's name has up to 64 lower-case characters, and no /")
        if len(password) < _SHORTEST_PASSWORD:
            raise InputError(f"a password needs at least {_SHORTEST_PASSWORD} characters")
        with _HASHING:
            hashed = _HASHER.hash(password.encode(errors="replace"))
        with self._database.writing() as connection:
            connection.execute(users.delete().where(users.c.name == name))
            connection.execute(users.insert().values(name=name, role=role, password_hash=hashed))
            _require_admin(connection)
        self._last_holders.clear()

    def remove(self, name: str) -> None:
        with self._database.writing() as connection:
            connection.execute(users.delete().where(users.c.name == name))
            _require_admin(connection)
        self._last_holders.clear()

    def verified(self, name: str, password: str) -> User | None:
        with self._database.reading() as connection:
            row = connection.execute(sa.select(users).where(users.c.name == name)).first()
        with _HASHING, suppress(argon2.exceptions.VerificationError):
            _HASHER.verify(row.password_hash if row else _decoy(), password.encode(errors="replace"))
            return User(row.name, row.role) if row else None
        return None

    def log_in(self, user: User, duration_s: float) -> str:
        token = secrets.token_urlsafe(32)
        login = logins.insert().values(token_hash=_digest(token), user=user.name, expires_s=time.time() + duration_s)
        with self._database.writing() as connection:
            connection.execute(login)
        return token

    def log_out(self, token: str) -> None:
        with self._database.writing() as connection:
            connection.execute(logins.delete().where(logins.c.token_hash == _digest(token)))
        self._last_holders.pop(_digest(token), None)

    def holder(self, token: str) -> User | None:
        digest = _digest(token)
        query = sa.select(users, logins.c.expires_s).join(logins).where(logins.c.token_hash == digest)
        with self._database.reading() as connection:
            row = connection.execute(query).first()
        if row:
            self._last_holders[digest] = User(row.name, row.role), row.expires_s
        else:
            self._last_holders.pop(digest, None)
        return self.last_holder(token)

    def last_holder(self, token: str) -> User | None:
        """As of when the store was last asked about it."""
        user, expires_s = self._last_holders.get(_digest(token), (None, 0.0))
        return user if expires_s > time.time() else None


def _require_admin(connection: sa.Connection) -> None:
    if not connection.scalar(sa.select(users.c.name).where(users.c.role == "admin").limit(1)):
        raise InputError("that would leave no admin")
