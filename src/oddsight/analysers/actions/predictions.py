"""What can be recognised, and a network's opinion of it at one time."""

from dataclasses import dataclass

import numpy as np

from oddsight.core.findings import RECOGNISED


@dataclass(frozen=True)
class Prediction:
    kind: str
    probability: float
    box: np.ndarray
    since_s: float
    """When what it shows began."""
    drop_heights: float = 0.0
    """For a fall that was followed: how far the head sank."""
    person: int | None = None
    """The tracker's id of the one person whom it is about. Without one, it is about the best box in the picture."""
    track: int | None = None
    """That person's track, if they have one. Someone who has shown no motion yet has none."""
    verified: bool = True
    """False while a second look, by other means, has not borne it out. An incident needs one that has."""


@dataclass(frozen=True)
class Kind:
    """A prediction weighs its log-odds, less `doubt`. An incident needs a sum of `proof`."""

    name: str
    subject: str
    """What it looks like, for a sentence."""
    doubt: float = 0.4
    proof: float = 2.5
    of_people: bool = True
    most_people: int = 6
    rank: int = 0
    signal: str = "recognised"
    last_proof: float = np.inf
    """This sum will do when the footage ends, and no more evidence can come."""

    @property
    def is_critical(self) -> bool:
        return self.name in RECOGNISED
