"""A site's cameras, store and destinations, started and stopped together."""

import logging
import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from datetime import datetime
from itertools import count, takewhile
from pathlib import Path
from typing import Any, Self
from zoneinfo import ZoneInfo

import filelock

from oddsight.analysers.trajectory import BatchModel, Forecaster
from oddsight.core.errors import InputError, SettingError
from oddsight.core.site import Site
from oddsight.formats.atomic import remove_leftovers
from oddsight.formats.cache import trim_cache
from oddsight.formats.site_file import SiteFile
from oddsight.formats.streams import is_stream
from oddsight.formats.video import Video
from oddsight.live import housekeeping
from oddsight.live.camera import Camera, SharedParts
from oddsight.live.destinations import destinations_of
from oddsight.live.dispatcher import EventDispatcher
from oddsight.live.feed import Feed
from oddsight.live.health import camera_event
from oddsight.live.site_editor import SiteEditor
from oddsight.notify.delivery import DeliveryWorker
from oddsight.notify.mqtt import Broker
from oddsight.notify.transports import Undelivered
from oddsight.pipeline.frame_stage import FrameOptions
from oddsight.pipeline.masking import Mask
from oddsight.pipeline.model_registry import ModelRegistry
from oddsight.pipeline.models import load_models
from oddsight.pipeline.networks import Networks
from oddsight.store import retention
from oddsight.store.accounts import Accounts
from oddsight.store.database import StoreError
from oddsight.store.events import Events
from oddsight.store.outbox import Outbox
from oddsight.store.rows import Entry
from oddsight.store.state import State, expanded

MOST_CAMERAS = 256
_TIDY_S, _TRIM_S = 300.0, 10
log = logging.getLogger(__name__)


