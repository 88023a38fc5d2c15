"""Stores the cameras' events, and hands their messages to the destinations. It has a thread of its own."""

import logging
import queue
import threading
import time
import uuid
from collections import OrderedDict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

from oddsight.events.lifecycle import EventUpdate, Transition
from oddsight.events.suppression import is_look_alike, is_same_time_of_day, marks_of
from oddsight.live.archiver import Archiver
from oddsight.live.sink import Archived
from oddsight.notify import routing
from oddsight.notify.delivery import DeliveryWorker
from oddsight.store.database import StoreError
from oddsight.store.events import Events
from oddsight.store.outbox import Outbox, Ticket
from oddsight.store.reviews import Reviews
from oddsight.store.rows import Entry, Json
from oddsight.store.state import State

_MOST_UNSTORED, _RECENT_PICTURES = 10_000, 50
_IDLE_RETRY_S, _BUSY_RETRY_S = 2.0, 10.0
"""How often a store that has failed is tried again. A try may take seconds, which would delay alerts."""
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Submitted:
    transition: Transition
    entry: Entry
    observed_s: float
    """When it was last observed, in seconds since 1970."""


class EventDispatcher:
    """The `EventSink` of all cameras."""

    def __init__(self, state: State, workers: Callable[[], list[DeliveryWorker]], page_url: str | None) -> None:
        """`workers` gives the present ones."""
        self._workers, self.page_url = workers, page_url
        self._events, self._outbox = Events(state.database, state.node), Outbox(state.database, state.node)
        self._reviews, self.archiver = Reviews(state.database), Archiver(state)
        self._waiting: queue.Queue[_Submitted | None] = queue.Queue(_MOST_UNSTORED)
        self._open: dict[str, Entry] = {}
        self._unstored: OrderedDict[str, Entry] = OrderedDict()
        self._pictures: OrderedDict[str, bytes] = OrderedDict()
        self._pictures_lock = threading.Lock()
        self._armed_from_s = self._tried_s = 0.0
        self.store_problem, self.events = "", 0
        self._threads = [threading.Thread(target=self._run, name="dispatch", daemon=True), *self.archiver.threads]

    def start(self) -> None:
        for entry in self._events.left_open():  # The process was killed during them.
            self._open[entry.event.id] = entry
            self.submit(EventUpdate(Transition.ENDED, entry.event))
        for thread in self._threads:
            thread.start()

    @property
    def is_alive(self) -> bool:
        return all(thread.is_alive() for thread in self._threads)

    def stop(self) -> None:
        self._waiting.put(None)
        self.archiver.stop()
        for thread in self._threads:
            thread.join(20)

    def submit(self, update: EventUpdate, jpeg: bytes | None = None) -> None:
        is_open = not update.transition.is_final
        entry = Entry(update.event, is_open, marks_of(update.runs), merged_into=update.merged_into, jpeg=jpeg)
        self._waiting.put(_Submitted(update.transition, entry, time.time() - update.idle_s))

    def archive(self, work: Archived) -> None:
        self.archiver.add(work)

    def keep_picture(self, event: str, jpeg: bytes | None) -> None:
        """For notifications, which must not depend on the store."""
        if jpeg:
            with self._pictures_lock:
                self._pictures[event] = jpeg
                if len(self._pictures) > _RECENT_PICTURES:
                    self._pictures.popitem(last=False)

    def picture(self, event: str) -> bytes | None:
        with self._pictures_lock:
            jpeg = self._pictures.get(event)
        with suppress(StoreError):
            return jpeg or self._events.picture(event)
        return None

    def message(self, kind: routing.MessageType, entry: Entry) -> Json:
        key = entry.event.id
        link = {"link": f"{self.page_url.rstrip('/')}/#events/{key}"} if self.page_url else {}
        return {"type": kind, "id": key, "delivery": uuid.uuid4().hex, "event": entry.as_json()} | link

    def _run(self) -> None:
        while True:
            try:
                if (submitted := self._waiting.get(timeout=_IDLE_RETRY_S)) is None:
                    return self._catch_up()
                self._dispatch(submitted)
            except queue.Empty:
                self._catch_up()
            except Exception:
                log.exception("An event could not be stored or sent.")

    def _dispatch(self, submitted: _Submitted) -> None:
        entry = self._with_history(submitted.entry)
        self.keep_picture(entry.event.id, entry.jpeg)
        addressed = self._addressed(entry, submitted)
        entry = replace(entry, told=entry.told + [worker.key for worker, kind in addressed if kind == "new"])
        if entry.open:
            self._open[entry.event.id] = replace(entry, jpeg=None)
        messages = [(worker.key, self.message(kind, entry)) for worker, kind in addressed]
        tickets = self._store(entry, messages)
        for (worker, _), (_, message), ticket in zip(addressed, messages, tickets, strict=True):
            worker.add(message, ticket)
        if self._unstored and time.monotonic() - self._tried_s > _BUSY_RETRY_S:
            self._catch_up()

    def _with_history(self, entry: Entry) -> Entry:
        """With who has been told of it, and whether it is suppressed. Once shown, an event stays shown."""
        before = self._open.pop(entry.event.id, None)
        if before is None:
            self.events += 1
            return replace(entry, suppressed_by=self._dismissed_like(entry))
        if not entry.open:
            return replace(
                entry, told=before.told, suppressed_by=before.suppressed_by, marks=entry.marks or before.marks
            )
        return replace(entry, told=before.told, suppressed_by=before.suppressed_by and self._dismissed_like(entry))

    def _dismissed_like(self, entry: Entry) -> str | None:
        """The id of a dismissed event that it is a look-alike of."""
        if entry.marks and not self.store_problem:
            with suppress(StoreError):
                for dismissed in self._reviews.suppressions(entry.event.camera):
                    applies = time.time() < dismissed["expires_s"]
                    applies &= is_same_time_of_day(entry.event.time, dismissed["happened_s"])
                    if applies and is_look_alike(entry.marks, dismissed["marks"]):
                        return dismissed["event"]
        return None

    def _addressed(self, entry: Entry, submitted: _Submitted) -> list[tuple[DeliveryWorker, routing.MessageType]]:
        """A destination that has heard of an event gets its follow-ups. Any other hears once the event qualifies."""
        addressed: list[tuple[DeliveryWorker, routing.MessageType]] = []
        untold = []
        for worker in self._workers():
            if worker.key not in entry.told:
                if routing.wants(worker.route, entry.event):
                    untold.append(worker)
            elif kind := routing.follow_up(submitted.transition, worker.transport.every_step):
                addressed.append((worker, kind))
        if untold and entry.open and not entry.suppressed_by and not self._is_disarmed(submitted):
            addressed += [(worker, "new") for worker in untold]
        return addressed

    def _is_disarmed(self, submitted: _Submitted) -> bool:
        if not self.store_problem:
            with suppress(StoreError):
                self._armed_from_s = self._outbox.armed_from_s()
        return routing.is_disarmed(submitted.entry.event, submitted.observed_s, self._armed_from_s)

    def _store(self, entry: Entry, messages: list[tuple[str, Json]]) -> list[Ticket] | list[None]:
        """A ticket for each message. While the store fails there are none, and the event waits in memory."""
        if not self.store_problem:
            try:
                return self._events.write(entry, messages)
            except StoreError as error:
                log.error("%s. Alerts go out, and are stored when it is back.", error)
                self.store_problem = str(error)
        earlier = self._unstored.get(entry.event.id, entry)
        self._unstored[entry.event.id] = replace(entry, jpeg=entry.jpeg or earlier.jpeg)
        if len(self._unstored) > _MOST_UNSTORED:
            self._unstored.popitem(last=False)
        return [None] * len(messages)

    def _catch_up(self) -> None:
        self._tried_s = time.monotonic()
        with suppress(StoreError):
            while self._unstored:
                self._events.write(next(iter(self._unstored.values())))
                self._unstored.popitem(last=False)
            self.store_problem = ""
