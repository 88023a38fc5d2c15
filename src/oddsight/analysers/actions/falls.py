"""Falls: someone's head drops, and they stay down. The detector often loses them then, so X-CLIP is asked too."""

from dataclasses import dataclass

import numpy as np

from oddsight.analysers import crops, questions
from oddsight.analysers.actions.clip_classifiers import ClipClassifier
from oddsight.analysers.actions.predictions import Kind, Prediction
from oddsight.analysers.actions.scheduling import InferenceScheduler
from oddsight.analysers.actions.settings import FALLS
from oddsight.analysers.frames import FrameBuffer, TrackedFrame
from oddsight.analysers.questions import PictureClassifier
from oddsight.core.pose import LEFT_HIP, LEFT_SHOULDER
from oddsight.core.scene import People
from oddsight.geometry import boxes
from oddsight.networks.outputs import sigmoid

FALL = Kind("fall", "a fall", FALLS.doubt, FALLS.proof, most_people=1, signal="fall")


@dataclass
class _Descent:
    person: int
    stood: np.ndarray
    """Their box before it."""
    stood_s: float
    noticed_s: float
    region: np.ndarray
    track: int | None
    """Their first, which holds their way here. One that begins on the floor is often too short to keep."""
    last_down: np.ndarray | None = None
    """Their box when they were last seen down."""
    checks: int = 0
    checked_s: float = -np.inf
    """The footage's last frame comes twice, and must not count as two looks."""

    @property
    def height_px(self) -> float:
        return float(boxes.heights(self.stood))


class FallRecogniser:
    def __init__(self, lying: ClipClassifier, pictures: PictureClassifier) -> None:
        self.kinds, self._lying, self._pictures = [FALL], lying, pictures
        self.scheduler = InferenceScheduler(0, np.inf, np.inf, None)
        self._descents: dict[int, _Descent] = {}
        self._cleared_s: dict[int, float] = {}

    def update(self, recent: FrameBuffer, ending: bool) -> list[Prediction]:
        now, predictions = recent.now, []
        self._notice(recent)
        for descent in list(self._descents.values()):
            waited_s, index = now.t - descent.noticed_s, _where_now(descent, now)
            if descent.track is None and index is not None and now.people.has_track[index]:
                descent.track = int(now.people.ids[index])
            if waited_s > 0.5 and index is not None and _is_up(descent, now.people, index):
                self._forget(descent, now.t)
            elif waited_s >= (1.0 if ending else FALLS.checks_s[descent.checks]) and now.t > descent.checked_s:
                predictions.append(prediction := self._predict(descent, now, index))
                descent.checks, descent.checked_s = descent.checks + 1, now.t
                is_hopeless = descent.checks > 1 and prediction.probability < FALLS.hopeless_chance
                if is_hopeless or descent.checks == len(FALLS.checks_s):
                    self._forget(descent, now.t)
        return predictions

    def _forget(self, descent: _Descent, t: float) -> None:
        del self._descents[descent.person]
        self._cleared_s = {one: since for one, since in self._cleared_s.items() if t - since < FALLS.sinking_s}
        self._cleared_s[descent.person] = t

    def _notice(self, recent: FrameBuffer) -> None:
        now = recent.now
        if not now.moving:
            return
        window = recent.last(FALLS.sinking_s)
        sudden = next(tracked for tracked in window if tracked.t >= now.t - FALLS.sudden_s)
        suspects = [
            (window[0], _sank(window[0], now, FALLS.sinking_heights)),
            (sudden, _sank(sudden, now, FALLS.sudden_heights)),
        ]
        for before, people in [*suspects, (sudden, _vanished(window[-2:][0], now))]:
            for index, person in enumerate(before.people.ids.tolist()):
                if person not in people or person in self._descents:
                    continue
                box = before.people.boxes[index]
                width, height = boxes.sizes(box)
                is_news = before.t >= self._cleared_s.get(person, -np.inf) - FALLS.sudden_s
                if is_news and height >= FALLS.smallest_px and width < FALLS.upright_shape * height:
                    region = crops.square(boxes.centres(box), 1.8 * height, now.frame.size)
                    track = person if before.people.has_track[index] else None
                    self._descents[person] = _Descent(person, box, before.t, now.t, region, track)

    def _predict(self, descent: _Descent, now: TrackedFrame, index: int | None) -> Prediction:
        """`index` is theirs among the people in view, or None if they are lost."""
        height_px, drop = descent.height_px, 0.0
        if index is not None:
            box = now.people.boxes[index]
            drop = float(box[1] - descent.stood[1]) / height_px
        elif descent.last_down is not None:
            box = descent.last_down
        else:
            box = descent.stood + height_px * np.array([-0.5, 0.35, 0.5, 0.25])
        view = crops.square(boxes.centres(box), max(1.25 * boxes.sizes(box).max(), height_px), now.frame.size)
        if index is None:
            log_odds = 1.2 * self._lying.log_odds([now], view) - 3 * max(1 - height_px / FALLS.clear_px, 0)
            if log_odds > 0 and descent.last_down is None and self._shows_nobody_down(now, view):
                log_odds = FALLS.nobody_down_log_odds
        else:
            # The shape of a box that the picture's side cuts off says nothing.
            is_whole = _is_clear_of_sides(box, now.frame.size[0])
            # Of someone behind a counter, the box holds half. A bend lowers the head by most of that.
            stood_whole = boxes.sizes(descent.stood)[0] < FALLS.whole_body_shape * height_px
            is_heaped = is_whole and stood_whole and _is_heaped(drop, now.people, index)
            is_down = is_heaped or _is_flat(box, now.people.joints[index], is_whole)
            descent.last_down = box if is_down else None
            log_odds = min(8 * (drop - FALLS.down_heights), 1.5) + (1.2 if is_down else -3)
            log_odds += 0.5 * self._lying.log_odds([now], view) if log_odds > -1 else 0
        return Prediction(
            FALL.name, float(sigmoid(log_odds)), view, descent.stood_s, drop, descent.person, descent.track
        )

    def _shows_nobody_down(self, now: TrackedFrame, view: np.ndarray) -> bool:
        """Someone who was never seen down may only be hidden, so a second network has a veto."""

        def lying_log_odds(reach: float) -> float:
            return self._pictures.log_odds(self._pictures.embedding(now, view, reach=reach), questions.LYING)

        is_empty = lying_log_odds(1) < FALLS.nobody_down_log_odds
        return is_empty and lying_log_odds(FALLS.wider_reach) < FALLS.wider_log_odds


