"""The parts of a picture that a network is shown."""

from itertools import pairwise

import cv2
import numpy as np

from oddsight.analysers.frames import Window, shrunk
from oddsight.core.frame import Size
from oddsight.geometry import boxes

_SMALLEST_REGION_PX = 48
"""In the small picture."""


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


def pictures(tracked_frames: Window, region: np.ndarray, size: Size) -> np.ndarray:
    """RGB, of shape (frames, height, width, 3)."""
    return np.stack(
        [cv2.cvtColor(shrunk(cut(one.frame.bgr(), region), size), cv2.COLOR_BGR2RGB) for one in tracked_frames]
    )
