"""Reports each thing that has come into the scene or gone from it. `SceneAlerts` decides which of them alert."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from oddsight.analysers import questions
from oddsight.analysers.frames import TrackedFrame
from oddsight.analysers.questions import PictureClassifier
from oddsight.analysers.scene.background import Background, Change
from oddsight.analysers.scene.look_budget import LookBudget
from oddsight.analysers.scene.observing import observed
from oddsight.analysers.scene.recent_people import RecentPeople, shares_at_hand, shares_beside
from oddsight.analysers.scene.settings import OBJECTS
from oddsight.core.frame import Frame
from oddsight.core.observations import Observation
from oddsight.geometry import boxes


@dataclass(eq=False)
class _Pending:
    change: Change
    first_s: float
    seen_s: float
    track: int | None
    was_handled: bool
    is_announced: bool = False
    is_a_person: bool = False


class ObjectChanges:
    """A change is reported unconfirmed at once, and confirmed if it stays and looks like an object."""

    def __init__(self, background: Background, classifier: PictureClassifier | None) -> None:
        self._background, self._classifier, self._budget = background, classifier, LookBudget()
        self._pending: list[_Pending] = []
        self._people = RecentPeople(OBJECTS.people_memory_s)

    def update(self, now: TrackedFrame, changes: Sequence[Change]) -> list[Observation]:
        self._people.add(now)
        self._pending = [one for one in self._pending if now.t - one.seen_s < OBJECTS.expiry_s]
        observations = []
        for change in changes:
            if boxes.total_covered(change.box[None], now.people.boxes)[0] > OBJECTS.hidden_share:
                continue
            if change.direction == "vanished" and not change.was_scenery:  # Whoever stood in the first frame has left.
                self._background.absorb(change)
                continue
            pending = self._pending_for(change, now)
            is_known = change.was_scenery or change.direction == "appeared"
            if is_known and not pending.is_announced and now.t > pending.first_s:
                pending.is_announced = True
                observations.append(replace(_observation(pending, now.t, 0.0), confirmed=False))
            waited_s = now.t - pending.first_s
            if waited_s >= (OBJECTS.person_kept_s if pending.is_a_person else OBJECTS.judged_after_s):
                observations += self._judge(pending, now)
        return observations

    def finish(self, last: TrackedFrame) -> list[Observation]:
        """The next file begins with a new background, so what is still there must be judged now."""
        latest_s = self._people.frames[-1][0]
        present = [one for one in self._pending if one.seen_s == latest_s and one.is_announced]
        return [observation for pending in present for observation in self._judge(pending, last)]

    def _pending_for(self, change: Change, now: TrackedFrame) -> _Pending:
        for pending in self._pending:
            if boxes.iou(change.box[None], pending.change.box[None]) > OBJECTS.same_iou:
                first = pending.change
                pending.change, pending.seen_s = (
                    replace(change, since_s=first.since_s, came_with_light=first.came_with_light),
                    now.t,
                )
                return pending
        handler = self._last_near(change, shares_at_hand)
        track = self._last_near(change, shares_beside) if handler is None else handler
        self._pending.append(_Pending(change, now.t, now.t, track, handler is not None))
        return self._pending[-1]

    def _last_near(self, change: Change, shares_near: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> int | None:
        for t, people in reversed(self._people.frames):
            shares = shares_near(change.box, people.boxes) * people.has_track
            if t <= change.since_s and shares.any():
                return int(people.ids[shares.argmax()])
        return None

    def _judge(self, pending: _Pending, now: TrackedFrame) -> list[Observation]:
        change, observations = pending.change, []
        in_vehicle = boxes.total_covered(change.box[None], now.objects.vehicles.boxes)[0] > OBJECTS.hidden_share
        may_be_object = change.direction != "altered"
        if self._classifier and may_be_object and not (in_vehicle or pending.is_a_person):
            if not self._budget.take(now.t):
                return []
            shown = now
            if change.direction == "vanished":
                shown = TrackedFrame(Frame.of_picture(change.before))
            box = change.box * shown.frame.size[1] / now.frame.size[1]
            embedding = self._classifier.embedding(shown, box, OBJECTS.reach)
            log_odds = self._classifier.log_odds(embedding, questions.OBJECT) - OBJECTS.even_log_odds
            log_odds -= OBJECTS.relit_penalty * change.came_with_light
            if log_odds > 0:
                observations.append(_observation(pending, now.t, log_odds))
            elif change.direction == "appeared" and self._classifier.log_odds(embedding, questions.PERSON) > 0:
                # What they leave behind must be compared with the scene as it was without them.
                pending.is_a_person = True
                return []
        self._background.absorb(change)
        self._pending.remove(pending)
        return observations


def _observation(pending: _Pending, t: float, log_odds: float) -> Observation:
    change = pending.change
    (observation,) = observed("change", change.since_s, t, change.box, log_odds)
    return replace(
        observation,
        signal=change.direction,
        track=pending.track,
        was_handled=pending.was_handled,
        before_s=change.before_s,
        before=change.before,
    )
