"""What each spot of the picture usually shows. A poster of a gun or a rug like a body is there all the time."""

from collections import deque

import cv2
import numpy as np

from oddsight.analysers import crops
from oddsight.analysers.actions.settings import CONFIRMATION
from oddsight.analysers.frames import TrackedFrame


class UsualView:
    def __init__(self) -> None:
        self._pictures: deque[tuple[float, np.ndarray]] = deque()

    def add(self, tracked: TrackedFrame) -> None:
        if not self._pictures or tracked.t - self._pictures[-1][0] >= CONFIRMATION.usual_every_s:
            self._pictures.append((tracked.t, tracked.small))
        while self._pictures[0][0] < tracked.t - CONFIRMATION.usual_kept_s:
            self._pictures.popleft()

    def shows_nothing_new(self, now: TrackedFrame, region: np.ndarray, since_s: float) -> bool:
        """Whether the region looks just as it did at some time before `since_s`."""
        before_s = min(since_s, now.t - CONFIRMATION.usual_before_s)
        small_region = region * now.small.shape[1] / now.frame.size[0] + (-2, -2, 2, 2)
        pixels = crops.cut(now.small, small_region)
        return any(
            cv2.blur(cv2.absdiff(pixels, crops.cut(picture, small_region)), (3, 3)).max()
            < CONFIRMATION.usual_change_levels
            for t, picture in self._pictures
            if t < before_s
        )
