"""When and where to look for something that people do, such as fighting."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from oddsight.analysers import crops
from oddsight.analysers.actions.clip_classifiers import ClipClassifier
from oddsight.analysers.actions.predictions import Kind, Prediction
from oddsight.analysers.actions.scheduling import InferenceScheduler
from oddsight.analysers.actions.settings import ACTIVITIES
from oddsight.analysers.frames import FrameBuffer, TrackedFrame, Window
from oddsight.core.scene import People
from oddsight.geometry import boxes
from oddsight.networks.outputs import logit, sigmoid

FIGHT = Kind("fight", "a fight", ACTIVITIES.fight_doubt, ACTIVITIES.fight_proof, last_proof=ACTIVITIES.fight_last_proof)
PeopleCounter = Callable[[TrackedFrame, np.ndarray], int]
WindowClassifier = Callable[[Window], list[Prediction]]


class ActivityRecogniser:
    def __init__(
        self,
        kinds: list[Kind],
        classifier: WindowClassifier,
        span_s: float,
        steady_s: float | None,
        *,
        count_people: PeopleCounter | None = None,
    ) -> None:
        """`count_people` is for an action that needs two. Its cue is better, so its sweep is slower."""
        self.kinds, self._classifier, self._span_s = kinds, classifier, span_s
        self._count_people = count_people
        needs_two = self._needs_two = count_people is not None
        self._steady = steady_s is not None
        sweep_s = ACTIVITIES.fight_sweep_s if needs_two else ACTIVITIES.sweep_s
        self.scheduler = InferenceScheduler(ACTIVITIES.least_agitation, sweep_s, ACTIVITIES.follow_s, steady_s)
        self._begun_s: float | None = None

    def update(self, recent: FrameBuffer, ending: bool) -> list[Prediction]:
        t, scheduler = recent.now.t, self.scheduler
        self._begun_s = t if self._begun_s is None else self._begun_s
        if t - self._begun_s < (1 if self._steady else ACTIVITIES.shortest_share) * self._span_s and not ending:
            return []
        window = recent.last(self._span_s)
        peopled = any(len(tracked.people.ids) for tracked in window) or not self._needs_two
        if not (self._steady or scheduler.suspicious or any(tracked.moving for tracked in window)):
            return []
        is_due = (peopled or self._steady or scheduler.suspicious) and scheduler.is_due(t, ending)
        if is_due or (scheduler.wants_cue(t) and scheduler.accepts_cue(t, self._cue(window))):
            return self._predict(window)
        return []

    def _predict(self, window: Window) -> list[Prediction]:
        predictions = self._classifier(window)
        if self._count_people is None or self._steady or max(len(tracked.people.ids) for tracked in window) != 1:
            return predictions
        # Someone who falls alone looks like half a fight. But the tracker may take two who grapple for one.
        (prediction,) = predictions
        chance = float(sigmoid(logit(prediction.probability) - ACTIVITIES.alone_penalty))
        is_alone = chance > 0.5 and self._count_people(window[-1], prediction.box) == 1
        return [replace(prediction, probability=chance, verified=not is_alone)]

    def _cue(self, window: Window) -> float:
        later = crops.evenly(window, 4)[1:]
        if self._needs_two and not any(len(one.people.ids) or len(one.objects.vehicles.ids) for one in later):
            # The detector loses people who are locked together, or too close to the camera.
            return ACTIVITIES.unexplained_weight * float(crops.agitation(window).max())
        if self._needs_two and not all(_entangled(tracked.people, window[0].people) for tracked in later):
            return 0.0
        return float(crops.agitation(window).max())


def _entangled(people: People, before: People) -> bool:
    """Two within reach of each other, or a box too wide for one who stands, and not simply walking on."""
    (width, height), centres = boxes.sizes(people.boxes).T, boxes.centres(people.boxes)
    near = (np.linalg.norm(centres[:, None] - centres, axis=2) < ACTIVITIES.within_reach_heights * height).sum(
        axis=0
    ) > 1
    return bool((_staying(people, before) & (near | (width > ACTIVITIES.grappling_shape * height))).any())


def _staying(people: People, before: People) -> np.ndarray:
    """For each. Whoever is new counts as staying."""
    _, here, then = np.intersect1d(people.ids, before.ids, return_indices=True)
    moved_px = np.hypot(*boxes.centres(people.boxes[here] - before.boxes[then]).T)
    staying = np.ones(len(people.ids), bool)
    staying[here] = moved_px < ACTIVITIES.staying_heights * boxes.heights(people.boxes[here])
    return staying


def busiest_regions(window: Window, agitation: np.ndarray) -> list[np.ndarray]:
    """Around the spot whose motion changes most: a wider view, and a closer one."""
    size = window[0].frame.size
    wide = crops.region_of(agitation, size)
    return (
        [wide, crops.square(boxes.centres(wide), ACTIVITIES.closer_share * boxes.sizes(wide).min(), size)]
        if len(window) > 2
        else [wide]
    )


def classify_busiest_region(kind: Kind, classifier: ClipClassifier, window: Window) -> list[Prediction]:
    regions = busiest_regions(window, crops.agitation(window))
    return [Prediction(kind.name, float(sigmoid(_mean_log_odds(classifier, window, regions))), regions[0], window[0].t)]


def _mean_log_odds(classifier: ClipClassifier, window: Window, regions: list[np.ndarray]) -> float:
    first = classifier.log_odds(window, regions[0])
    others = regions[1:] if first > ACTIVITIES.plainly_not else []
    return float(np.mean([first, *(classifier.log_odds(window, region) for region in others)]))


def classify_fight(classifier: ClipClassifier, screens: bool, window: Window) -> list[Prediction]:
    """The busiest spot is often a passer-by close to the camera, so in doubt the busiest people get a view too.

    If it `screens`, two frames first rule out most false cues, at a quarter of the cost.
    """
    agitation = crops.agitation(window)
    regions = busiest_regions(window, agitation)
    region = regions[0]
    if screens:
        log_odds = classifier.log_odds([window[len(window) // 4], window[3 * len(window) // 4]], region)
        if log_odds < ACTIVITIES.screen_log_odds:
            return [Prediction(FIGHT.name, float(sigmoid(log_odds)), region, window[0].t)]
    log_odds = _mean_log_odds(classifier, window, regions)
    is_doubtful = ACTIVITIES.doubtful_log_odds[0] < log_odds < ACTIVITIES.doubtful_log_odds[1]
    if is_doubtful and (people := _busiest_people(window, agitation)) is not None:
        log_odds, region = max(
            (log_odds, region), (classifier.log_odds(window, people), people), key=lambda one: one[0]
        )
    if len(window) > 2:  # People who hardly move are not fighting, whatever it looks like.
        calm = np.log(max(float(agitation.max()), 1e-3) / ACTIVITIES.fighting_agitation)
        log_odds += np.clip(ACTIVITIES.calm_slope * calm, -1, 0)
    if _is_fleeing(window):
        log_odds -= ACTIVITIES.fleeing_penalty
    return [Prediction(FIGHT.name, float(sigmoid(log_odds)), region, window[0].t)]


def _is_fleeing(window: Window) -> bool:
    """A crowd that flees looks like a brawl. Tracks break as it does, so each half of the window is tried too."""
    first, middle, last = (tracked.people for tracked in crops.evenly(window, 3))
    for before, after in ((first, last), (first, middle), (middle, last)):
        leaving, followed = (~_staying(after, before)).sum(), np.isin(after.ids, before.ids).sum()
        if leaving >= max(ACTIVITIES.fleeing_people, followed / 2):
            return True
    return False


def _busiest_people(window: Window, agitation: np.ndarray) -> np.ndarray | None:
    """A square around the most agitated person for their size, and whoever is within their reach."""
    size, best, busiest = window[0].frame.size, 0.0, None
    for corners in (tracked.people.boxes for tracked in crops.evenly(window, 4)[1:]):
        for box, height in zip(corners, boxes.heights(corners), strict=True):
            near = corners[np.hypot(*boxes.centres(corners - box).T) < ACTIVITIES.within_reach_heights * height]
            busyness = crops.cut(agitation, box * len(agitation) / size[1]).mean() * min(len(near), 2) / height**0.5
            if busyness > best:
                best, busiest = busyness, np.r_[near[:, :2].min(axis=0), near[:, 2:].max(axis=0)]
    if busiest is None:
        return None
    return crops.square(boxes.centres(busiest), ACTIVITIES.people_view_reach * boxes.sizes(busiest).max(), size)
