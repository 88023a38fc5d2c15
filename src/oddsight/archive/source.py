"""What the review app looks at, whether a scan made it or `watch`."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np

from oddsight.analysers.actions.config import RecognitionConfig
from oddsight.core.frame import Size
from oddsight.core.settings import Privacy
from oddsight.core.site import Camera, Search
from oddsight.core.time_axis import Span
from oddsight.networks.recognisers import Encoders
from oddsight.recording.viewport import Viewport
from oddsight.store.coverage import Layer, covered
from oddsight.store.database import Database, distinct
from oddsight.store.events import Events
from oddsight.store.reviews import Reviews
from oddsight.store.schema import coverage
from oddsight.store.second_masks import Masks


@dataclass(frozen=True)
class FootageFile:
    """Times are on the time axis."""

    paths: tuple[Path, ...]
    """Where it may be. A clip of a track file has none."""
    origin_s: float
    """Of its first frame."""
    start_s: float
    end_s: float
    fps: float | None = None
    """If it has no clock of its own."""
    size_bytes: int | None = None
    """If it must not have changed."""


@dataclass(frozen=True)
class CameraFacts:
    privacy: Privacy
    outlines: list[tuple[str, np.ndarray]]
    """Of zones and lines, in pixels."""
    size: Size | None = None
    """Of the picture that they were drawn on, if that may not be the one that was analysed."""
    plan: Viewport | None = None
    """Where to draw tracks that have no boxes."""
    rules: Camera = field(default_factory=Camera)
    """With its zones and lines."""


class Source(ABC):
    moved_advice: str
    """What to say of a file that is not where it was."""

    def __init__(self, folder: Path, database: Database, node: str, zone: ZoneInfo) -> None:
        self.folder, self.database, self.node, self.zone = folder, database, node, zone
        self.events, self.reviews = Events(database, node), Reviews(database)

    def cameras(self) -> list[str]:
        """Also those that are gone, while anything of theirs is stored."""
        return sorted({*self.events.cameras(), *distinct(self.database, coverage.c.camera)})

    def seconds(self, camera: str, layer: Layer, span_s: Span | None = None) -> Masks:
        with self.database.reading() as connection:
            return covered(connection, camera, layer, span_s)

    def stored_clip(self, event: str) -> Path | None:
        return None

    @property
    @abstractmethod
    def search_settings(self) -> Search: ...

    def keeps_crops(self, camera: str) -> bool:
        return self.search_settings.crops and self.facts(camera).privacy == "none"

    def why_no_crops(self) -> str | None:
        """If no camera has any."""
        if not self.search_settings.crops:
            return "the site file turns crops off"
        cameras = self.cameras()
        return "a privacy mode forbids crops" if cameras and not any(map(self.keeps_crops, cameras)) else None

    def gather(self, progress: Callable[[float], None]) -> None:
        """Make the sightings that are not made as they happen."""
        return

    @abstractmethod
    def files(self, camera: str, since_s: float, until_s: float) -> list[FootageFile]:
        """Those that hold any of that time, by their starts."""

    @abstractmethod
    def facts(self, camera: str, size: Size | None = None) -> CameraFacts:
        """`size` is that of its analysed pictures."""

    @abstractmethod
    def recognition(self, camera: str, encoders: Encoders) -> RecognitionConfig | None:
        """What it looks for."""
