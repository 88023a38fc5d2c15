"""A scan's result as a source: its store, and the videos that it was made from."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import sqlalchemy as sa

from oddsight.analysers.actions.config import RecognitionConfig
from oddsight.archive.indexing import gather_sightings
from oddsight.archive.source import CameraFacts, FootageFile, Source
from oddsight.core.errors import InputError
from oddsight.core.frame import Size
from oddsight.core.site import Camera, Phrase, Search
from oddsight.formats.own_files import is_scan_store
from oddsight.formats.time_zones import zone_named
from oddsight.networks.recognisers import Encoders
from oddsight.pipeline.models import load_models
from oddsight.recording.viewport import Viewport
from oddsight.store.database import Database
from oddsight.store.rows import LOCAL_NODE, SCAN_FACTS
from oddsight.store.scan_store import STORE_FILE
from oddsight.store.schema import switches, videos


class ScanSource(Source):
    moved_advice = "Put it back, or scan it again into this folder from where it is now. Verdicts are kept"

    def __init__(self, folder: Path) -> None:
        facts = None
        if is_scan_store(folder / STORE_FILE):
            database = Database(folder / STORE_FILE)
            with database.reading() as connection:
                facts = connection.scalar(sa.select(switches.c.value).filter_by(name=SCAN_FACTS))
        if facts is None:
            raise InputError(
                f"{folder}: it holds no result of this release's `scan`; scan into it, or give a site file"
            )
        super().__init__(folder, database, LOCAL_NODE, zone_named(facts["timezone"]))
        self._facts = facts

    @property
    def search_settings(self) -> Search:
        return Search(**self._facts.get("search", {}))

    def why_no_crops(self) -> str | None:
        with self.database.reading() as connection:
            has_video = any(connection.scalars(sa.select(videos.c.paths)).all())
        return super().why_no_crops() if has_video else "this is a scan of track files, with no footage behind it"

    def gather(self, progress: Callable[[float], None]) -> None:
        gather_sightings(self, progress)

    def files(self, camera: str, since_s: float, until_s: float) -> list[FootageFile]:
        query = sa.select(videos).filter_by(camera=camera).where(videos.c.start_s <= until_s, videos.c.end_s > since_s)
        with self.database.reading() as connection:
            rows = connection.execute(query.order_by(videos.c.start_s)).all()
        return [
            FootageFile(
                tuple(self.folder / path for path in row.paths),
                row.origin_s,
                row.start_s,
                row.end_s,
                row.fps,
                row.bytes,
            )
            for row in rows
        ]

    def facts(self, camera: str, size: Size | None = None) -> CameraFacts:
        own = self._facts["cameras"].get(camera, {})
        outlines = [(name, np.array(points)) for name, points in own.get("outlines", ())]
        size = tuple(own["size"]) if own.get("size") else None
        plan = None
        if size and (placing := own.get("plan")):
            plan = Viewport(size, np.array(placing["origin"]), np.array(placing["scale"]), placing["on_plan"])
        return CameraFacts(self._facts["privacy"], outlines, size, plan, Camera(**own.get("rules", {})))

    def recognition(self, camera: str, encoders: Encoders) -> RecognitionConfig | None:
        if not (sought := self._facts["cameras"].get(camera, {}).get("recognition")):
            return None
        _, config = load_models([Path(folder) for folder in self._facts["taught"]], {}, encoders, recognition=True)
        assert config
        return replace(
            config, built_in=tuple(sought["kinds"]), phrases=tuple(Phrase(**one) for one in sought["phrases"])
        )
