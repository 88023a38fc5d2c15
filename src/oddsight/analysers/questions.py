"""What SigLIP is asked about a part of the picture."""

from dataclasses import dataclass

import numpy as np

from oddsight.analysers import crops
from oddsight.analysers.frames import TrackedFrame
from oddsight.geometry import boxes
from oddsight.networks.recognisers import Encoders, embedded

_SIZE, _LEAST_SIDE_PX, _LEAST_ASPECT = (224, 224), 56, 0.65


@dataclass(frozen=True)
class Question:
    """Its log-odds are those of the phrases for it against their rivals."""

    phrases: tuple[str, ...]
    rivals: tuple[str, ...]


def _photos(*subjects: str, template: str = "a photo of {}.") -> tuple[str, ...]:
    return tuple(map(template.format, subjects))


_PEOPLE = (
    "a person standing", "a person walking", "a person sitting on a chair", "a person sitting on the floor",
    "a person squatting", "a person bending over", "a person at a counter", "a group of people", "a person's head",
    "people standing in a shop", "a crowd of people", "customers", "people standing and talking",
    "a man standing in a room", "a man walking on a street",
)  # fmt: skip
_VEHICLES = ("a car", "a van", "a bus", "a person riding a motorcycle", "a cyclist")
_PLACES = (
    "an empty street", "an empty floor", "a room", "a shop", "a wall", "a door", "trees", "a lawn", "a building",
    "the sky", "a street at night", "an office",
)  # fmt: skip
_LIGHTS = ("a shadow", "a patch of sunlight", "a bright lamp", "car headlights", "a reflection on a wet road")
_SCREENS = ("a television screen", "a timestamp")
_THINGS = (
    "a bag", "a backpack", "a suitcase", "a box", "a parcel", "a book", "a painting", "a vase", "a bottle", "a laptop",
    "an object", "a rubbish bag",
)  # fmt: skip
_CRASHES = (
    "a car crash", "a traffic accident", "a motorcycle accident", "an overturned car", "two cars colliding",
    "a motorcycle lying on its side on the road after a crash", "a damaged car with debris on the road",
)  # fmt: skip
_TRAFFIC = ("cars driving on a road", "a traffic jam", "parked cars", "people walking on a street")
_LYING = ("a person lying on the ground", "a person lying on the floor")
_BLURRED = "a blurry photo of {}"
_SCENERY = (*_PEOPLE, *_VEHICLES, *_PLACES, *_LIGHTS, *_SCREENS)

LYING = Question(_photos(*_LYING), _photos(*_SCENERY, *_THINGS, "a chair", "a person lying on a bed"))
SMOKE = Question(_photos("smoke", "a cloud of smoke", "thick smoke in a street", "a cloud of dust"), _photos(*_SCENERY))
BLAST = Question(_photos("an explosion", "a fireball", "flames"), _photos(*_SCENERY))
# Pictures of crashes are mostly blurred, so both sides are asked as blurred ones.
CRASH = Question(_photos(*_CRASHES, template=_BLURRED), _photos(*_TRAFFIC, *_SCENERY, template=_BLURRED))
OBJECT = Question(_photos(*_THINGS), _photos(*_PEOPLE, *_LYING, *_VEHICLES, *_LIGHTS, *_SCREENS, "a door", "a chair"))
PERSON = Question(_photos(*_PEOPLE, *_LYING), _photos(*_THINGS, *_VEHICLES, *_PLACES, *_LIGHTS))
_QUESTIONS = PERSON, LYING, SMOKE, BLAST, CRASH, OBJECT


class PictureClassifier:
    def __init__(self, encoders: Encoders) -> None:
        self._network = encoders.pictures

    def prepare(self) -> None:
        """Load the network and embed the phrases now. A live camera cannot wait for that when it first needs them."""
        self.log_odds(self._encoded(np.zeros((1, *_SIZE, 3), np.uint8)), LYING)

    def embedding(self, tracked: TrackedFrame, box: np.ndarray, reach: float) -> np.ndarray:
        """Of a view that is `reach` times the box. A long box gets a long view, or it would be mostly floor."""
        extent = np.maximum(reach * boxes.sizes(box), _LEAST_SIDE_PX)
        extent = np.minimum(np.maximum(extent, _LEAST_ASPECT * extent.max()), tracked.frame.size)
        corner = np.clip(boxes.centres(box) - extent / 2, 0, tracked.frame.size - extent)
        region = np.r_[corner, corner + extent]
        return self._encoded(crops.pictures([tracked], region, _SIZE))

    def log_odds(self, embedding: np.ndarray, question: Question) -> float:
        ours, theirs = (self._texts(phrases) @ embedding for phrases in (question.phrases, question.rivals))
        return float(np.logaddexp.reduce(ours) - np.logaddexp.reduce(theirs))

    def _encoded(self, rgb: np.ndarray) -> np.ndarray:
        return self._network.loaded.parts["encoder"](rgb)[0][0].copy()

    def _texts(self, phrases: tuple[str, ...]) -> np.ndarray:
        return embedded(self._network.name, _PHRASES)[[_PHRASES.index(phrase) for phrase in phrases]]


_PHRASES = tuple(dict.fromkeys(phrase for one in _QUESTIONS for phrase in (*one.phrases, *one.rivals)))
"""They are embedded together, because each time loads PyTorch."""