def _sank(before: TrackedFrame, now: TrackedFrame, least_heights: float) -> list[int]:
    ids, then, here = np.intersect1d(before.people.ids, now.people.ids, return_indices=True)
    stood = before.people.boxes[then]
    return ids[now.people.boxes[here, 1] - stood[:, 1] > least_heights * boxes.heights(stood)].tolist()


def _vanished(before: TrackedFrame, now: TrackedFrame) -> list[int]:
    """In the open: not behind someone, and not out of the picture's side. A quick fall can leave no other trace."""
    corners, width = before.people.boxes, now.frame.size[0]
    alone = boxes.covered(corners, now.people.boxes[np.isin(now.people.ids, before.people.ids)]).sum(axis=1) < 0.1
    inside = (
        (corners[:, 0] > 0.03 * width) & (corners[:, 2] < 0.97 * width) & (boxes.heights(corners) >= FALLS.clear_px)
    )
    return before.people.ids[alone & inside & ~np.isin(before.people.ids, now.people.ids)].tolist()


def _is_clear_of_sides(box: np.ndarray, frame_width_px: int) -> bool:
    return bool(box[0] > 0.01 * frame_width_px and box[2] < 0.99 * frame_width_px)


def _is_flat(box: np.ndarray, joints: np.ndarray, is_whole: bool) -> bool:
    across, down = (joints[LEFT_HIP : LEFT_HIP + 2] - joints[LEFT_SHOULDER : LEFT_SHOULDER + 2]).mean(axis=0)
    width, height = boxes.sizes(box)
    is_leaning = np.degrees(np.arctan2(abs(across), down)) > FALLS.flat_trunk_deg
    if is_leaning:
        return bool(width > FALLS.leaning_shape * height)
    return bool(is_whole and width > FALLS.flat_shape * height)


def _is_heaped(drop_heights: float, people: People, index: int) -> bool:
    """Someone who lies toward the camera has a square box too, with the head lower than in any crouch."""
    box = people.boxes[index]
    width, height = boxes.sizes(box)
    # Behind someone else, a box may be only the head and shoulders of a person who bends.
    is_hidden = boxes.total_covered(box[None], np.delete(people.boxes, index, axis=0))[0] > 0
    return bool(drop_heights > FALLS.heaped_heights and width > height and not is_hidden)


def _where_now(descent: _Descent, now: TrackedFrame) -> int | None:
    """The same track, or else one that the tracker has begun there since."""
    people = now.people
    near = boxes.covered(people.boxes, descent.region[None])[:, 0] * (people.ids > descent.person) > 0.7
    fitting = np.flatnonzero(((people.ids == descent.person) | near) & (people.unseen_s < now.t - descent.noticed_s))
    return int(fitting[np.argmin(people.ids[fitting])]) if len(fitting) else None


def _is_up(descent: _Descent, people: People, index: int) -> bool:
    width, height = boxes.sizes(people.boxes[index])
    return bool(people.unseen_s[index] < 0.2 and height > 0.8 * descent.height_px and width < 0.6 * height)