class Watcher:
    """Making one checks everything that can be checked. Entering it starts the cameras."""

    def __init__(
        self, site: SiteFile, networks: Networks, zone: ZoneInfo, speed: float = 1.0, recognition: bool = True
    ) -> None:
        self.site, self.networks, self.zone, self._started_with = site, networks, zone, site.site
        if not 0 < len(site.site.cameras) <= MOST_CAMERAS:
            raise SettingError(f"{site.path}: cameras: it needs 1 to {MOST_CAMERAS}, each with a source")
        sources = {name: _source(site, name) for name in site.site.cameras}
        if speed != 1 and not any(isinstance(source, Path) for source in sources.values()):
            raise SettingError("--speed would have no effect: it is for files, and every source is a live stream")
        folders = [site.path.parent / folder for folder in site.site.watch.models]
        stored, recognition_config = load_models(folders, {}, networks.encoders, recognition)
        self._models = [one.model for one in stored]
        if any(isinstance(model, BatchModel) for model in self._models):
            raise SettingError(f"{site.path}: watch.models: track-vae scores finished tracks, so it cannot run live")
        self.cameras: dict[str, Camera] = {}
        self._check(site)
        destinations = destinations_of(site, lambda event: self.dispatcher.picture(event))
        self._broker = next((one.transport for one in destinations if isinstance(one.transport, Broker)), None)
        self.state = State(site)
        self.state.create()
        self._lock = filelock.FileLock(self.state.folder / "lock", timeout=0, thread_local=False)
        try:
            self._lock.acquire()
        except filelock.Timeout:
            raise InputError(f"{self.state.folder}: another `oddsight watch` is using this folder") from None
        remove_leftovers(self.state.clips, "*/")
        remove_leftovers(site.path.resolve().parent)
        trim_cache()
        database, node = self.state.database, self.state.node
        self.events, self.outbox, self.accounts = Events(database, node), Outbox(database, node), Accounts(database)
        self.workers = [
            DeliveryWorker(one.name, one.identity, one.route, one.transport, self.outbox) for one in destinations
        ]
        self.dispatcher = EventDispatcher(self.state, self.workers, site.site.watch.url)
        self.editor = SiteEditor(site, self._check, self._apply)
        self._work, self._stop = threading.Condition(), threading.Event()
        shared = SharedParts(networks, self._models, self.dispatcher, zone)
        self._busy: set[Camera] = set()
        self._refits = ThreadPoolExecutor(1, "refit")
        for name, entry in site.site.cameras.items():
            feed = Feed(name, sources[name], zone, entry.loop, speed, self._wake)
            own = recognition_config and recognition_config.under(site.site, name)
            # A replay waits for each refit, so that it gives the same events every time.
            registry = ModelRegistry(self.state.folder, name, None if feed.is_replay else self._refits)
            self.cameras[name] = Camera(name, feed, registry, own, site, shared)
        analysis_threads = min(max((os.cpu_count() or 2) // 2, 2), 8, len(self.cameras))
        jobs: list[Callable[[], None]] = [*[self._analyse] * analysis_threads, self._monitor, self._maintain]
        self._threads = [threading.Thread(target=job, name=job.__name__, daemon=True) for job in jobs]

    def __enter__(self) -> Self:
        self.networks.prepare()
        configs = (camera.recognition_config for camera in self.cameras.values())
        for config in {config.fingerprint: config for config in configs if config}.values():
            FrameOptions.of(config, Mask(), guards_objects=False).prepare()
        feeds = [camera.feed for camera in self.cameras.values()]
        for part in (*filter(None, [self._broker]), *self.workers, self.dispatcher, *self._threads, *feeds):
            part.start()  # type: ignore[attr-defined]
        return self

    def __exit__(self, *failure: object) -> None:
        """In the order in which work flows, so that what was found is stored and, if it can be, sent."""
        cameras = list(self.cameras.values())
        with ExitStack() as last:
            last.callback(self._lock.release)
            last.callback(self.state.database.close)
            for camera in cameras:
                camera.feed.stop()
            for camera in cameras:
                camera.feed.join()
            self._stop.set()
            for thread in self._threads:
                thread.join(30)
            for camera in cameras:
                camera.close()
                self._save_models(camera)
            self._refits.shutdown(wait=False, cancel_futures=True)
            self.dispatcher.stop()
            for step in (DeliveryWorker.stop, DeliveryWorker.join):
                for worker in self.workers:
                    step(worker)
            if self._broker:
                self._broker.stop()

    @property
    def is_alive(self) -> bool:
        return self.dispatcher.is_alive and all(thread.is_alive() for thread in self._threads)

    def problems(self) -> list[str]:
        found = [self.editor.problem]
        if _fixed_part(self.site.site) != _fixed_part(self._started_with):
            found.append("Some changes to the site file wait for a restart")
        found += [self.dispatcher.store_problem, self.dispatcher.archiver.problem]
        found += [f"{worker.name}: {worker.problem}" for worker in self.workers if worker.problem]
        return [problem for problem in found if problem]

    def send_test(self, user: str) -> dict[str, str]:
        """Straight to every destination, whatever its filters. Returns how each went."""
        camera = next(iter(self.cameras.values()))
        event = camera_event(camera.name, "test", f"{user} pressed the test button", datetime.now(self.zone))
        self.dispatcher.keep_picture(event.id, camera.picture())
        results = {}
        for worker in self.workers:
            try:
                worker.send(self.dispatcher.message("test", Entry(event, open=False)))
                results[worker.name] = "delivered"
            except Undelivered as error:
                results[worker.name] = str(error)
        return results

    def _check(self, site: SiteFile) -> None:
        forecasts = any(isinstance(model, Forecaster) for model in self._models)
        for name, entry in site.site.cameras.items():
            session = self.cameras[name].session if name in self.cameras else None
            if session:
                site.check_size(name, session.connection.size)
            calibrated = site.ground(name, session.connection.size if session else entry.size)
            for key, rule in entry.rules():
                if rule.units == "metres" and not calibrated:
                    raise site.error(name, key, "it is in metres, which needs a calibration under `ground`")
                if getattr(rule, "approach_chance", None) and not forecasts:
                    raise site.error(name, f"{key}.approach_chance", "it needs a dcmu model in watch.models")
                if getattr(rule, "kind", None) == "protected" and not self.networks.pose:
                    raise site.error(name, key, "it needs a pose model, to see hands")

    def _apply(self, site: SiteFile) -> None:
        self.site = site
        for name, camera in self.cameras.items():
            if name in site.site.cameras and _own_part(site.site, name) != _own_part(camera.site.site, name):
                camera.site = site

    def _wake(self) -> None:
        with self._work:
            self._work.notify()

    def _analyse(self) -> None:
        """The camera whose frames have waited longest goes next."""
        while not self._stop.is_set():
            with self._work:
                idle = (
                    (camera.waiting_since_s, camera) for camera in self.cameras.values() if camera not in self._busy
                )
                if not (waiting := [(since_s, camera) for since_s, camera in idle if since_s is not None]):
                    self._work.wait(0.5)
                    continue
                camera = min(waiting, key=lambda pair: pair[0])[1]
                self._busy.add(camera)
            camera.work()
            with self._work:
                self._busy.remove(camera)

    def _monitor(self) -> None:
        for second in takewhile(lambda _: not self._stop.wait(1), count(1)):
            if second % _TRIM_S == 0:
                housekeeping.return_free_memory()
            self.editor.reload()
            for camera in self.cameras.values():
                camera.tick()
                if self._broker:
                    self._broker.report(camera.name, camera.health()["state"])

    def _maintain(self) -> None:
        tidied_s = -_TIDY_S
        while not self._stop.wait(1):
            for camera in self.cameras.values():
                if camera.registry.is_due_for_saving and not self._stop.is_set():
                    self._save_models(camera)
                if camera.is_private:
                    with suppress(OSError):  # The archiver reports a full disk.
                        camera.scene_memory.erase_pictures()
            if time.monotonic() - tidied_s > _TIDY_S:
                tidied_s, watch, state = time.monotonic(), self.site.site.watch, self.state
                with suppress(StoreError, OSError):  # The dispatcher reports these.
                    retention.tidy(state.database, state.node, state.clips, watch.keep_days, 1e9 * watch.keep_gb)

    def _save_models(self, camera: Camera) -> None:
        try:
            with suppress(StoreError):  # The dispatcher reports that.
                confirmed = self.events.reviewed(["confirmed"], camera.name)
                camera.registry.unlearn([(event["clip"], event["tracks"]) for event in confirmed])
            with suppress(OSError):  # The archiver reports a full disk, and the model goes on in memory.
                camera.registry.save()
                camera.save_scene()
        except Exception:
            log.exception("Camera %s could not save what it has learned.", camera.name)


def _source(site: SiteFile, name: str) -> str | Path:
    """A stream's address, or a file that is known to open."""
    entry = site.site.cameras[name]
    if not entry.source:
        raise site.error(name, "source", "`watch` needs one: an rtsp:// or http:// address, a device or a file")
    source = expanded(entry.source, site, f"cameras.{name}.source").strip()
    if is_stream(source):
        return source
    path = site.path.parent / source
    if "://" in source or not path.is_file():  # It may be a mistyped address, so it is not repeated.
        raise site.error(name, "source", "it is neither an rtsp:// or http:// address, nor a device, nor a file")
    try:
        with Video(path) as video:
            size = video.size
    except InputError as error:
        raise site.error(name, "source", error) from error
    site.check_size(name, size)
    return path


def _own_part(site: Site, name: str) -> tuple[Any, ...]:
    return site.cameras[name], site.watch, site.priority


def _fixed_part(site: Site) -> tuple[Any, ...]:
    """What is read only at the start."""
    cameras = {name: (entry.source, entry.loop, site.recognition(name)) for name, entry in site.cameras.items()}
    watch = site.watch.model_dump(include={"state", "database", "clips", "url", "models"})
    return cameras, watch, site.mqtt, site.webhooks, site.notify, site.timezone
