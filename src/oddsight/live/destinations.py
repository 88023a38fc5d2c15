"""The destinations that a site file names, kept in step with it."""

import socket
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from oddsight.core.errors import SettingError
from oddsight.core.watch_settings import Mqtt, Route
from oddsight.formats.site_file import SiteFile
from oddsight.notify.delivery import DeliveryWorker, key_of
from oddsight.notify.mqtt import Broker
from oddsight.notify.transports import Transport, Webhook, notifiers
from oddsight.store.outbox import Outbox
from oddsight.store.secrets import expanded, state_folder

PictureSource = Callable[[str], bytes | None]
"""Gives an event's picture by its id."""


@dataclass(frozen=True)
class Destination:
    name: str
    """Its key in the site file. Of several targets in one address, each has its number after a #."""
    identity: str
    route: Route
    transport: Transport


def destinations_of(site: SiteFile, picture_of: PictureSource) -> list[Destination]:
    """Nothing connects yet."""
    found, uses = [], Counter[str]()

    def add(name: str, address: str, route: Route, transport: Transport) -> None:
        # Two entries may share an address, with different filters.
        found.append(Destination(name, f"{address} {uses[address]}", route, transport))
        uses[address] += 1

    if mqtt := site.site.mqtt:
        with _blaming(site, "mqtt"):
            add("mqtt", "mqtt", mqtt, Broker(_resolved(mqtt, site), f"{socket.gethostname()} {state_folder(site)}"))
    for index, hook in enumerate(site.site.webhooks):
        name = f"webhooks.{index}"
        url, secret = expanded(hook.url, site, f"{name}.url"), expanded(hook.secret, site, f"{name}.secret")
        with _blaming(site, f"{name}.url"):
            add(name, hook.url, hook, Webhook(url, secret))
    for index, phone in enumerate(site.site.notify):
        name = f"notify.{index}"
        url = expanded(phone.url, site, f"{name}.url")
        with _blaming(site, f"{name}.url"):
            targets = notifiers(url, picture_of)
        for number, target in enumerate(targets, start=1):
            add(f"{name}#{number}" if len(targets) > 1 else name, phone.url, phone, target)
    return found


def _resolved(mqtt: Mqtt, site: SiteFile) -> Mqtt:
    texts = mqtt.model_dump(include={"host", "username", "password"}, exclude_none=True)
    texts = {name: expanded(text, site, f"mqtt.{name}") for name, text in texts.items()}
    return mqtt.model_copy(update=texts | {"ca_file": mqtt.ca_file and site.path.parent / mqtt.ca_file})


@contextmanager
def _blaming(site: SiteFile, key: str) -> Iterator[None]:
    try:
        yield
    except SettingError:
        raise
    except ValueError as error:
        raise SettingError(f"{site.path}: {key}: {error}") from None


class Destinations:
    """One thread at a time applies a site. Any may read `workers` and `broker`, which are only ever replaced."""

    def __init__(self, outbox: Outbox, picture_of: PictureSource) -> None:
        self._outbox, self._picture_of = outbox, picture_of
        self.workers: list[DeliveryWorker] = []
        self.broker: Broker | None = None

    def apply(self, site: SiteFile) -> None:
        """A destination that stays keeps its queue, and a broker whose settings stay keeps its connection."""
        destinations = destinations_of(site, self._picture_of)
        earlier, workers = {worker.key: worker for worker in self.workers}, []
        for one in destinations:  # First, since only this can fail, and then nothing must have changed.
            known = earlier.get(key_of(one.identity))
            workers.append(known or DeliveryWorker(one.name, one.identity, one.route, one.transport, self._outbox))
        self._use_broker(next((one.transport for one in destinations if isinstance(one.transport, Broker)), None), site)
        for worker, one in zip(workers, destinations, strict=True):
            worker.name, worker.route = one.name, one.route
            worker.transport = self.broker if self.broker and isinstance(one.transport, Broker) else one.transport
            if not earlier.pop(worker.key, None):
                worker.start()
        self.workers = workers
        for worker in earlier.values():
            worker.stop()

    def _use_broker(self, wanted: Broker | None, site: SiteFile) -> None:
        if not (self.broker and wanted and wanted.settings == self.broker.settings):
            if self.broker:
                self.broker.stop()
            self.broker = wanted
            if wanted:
                wanted.set_cameras(list(site.site.cameras))
                wanted.start()
        if self.broker:
            self.broker.set_cameras(list(site.site.cameras))

    def problem_of(self, worker: DeliveryWorker) -> str:
        """A broker's shows before any message has failed."""
        broker = self.broker
        return broker.problem or worker.problem if broker and worker.transport is broker else worker.problem

    def stop(self) -> None:
        for step in (DeliveryWorker.stop, DeliveryWorker.join):
            for worker in self.workers:
                step(worker)
        if self.broker:
            self.broker.stop()
