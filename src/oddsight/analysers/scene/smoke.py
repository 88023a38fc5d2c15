"""Smoke, and a blast or a sudden flame: a large part of the view keeps changing, and nobody tracked explains it."""

from dataclasses import replace

import cv2
import numpy as np

from oddsight.analysers import crops, questions
from oddsight.analysers.frames import TrackedFrame
from oddsight.analysers.questions import PictureClassifier
from oddsight.analysers.scene.look_budget import LookBudget
from oddsight.analysers.scene.observing import observed
from oddsight.analysers.scene.recent_view import RecentView
from oddsight.analysers.scene.settings import SMOKE
from oddsight.core.observations import Observation


class SmokeFinder:
    def __init__(self, classifier: PictureClassifier) -> None:
        self._classifier, self._budget = classifier, LookBudget()
        self._checked_s = self._looked_s = -np.inf
        self._false_share = 0.0
        """Of the picture, in the last cue that was no smoke."""
        self._looks: list[tuple[float, float]] = []
        """The first and the last of those in a row that showed smoke: when, and the log-odds."""
        self._is_confirmed = False

    def update(self, now: TrackedFrame, recent: RecentView) -> list[Observation]:
        t = now.t
        if t - self._checked_s < (SMOKE.follow_s if self._is_confirmed else SMOKE.check_every_s):
            return []
        if t - self._looked_s > SMOKE.expiry_s:
            self._looks, self._is_confirmed = [], False
        if not (now.moving or self._looks):
            return []
        self._checked_s = t
        share, box, is_flash = _largest_cloud(now, recent)
        false_share = self._false_share * np.exp((self._looked_s - t) / SMOKE.cue_memory_s)
        if share < max(
            SMOKE.least_share, 0 if self._looks else min(SMOKE.stronger_cue * false_share, SMOKE.always_share)
        ):
            return []
        if not (self._looks or self._budget.take(t)):
            return []
        self._looked_s = t
        embedding = self._classifier.embedding(now, box, SMOKE.reach)
        smoke, blast = (self._classifier.log_odds(embedding, one) for one in (questions.SMOKE, questions.BLAST))
        log_odds = max(smoke, blast if is_flash else -np.inf) - SMOKE.even_log_odds
        if log_odds < 0:
            self._false_share, self._looks, self._is_confirmed = share, [], False
            return []
        self._looks = [*self._looks[:1], (t, log_odds)]
        self._is_confirmed = len(self._looks) > 1
        if not self._is_confirmed:
            return []
        start_s = self._looks[0][0]
        if is_flash and blast > smoke:
            # Where the fire itself is recognised too, that names the event.
            return [
                replace(one, is_cue=False, signal="blast", rank=1)
                for one in observed("fire", start_s, t, box, log_odds)
            ]
        return observed("smoke", start_s, t, box, log_odds)


def _largest_cloud(now: TrackedFrame, recent: RecentView) -> tuple[float, np.ndarray, bool]:
    """Its share of the picture, its box in source pixels, and whether it has flared up."""
    usual, frames = recent.usual, recent.last(SMOKE.lasting_s)
    before, grey = frames[0].grey, frames[-1].grey
    lasting = cv2.min(cv2.absdiff(before, usual), cv2.absdiff(grey, usual))
    cloud = (cv2.blur(lasting, (5, 5)) > SMOKE.changed_levels).view(np.uint8)
    for box in np.concatenate([now.people.boxes, now.objects.vehicles.boxes]):
        crops.cut(cloud, crops.enlarged(box, SMOKE.margins, now.frame.size) * recent.scale)[:] = 0
    cloud = cv2.morphologyEx(cloud, cv2.MORPH_OPEN, np.ones((7, 7), np.uint8))
    count, labels, stats, _ = cv2.connectedComponentsWithStats(cloud)
    if count == 1:
        return 0.0, np.zeros(4), False
    label = 1 + int(stats[1:, cv2.CC_STAT_AREA].argmax())
    (x, y, width, height, area_px), mask = stats[label].tolist(), labels == label
    is_billowing = cv2.absdiff(before, grey)[mask].mean() > SMOKE.billowing_levels
    brightest = np.max([one.grey[mask] for one in frames], axis=0)
    is_flash = (
        np.mean((brightest > SMOKE.flash_level) & (brightest - SMOKE.flash_rise_levels > usual[mask]))
        > SMOKE.flash_share
    )
    box = np.array([x, y, x + width, y + height]) / recent.scale
    return is_billowing * area_px / cloud.size, box, bool(is_flash)
