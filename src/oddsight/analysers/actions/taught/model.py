"""A taught recogniser in use. Its correction rules follow Poirier 2023, and its class priority Di Maio et al. 2024."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from oddsight.analysers import crops
from oddsight.analysers.actions import clip_classifiers, objects
from oddsight.analysers.actions.predictions import Kind, Prediction
from oddsight.analysers.actions.taught import views
from oddsight.analysers.actions.taught.settings import AT_USE, Teaching, teaching
from oddsight.analysers.frames import Window
from oddsight.core.errors import InputError
from oddsight.formats.model_folder import read_model
from oddsight.networks import runtime
from oddsight.networks.recognisers import Encoders

_KEY_OBJECTS = ("fire", "firearm")


@dataclass(frozen=True)
class ClipScores:
    chances: np.ndarray
    """For each class."""
    region: np.ndarray


def softmax(logits: np.ndarray) -> np.ndarray:
    return np.exp(logits - np.logaddexp.reduce(logits, axis=-1, keepdims=True))


class Taught:
    def __init__(self, folder: Path, changes: dict[str, Any], encoders: Encoders) -> None:
        """`changes` replace the settings that it was taught with."""
        facts, arrays = read_model(folder)
        if "classes" not in facts:
            raise InputError(f"{folder}: this model knows what is normal, not classes; `oddsight teach` makes those")
        if fixed := set(changes) - set(AT_USE):
            raise InputError(f"--set {min(fixed)}: after teaching, only {', '.join(AT_USE)} can change")
        try:
            self.method = str(facts["method"])
            self.learned = list(facts["classes"])
            self.settings: Teaching = teaching(self.method, facts["settings"] | changes)
            self.head = (arrays["weights"], arrays["bias"]) if self.method == "xclip" else None
            queries = arrays["queries"] if self.method == "owlvit" else None
        except (KeyError, TypeError) as error:
            raise InputError(f"{folder}: the model is damaged ({error!r:.100})") from error
        self.folder = folder
        self.encoders = encoders
        recipe = "networks:taught" if queries is None else "fine_tuning:tuned_heads"
        self.network = runtime.Pretrained(
            str(folder.absolute()), f"oddsight.analysers.actions.taught.{recipe}", encoders.device
        )
        self.objects: objects.ObjectDetector | None = None
        if queries is not None:
            self.objects = objects.ObjectDetector(encoders, tuple(self.learned), (self.network, queries))
        elif self.settings.parallel != "off":
            tuned = Taught(Path(self.settings.objects), {}, encoders).objects if self.settings.objects else None
            self.objects = tuned or objects.ObjectDetector(encoders, _KEY_OBJECTS)
        # Where an object alone may raise its class, the clip network need not know that class.
        adding = self.objects.names if self.objects and self.settings.parallel == "miss-nothing" else ()
        self.classes = list(dict.fromkeys([*self.learned, *adding]))
        self.normal = self.settings.normal_among(self.classes)
        self.by_priority = list(dict.fromkeys([*self.settings.priority, *self.anomalous, *self.normal]))

    @property
    def anomalous(self) -> list[str]:
        return [name for name in self.classes if name not in self.normal]

    def kinds(self, first_rank: int) -> list[Kind]:
        subject = "a {}" if self.method == "owlvit" else "{}, as it was taught"
        return [
            Kind(name, subject.format(name.replace("-", " ")), of_people=name != "fire", rank=first_rank + rank)
            for rank, name in enumerate(self.by_priority)
            if name in self.anomalous
        ]

    def logits(self, rgb: np.ndarray) -> np.ndarray:
        if self.head:
            return self.head[0] @ clip_classifiers.encoded(self.encoders, rgb)[0] + self.head[1]
        return self.network.loaded.parts["network"](rgb)[0]

    def scores_of(self, window: Window) -> ClipScores:
        scores = self._classified(window)
        if not self.objects:
            return scores
        middle = window[len(window) // 2]
        cells = self.objects.cells(middle, crops.whole(middle.frame.size), objects.CLOSE_PX)
        found = objects.best_predictions(cells, self.objects.names, middle, self.settings.overlap)
        seen = {prediction.kind: prediction.probability for prediction in found}
        chances = corrected(scores.chances, self.classes, self.normal, seen, self.settings.parallel)
        return ClipScores(chances, scores.region)

    def _classified(self, window: Window) -> ClipScores:
        """By the clip network alone. Of several people, the one whose class has priority stands for the window."""
        regions = views.regions(window, self.settings.crop)
        clips = (views.shown(window, region, self.settings, self.encoders) for region in regions)
        logits = np.array([self.logits(rgb).copy() for rgb in clips])
        if self.settings.crop == "motion":  # Its regions are views of one place.
            logits = logits.mean(axis=0, keepdims=True)
        unlearned = len(self.classes) - len(self.learned)
        chances = np.pad(softmax(logits), ((0, 0), (0, unlearned)))
        candidates = [ClipScores(row, region) for row, region in zip(chances, regions, strict=False)]
        return min(candidates, key=self._rank)

    def _rank(self, scores: ClipScores) -> tuple[int, float]:
        likeliest = self.classes[scores.chances.argmax()]
        return self.by_priority.index(likeliest), -scores.chances.max()

    def predictions(self, window: Window) -> list[Prediction]:
        scores = self.scores_of(window)
        return [
            Prediction(name, chance, scores.region, window[0].t)
            for name, chance in zip(self.classes, scores.chances.tolist(), strict=True)
            if name in self.anomalous
        ]


def corrected(
    chances: np.ndarray, classes: list[str], normal: list[str], seen: dict[str, float], mode: str
) -> np.ndarray:
    """The chances of a clip's classes, given the chance that the object of some classes was `seen`.

    With `miss-nothing`, a seen object moves chance from the normal classes to its own. With `few-false-alarms`, an
    object that is not seen moves its class's chance to the normal ones.
    """
    chances = chances.copy()
    is_normal = np.isin(classes, normal)
    for name, chance in seen.items():
        if name in classes and is_normal.any():
            index = classes.index(name)
            if mode == "miss-nothing":
                chances[index] += chance * chances[is_normal].sum()
                chances[is_normal] *= 1 - chance
            else:
                chances[is_normal] += (1 - chance) * chances[index] / is_normal.sum()
                chances[index] *= chance
    return chances
