"""Who was in view over the last while, and what was within their reach."""

from collections import deque

import numpy as np

from oddsight.analysers.frames import TrackedFrame
from oddsight.analysers.scene.settings import OBJECTS
from oddsight.core.scene import People
from oddsight.geometry import boxes


class RecentPeople:
    def __init__(self, length_s: float) -> None:
        self._length_s = length_s
        self.frames: deque[tuple[float, People]] = deque()
        """With their times. The first is at least `length_s` old, if any is."""

    def add(self, now: TrackedFrame) -> None:
        self.frames.append((now.t, now.people))
        while len(self.frames) > 1 and self.frames[1][0] <= now.t - self._length_s:
            self.frames.popleft()


def shares_beside(box: np.ndarray, people: np.ndarray) -> np.ndarray:
    """How much of the box is beside them, for each person's box."""
    reaches = boxes.from_centres(boxes.centres(people), boxes.heights(people)[:, None] * OBJECTS.reach_heights)
    return boxes.covered(box[None], reaches)[0]


def shares_at_hand(box: np.ndarray, people: np.ndarray) -> np.ndarray:
    """The same for the shorter reach within which they may be holding it."""
    sizes = boxes.sizes(people) + boxes.heights(people)[:, None] * OBJECTS.hand_reach_heights
    return boxes.covered(box[None], boxes.from_centres(boxes.centres(people), sizes))[0]
