"""What the routes work on."""

from concurrent.futures import ThreadPoolExecutor
from typing import Annotated

from fastapi import Depends, Query, Request

from oddsight.archive import saved_searches
from oddsight.archive.background_index import BackgroundIndex
from oddsight.archive.event_media import EventMedia
from oddsight.archive.searching import Searcher
from oddsight.archive.source import Source
from oddsight.events.lifecycle import EventUpdate, Transition
from oddsight.live import housekeeping
from oddsight.live.watcher import Watcher
from oddsight.pipeline.networks import Networks
from oddsight.store.accounts import Accounts
from oddsight.store.sightings import crops_of
from oddsight.web.jobs import Jobs

Name = Annotated[str | None, Query(max_length=300, pattern=r"^[^\x00]*$")]
_VIDEO_THREADS = 4


class Services:
    def __init__(self, source: Source, networks: Networks, watcher: Watcher | None = None) -> None:
        """Without a `watcher`, the app has only what is stored."""
        self.source, self.networks, self.watcher = source, networks, watcher
        self.accounts = watcher.accounts if watcher else Accounts(source.database)
        self.media, self.jobs = EventMedia(source), Jobs()
        # At a low priority, so that nobody's playback delays an alert.
        self.playing = ThreadPoolExecutor(_VIDEO_THREADS, "play", housekeeping.yield_to_analysis)
        self.exporting = ThreadPoolExecutor(1, "export", housekeeping.yield_to_analysis)
        self.searcher = Searcher(source, networks.encoders)
        self.index = BackgroundIndex(source, self.searcher, watcher.is_idle if watcher else None, self._alert_if_sought)

    def _alert_if_sought(self, sighting: int) -> None:
        if self.watcher:
            for event in saved_searches.matches(self.source, self.searcher, sighting):
                jpeg = next(iter(crops_of(self.source.database, sighting)), None)
                self.watcher.dispatcher.submit(EventUpdate(Transition.OPENED, event), jpeg)
                self.watcher.dispatcher.submit(EventUpdate(Transition.ENDED, event))

    def close(self) -> None:
        self.index.stop()
        self.jobs.cancel_all()
        for pool in (self.playing, self.exporting):
            pool.shutdown(cancel_futures=True)


def _services(request: Request) -> Services:
    return request.app.state.services


def _watcher(request: Request) -> Watcher:
    return request.app.state.services.watcher


Serving = Annotated[Services, Depends(_services)]
Watching = Annotated[Watcher, Depends(_watcher)]
