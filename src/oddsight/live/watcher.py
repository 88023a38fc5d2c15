"""A site's cameras, store and destinations, started and stopped together."""

import threading
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import datetime
from itertools import count, takewhile
from pathlib import Path
from typing import Any, NamedTuple, Self
from zoneinfo import ZoneInfo

import filelock

from oddsight.analysers.actions.config import RecognitionConfig
from oddsight.analysers.trajectory import BatchModel
from oddsight.core.errors import InputError, SettingError
from oddsight.core.site import Site
from oddsight.formats.atomic import remove_leftovers
from oddsight.formats.cache import trim_cache
from oddsight.formats.site_file import SiteFile
from oddsight.live import housekeeping
from oddsight.live.analysis_pool import AnalysisPool
from oddsight.live.camera import Camera, SharedParts
from oddsight.live.camera_plan import Plans, plan_of
from oddsight.live.destinations import Destinations
from oddsight.live.dispatcher import EventDispatcher
from oddsight.live.health import camera_event
from oddsight.live.settings import LIVE
from oddsight.live.site_checks import check_site
from oddsight.live.site_editor import SiteEditor
from oddsight.live.upkeep import Upkeep
from oddsight.pipeline.frame_stage import FrameOptions
from oddsight.pipeline.masking import Mask
from oddsight.pipeline.models import load_models
from oddsight.pipeline.networks import Networks
from oddsight.store.accounts import Accounts
from oddsight.store.events import Events
from oddsight.store.outbox import Outbox
from oddsight.store.rows import Entry
from oddsight.store.state import State

_TRIM_S, _STOP_WITHIN_S = 10, 4.0
PARTS = ("site", "store", "delivery", "clips", "recording", "retention", "learning", "reviews")


class Problem(NamedTuple):
    part: str
    """One of `PARTS`."""
    text: str


