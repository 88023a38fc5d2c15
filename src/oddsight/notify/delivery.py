"""Delivers one destination's messages from a thread of its own: in order, again and again until each has arrived."""

import hashlib
import logging
import threading
from collections import deque
from contextlib import suppress
from dataclasses import dataclass

from oddsight.core.watch_settings import Route
from oddsight.notify.transports import Transport, Undelivered
from oddsight.store.database import StoreError
from oddsight.store.outbox import Outbox, Ticket
from oddsight.store.rows import Json

_FIRST_RETRY_S, _IDLE_S = 0.5, 8.0
_MOST_IN_MEMORY, _MOST_REFUSALS = 10_000, 5
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Queued:
    """A message is in the outbox, in memory, or both. One queue holds all, so an outage of the store reorders none."""

    ticket: Ticket | None
    message: Json | None


def key_of(identity: str) -> str:
    return hashlib.sha256(identity.encode()).hexdigest()[:16]


class DeliveryWorker:
    def __init__(self, name: str, identity: str, route: Route, transport: Transport, outbox: Outbox) -> None:
        """`identity` outlasts a reordering of the site file, so that stored messages reach the right destination."""
        self.name, self.route, self.transport, self._outbox = name, route, transport, outbox
        self.key = key_of(identity)
        self.problem, self.delivered = "", 0
        self._queue = deque(_Queued(ticket, None) for ticket in outbox.tickets(self.key))
        self._finished: deque[Ticket] = deque()
        """Still in the outbox, because the store could not be told yet."""
        self._refusals = 0
        self._wake, self._stop, self._sending = threading.Event(), threading.Event(), threading.Lock()
        self._thread = threading.Thread(target=self._run, name=f"send {name}", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def add(self, message: Json, ticket: Ticket | None) -> None:
        """With no `ticket`, the store could not take it."""
        has_room = len(self._queue) < _MOST_IN_MEMORY
        if has_room or ticket:
            self._queue.append(_Queued(ticket, message if has_room else None))
            self._wake.set()

    def send(self, message: Json) -> None:
        with self._sending:
            self.transport.send(message)

    def test(self, message: Json) -> str:
        """Send it at once, and say how that went."""
        try:
            self.send(message)
        except Undelivered as error:
            self.problem = str(error)
            return self.problem
        self.problem = ""
        return "delivered"

    def stop(self) -> None:
        self._stop.set()
        self._wake.set()

    def join(self) -> None:
        self._thread.join(3)

    def _run(self) -> None:
        retry_s = _FIRST_RETRY_S
        while True:
            self._wake.clear()
            is_last_round = self._stop.is_set()
            try:
                while self._queue:
                    self._deliver_first()
                    self.problem, retry_s = "", _FIRST_RETRY_S
            except Exception as error:
                self._complain(error)
                self._stop.wait(max(retry_s, error.retry_after_s) if isinstance(error, Undelivered) else retry_s)
                retry_s = min(2 * retry_s, self.transport.longest_retry_s)
            self._remove_finished()
            if is_last_round:
                return
            if not self._queue:
                self._wake.wait(_IDLE_S)

    def _deliver_first(self) -> None:
        queued = self._queue[0]
        if message := self._message_of(queued):
            try:
                self.send(message)
                self.delivered += 1
            except Undelivered as error:
                self._refusals += error.refused
                if self._refusals < _MOST_REFUSALS:
                    raise
                log.error("%s refuses a message about event %s, so it is given up.", self.name, message["id"])
        self._queue.popleft()
        self._refusals = 0
        if queued.ticket:
            self._finished.append(queued.ticket)
            self._remove_finished()

    def _message_of(self, queued: _Queued) -> Json | None:
        """None if it has grown too old. The store is asked only about a message that has had to wait."""
        if queued.ticket is None or (queued.message and not self.problem):
            return queued.message
        try:
            return self._outbox.message(queued.ticket)
        except StoreError:
            if queued.message is None:
                raise
            return queued.message

    def _remove_finished(self) -> None:
        with suppress(StoreError):
            while self._finished:
                self._outbox.remove(self._finished[0])
                self._finished.popleft()

    def _complain(self, error: Exception) -> None:
        problem = str(error) if isinstance(error, Undelivered) else type(error).__name__
        if problem != self.problem:
            log.warning("%s: %s. Trying again.", self.name, problem)
        self.problem = problem
