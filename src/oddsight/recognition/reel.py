"""The last seconds of a camera, and the parts of them that networks are shown."""

import threading
from collections import deque
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import Any

import cv2
import numpy as np

from oddsight.core.frame import Frame, Size, scaled_to_area
from oddsight.core.scene import People
from oddsight.geometry import boxes

STEP_S = 0.095
_SMALL_AREA_PX = 160 * 120
_SMALLEST_REGION_PX = 48
"""In the small picture."""


@dataclass(eq=False)
class Moment:
    frame: Frame
    people: People = field(default_factory=People)
    moving: bool = True
    grey: np.ndarray | None = None
    """At any scale, if it is at hand."""
    _flow: tuple[float, np.ndarray] | None = None

    @property
    def t(self) -> float:
        return self.frame.t

    @cached_property
    def small(self) -> np.ndarray:
        size = np.maximum(scaled_to_area(self.frame.size, _SMALL_AREA_PX), 32)
        return shrunk(self.frame.grey() if self.grey is None else self.grey, (int(size[0]), int(size[1])))

    def flow_since(self, before: "Moment") -> np.ndarray:
        """In pixels of `small` a second, without the camera's own shake."""
        if self._flow is None or self._flow[0] != before.t:
            flow = dense_flow(before.small, self.small)
            some = np.sort(flow[::8, ::8].reshape(-1, 2), axis=0)
            flow = cv2.subtract(flow, (*some[len(some) // 2].tolist(), 0, 0))
            self._flow = before.t, flow / np.float32(self.t - before.t)
        return self._flow[1]


Window = list[Moment]


class Reel:
    def __init__(self, length_s: float) -> None:
        self._length_s = length_s
        self._moments: deque[Moment] = deque()

    def wants(self, t: float) -> bool:
        return not self._moments or t - self._moments[-1].t >= STEP_S

    def add(self, moment: Moment) -> None:
        self._moments.append(moment)
        while self._moments[0].t < moment.t - self._length_s and len(self._moments) > 3:
            self._moments.popleft()

    @property
    def now(self) -> Moment:
        return self._moments[-1]

    def last(self, span_s: float) -> Window:
        """At a low frame rate it reaches further back, so as to show some motion."""
        window = [moment for moment in self._moments if moment.t >= self.now.t - span_s - STEP_S / 2]
        return window if len(window) >= 3 else list(self._moments)[-3:]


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


def agitation(window: Window) -> np.ndarray:
    """How much each spot of the small picture changes its motion. Walking changes it little, and blows a lot."""
    flows = [after.flow_since(before) for before, after in pairwise(window)]
    total = np.zeros(window[0].small.shape, np.float32)
    for earlier, later in pairwise(flows):
        total += cv2.magnitude(*cv2.split(later - earlier))
    return cv2.GaussianBlur(total / max(len(flows) - 1, 1), (0, 0), 5)


def region_of(heat: np.ndarray, size: Size) -> np.ndarray:
    """A square around the hottest spot of a small picture, in source pixels."""
    _, highest, _, (x, y) = cv2.minMaxLoc(heat)
    if highest <= 0:
        return whole(size)
    _, labels, spots, _ = cv2.connectedComponentsWithStats((heat >= 0.4 * highest).view(np.uint8))
    left, top, width, height = spots[labels[y, x], :4]
    scale = size[0] / heat.shape[1]
    centre = np.array([left + width / 2, top + height / 2]) * scale
    return square(centre, max(1.4 * max(width, height), _SMALLEST_REGION_PX) * scale, size)


def whole(size: Size) -> np.ndarray:
    return np.array([0, 0, *size], float)


def square(centre: np.ndarray, side_px: float, size: Size) -> np.ndarray:
    side_px = min(side_px, *size)
    corner = np.clip(centre - side_px / 2, 0, np.subtract(size, side_px))
    return np.r_[corner, corner + side_px]


def enlarged(box: np.ndarray, factors: tuple[float, float], size: Size) -> np.ndarray:
    return boxes.clipped(boxes.from_centres(boxes.centres(box), boxes.sizes(box) * factors), size)


def cut(picture: np.ndarray, region: np.ndarray) -> np.ndarray:
    left, top = (int(np.clip(region[axis], 0, picture.shape[1 - axis] - 1)) for axis in (0, 1))
    return picture[top : max(int(region[3]), top + 1), left : max(int(region[2]), left + 1)]


def evenly(window: Window, count: int) -> Window:
    return [window[index] for index in np.linspace(0, len(window) - 1, count).round().astype(int)]


def pictures(moments: Window, region: np.ndarray, size: Size) -> np.ndarray:
    """RGB, of shape (moments, height, width, 3)."""
    return np.stack([cv2.cvtColor(shrunk(cut(one.frame.bgr(), region), size), cv2.COLOR_BGR2RGB) for one in moments])