class Watcher:
    """Making one checks everything that can be checked. Entering it starts the cameras."""

    def __init__(
        self, site: SiteFile, networks: Networks, zone: ZoneInfo, speed: float = 1.0, recognition: bool = True
    ) -> None:
        self.site, self.networks, self.zone, self._started_with = site, networks, zone, site.site
        folders = [site.path.parent / folder for folder in site.site.watch.models]
        stored, self._recognition = load_models(folders, {}, networks.encoders, recognition)
        self._models, self._speed = [one.model for one in stored], speed
        if any(isinstance(model, BatchModel) for model in self._models):
            raise SettingError(f"{site.path}: watch.models: track-vae scores finished tracks, so it cannot run live")
        self.cameras: dict[str, Camera] = {}
        """Replaced and never changed, so any thread may read it."""
        plans = self._first_plans = self._check(site)
        if speed != 1 and not any(isinstance(plan.source, Path) for plan in plans.values()):
            raise SettingError("--speed would have no effect: it is for files, and every source is a live stream")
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
        self.destinations = Destinations(self.outbox, lambda event: self.dispatcher.picture(event))
        self.dispatcher = EventDispatcher(self.state, lambda: self.destinations.workers, site.site.watch.url)
        self.editor, self._upkeep = SiteEditor(site, self._check, self._apply), Upkeep(self.state, self.events)
        self._stop, self._changing = threading.Event(), threading.RLock()
        self._refits = ThreadPoolExecutor(1, "refit")
        pool = self._pool = AnalysisPool(lambda: self.cameras.values(), self._stop)
        self._recognising = ThreadPoolExecutor(len(pool.threads) // 2, "recognise")
        self._shared = SharedParts(
            networks, self._models, self.dispatcher, zone, self.state, self._refits, self._recognising, pool.wake
        )
        self._prepared: set[str] = set()
        """The fingerprints of the recognition whose networks are loaded."""
        jobs = self._monitor, self._maintain
        self._threads = pool.threads + [threading.Thread(target=job, name=job.__name__, daemon=True) for job in jobs]

    def __enter__(self) -> Self:
        self.networks.prepare()
        if not self._first_plans and self._recognition:  # So that the first camera from the page does not wait.
            self._prepare(self._recognition.under(self.site.site, None))
        for name, plan in self._first_plans.items():
            self._prepare(plan.recognition)
            self.cameras = self.cameras | {name: Camera(name, plan, self.site, self._shared, None)}
        self.destinations.apply(self.site)
        self.dispatcher.start()
        self._upkeep.recover(list(self.cameras.values()), self.site.site.watch, self.dispatcher.archive)
        for thread in self._threads:
            thread.start()
        for camera in self.cameras.values():
            camera.start()
        return self

    def __exit__(self, *failure: object) -> None:
        """In the order in which work flows, so that what was found is stored and, if it can be, sent."""
        with ExitStack() as last:
            last.callback(self._lock.release)
            last.callback(self.state.database.close)
            self._stop.set()
            with self._changing:
                _stop_reading(self.cameras.values())
            for thread in self._threads:
                thread.join(30)
            for camera in self.cameras.values():
                camera.close()
                self._upkeep.save(camera)
            for pool in (self._refits, self._recognising):
                pool.shutdown(wait=False, cancel_futures=True)
            self.dispatcher.stop()
            for camera in self.cameras.values():
                camera.recorder.writer.stop()
            self.destinations.stop()

    @property
    def is_alive(self) -> bool:
        return self.dispatcher.is_alive and all(thread.is_alive() for thread in self._threads)

    def is_idle(self) -> bool:
        """Whether the analysis has had time to spare in the last second."""
        return self._pool.busy_share() < LIVE.idle_busy_share

    def problems(self) -> list[Problem]:
        """Whatever stops alerts, learning, retention or recording. A camera with no picture has its own state."""
        dispatcher, destinations = self.dispatcher, self.destinations
        found = [Problem("site", self.editor.problem)]
        if late := [
            key for key, value in _fixed_part(self.site.site).items() if value != _fixed_part(self._started_with)[key]
        ]:
            found.append(Problem("site", f"A change of {' and '.join(late)} waits for a restart"))
        found += [Problem("store", dispatcher.store_problem), Problem("clips", dispatcher.archiver.problem)]
        found += [Problem(part, text) for (part, _), text in self._upkeep.problems.items()]
        for worker in destinations.workers:
            found.append(Problem("delivery", (text := destinations.problem_of(worker)) and f"{worker.name}: {text}"))
        for name, camera in self.cameras.items():
            found.append(Problem("recording", (text := camera.recording_problem) and f"{name} is not recorded: {text}"))
        return [problem for problem in found if problem.text]

    def send_test(self, user: str, only: str | None = None) -> dict[str, str]:
        """Straight to every destination, or to the one of that key, whatever its filters. Returns how each went."""
        camera = next(iter(self.cameras.values()), None)
        reason = f"{user} pressed the test button"
        event = camera_event(camera.name if camera else "Oddsight", "test", reason, datetime.now(self.zone))
        self.dispatcher.keep_picture(event.id, camera.picture() if camera else None)
        workers = [one for one in self.destinations.workers if only in (None, one.name.partition("#")[0])]
        return {one.name: one.test(self.dispatcher.message("test", Entry(event, open=False))) for one in workers}

    def _check(self, site: SiteFile) -> Plans:
        plans = {name: plan_of(site, name, self._speed, self._recognition) for name in site.site.cameras}
        check_site(site, plans, self.cameras, self._models, self.networks)
        return plans

    def _apply(self, site: SiteFile, plans: Plans) -> None:
        """Cameras whose plan is the same go on, with their tracks and their open events."""
        for plan in plans.values():
            self._prepare(plan.recognition)
        with self._changing:
            if self._stop.is_set():
                return
            self.destinations.apply(site)
            self.site, self.dispatcher.page_url, earlier = site, site.site.watch.url, self.cameras
            self.cameras = {name: camera for name, camera in earlier.items() if camera.plan == plans.get(name)}
            for name, camera in self.cameras.items():
                camera.recorder.mode = site.site.record_of(name)
                if _own_part(site.site, name) != _own_part(camera.site.site, name):
                    camera.site = site
            self._end([camera for name, camera in earlier.items() if name not in self.cameras], plans)
            new = {
                name: Camera(name, plans[name], site, self._shared, earlier.get(name))
                for name in plans - self.cameras.keys()
            }
            self.cameras = {name: (self.cameras | new)[name] for name in plans}
            for camera in new.values():
                camera.start()

    def _end(self, cameras: list[Camera], plans: Plans) -> None:
        _stop_reading(cameras)
        for camera in cameras:
            camera.close()
            self._upkeep.save(camera)
            if camera.name not in plans:
                self._upkeep.retire(camera)

    def _prepare(self, config: RecognitionConfig | None) -> None:
        if config and config.fingerprint not in self._prepared:
            FrameOptions.of(config, Mask(), guards_objects=False).prepare()
            self._prepared.add(config.fingerprint)

    def _monitor(self) -> None:
        for second in takewhile(lambda _: not self._stop.wait(1), count(1)):
            if second % _TRIM_S == 0:
                housekeeping.return_free_memory()
            self.editor.reload()
            broker = self.destinations.broker
            for camera in self.cameras.values():
                camera.tick()
                if broker:
                    broker.report(camera.name, camera.health()["state"])

    def _maintain(self) -> None:
        while not self._stop.wait(1):
            with self._changing:
                self._upkeep.run_once(list(self.cameras.values()), self.site.site.watch)


def _stop_reading(cameras: Iterable[Camera]) -> None:
    readers, until_s = [reader for camera in cameras for reader in camera.readers], time.monotonic() + _STOP_WITHIN_S
    for reader in readers:
        reader.stop()
    for reader in readers:
        reader.join(max(until_s - time.monotonic(), 0))


def _own_part(site: Site, name: str) -> tuple[Any, ...]:
    return site.cameras[name], site.watch, site.priority, site.search


def _fixed_part(site: Site) -> dict[str, Any]:
    """What is read only at the start, by its key."""
    watch = {f"watch.{key}": getattr(site.watch, key) for key in ("state", "database", "clips", "models")}
    return watch | {"timezone": site.timezone}
