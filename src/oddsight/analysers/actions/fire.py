"""When and where to look for fire: at whatever flickers, and now and then at the whole picture."""

from itertools import pairwise

import cv2
import numpy as np

from oddsight.analysers import crops
from oddsight.analysers.actions.clip_classifiers import ClipClassifier
from oddsight.analysers.actions.predictions import Kind, Prediction
from oddsight.analysers.actions.scheduling import InferenceScheduler
from oddsight.analysers.actions.settings import FIRES
from oddsight.analysers.frames import FrameBuffer, TrackedFrame, Window, shrunk
from oddsight.geometry import boxes
from oddsight.networks.outputs import sigmoid

FIRE = Kind("fire", "fire", FIRES.doubt, FIRES.proof, of_people=False)


class FireRecogniser:
    def __init__(self, classifier: ClipClassifier, steady_s: float | None) -> None:
        self.kinds, self._classifier, self._steady = [FIRE], classifier, steady_s is not None
        self.scheduler = InferenceScheduler(FIRES.least_flicker, FIRES.sweep_s, FIRES.follow_s, steady_s)
        self._region: np.ndarray | None = None
        """The likeliest one when the network last ran."""
        self._moved = True
        self._flickers: list[tuple[float, np.ndarray]] = []
        """From the last times that the network ran."""

    def update(self, recent: FrameBuffer, ending: bool) -> list[Prediction]:
        now, scheduler = recent.now, self.scheduler
        self._moved |= now.moving
        may_have_changed = self._moved or now.t - scheduler.ran_s >= FIRES.still_sweep_s
        is_due = (may_have_changed or scheduler.suspicious or self._steady) and scheduler.is_due(now.t, ending)
        if not (is_due or (scheduler.wants_cue(now.t) and now.moving)):
            return []
        window = recent.last(FIRES.span_s)
        heat = flicker(window)
        if not (is_due or scheduler.accepts_cue(now.t, float(heat.max()))):
            return []
        regions = self._regions(window, heat, is_due)
        log_odds = [self._classifier.log_odds([now], region) for region in regions]
        self._moved = False
        self._region = regions[int(np.argmax(log_odds))]
        verified = self._steady or self._keeps_flickering(now, heat, self._region)
        return [Prediction(FIRE.name, float(sigmoid(max(log_odds))), self._region, now.t, verified=verified)]

    def _keeps_flickering(self, now: TrackedFrame, heat: np.ndarray, region: np.ndarray) -> bool:
        """The second look. A lamp does not flicker, and the gleam of traffic on a wet road does not stay."""
        self._flickers = [(t, one) for t, one in self._flickers if now.t - t <= FIRES.flicker_memory_s]
        earlier = [one for t, one in self._flickers if now.t - t >= FIRES.flicker_apart_s]
        self._flickers.append((now.t, heat))
        small_region = region * heat.shape[1] / now.frame.size[0]
        return any(crops.cut(np.minimum(heat, one), small_region).max() > FIRES.least_flicker for one in earlier)

    def _regions(self, window: Window, heat: np.ndarray, is_due: bool) -> list[np.ndarray]:
        """What flickers most, and with it the suspected region or else the whole picture."""
        size = window[-1].frame.size
        regions = [crops.region_of(heat, size)] if heat.max() > FIRES.least_flicker else []
        if self.scheduler.suspicious and self._region is not None and not self._steady:
            if not any(boxes.iou(self._region[None], one[None]) > FIRES.same_region_iou for one in regions):
                regions.insert(0, self._region)
        elif is_due:
            regions.append(crops.whole(size))
            if self._steady and len(window) == 1:
                regions.append(_warmest_region(window[0]))
        return regions


def flicker(window: Window) -> np.ndarray:
    """How much each spot that could be a flame swings to and fro, apart from the people in it."""
    swing = np.zeros(window[0].small.shape, np.float32)
    steps = [cv2.subtract(after.small, before.small, dtype=cv2.CV_32F) for before, after in pairwise(window)]
    for earlier, later in pairwise(steps):
        swing += cv2.sqrt(np.maximum(-earlier * later, 0))
    swing *= np.clip(window[-1].small / np.float32(80) - 1, 0, 1) / max(len(steps) - 1, 1)
    scale = window[0].small.shape[1] / window[0].frame.size[0]
    for tracked in crops.evenly(window, 3):
        for box in tracked.people.boxes:
            crops.cut(swing, scale * crops.enlarged(box, (1.5, 1.1), tracked.frame.size))[:] = 0
    heat = cv2.GaussianBlur(swing, (0, 0), 2.5)
    if heat.max() <= FIRES.least_flicker:
        return heat
    return cv2.GaussianBlur(swing * _flame_like(window[-1]), (0, 0), 2.5)


def _warmest_region(tracked: TrackedFrame) -> np.ndarray:
    """A still does not flicker, so its colours must say where to look more closely."""
    size = tracked.frame.size
    blue, _, red = cv2.split(shrunk(tracked.frame.bgr(), tracked.small.shape[::-1]).astype(np.float32))
    warmth = cv2.GaussianBlur(np.maximum(red - 170, 0) * np.clip(red - blue + 20, 0, 100), (0, 0), 4)
    return crops.square(np.array(cv2.minMaxLoc(warmth)[3]) * size[0] / red.shape[1], 0.55 * min(size), size)


def _flame_like(tracked: TrackedFrame) -> np.ndarray:
    """Near something orange, or a solid white, as flames are in infrared. A clock's digits are neither."""
    blue, green, red = cv2.split(shrunk(tracked.frame.bgr(), tracked.small.shape[::-1]).astype(np.int16))
    solid = cv2.erode((tracked.small > 225).view(np.uint8), np.ones((4, 4)))
    return cv2.dilate(solid | ((red > 150) & (red - blue > 45) & (red >= green)), np.ones((7, 7)))
