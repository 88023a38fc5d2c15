"""When enough predictions agree. Each person or place has its own count, and that expires."""

from collections.abc import Sequence

import numpy as np

from oddsight.analysers.actions.predictions import Kind, Prediction
from oddsight.analysers.actions.settings import CONFIRMATION
from oddsight.geometry import boxes
from oddsight.networks.outputs import logit


class Cusum:
    """A cumulative sum test (Page 1954) on one person or place. No single prediction can pass it."""

    def __init__(self, kind: Kind, first: Prediction) -> None:
        self.kind, self.since_s = kind, first.since_s
        self.total, self.confirmed = 0.0, False
        self.latest, self.latest_s = first, first.since_s
        self.people: Sequence[int] = ()
        self._count, self._verified = 0, False

    def add(self, weight: float, verified: bool = False) -> None:
        self._count += 1
        self._verified |= verified and weight > 0
        if not self._verified and self._count > CONFIRMATION.most_unverified:
            weight = -self.total
        if weight <= CONFIRMATION.faint_weight:
            weight -= CONFIRMATION.faint_penalty
        self.total = min(self.total + weight, self.kind.proof + 1)
        self.confirmed |= self.total >= self.kind.proof and self._count > 1 and self._verified

    @property
    def passes_at_end(self) -> bool:
        return not self.confirmed and self.total >= self.kind.last_proof and self._count > 1 and self._verified

    def covers(self, prediction: Prediction, people: Sequence[int]) -> bool:
        """Whether a prediction is of the same person or place."""
        if prediction.person is not None:
            return prediction.person == self.latest.person
        both = np.stack([prediction.box, self.latest.box])
        reaches = boxes.from_centres(boxes.centres(both), CONFIRMATION.same_place_reach * boxes.sizes(both))
        return not set(people).isdisjoint(self.people) or bool(boxes.iou(reaches[:1], reaches[1:])[0, 0] > 0)


class Confirmations:
    """The suspicions of one recogniser."""

    def __init__(self) -> None:
        self._open: list[Cusum] = []

    @property
    def suspicious(self) -> bool:
        return bool(self._open)

    @property
    def undecided(self) -> bool:
        return any(not cusum.confirmed for cusum in self._open)

    def passing_at_end(self) -> list[Cusum]:
        """The undecided ones that lean far enough toward an incident, as in a truncated sequential test."""
        return [cusum for cusum in self._open if cusum.passes_at_end]

    def expire(self, t: float, step_s: float) -> None:
        """`step_s` is the time since the frame before."""
        since_s = t - max(CONFIRMATION.expiry_s, CONFIRMATION.expiry_steps * step_s)
        self._open = [cusum for cusum in self._open if cusum.latest_s >= since_s]

    def update(self, kind: Kind, prediction: Prediction, people: Sequence[int], t: float) -> Cusum | None:
        """Return its test, if this prediction shows a confirmed incident. `people` are those in its box."""
        most = CONFIRMATION.most_weight
        weight = float(np.clip(logit(prediction.probability), -most, most)) - kind.doubt
        rivals = [cusum for cusum in self._open if cusum.kind is kind]
        own = next((cusum for cusum in rivals if cusum.covers(prediction, people)), None)
        if own is None:
            self._open.append(own := Cusum(kind, prediction))
        own.add(weight, prediction.verified)
        own.latest, own.latest_s, own.people = prediction, t, people
        if prediction.person is None:  # It is the picture's best box, so every other place looked less likely.
            for cusum in rivals:
                if cusum is not own:
                    cusum.add(min(weight, 0))
        self._open = [cusum for cusum in self._open if cusum.total > 0]
        return own if own.confirmed and own.total > 0 and weight > 0 else None
