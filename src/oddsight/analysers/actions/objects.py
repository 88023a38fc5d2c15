"""Objects by name, with OWL-ViT: firearms on people, and whatever users type."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from oddsight.analysers import crops
from oddsight.analysers.actions.predictions import Kind, Prediction
from oddsight.analysers.actions.scheduling import InferenceScheduler
from oddsight.analysers.actions.settings import OBJECTS
from oddsight.analysers.frames import FrameBuffer, TrackedFrame
from oddsight.core.frame import Size, scaled_to_area
from oddsight.core.pose import LEFT_SHOULDER, LEFT_WRIST
from oddsight.core.scene import People
from oddsight.geometry import boxes
from oddsight.networks import runtime
from oddsight.networks.outputs import logit, sigmoid
from oddsight.networks.recognisers import Encoders, embedded

FIREARM = Kind("firearm", "a firearm on a person", OBJECTS.firearm_doubt, OBJECTS.firearm_proof, most_people=1)
PERSON = "person"
CELL_PX, WHOLE_PX, COARSE_PX, CLOSE_PX = 32, 768, 384, 576
NAMES = {"firearm": ("handgun", "pistol", "rifle", "gun"), "fire": ("flame", "fire")}
_RIVALS = ("mobile phone", "hand", "bag", "umbrella", "bottle", "camera")
Overlap = Literal["iou", "diou"]


@dataclass(frozen=True)
class Cells:
    """What each 32-pixel cell of a picture proposes."""

    boxes: np.ndarray
    chances: dict[str, np.ndarray]
    grid: tuple[int, int]


@dataclass(frozen=True, eq=False)
class ObjectDetector:
    encoders: Encoders
    names: tuple[str, ...]
    tuned: tuple[runtime.Pretrained, np.ndarray] | None = None
    """Heads that `teach` made, and their query for each name."""
    texts: dict[str, str] = field(default_factory=dict)
    """What to ask for, where that is not the name."""

    def _synonyms(self) -> list[tuple[str, ...]]:
        own = [(self.texts[name],) if name in self.texts else NAMES[name] for name in self.names]
        return [*own, (PERSON,), _RIVALS]

    @property
    def queries(self) -> np.ndarray:
        if self.tuned:
            return self.tuned[1]
        return embedded(self.encoders.objects.name, tuple(query(word) for some in self._synonyms() for word in some))

    def read(self, logits: np.ndarray) -> dict[str, np.ndarray]:
        """Log-odds for each name. A weapon or flame that looks more like an everyday thing loses the difference."""
        if self.tuned:
            return dict(zip(self.names, logits.T, strict=True))
        ends = np.cumsum([len(some) for some in self._synonyms()])[:-1]
        *own, person, rival = (part.max(axis=1) for part in np.split(logits, ends, axis=1))
        rival = np.maximum(rival, person)
        leads = [one - np.maximum(rival - one, 0) * (not self.texts) for one in own] + [person + 0.5]
        return {
            name: OBJECTS.slope * (one - OBJECTS.even_logit)
            for name, one in zip((*self.names, PERSON), leads, strict=True)
        }

    def cells(self, tracked: TrackedFrame, region: np.ndarray, side_px: int) -> Cells:
        rgb = shown(tracked, region, side_px)
        parts, grid = self.encoders.objects.loaded.parts, (rgb.shape[1] // CELL_PX, rgb.shape[2] // CELL_PX)
        heads = self.tuned[0].loaded.parts["heads"] if self.tuned else parts["heads"]
        logits, offsets = heads(parts["encoder"](rgb)[0], self.queries)
        shares = sigmoid(offsets + cell_logits(grid))
        corners = boxes.from_centres(shares[:, :2], shares[:, 2:]) * boxes.both_corners(boxes.sizes(region))
        chances = {name: sigmoid(log_odds) for name, log_odds in self.read(logits).items()}
        return Cells(boxes.clipped(corners + boxes.both_corners(region[:2]), tracked.frame.size), chances, grid)


def query(name: str) -> str:
    return f"a photo of {name if name.split()[0] in ('a', 'an', 'the') else f'a {name}'}"


def shown(tracked: TrackedFrame, region: np.ndarray, side_px: int) -> np.ndarray:
    extent: Size = tuple(np.maximum(boxes.sizes(region), 1))
    width, height = (max(round(side / CELL_PX), 2) * CELL_PX for side in scaled_to_area(extent, side_px**2))
    return crops.pictures([tracked], region, (min(width, 3 * side_px), min(height, 3 * side_px)))


def cell_logits(grid: tuple[int, int]) -> np.ndarray:
    """OWL-ViT's boxes are offsets from these: each cell's far corner and its size, as shares of the picture."""
    down, across = (np.indices(grid).reshape(2, -1) + 1) / np.array(grid)[:, None]
    shares = np.column_stack([across, down, np.full((len(down), 2), 1 / np.array(grid[::-1]))])
    return logit(shares).astype(np.float32)


def on_a_person(cells: Cells, people: People, overlap: Overlap = "iou") -> np.ndarray:
    """Which cells' boxes touch someone whom the tracker or OWL-ViT sees; by DIoU, also those that nearly do."""
    seen = cells.boxes[cells.chances[PERSON] > OBJECTS.person_chance] if PERSON in cells.chances else np.empty((0, 4))
    everyone = np.concatenate([people.boxes, seen])
    near = boxes.diou(cells.boxes, everyone) > OBJECTS.near_diou if overlap == "diou" else False
    return np.sum((boxes.iou(cells.boxes, everyone) > 0) | near, axis=1) > 0


