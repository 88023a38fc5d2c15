"""Work that takes a while, such as an export. Each belongs to the user who asked for it."""

import secrets
import time
from collections.abc import Callable
from concurrent.futures import CancelledError, Executor, Future
from dataclasses import dataclass, field
from pathlib import Path

from oddsight.core.errors import InputError
from oddsight.formats.atomic import Scratch
from oddsight.formats.cache import cache_folder
from oddsight.store.rows import Json

_KEPT_S, _MOST_WAITING = 3600, 10


@dataclass
class Job:
    user: str
    name: str
    scratch: Scratch = field(default_factory=lambda: Scratch(cache_folder("scratch")))
    done_share: float = 0.0
    is_cancelled: bool = False
    result: Future[Json] = field(default_factory=Future)
    touched_s: float = field(default_factory=time.monotonic)

    @property
    def path(self) -> Path:
        return self.scratch.path / "out.zip"

    def note_progress(self, done_share: float) -> None:
        if self.is_cancelled:
            raise CancelledError
        self.done_share, self.touched_s = done_share, time.monotonic()


class Jobs:
    def __init__(self) -> None:
        self._by_key: dict[str, Job] = {}

    def start(self, user: str, name: str, pool: Executor, write: Callable[[Job], Json]) -> str:
        for key, one in list(self._by_key.items()):
            if one.result.done() and time.monotonic() - one.touched_s > _KEPT_S:
                self.drop(key)
        if sum(not one.result.done() for one in self._by_key.values()) >= _MOST_WAITING:
            raise InputError(f"{_MOST_WAITING} jobs are waiting already")
        job = self._by_key[key := secrets.token_hex(12)] = Job(user, name)
        job.result = pool.submit(write, job)
        return key

    def find(self, key: str, user: str) -> Job | None:
        job = self._by_key.get(key)
        return job if job and job.user == user else None

    def drop(self, key: str) -> None:
        if job := self._by_key.pop(key, None):
            job.is_cancelled = True
            job.result.add_done_callback(lambda _: job.scratch.close())

    def cancel_all(self) -> None:
        for key in list(self._by_key):
            self.drop(key)
