"""The one protocol of all analysers: frames and tracks in, observations out."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar

import numpy as np
import polars as pl

from oddsight.analysers.frames import TrackedFrame
from oddsight.core.observations import Observation
from oddsight.core.settings import ALERTS_PER_DAY
from oddsight.core.tracks import Clip, Recording, Tracks

if TYPE_CHECKING:
    from oddsight.analysers.actions.config import RecognitionConfig
    from oddsight.analysers.trajectory import Forecaster, Model
    from oddsight.core.site import Camera, Site

Memory = dict[str, np.ndarray]
PICTURES = ".pictures"
"""The end of the name of an array that may show someone. Under a privacy mode it is not stored."""
_NO_TRACKS = pl.DataFrame()
_UNKNOWN = Recording((Clip("", "", np.zeros(1)),), (0.0,), _NO_TRACKS)


@dataclass(frozen=True)
class Context:
    """What an analyser may know. One that `uses_frames` has its results cached, so it gets only
    `recognition`, `guards_objects` and the size of the picture.
    """

    recording: Recording = _UNKNOWN
    """For its camera, clips and ground. Its rows come in chunks."""
    site: Site | None = None
    models: Sequence[Model] = ()
    """Those of what is normal for this camera."""
    forecaster: Forecaster | None = None
    alerts_per_day: float = ALERTS_PER_DAY
    recognition: RecognitionConfig | None = None
    guards_objects: bool = False
    """Whether the camera may have a protected zone."""

    @property
    def camera(self) -> Camera | None:
        """Its entry in the site file."""
        return self.site.cameras.get(self.recording.camera) if self.site else None


@dataclass(frozen=True)
class Chunk:
    """All that is new up to `until_s`. It may be empty."""

    until_s: float
    frames: Sequence[TrackedFrame] = ()
    """For an analyser that `uses_frames`: up to ten a second, each with its people, and with ignored areas masked."""
    tracks: Tracks = field(default_factory=lambda: _NO_TRACKS)
    """For any other: rows sorted by time, without those in ignored areas."""
    is_last: bool = False
    other_view_spans_s: Sequence[tuple[float, float]] = ()
    """When the camera showed, or may have shown, another view than the one that its zones and lines were drawn on."""
    cues: Sequence[Observation] = ()
    """With `tracks`: those of the analysers that use frames, sorted by `end`."""


class Analyser(ABC):
    """Each recording gets a new one. It keeps bounded state, does no I/O, and takes its time from the data."""

    uses_frames: ClassVar[bool] = False
    """If so it runs while the video is decoded, and not at all on track files."""

    def __init__(self, context: Context) -> None:
        self.context = context

    @classmethod
    def applies(cls, context: Context) -> bool:
        """For one that `uses_frames`. If none applies, a scan can use the tracks that another command cached."""
        return True

    @classmethod
    def prepare(cls, context: Context) -> None:
        """Load its networks now. A live camera cannot wait for that when it first needs them."""
        return

    def memory(self) -> Memory:
        """What it has learned of the view, for the camera's next recording. The names are its own."""
        return {}

    def recall(self, memory: Memory) -> None:  # noqa: B027
        """Before the first chunk. It holds the names of all analysers, or none."""

    def reconfigure(self, context: Context) -> None:
        """The site file was edited, or the camera has another model, while it runs."""
        self.context = context

    @abstractmethod
    def update(self, chunk: Chunk) -> list[Observation]:
        """Each observation ends within the chunk. The size of chunks must change no result."""
