"""The last seconds of a view in grey, and what it showed before them."""

from collections import deque
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from oddsight.analysers.frames import TrackedFrame, shrunk
from oddsight.analysers.scene.settings import RECENT
from oddsight.core.frame import Size, scaled_to_area


@dataclass(eq=False)
class GreyFrame:
    t: float
    source: np.ndarray
    size: Size
    flow_back: np.ndarray | None = None
    """To the frame before, once it has been needed."""

    @cached_property
    def grey(self) -> np.ndarray:
        return cv2.GaussianBlur(shrunk(self.source, self.size), (3, 3), 0)


class RecentView:
    def __init__(self, size: Size) -> None:
        self.size = scaled_to_area(size, RECENT.area_px)
        self.scale = self.size[1] / size[1]
        self.frames: deque[GreyFrame] = deque()
        self._earlier: deque[GreyFrame] = deque(maxlen=RECENT.earlier_count)
        self._usual: np.ndarray | None = None

    def add(self, now: TrackedFrame) -> None:
        frames = self.frames
        frames.append(GreyFrame(now.t, now.frame.grey() if now.grey is None else now.grey, self.size))
        while frames[0].t < now.t - RECENT.length_s and len(frames) > 3:
            frames.popleft()
        if not self._earlier or frames[0].t - self._earlier[-1].t >= RECENT.earlier_step_s:
            self._earlier.append(frames[0])
            self._usual = None

    @property
    def usual(self) -> np.ndarray:
        """The median of some earlier pictures, which leaves out what only passed."""
        if self._usual is None:
            self._usual = median_of([one.grey for one in self._earlier])
        return self._usual

    def last(self, span_s: float) -> list[GreyFrame]:
        """At least two, if there are that many."""
        frames = list(self.frames)
        return frames[-max(sum(one.t >= frames[-1].t - span_s for one in frames), 2) :]


def median_of(pictures: list[np.ndarray]) -> np.ndarray:
    """A bubble sort of whole pictures, which takes a twentieth of the time of NumPy's sort of each pixel."""
    for last in reversed(range(len(pictures) // 2, len(pictures))):
        for index in range(last):
            pair = pictures[index : index + 2]
            pictures[index : index + 2] = cv2.min(*pair), cv2.max(*pair)
    return pictures[len(pictures) // 2]
