"""The people and other objects in one frame, as the tracker hands them to the analysers."""

from dataclasses import dataclass, field

import numpy as np

from oddsight.core.frame import CYCLES, LABELS, VEHICLES
from oddsight.core.pose import JOINTS

_TRAFFIC = [LABELS.index(label) for label in (*CYCLES, *VEHICLES)]


@dataclass(frozen=True, slots=True)
class People:
    """Those in view in one frame, whether or not they have moved."""

    ids: np.ndarray = field(default_factory=lambda: np.empty(0, int))
    boxes: np.ndarray = field(default_factory=lambda: np.empty((0, 4)))
    joints: np.ndarray = field(default_factory=lambda: np.empty((0, JOINTS, 2)))
    """In source pixels; NaN where unseen."""
    unseen_s: np.ndarray = field(default_factory=lambda: np.empty(0))
    """How long ago each was last known to be there."""
    has_track: np.ndarray = field(default_factory=lambda: np.empty(0, bool))
    """Whether each has rows in the track table. What may be a statue has none."""


@dataclass(frozen=True, slots=True)
class Objects:
    """The vehicles, cycles and bags in one frame, and whatever moves and has no class."""

    ids: np.ndarray = field(default_factory=lambda: np.empty(0, int))
    boxes: np.ndarray = field(default_factory=lambda: np.empty((0, 4)))
    labels: np.ndarray = field(default_factory=lambda: np.empty(0, int))
    """Indices into `LABELS`, or `NO_CLASS`."""
    has_track: np.ndarray = field(default_factory=lambda: np.empty(0, bool))

    def __getitem__(self, which: np.ndarray) -> Objects:
        return Objects(self.ids[which], self.boxes[which], self.labels[which], self.has_track[which])

    @property
    def vehicles(self) -> Objects:
        """With the cycles."""
        return self[np.isin(self.labels, _TRAFFIC)]
