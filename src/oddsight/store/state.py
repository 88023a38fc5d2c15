"""Where a site keeps things: its state folder, its store and its clips."""

import uuid
from functools import cached_property

from oddsight.formats.atomic import staged_file
from oddsight.formats.site_file import SiteFile
from oddsight.store.database import Database
from oddsight.store.rows import LOCAL_NODE
from oddsight.store.secrets import expanded, state_folder


class State:
    def __init__(self, site: SiteFile) -> None:
        watch, beside = site.site.watch, site.path.absolute().parent
        self.folder = state_folder(site)
        self.clips = beside / watch.clips.expanduser() if watch.clips else self.folder / "clips"
        self.recordings = self.folder / "recordings"
        self._place = expanded(watch.database, site, "watch.database") if watch.database else self.folder / "store.db"

    @property
    def exists(self) -> bool:
        return isinstance(self._place, str) or self._place.is_file()

    def create(self) -> None:
        for folder in (self.folder, self.clips):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        for name in ("clips", "normal", "recordings"):  # The state folder may be older, and open to others.
            (self.folder / name).mkdir(exist_ok=True)
            (self.folder / name).chmod(0o700)

    @cached_property
    def database(self) -> Database:
        return Database(self._place)

    @cached_property
    def node(self) -> str:
        """A SQLite store has one writer, and stays whole when it is moved. Machines that share a server differ."""
        if not isinstance(self._place, str):
            return LOCAL_NODE
        if not (path := self.folder / "node").is_file():
            with staged_file(path) as staging:
                staging.write_text(uuid.uuid4().hex)
        return path.read_text().strip()
