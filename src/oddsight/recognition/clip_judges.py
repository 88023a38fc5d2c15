"""What X-CLIP makes of a clip: by the phrases that it matches, by a trained head, or by both."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from oddsight.formats.model_folder import read_model
from oddsight.networks.recognisers import Encoders, embedded
from oddsight.recognition import reel

SIZE, FRAMES = (224, 224), 8
FIGHT_HEAD = Path(__file__).with_name("fight")
_EVERYDAY = (
    "people walking", "people standing and talking", "people shopping", "an empty room", "people sitting",
    "a security camera view of a street", "a person working",
)  # fmt: skip
_OTHER_DOINGS = ("hugging", "shaking hands", "dancing", "people running", "waiting in line")
_FIGHTS = (
    "people fighting", "punching person (boxing)", "a violent street fight", "a person kicking another person",
    "wrestling", "slapping", "a brawl on a security camera", "a person attacking another person",
)  # fmt: skip
_FIRES = (
    "a fire", "flames and smoke", "a building on fire", "something burning with flames",
    "a fire on a security camera", "extinguishing fire", "an explosion",
)  # fmt: skip
_NOT_FIRES = (
    "people fighting", "a lamp", "car headlights at night", "sunlight through a window", "a sunset",
    "a person in orange clothes", "a television screen", "a house", "a garden", "a shop", "a car park", "a corridor",
    "a dark room", "a sign", "a timestamp on a black and white security camera picture",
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
class ClipJudge:
    """Its log-odds are `slope` times the lead of its phrases over their rivals, plus a head's, plus `bias`."""

    encoders: Encoders
    phrases: tuple[str, ...]
    rivals: tuple[str, ...]
    slope: float
    bias: float
    head: np.ndarray | None = None

    @property
    def texts(self) -> np.ndarray:
        return embedded(self.encoders.clips.name, self.phrases + self.rivals)

    def log_odds(self, window: reel.Window, region: np.ndarray) -> float:
        return self.read(*encoded(self.encoders, shown(window, region), self.texts))

    def read(self, features: np.ndarray, logits: np.ndarray) -> float:
        ours, theirs = (np.logaddexp.reduce(part) for part in np.split(logits, [len(self.phrases)]))
        return float(self.slope * (ours - theirs) + self.bias + (0 if self.head is None else self.head @ features))


def shown(window: reel.Window, region: np.ndarray) -> np.ndarray:
    return reel.pictures(reel.evenly(window, min(len(window), FRAMES)), region, SIZE)


def frame_order(frames: int) -> np.ndarray:
    return np.arange(FRAMES) * frames // FRAMES


def encoded(encoders: Encoders, rgb: np.ndarray, texts: np.ndarray | None = None) -> list[np.ndarray]:
    """The clip's features, and a logit for each text."""
    texts = np.ones((1, 512), np.float32) if texts is None else texts
    return [output.copy() for output in encoders.clips.loaded.parts["encoder"](rgb, frame_order(len(rgb)), texts)]


def fight_judge(encoders: Encoders) -> ClipJudge:
    facts, arrays = read_model(FIGHT_HEAD)
    side = np.where(np.array(facts["classes"]) == "fight", 1, -1)
    head, bias = side @ arrays["weights"], float(side @ arrays["bias"])
    return ClipJudge(encoders, _FIGHTS, _EVERYDAY + _OTHER_DOINGS, 0.4, 0.7 * bias, 0.7 * head)


def fire_judge(encoders: Encoders) -> ClipJudge:
    """One CCTV picture in a hundred leads by more than 1."""
    return ClipJudge(encoders, _FIRES, _EVERYDAY + _NOT_FIRES, 1.5, -1.5)


def lying_judge(encoders: Encoders) -> ClipJudge:
    return ClipJudge(encoders, _LYING, _NOT_LYING, 1.0, 0.0)


def phrase_judge(encoders: Encoders, phrase: str) -> ClipJudge:
    return ClipJudge(encoders, (phrase,), _EVERYDAY + _OTHER_DOINGS + ("people fighting",), 1.5, -1.0)
