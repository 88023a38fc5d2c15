"""Collisions: in traffic, something stops harder than brakes can, stays, and looks like a crash."""

from dataclasses import dataclass
from statistics import fmean

import numpy as np

from oddsight.analysers import questions
from oddsight.analysers.frames import TrackedFrame
from oddsight.analysers.involvement import tracks_in
from oddsight.analysers.questions import PictureClassifier
from oddsight.analysers.scene.abrupt_stops import AbruptStops, Stop
from oddsight.analysers.scene.look_budget import LookBudget
from oddsight.analysers.scene.observing import observed
from oddsight.analysers.scene.recent_view import RecentView
from oddsight.analysers.scene.settings import COLLISIONS
from oddsight.core.observations import Observation
from oddsight.geometry import boxes


@dataclass(eq=False)
class _Suspicion:
    stops: list[Stop]
    seen_s: float
    is_judged: bool = False


class CollisionFinder:
    def __init__(self, classifier: PictureClassifier) -> None:
        self._classifier, self._budget, self._stops = classifier, LookBudget(), AbruptStops()
        self._suspicions: list[_Suspicion] = []
        self._checked_s = self._traffic_s = -np.inf

    def update(self, now: TrackedFrame, recent: RecentView) -> list[Observation]:
        if now.objects.vehicles.has_track.any():
            self._traffic_s = now.t
        has_traffic = now.t - self._traffic_s < COLLISIONS.traffic_memory_s
        if not (has_traffic and now.moving) or now.t - self._checked_s < COLLISIONS.check_every_s:
            return []
        self._checked_s = now.t
        self._suspicions = [one for one in self._suspicions if now.t - one.seen_s < COLLISIONS.expiry_s]
        observations = []
        for stop in self._stops.find(recent, now) if len(recent.frames) > 2 else []:
            suspicion = self._suspicion_of(stop, now.t)
            if len(suspicion.stops) >= COLLISIONS.repeats and not suspicion.is_judged and self._budget.take(now.t):
                suspicion.is_judged = True
                observations += self._judge(suspicion.stops, now)
        return observations

    def _suspicion_of(self, stop: Stop, t: float) -> _Suspicion:
        for suspicion in self._suspicions:
            if boxes.iou(stop.box[None], suspicion.stops[-1].box[None]) > COLLISIONS.same_iou:
                suspicion.stops, suspicion.seen_s = [*suspicion.stops[1 - COLLISIONS.repeats :], stop], t
                return suspicion
        self._suspicions.append(_Suspicion([stop], t))
        return self._suspicions[-1]

    def _judge(self, stops: list[Stop], now: TrackedFrame) -> list[Observation]:
        box = stops[-1].box
        embeddings = (self._classifier.embedding(now, box, reach) for reach in COLLISIONS.reaches)
        log_odds = fmean(self._classifier.log_odds(one, questions.CRASH) for one in embeddings)
        log_odds -= COLLISIONS.even_log_odds
        if log_odds < 0:
            return []
        return observed(
            "collision", min(stop.t for stop in stops), now.t, box, log_odds, tracks_in(box, now.people, now.objects)
        )