def count_people(detector: ObjectDetector, tracked: TrackedFrame, region: np.ndarray) -> int:
    """As OWL-ViT sees them, which does not depend on the tracker."""
    cells = detector.cells(tracked, region, COARSE_PX)
    order = np.argsort(-cells.chances[PERSON])
    people = cells.boxes[order[cells.chances[PERSON][order] > OBJECTS.person_chance]]
    inside = boxes.covered(people, people)
    is_repeat = np.triu(np.maximum(inside, inside.T) > OBJECTS.same_person_share, 1).any(axis=0)
    return int((~is_repeat).sum())


def best_predictions(
    cells: Cells, names: tuple[str, ...], tracked: TrackedFrame, overlap: Overlap | None
) -> list[Prediction]:
    """With an `overlap`, a firearm counts only on a person."""
    predictions = []
    for name in names:
        chances = cells.chances[name]
        if name == FIREARM.name and overlap:
            chances = chances * on_a_person(cells, tracked.people, overlap)
        predictions.append(Prediction(name, float(chances.max()), cells.boxes[chances.argmax()], tracked.t))
    return predictions


class ObjectRecogniser:
    """Sweeps the whole picture. For firearms it also goes from person to person, first to whoever raises an arm."""

    def __init__(self, kinds: list[Kind], classifier: ObjectDetector, steady_s: float | None) -> None:
        self.kinds, self._classifier, self._steady = kinds, classifier, steady_s is not None
        self._searches_people = classifier.names == (FIREARM.name,)
        self._sweep_s = OBJECTS.firearm_sweep_s if self._searches_people else OBJECTS.sweep_s
        self.scheduler = InferenceScheduler(0.0, self._sweep_s, OBJECTS.follow_s, steady_s)
        self._swept_s, self._moved = -np.inf, True
        self._searched_s: dict[int, float] = {}
        self._suspect: int | None = None

    def update(self, recent: FrameBuffer, ending: bool) -> list[Prediction]:
        now, scheduler = recent.now, self.scheduler
        self._moved |= now.moving
        if scheduler.suspicious or self._steady:
            if not scheduler.is_due(now.t, ending):
                return []
            return self._search(now, self._suspect) if self._suspect in now.people.ids else self._sweep(now)
        if self._moved and now.t - self._swept_s >= self._sweep_s:
            return self._sweep(now)
        if self._searches_people and scheduler.wants_cue(now.t) and (person := self._next_person(now)) is not None:
            return self._search(now, person)
        return []

    def _sweep(self, now: TrackedFrame) -> list[Prediction]:
        self._swept_s, self._moved, self._suspect = now.t, False, None
        side_px = CLOSE_PX if self._searches_people and not self._steady else WHOLE_PX
        cells = self._classifier.cells(now, crops.whole(now.frame.size), side_px)
        # A photograph may show no more of a person than an arm.
        still = self._steady and now.t == 0
        return best_predictions(cells, self._classifier.names, now, None if still else "iou")

    def _next_person(self, now: TrackedFrame) -> int | None:
        people, waited_s = now.people, now.t - self.scheduler.ran_s
        self._searched_s = {one: t for one, t in self._searched_s.items() if now.t - t < OBJECTS.search_again_s}
        heights = boxes.heights(people.boxes)
        since_s = np.array([now.t - self._searched_s.get(one, -np.inf) for one in people.ids.tolist()])
        arms = people.joints[:, LEFT_WRIST : LEFT_WRIST + 2] - people.joints[:, LEFT_SHOULDER : LEFT_SHOULDER + 2]
        raised = (arms[..., 1] < OBJECTS.raised_heights * heights[:, None]).any(axis=1)
        aiming = raised & (since_s > OBJECTS.search_every_s) & (waited_s > 1)
        # The taller someone is, the more there is to see, and the sooner their turn comes.
        turn = (since_s > OBJECTS.search_again_s) & (
            waited_s * np.minimum(heights / OBJECTS.clear_person_px, 1) ** 2 > OBJECTS.search_every_s
        )
        worth = heights * (heights >= OBJECTS.smallest_person_px) * (turn + 10 * aiming)
        return int(people.ids[worth.argmax()]) if worth.any() else None

    def _search(self, now: TrackedFrame, person: int | None) -> list[Prediction]:
        assert person is not None
        self._searched_s[person], self._suspect = now.t, person
        box = now.people.boxes[now.people.ids == person][0]
        side_px = boxes.sizes(box).max()
        region = crops.square(boxes.centres(box) - (0, 0.1 * side_px), 1.05 * side_px, now.frame.size)
        for size_px in [CLOSE_PX] if self.scheduler.suspicious else [COARSE_PX, CLOSE_PX]:
            predictions = best_predictions(
                self._classifier.cells(now, region, size_px), self._classifier.names, now, "iou"
            )
            if predictions[0].probability < OBJECTS.closer_view_chance:
                break
        return predictions
