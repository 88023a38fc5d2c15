"""Frames as analysers get them: with the people in view, and with optical flow on request."""

import threading
from collections import deque
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any

import cv2
import numpy as np

from oddsight.core.frame import Frame, Size, scaled_to_area
from oddsight.core.scene import Objects, People

STEP_S = 0.095
"""Analysers get at most ten frames a second."""
_SMALL_AREA_PX = 160 * 120


@dataclass(eq=False)
class TrackedFrame:
    frame: Frame
    people: People = field(default_factory=People)
    moving: bool = True
    grey: np.ndarray | None = None
    """At any scale, if it is at hand."""
    objects: Objects = field(default_factory=Objects)
    is_late: bool = False
    """Live recognition has fallen behind, so the frame is only remembered for the windows of later ones."""
    _flow: tuple[float, np.ndarray] | None = None

    @property
    def t(self) -> float:
        return self.frame.t

    @cached_property
    def small(self) -> np.ndarray:
        size = np.maximum(scaled_to_area(self.frame.size, _SMALL_AREA_PX), 32)
        return shrunk(self.frame.grey() if self.grey is None else self.grey, (int(size[0]), int(size[1])))

    def flow_since(self, before: TrackedFrame) -> np.ndarray:
        """In pixels of `small` a second, without the camera's own shake."""
        if self._flow is None or self._flow[0] != before.t:
            flow = dense_flow(before.small, self.small)
            some = np.sort(flow[::8, ::8].reshape(-1, 2), axis=0)
            flow = cv2.subtract(flow, (*some[len(some) // 2].tolist(), 0, 0))
            self._flow = before.t, flow / np.float32(self.t - before.t)
        return self._flow[1]


Window = list[TrackedFrame]


class FrameBuffer:
    def __init__(self, length_s: float) -> None:
        self._length_s = length_s
        self._frames: deque[TrackedFrame] = deque()

    def __len__(self) -> int:
        return len(self._frames)

    @property
    def step_s(self) -> float:
        """The time between the last two frames."""
        return self._frames[-1].t - self._frames[-2].t if len(self._frames) > 1 else 0.0

    def wants(self, t: float) -> bool:
        return not self._frames or t - self._frames[-1].t >= STEP_S

    def add(self, tracked: TrackedFrame) -> None:
        self._frames.append(tracked)
        while self._frames[0].t < tracked.t - self._length_s and len(self._frames) > 3:
            self._frames.popleft()

    @property
    def now(self) -> TrackedFrame:
        return self._frames[-1]

    def last(self, span_s: float) -> Window:
        """At a low frame rate it reaches further back, so as to show some motion."""
        window = [tracked for tracked in self._frames if tracked.t >= self.now.t - span_s - STEP_S / 2]
        return window if len(window) >= 3 else list(self._frames)[-3:]


def dense_flow(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    return _flow_finder(threading.get_ident(), before.shape).calc(before, after, None)


@lru_cache(64)
def _flow_finder(thread: int, shape: tuple[int, ...]) -> Any:
    """It keeps buffers and settings that fit one size of picture."""
    return cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)


def shrunk(picture: np.ndarray, size: Size) -> np.ndarray:
    """Halving is far quicker than averaging areas of any other size."""
    while picture.shape[1] >= 2 * size[0] and picture.shape[0] >= 2 * size[1]:
        picture = cv2.resize(picture, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return cv2.resize(picture, size, interpolation=cv2.INTER_LINEAR if picture.shape[1] > size[0] else cv2.INTER_CUBIC)
