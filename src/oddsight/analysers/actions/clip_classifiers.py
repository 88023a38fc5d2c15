"""What X-CLIP makes of a clip: by the phrases that it matches, or by a trained head."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from oddsight.analysers import crops
from oddsight.analysers.actions.settings import ACTIVITIES, FIRES
from oddsight.analysers.frames import Window
from oddsight.formats.model_folder import read_model
from oddsight.networks.recognisers import Encoders, embedded

SIZE, FRAMES = (224, 224), 8
NO_TEXTS = np.ones((1, 512), np.float32)
FIGHT_HEAD = Path(__file__).with_name("fight")
_EVERYDAY = (
    "people walking", "people standing and talking", "people shopping", "an empty room", "people sitting",
    "a security camera view of a street", "a person working", "hugging", "shaking hands", "dancing", "people running",
    "waiting in line", "people fighting",
)  # fmt: skip
_PLACES = (
    "a street", "a room", "a shop", "a building", "a warehouse", "a car", "a kitchen", "a security camera picture",
    "a night scene", "a field",
)  # fmt: skip
_PLACES_ON_FIRE = tuple(f"{place} with fire and flames" for place in _PLACES)
"""Each place is named with fire and without, so that the kind of place cancels out."""
_NOT_FIRES = (
    "a lamp", "a sunset", "a sign", "a person in orange clothes", "car headlights at night",
    "a timestamp on a black and white security camera picture",
)  # fmt: skip
_LYING = (
    "a person lying on the floor", "a person who has fallen down", "a person lying face down on the ground",
    "an unconscious person lying down",
)  # fmt: skip
_NOT_LYING = (
    "a person standing", "a person walking", "a person sitting on a chair", "a person squatting",
    "a person bending over", "an empty room", "an empty street", "an empty floor", "a person riding a bicycle",
)  # fmt: skip


@dataclass(frozen=True, eq=False)
class ClipClassifier:
    """Its log-odds are `bias` plus a head's, or plus `slope` times the lead of its phrases over their rivals."""

    encoders: Encoders
    phrases: tuple[str, ...]
    rivals: tuple[str, ...]
    slope: float
    bias: float
    head: np.ndarray | None = None
    plain: bool = False
    """Whether the phrases stay as they are. X-CLIP otherwise adapts them to each clip, which suits actions."""

    @property
    def texts(self) -> np.ndarray:
        return embedded(self.encoders.clips.name, self.phrases + self.rivals) if self.phrases else NO_TEXTS

    def log_odds(self, window: Window, region: np.ndarray) -> float:
        return self.read(*encoded(self.encoders, shown(window, region), self.texts))

    def read(self, features: np.ndarray, logits: np.ndarray) -> float:
        if self.head is not None:
            return float(self.head @ features + self.bias)
        if self.plain:
            logits = 100 * (self.texts @ features) / np.linalg.norm(self.texts, axis=1)
        ours, theirs = (np.logaddexp.reduce(part) for part in np.split(logits, [len(self.phrases)]))
        return float(self.slope * (ours - theirs) + self.bias)


def shown(window: Window, region: np.ndarray) -> np.ndarray:
    return crops.pictures(crops.evenly(window, min(len(window), FRAMES)), region, SIZE)


def frame_order(frames: int) -> np.ndarray:
    return np.arange(FRAMES) * frames // FRAMES


def encoded(encoders: Encoders, rgb: np.ndarray, texts: np.ndarray = NO_TEXTS) -> list[np.ndarray]:
    """The clip's features, and a logit for each text."""
    return [output.copy() for output in encoders.clips.loaded.parts["encoder"](rgb, frame_order(len(rgb)), texts)]


def fight_classifier(encoders: Encoders) -> ClipClassifier:
    facts, arrays = read_model(FIGHT_HEAD)
    side = np.where(np.array(facts["classes"]) == "fight", 1, -1)
    return ClipClassifier(encoders, (), (), 0.0, float(side @ arrays["bias"]), side @ arrays["weights"])


def fire_classifier(encoders: Encoders) -> ClipClassifier:
    return ClipClassifier(encoders, _PLACES_ON_FIRE, _PLACES + _NOT_FIRES, FIRES.slope, FIRES.bias, plain=True)


def lying_classifier(encoders: Encoders) -> ClipClassifier:
    return ClipClassifier(encoders, _LYING, _NOT_LYING, 1.0, 0.0)


def phrase_classifier(encoders: Encoders, phrase: str) -> ClipClassifier:
    return ClipClassifier(
        encoders,
        (phrase,),
        tuple(one for one in _EVERYDAY if one != phrase),
        ACTIVITIES.phrase_slope,
        ACTIVITIES.phrase_bias,
    )
