"""A person who lies on the ground, whether or not they were seen to fall, and whether or not they have a track."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from oddsight.analysers import questions
from oddsight.analysers.frames import TrackedFrame
from oddsight.analysers.involvement import tracks_in
from oddsight.analysers.questions import PictureClassifier
from oddsight.analysers.scene.background import Change
from oddsight.analysers.scene.look_budget import LookBudget
from oddsight.analysers.scene.observing import observed
from oddsight.analysers.scene.recent_people import RecentPeople
from oddsight.analysers.scene.settings import PEOPLE_DOWN
from oddsight.core.observations import Observation
from oddsight.geometry import boxes


@dataclass(eq=False)
class _Suspect:
    """Someone, or something, at rest."""

    box: np.ndarray
    since_s: float
    seen_s: float
    uprightness: float
    """From 0 for a wide box or for no person's, to 1 for that of someone who stands."""
    looked_s: float = -np.inf
    log_odds: list[float] = field(default_factory=list)
    """Of its looks so far."""
    tracks: list[int] = field(default_factory=list)

    @property
    def is_cleared(self) -> bool:
        return sum(self.log_odds) < PEOPLE_DOWN.hopeless_log_odds or (
            len(self.log_odds) == len(PEOPLE_DOWN.reaches) and not self.is_down
        )

    @property
    def is_undecided(self) -> bool:
        return bool(self.log_odds) and not (self.is_down or self.is_cleared)

    @property
    def is_down(self) -> bool:
        return len(self.log_odds) > 1 and sum(self.log_odds) >= PEOPLE_DOWN.proof


class PeopleDown:
    def __init__(self, classifier: PictureClassifier) -> None:
        self._classifier, self._budget = classifier, LookBudget()
        self._suspects: list[_Suspect] = []
        self._people = RecentPeople(PEOPLE_DOWN.stood_s)
        self._walkers: set[int] = set()
        """Those who have walked to where they are, and kept their height."""

    def update(self, now: TrackedFrame, changes: Sequence[Change]) -> list[Observation]:
        """About once a second, with the changes that are at rest."""
        for box, since_s, uprightness in (*self._still_people(now), *_unexplained(changes, now)):
            self._note(box, since_s, uprightness, now.t)
        self._suspects = [one for one in self._suspects if now.t - one.seen_s < PEOPLE_DOWN.expiry_s]
        present = [one for one in self._suspects if (one.seen_s == now.t or one.is_undecided) and not one.is_cleared]
        observations = []
        for suspect in sorted(present, key=lambda one: (not one.log_odds, one.uprightness == 1, -boxes.areas(one.box))):
            if not suspect.is_down:
                self._look_at(suspect, now)
            elif now.t - suspect.looked_s > PEOPLE_DOWN.again_s and self._budget.take(now.t, PEOPLE_DOWN.spare_looks):
                self._look_again(suspect, now)
            if suspect.is_down:
                suspect.tracks = suspect.tracks or tracks_in(suspect.box, now.people, now.objects)[:1]
                found = observed("fall", suspect.since_s, now.t, suspect.box, np.mean(suspect.log_odds), suspect.tracks)
                lying_s = now.t - suspect.since_s
                observations += [
                    replace(one, signal="lying", grows=True, measured=lying_s, usual=0, unit="seconds") for one in found
                ]
        return observations

    def _still_people(self, now: TrackedFrame) -> Iterator[tuple[np.ndarray, float, float]]:
        """Each one's box, since when it has been there, and its uprightness."""
        self._people.add(now)
        self._walkers &= set(now.people.ids.tolist())
        earlier = [one for one in self._people.frames if one[0] <= now.t - PEOPLE_DOWN.still_s]
        if not earlier:
            return
        since_s, before = earlier[-1]
        is_still = boxes.iou(now.people.boxes, before.boxes).max(axis=1, initial=0) > PEOPLE_DOWN.still_iou
        for person, box in zip(now.people.ids[is_still].tolist(), now.people.boxes[is_still], strict=True):
            if not (_uprightness(box) == 1 and self._has_only_stood(person, box)):
                yield box, since_s, _uprightness(box)

    def _has_only_stood(self, person: int, box: np.ndarray) -> bool:
        """From above, someone who lies has an upright box too. But it was of another shape before, or is new."""
        earlier = np.concatenate([people.boxes[people.ids == person] for _, people in self._people.frames])
        has_kept_height = (
            np.abs(np.log(boxes.heights(earlier) / boxes.heights(box))) < PEOPLE_DOWN.same_height_log_ratio
        )
        has_walked = boxes.iou(earlier[:1], box[None])[0, 0] < PEOPLE_DOWN.same_iou
        if not has_kept_height.all():
            self._walkers.discard(person)
        elif has_walked:
            self._walkers.add(person)
        return person in self._walkers

    def _note(self, box: np.ndarray, since_s: float, uprightness: float, t: float) -> None:
        if boxes.sizes(box).max() < PEOPLE_DOWN.least_px:
            return
        for suspect in self._suspects:
            # Whoever is down stays so while they stir. Anyone else is judged again in a new posture.
            same_iou = PEOPLE_DOWN.same_iou if suspect.is_cleared else PEOPLE_DOWN.stirring_iou
            if boxes.iou(box[None], suspect.box[None]) > same_iou:
                suspect.seen_s, suspect.box = t, suspect.box if suspect.is_cleared else box
                return
        self._suspects.append(_Suspect(box, since_s, t, uprightness))

    def _look_at(self, suspect: _Suspect, now: TrackedFrame) -> None:
        spare = PEOPLE_DOWN.spare_looks if suspect.uprightness == 1 else 0
        if suspect.log_odds or self._budget.take(now.t, spare):
            log_odds = self._lying_log_odds(suspect, now, PEOPLE_DOWN.reaches[len(suspect.log_odds)])
            log_odds -= suspect.uprightness * PEOPLE_DOWN.upright_penalty
            suspect.log_odds.append(min(log_odds, PEOPLE_DOWN.most_log_odds))

    def _look_again(self, suspect: _Suspect, now: TrackedFrame) -> None:
        """They may have got up on the spot, or someone else may stand there now."""
        if (log_odds := self._lying_log_odds(suspect, now, PEOPLE_DOWN.reaches[0])) < PEOPLE_DOWN.hopeless_log_odds:
            suspect.log_odds = [log_odds]

    def _lying_log_odds(self, suspect: _Suspect, now: TrackedFrame, reach: float) -> float:
        suspect.looked_s = now.t
        return self._classifier.log_odds(self._classifier.embedding(now, suspect.box, reach), questions.LYING)


def _uprightness(box: np.ndarray) -> float:
    width, height = boxes.sizes(box)
    return float(np.interp(width / height, PEOPLE_DOWN.upright_shapes, (1, 0)))


def _unexplained(changes: Sequence[Change], now: TrackedFrame) -> Iterator[tuple[np.ndarray, float, float]]:
    """The detector often loses whoever lies down. What is left of them is a change in the scene."""
    for change in changes:
        in_vehicle = boxes.total_covered(change.box[None], now.objects.vehicles.boxes)[0] > PEOPLE_DOWN.explained_share
        in_person = boxes.total_covered(change.box[None], now.people.boxes)[0] > PEOPLE_DOWN.explained_share
        if change.direction != "vanished" and not (in_vehicle or in_person):
            yield change.box, change.since_s, 0.0
